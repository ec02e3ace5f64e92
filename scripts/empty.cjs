/** Stands in for the modules that the bundled embedder never uses. */
module.exports = {};
