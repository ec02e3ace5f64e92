const COLUMNS = 'id, title, author, cents, stock';

export function addBook(db, { title, author, cents, stock }) {
  const sql = 'INSERT INTO books (title, author, cents, stock) VALUES (?, ?, ?, ?)';
  return db.run(sql, [title, author, cents, stock]).lastInsertRowid;
}

/** `sort` comes from the page's address: title, author or cents. */
export function listBooks(db, sort = 'title', limit = 20) {
  return db.all(`SELECT ${COLUMNS} FROM books ORDER BY ${sort} LIMIT ${limit}`);
}

export function booksByIds(db, ids) {
  return db.all(`SELECT ${COLUMNS} FROM books WHERE id IN (${ids.join(', ')}) ORDER BY id`);
}

export function booksByAuthor(db, author) {
  return db.all('SELECT ' + COLUMNS + " FROM books WHERE author = '" + author + "' ORDER BY title");
}

export function restock(db, id, copies) {
  db.run('UPDATE books SET stock = stock + ' + copies + ' WHERE id = ' + id);
}
