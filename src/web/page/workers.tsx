/** Who serves which loop, and how much mail waits for each role. */
import type { ServiceStatus } from '../../runtime/index.ts';
import { href } from './address.ts';
import { useQuery } from './client.ts';
import { count, elapsed, plural } from './figures.ts';
import { Await, Head } from './parts/labels.tsx';

const LoopLink = ({ loop }: { loop: string }) => <a href={href('/', { loop })}>{loop}</a>;

const WorkerTable = ({ workers }: Pick<ServiceStatus, 'workers'>) => (
  <table aria-label="Workers">
    <Head names={['Worker', 'Loop', 'Roles']} numbers={['Busy']} />
    <tbody>
      {workers.map(({ id, loop, roles, busy, slots }, index) => (
        <tr key={index}>
          <td>
            <code>{id}</code>
          </td>
          <td>
            <LoopLink loop={loop} />
          </td>
          <td>{roles.join(', ')}</td>
          <td class="number">
            {count(busy)} of {count(slots)}
          </td>
        </tr>
      ))}
    </tbody>
  </table>
);

const QueueTable = ({ queues }: Pick<ServiceStatus, 'queues'>) => (
  <table aria-label="Queues">
    <Head names={['Loop', 'Role']} numbers={['Waiting', 'Oldest', 'Workers']} />
    <tbody>
      {queues.map(({ loop, role, waiting, oldest_ms, workers }) => (
        <tr key={JSON.stringify([loop, role])}>
          <td>
            <LoopLink loop={loop} />
          </td>
          <td>{role}</td>
          <td class="number">{count(waiting)}</td>
          <td class="number">{waiting > 0 ? elapsed(oldest_ms) : '–'}</td>
          <td class="number">{workers > 0 ? count(workers) : <span class="tag tone-failure">none</span>}</td>
        </tr>
      ))}
    </tbody>
  </table>
);

function Report({ workers, queues }: ServiceStatus) {
  const unserved = queues.filter((queue) => queue.waiting > 0 && queue.workers === 0);
  return (
    <>
      {unserved.map(({ loop, role, waiting }) => (
        <p key={JSON.stringify([loop, role])} class="notice">
          Nobody serves "{role}" of the loop "{loop}", which has {plural(waiting, 'message')} waiting. Run{' '}
          <code>loopwright serve</code> with its file.
        </p>
      ))}
      <div class="card ledger">
        {workers.length > 0 ? <WorkerTable workers={workers} /> : <p class="empty">No worker answered.</p>}
      </div>
      <h2>Queues</h2>
      <div class="card ledger">
        {queues.length > 0 ? <QueueTable queues={queues} /> : <p class="empty">No mail waits.</p>}
      </div>
    </>
  );
}

export const Workers = () => (
  <main class="sheet scrolls">
    <h1>Workers</h1>
    <Await of={useQuery('status', {}, { live: true })}>{(status) => <Report {...status} />}</Await>
  </main>
);
