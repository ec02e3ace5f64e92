/** The embedding process's entry: loads the model that its argument names, then answers its parent. */
import { messageOf } from '../../../../protocol/text.ts';
import { locateModel } from './files.ts';
import { EmbedRequest, type WorkerReply } from './messages.ts';

const reply = (message: WorkerReply) => process.connected && process.send?.(message);
const fail = (error: unknown) => reply({ kind: 'failed', reason: messageOf(error) });

process.on('disconnect', () => process.exit());
// The parent may have died while this file was loading.
if (!process.connected) process.exit();
// A signal to the whole group is meant for the parent, which may still need vectors while it drains.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});

try {
  const files = await locateModel(process.argv[2] ?? '', (text) => reply({ kind: 'progress', text }));
  const { loadModel } = await import('./model.ts');
  const model = await loadModel(files);
  process.on('message', (message) => {
    model.embed(EmbedRequest.parse(message)).then((embeddings) => reply({ kind: 'embedded', embeddings }), fail);
  });
  reply({ kind: 'ready', model: model.id });
} catch (error) {
  fail(error);
}
