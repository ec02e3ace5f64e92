/** Records by key. */
const records = new Map();

export function get(key, callback) {
  setImmediate(() => (records.has(key) ? callback(null, records.get(key)) : callback(new Error(`not found: ${key}`))));
}

export function put(key, value, callback) {
  records.set(key, value);
  setImmediate(callback, null);
}
