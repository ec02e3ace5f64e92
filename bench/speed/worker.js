/** One process that serves roles of the workload on a slow model: `worker.js OPTIONS`. It ends with its parent. */
import { setTimeout as sleep } from 'node:timers/promises';
import { openRuntime } from '../../dist/index.js';
import { loopFor } from './loop.js';
import { REVIEW } from './workload.js';

const { place, delayMs, ...serving } = JSON.parse(process.argv[2]);
const runtime = await openRuntime(place);
await runtime.serve(loopFor(REVIEW, delayMs ? { pause: () => sleep(delayMs) } : {}), serving);
process.on('disconnect', () => runtime.close());
process.send('ready');
