/** Reads how to reach NATS from the URL and the environment. No message here repeats a secret. */
import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import { credsAuthenticator, type NodeConnectionOptions } from '@nats-io/transport-node';
import { UsageError } from '../../../protocol/errors.ts';
import { encodeToken } from '../../../protocol/subjects.ts';

export interface Settings {
  /** The servers, without credentials, for messages. */
  servers: string;
  prefix: string;
  replicas: number;
  /** The JetStream domain, if it is not that of the server that is connected to. */
  domain?: string;
  options: NodeConnectionOptions;
}

function parseUrl(text: string) {
  try {
    const url = new URL(text.includes('://') ? text : `nats://${text}`);
    if (
      ['nats:', 'tls:'].includes(url.protocol) &&
      url.host &&
      !`${url.pathname}${url.search}${url.hash}`.includes('@')
    ) {
      const [user, pass] = [decodeURIComponent(url.username), decodeURIComponent(url.password)];
      return { host: url.host, secure: url.protocol === 'tls:', user, pass };
    }
  } catch {
    // The parser's own message holds the whole URL.
  }
  throw new UsageError(
    'The NATS URL cannot be read. Write nats://host:port or tls://user:password@host:port, with commas between ' +
      'servers. In a password, write %2C for a comma, %2F for /, %3F for ?, %23 for # and %25 for %.',
  );
}

/** The client gives Node no name for a server that it dials by address, and Node then asks for a certificate of `localhost`. */
function identityCheck(hosts: string[]) {
  const addresses = hosts.map((host) => host.replace(/:\d+$|[[\]]/g, '')).filter((host) => isIP(host));
  return (name: string, cert: PeerCertificate) =>
    name === 'localhost' && addresses.some((address) => !checkServerIdentity(address, cert))
      ? undefined
      : checkServerIdentity(name, cert);
}

export function readSettings(urls: string, env: Record<string, string | undefined>): Settings {
  const file = (variable: string) => {
    const path = env[variable];
    try {
      return path ? readFileSync(path, 'utf8') : undefined;
    } catch {
      throw new UsageError(`${variable} must be the path of a file that this user can read.`);
    }
  };
  const prefix = env.LOOP_PREFIX || 'loop';
  if (!/^[\w-]{1,64}$/.test(prefix)) {
    throw new UsageError('LOOP_PREFIX may hold only the letters A to Z, digits, - and _, and at most 64 of them.');
  }
  const replicas = Number(env.LOOP_REPLICAS || 1);
  if (![1, 2, 3, 4, 5].includes(replicas)) throw new UsageError('LOOP_REPLICAS must be a number from 1 to 5.');
  const domain = env.NATS_JS_DOMAIN?.trim() || undefined;
  if (domain && /[\s.*>]/.test(domain))
    throw new UsageError('NATS_JS_DOMAIN must be a name with no space, dot, * or >.');

  const servers = urls.split(/\s*,\s*/).flatMap((url) => (url.trim() ? [parseUrl(url.trim())] : []));
  const hosts = (servers.length > 0 ? servers : [parseUrl('')]).map(({ host }) => host);
  const { user, pass } = servers.find((server) => server.user) ?? {};
  const creds = file('NATS_CREDS');
  const tls = {
    ca: file('NATS_CA'),
    cert: file('NATS_CERT'),
    key: file('NATS_KEY'),
    checkServerIdentity: identityCheck(hosts),
  };
  if (!tls.cert !== !tls.key) throw new UsageError('Set both NATS_CERT and NATS_KEY, or neither.');

  const options: NodeConnectionOptions = {
    servers: hosts,
    // Replies go to a subject that names the user, so that permissions can keep others from reading them.
    ...(user && pass
      ? { user, pass, inboxPrefix: `_INBOX.${encodeToken(user)}` }
      : { token: user || env.NATS_TOKEN || undefined }),
    ...(creds && { authenticator: credsAuthenticator(Buffer.from(creds)) }),
    ...((tls.ca || tls.cert || servers.some(({ secure }) => secure)) && { tls }),
  };
  return { servers: hosts.join(', '), prefix, replicas, domain, options };
}
