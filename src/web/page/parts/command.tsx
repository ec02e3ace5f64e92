/** A command to copy into a terminal. */
const forShell = (word: string) => (/^[\w./-]+$/.test(word) ? word : `'${word.split("'").join("'\\''")}'`);

export const Command = ({ words, flags }: { words: string[]; flags: string[] }) => (
  <code class="block command">{['loopwright', ...words, ...flags].map(forShell).join(' ')}</code>
);
