/** A progress bar on standard error. Away from a terminal it is a line for each tenth. */
import { count } from './figures.ts';
import { stderr } from './streams.ts';

const BAR_WIDTH = 30;

export function progressBar(label: string): (done: number, total: number) => void {
  const marks = stderr.isTerminal ? 200 : 10;
  return (done, total) => {
    const mark = (value: number) => Math.floor((value * marks) / total);
    if (mark(done) === mark(done - 1)) return;
    const bar = '#'.repeat(Math.floor((done * BAR_WIDTH) / total)).padEnd(BAR_WIDTH, '-');
    const text = `${label} [${bar}] ${count(done)}/${count(total)}`;
    if (stderr.isTerminal && done < total) stderr.transient(text);
    else stderr.line(text);
  };
}
