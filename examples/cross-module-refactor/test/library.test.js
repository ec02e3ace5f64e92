import assert from 'node:assert/strict';
import { test } from 'node:test';
import { addBook, findBook } from '../src/books.js';
import { lend, takeBack } from '../src/loans.js';

test('a book that was added is found', async () => {
  await addBook('1', 'Middlemarch');
  assert.deepEqual(await findBook('1'), { title: 'Middlemarch', lentTo: null });
});

test('an unknown book is null to find, and an error to lend or take back', async () => {
  assert.equal(await findBook('none'), null);
  await assert.rejects(lend('none', 'm1'), /not found/);
  await assert.rejects(takeBack('none'), /not found/);
});

test('a book is lent to one member at a time', async () => {
  await addBook('2', 'Persuasion');
  await lend('2', 'm1');
  await assert.rejects(lend('2', 'm2'), /already lent/);
  assert.equal(await takeBack('2'), 'm1');
  await lend('2', 'm2');
  assert.equal((await findBook('2')).lentTo, 'm2');
});
