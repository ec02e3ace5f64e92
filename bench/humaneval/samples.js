/** A model whose samples are kept in a file, so that methods share them and a run can be carried on. */
import { createHash } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import OpenAI from 'openai';

export const readLines = (file) =>
  existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean).map(JSON.parse) : [];

/** A model this small imitates talk of tools and tags. It gets the role's own prompt, the goal, and its rounds in plain form. */
function plainMessages(prompt, [, brief, ...rest]) {
  const content = brief.content
    .replace(/## Input\n[\s\S]*?<\/untrusted_data>\s*/, '')
    .replace(/<\/?untrusted_data[^>]*>\n?/g, '');
  return [{ role: 'system', content: prompt }, { role: 'user', content }, ...rest];
}

/** A server that is down must not count as a wrong answer. */
function stop(error) {
  console.error(error);
  process.exit(1);
}

export function openSamples(file, prompt, params) {
  const client = new OpenAI({ apiKey: process.env.OPENAI_API_KEY ?? 'none', timeout: 3_600_000 });
  const samples = new Map(readLines(file).map(({ key, reply }) => [key, reply]));

  async function draw(key, messages) {
    const seed = Number.parseInt(key.slice(0, 7), 16);
    const chunks = await client.chat.completions.create({ ...params, messages, seed, stream: true });
    let content = '';
    for await (const { choices } of chunks) content += choices[0]?.delta.content ?? '';
    const reply = { role: 'assistant', content };
    appendFileSync(file, `${JSON.stringify({ key, reply })}\n`);
    return reply;
  }

  /** Within one method, the nth call with the same messages gets the nth sample. `calls` counts them all. */
  return function newModel() {
    const asked = new Map();
    const model = ({ messages: given }) => {
      const messages = plainMessages(prompt, given);
      const request = JSON.stringify(messages);
      asked.set(request, (asked.get(request) ?? 0) + 1);
      const key = createHash('sha256')
        .update(`${asked.get(request)} ${request}`)
        .digest('hex');
      if (!samples.has(key)) samples.set(key, draw(key, messages).catch(stop));
      model.calls += 1;
      return samples.get(key);
    };
    return Object.assign(model, { calls: 0 });
  };
}
