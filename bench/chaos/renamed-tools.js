/** The tools of renamed.yaml. */
import { charge, lookup } from './tools.js';

export default { tools: [charge, { ...lookup, name: 'find' }] };
