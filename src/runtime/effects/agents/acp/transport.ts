/**
 * The Agent Client Protocol over an agent's standard streams. The SDK's own framing answers a line that is not JSON and
 * goes on, and takes any amount of output. This one reports both.
 */

import { setImmediate } from 'node:timers/promises';
import type { AnyMessage, Stream } from '@agentclientprotocol/sdk';
import { z } from 'zod';
import { parseJson } from '../../../../protocol/json.ts';
import type { RunningProcess } from '../../workspace/workspace.ts';
import { STEP_UPDATES } from './updates.ts';

/** Between two steps. */
const MAX_OUTPUT_BYTES = 64 * 2 ** 20;

const Id = z.union([z.string(), z.number(), z.null()]);
const Shape = z.union([
  z.object({ jsonrpc: z.literal('2.0'), method: z.string() }),
  z.object({ jsonrpc: z.literal('2.0'), id: Id }),
]);
const isMessage = (value: unknown): value is AnyMessage => Shape.safeParse(value).success;

const Update = z.object({
  method: z.literal('session/update'),
  params: z.object({ update: z.object({ sessionUpdate: z.string() }) }),
});

function isOfNoUse(message: unknown): boolean {
  const { data } = Update.safeParse(message);
  return data !== undefined && !STEP_UPDATES.includes(data.params.update.sessionUpdate);
}

export interface TransportListener {
  onOutput(): void;
  /** `what` is the rest of a sentence about the agent, and `line` the output that it is about. */
  onFault(what: string, line?: string): void;
}

export class Transport {
  /** Where the agent sees the task's files. */
  readonly folder: Promise<string>;
  readonly stream: Stream;
  #bytes = 0;

  constructor({ stdin, stdout }: RunningProcess, { onOutput, onFault }: TransportListener) {
    const asked = new Set<unknown>();
    let takeLine: (line: string) => void;
    let deliver: (message: AnyMessage) => void;
    let order = Promise.resolve();
    let rest = '';

    function takeMessage(line: string): void {
      if (line.trim() === '') return;
      const message = parseJson(line);
      if (isOfNoUse(message)) return;
      if (!isMessage(message)) fail('broke the protocol, with a line that is not a JSON-RPC message', line);
      else if ('method' in message || asked.delete(message.id)) order = order.then(() => pass(message)).catch(() => {});
      else fail('broke the protocol, with a reply to no request', line);
    }
    /** The SDK handles notifications in the background. Those before a request or a reply must be done first. */
    async function pass(message: AnyMessage): Promise<void> {
      if ('id' in message) await setImmediate();
      deliver(message);
    }
    function fail(what: string, line?: string): void {
      takeLine = () => {};
      stdout.destroy();
      onFault(what, line);
    }

    this.folder = new Promise((resolve) => {
      takeLine = (line) => {
        takeLine = takeMessage;
        resolve(line);
      };
    });
    this.stream = {
      readable: new ReadableStream({
        start(controller) {
          deliver = (message) => controller.enqueue(message);
        },
      }),
      writable: new WritableStream({
        write(message) {
          if ('method' in message && 'id' in message) asked.add(message.id);
          stdin.write(`${JSON.stringify(message)}\n`);
        },
      }),
    };
    this.drained = () => order.then(() => setImmediate());
    stdout.setEncoding('utf8').on('data', (text: string) => {
      onOutput();
      this.#bytes += text.length;
      if (this.#bytes > MAX_OUTPUT_BYTES)
        return fail(`flooded its output, with over ${MAX_OUTPUT_BYTES / 2 ** 20} MB in one step`);
      const [first = '', ...others] = text.split('\n');
      const lines = [rest + first, ...others];
      rest = lines.pop() ?? '';
      for (const line of lines) takeLine(line);
    });
  }

  /** Resolves once all that has arrived has been handled. */
  readonly drained: () => Promise<void>;

  noteStep(): void {
    this.#bytes = 0;
  }
}
