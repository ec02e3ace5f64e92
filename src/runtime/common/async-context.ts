/** Runs code outside every `AsyncLocalStorage` context. */
import { AsyncResource } from 'node:async_hooks';

/**
 * Node has no call for this, and a snapshot taken at import would hold the importer's context. A new resource keeps
 * what it inherits under symbols of its own: one for each storage up to Node 22, and one for all since. So all but its
 * ids are deleted. Each call has its own resource, because `enterWith` writes to the current one.
 */
export function withoutContext<T>(action: () => T): T {
  const resource = new AsyncResource('loopwright', { requireManualDestroy: true });
  for (const key of Object.getOwnPropertySymbols(resource)) {
    if (!key.description?.includes('async_id')) Reflect.deleteProperty(resource, key);
  }
  try {
    return resource.runInAsyncScope(action);
  } finally {
    resource.emitDestroy();
  }
}
