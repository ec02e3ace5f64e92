/** `npm start`: installs and builds what is missing or stale, then runs the demo. Arguments go to the demo. */
import './install.js';

process.argv.splice(2, 0, 'demo');
await import('../dist/cli/main.js');
