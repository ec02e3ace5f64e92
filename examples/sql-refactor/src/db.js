import sqlite from 'node-sqlite3-wasm';

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, email TEXT NOT NULL UNIQUE);
  CREATE TABLE IF NOT EXISTS books (
    id INTEGER PRIMARY KEY, title TEXT NOT NULL, author TEXT NOT NULL, cents INTEGER NOT NULL, stock INTEGER NOT NULL
  );
  CREATE TABLE IF NOT EXISTS orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL REFERENCES customers, book_id INTEGER NOT NULL REFERENCES books,
    note TEXT NOT NULL, status TEXT NOT NULL DEFAULT 'open'
  );
`;

/** Opens the shop's database. The caller closes it. */
export function openShop(file = ':memory:') {
  const db = new sqlite.Database(file);
  db.exec(SCHEMA);
  return db;
}
