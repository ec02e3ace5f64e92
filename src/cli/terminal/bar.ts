/** A progress bar on standard error. Away from a terminal it is a line for each tenth. */
import { count } from './figures.ts';
import { stderr } from './streams.ts';

const CELLS = 30;

/** Gives the function that counts one more as done. */
export function progressBar(label: string, total: number): () => void {
  const marks = stderr.isTerminal ? 200 : 10;
  let done = 0;
  const mark = (value: number) => Math.floor((value * marks) / total);
  function draw(): void {
    const bar = '#'.repeat(Math.floor((done * CELLS) / total)).padEnd(CELLS, '-');
    const text = `${label} [${bar}] ${count(done)}/${count(total)}`;
    if (stderr.isTerminal && done < total) stderr.transient(text);
    else stderr.line(text);
  }
  draw();
  return () => {
    done += 1;
    if (mark(done) !== mark(done - 1)) draw();
  };
}
