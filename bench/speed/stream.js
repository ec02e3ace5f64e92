/** What one stream takes: appends of 1 kB to 200 journals at once, with nothing else done. `stream.js` prints a table. */
import { readFileSync } from 'node:fs';
import { pino } from 'pino';
import { openNatsBus } from '../../dist/runtime/bus/nats/bus.js';
import { CURRENT_SERVER, startNats } from '../../test/support/nats.js';
import { throughput } from './measure.js';

const MS = 4000;
const RECORD = JSON.stringify({ v: 1, text: 'x'.repeat(1000) });

/** Linux counts it in hundredths of a second. */
function cpuMsOf(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ');
  return 10 * (Number(fields[13]) + Number(fields[14]));
}

async function measure(jetstream, streams) {
  const server = await startNats({ program: CURRENT_SERVER, jetstream });
  const buses = [];
  while (buses.length < streams)
    buses.push(await openNatsBus(server.url, { LOOP_PREFIX: `p${buses.length}` }, pino({ level: 'silent' })));
  let count = 0;
  async function task() {
    const [bus, journal] = [buses[count % streams], `t${count++}.a1`];
    for (let [head, left] = [0, 5]; left > 0; left--) head = await bus.append(journal, RECORD, head);
    return 5;
  }
  const before = [server.pid, process.pid].map(cpuMsOf);
  const rate = await throughput(task, 200, MS);
  const cores = [server.pid, process.pid].map((pid, index) => ((cpuMsOf(pid) - before[index]) / MS).toFixed(2));
  await Promise.all(buses.map((bus) => bus.close()));
  await server.stop();
  return [jetstream ? 'yes' : 'no', streams, Math.round(rate).toLocaleString('en'), ...cores];
}

console.log("| Flushes each write | Streams | Appends/s | Server's cores | Client's |\n|---|---|---|---|---|");
for (const jetstream of ['', 'sync_interval: always'])
  for (const streams of [1, 2]) console.log(`| ${(await measure(jetstream, streams)).join(' | ')} |`);
