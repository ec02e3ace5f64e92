/** Starts a nats-server on this machine, with the defaults of a runtime. */
import { type Server, startServer } from '../bus/nats/server.ts';
import { type RuntimeOptions, settingsOf } from '../core/open.ts';

/** `port` is 4222 by default, and -1 takes any free one. */
export type NatsServerOptions = Pick<RuntimeOptions, 'data' | 'log'> & { port?: number };
export type NatsServer = Pick<Server, 'url' | 'port' | 'pid' | 'exited' | 'stop'>;

export function startNatsServer(options: NatsServerOptions = {}): Promise<NatsServer> {
  return startServer({ ...settingsOf(options), port: options.port });
}
