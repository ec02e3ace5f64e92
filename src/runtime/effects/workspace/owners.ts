/** Names this process on disk, so that others can tell whether what it left there is still in use. */
import { randomBytes } from 'node:crypto';
import { existsSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { sha256 } from '../../common/hash.ts';
import { isRunning } from '../../common/process-groups.ts';

/** Names the set of processes whose ids mean what they mean here. Containers that share a folder have their own. */
function pidNamespaceId(): string {
  const namespace = existsSync('/proc/self/ns/pid') ? readlinkSync('/proc/self/ns/pid') : '';
  return sha256(`${hostname()} ${namespace}`, 8);
}

export const newOwnerName = () => `${pidNamespaceId()}-${process.pid}-${randomBytes(3).toString('hex')}`;

/** A process of another container cannot be seen, so it counts as gone if it `isSilent`. */
export function isOwnerGone(name: string, isSilent: boolean): boolean {
  const [space, pid] = name.split('-');
  return space === pidNamespaceId() ? !isRunning(Number(pid)) : isSilent;
}
