import { buildBundle } from './bundle.js';

/** Builds once before the tests, because many of them run the command as a child process. */
export default async function build() {
  // Node parses every certificate in this file as it starts, which can triple its start. No test uses the network.
  delete process.env.NODE_EXTRA_CA_CERTS;
  await import('../../scripts/build.js');
  await buildBundle();
}
