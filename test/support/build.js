import { bundleCommand, COMMON_PACKAGES } from '../../scripts/bundle-command.js';
import { BUNDLE_FOLDER } from './bundle.js';

const MORE = `ajv ajv-formats @agentclientprotocol/sdk @nats-io/transport-node diff hono ignore jsonrepair picomatch
  prom-client tap-parser @streamparser/json image-dimensions`.split(/\s+/);

/** Builds once before the tests, because many of them run the command as a child process. */
export default async function build() {
  // Node parses every certificate in this file as it starts, which can triple its start. No test uses the network.
  delete process.env.NODE_EXTRA_CA_CERTS;
  await import('../../scripts/build.js');
  await bundleCommand(BUNDLE_FOLDER, [...COMMON_PACKAGES, ...MORE]);
}
