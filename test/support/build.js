import { buildBundle } from './bundle.js';

/** The tests run what is built, so this builds first if that is stale. */
export default async function build() {
  // Node parses every certificate in this file as it starts, which can triple its start. No test uses the network.
  delete process.env.NODE_EXTRA_CA_CERTS;
  await import('../../scripts/install.js');
  await buildBundle();
}
