import assert from 'node:assert/strict';
import { afterEach, beforeEach, test } from 'node:test';
import { addBook, booksByAuthor, booksByIds, listBooks, restock } from '../src/books.js';
import { addCustomer, changeEmail, customerByEmail, searchCustomers } from '../src/customers.js';
import { openShop } from '../src/db.js';
import { ordersOf, placeOrder, setStatus } from '../src/orders.js';
import { bestSellers, revenueLine } from '../src/reports.js';

const column = (rows, name) => rows.map((row) => row[name]);
let db;

beforeEach(() => {
  db = openShop();
  addCustomer(db, 'First Reader', 'first@example.com');
  addCustomer(db, 'Second Reader', 'second@example.com');
  addBook(db, { title: 'Persuasion', author: 'Austen', cents: 900, stock: 2 });
  addBook(db, { title: 'Middlemarch', author: 'Eliot', cents: 700, stock: 1 });
  addBook(db, { title: 'Emma', author: 'Austen', cents: 1100, stock: 5 });
});

afterEach(() => db.close());

test('finds a customer by email', () => {
  assert.equal(customerByEmail(db, 'second@example.com').name, 'Second Reader');
  assert.equal(customerByEmail(db, 'nobody@example.com'), null);
});

test('finds customers by part of their name', () => {
  assert.deepEqual(column(searchCustomers(db, 'cond'), 'name'), ['Second Reader']);
});

test("changes one customer's email", () => {
  changeEmail(db, 1, 'new@example.com');
  assert.equal(customerByEmail(db, 'new@example.com').id, 1);
  assert.throws(() => changeEmail(db, 9, 'other@example.com'), /not found/);
});

test('lists books by title, author or price', () => {
  assert.deepEqual(column(listBooks(db), 'title'), ['Emma', 'Middlemarch', 'Persuasion']);
  assert.deepEqual(column(listBooks(db, 'author'), 'author'), ['Austen', 'Austen', 'Eliot']);
  assert.deepEqual(column(listBooks(db, 'cents', 2), 'cents'), [700, 900]);
});

test('finds books by any number of ids, or by author', () => {
  assert.deepEqual(column(booksByIds(db, [3, 1]), 'id'), [1, 3]);
  assert.deepEqual(booksByIds(db, []), []);
  assert.deepEqual(column(booksByAuthor(db, 'Austen'), 'title'), ['Emma', 'Persuasion']);
});

test('sells a book only while it is in stock', () => {
  placeOrder(db, 1, 2);
  assert.throws(() => placeOrder(db, 2, 2), /sold out/);
  restock(db, 2, 3);
  assert.deepEqual(column(booksByIds(db, [1, 2]), 'stock'), [2, 3]);
});

test("lists a customer's orders, by status if asked", () => {
  placeOrder(db, 1, 1, 'gift');
  setStatus(db, placeOrder(db, 1, 3, 'urgent'), 'sent');
  placeOrder(db, 2, 3);
  assert.deepEqual(column(ordersOf(db, 1), 'note'), ['gift', 'urgent']);
  assert.deepEqual(column(ordersOf(db, 1, 'sent'), 'note'), ['urgent']);
});

test('leaves cancelled orders out of reports', () => {
  for (const book of [3, 3, 1]) placeOrder(db, 1, book);
  setStatus(db, placeOrder(db, 2, 2), 'cancelled');
  assert.deepEqual(column(bestSellers(db, 5), 'title'), ['Emma', 'Persuasion']);
  assert.match(revenueLine(db, 'the shop'), /\$31\.00$/);
});
