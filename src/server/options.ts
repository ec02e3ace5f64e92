/** The types of `serveHttp`. They are apart from it, so that a user's compiler need not read the framework's. */
import type { ServeOptions, Service } from '../runtime/index.ts';

export interface HttpOptions extends ServeOptions {
  /** 0 is any free port. */
  port: number;
  /** By default `127.0.0.1`. Any but loopback needs a token. */
  host?: string;
  /** The bearer token that requests need. By default `LOOP_HTTP_TOKEN`. */
  token?: string;
}

export interface HttpService extends Service {
  url: string;
}
