import { bundleCommand } from './bundle.js';

/** Builds once before the tests, because many of them run the command as a child process. */
export default async function build() {
  await import('../../scripts/build.js');
  await bundleCommand();
}
