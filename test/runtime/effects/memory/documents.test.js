import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { markdownChunks, textChunks } from '../../../../src/runtime/effects/memory/chunks.ts';
import { pdf } from '../../../support/media.js';
import { onBothBuses, tempFolder } from '../../../support/runtime.js';

const GUIDE =
  '# Guide\n\n## Staging\n\nUse sslmode=require.\n\n```sh\n# not a heading\n```\n\n## Backups\n\nThey run at two.\n';
const keywords = { model: 'none' };

test('chunks are short, whole characters, and lose no text', () => {
  const piece = fc.constantFrom('word ', '\n', '\n\n', 'End. ', '語', '😀', 'x'.repeat(700));
  const property = fc.property(fc.array(piece, { maxLength: 300, size: 'max' }), (pieces) => {
    const chunks = textChunks(pieces.join('')).map(({ text }) => text);
    expect(chunks.join('').replace(/\s/g, '')).toBe(pieces.join('').replace(/\s/g, ''));
    expect(chunks.filter((chunk) => chunk.length > 1000 || !chunk.isWellFormed())).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});

test('a chunk of Markdown starts with its headings', () => {
  expect(markdownChunks(`${GUIDE}## Empty`).map(({ text }) => text)).toEqual([
    'Guide > Staging\nUse sslmode=require.\n\n```sh\n# not a heading\n```',
    'Guide > Backups\nThey run at two.',
    'Guide > Empty',
  ]);
});

onBothBuses('a document in memory', (newWorld) => {
  test('is found with its source, however it was saved, and a new version replaces the old', async () => {
    const { memory } = await newWorld().open();
    const file = join(tempFolder({ 'guide.md': GUIDE }), 'guide.md');
    const first = await memory.addFile(file, keywords);
    expect((await memory.search('sslmode', keywords))[0]).toMatchObject({ source: file, text: first[0].text });
    writeFileSync(file, Buffer.from(`\ufeff${GUIDE.replaceAll('\n', '\r\n')}`, 'utf16le'));
    expect(await memory.addFile(file, keywords)).toEqual(first);
    writeFileSync(file, GUIDE.replace('two', 'three'));
    await memory.addFile(file, keywords);
    expect((await memory.list()).map(({ text }) => text)).toEqual([
      'Guide > Backups\nThey run at three.',
      first[0].text,
    ]);
  });

  test('names the page of a PDF, and refuses what holds no text', async () => {
    const { memory } = await newWorld().open();
    const folder = tempFolder({ 'a.pdf': pdf('Alpha', 'Zebra'), 'b.bin': Buffer.from([1, 0, 2]), 'c.txt': '\n' });
    await memory.addFile(join(folder, 'a.pdf'), keywords);
    expect(await memory.search('zebra', keywords)).toMatchObject([{ source: `${folder}/a.pdf#page=2` }]);
    await expect(memory.addFile(join(folder, 'b.bin'))).rejects.toThrow('only text, Markdown and PDF');
    await expect(memory.addFile(join(folder, 'c.txt'))).rejects.toThrow('it is empty');
    await expect(memory.addFile(folder)).rejects.toThrow('it is a folder');
  });
});
