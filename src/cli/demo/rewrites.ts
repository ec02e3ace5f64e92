/** What the scripted refactorer writes. It is kept out of the example's folder, where a real model could read it. */

const customers = (search: string) => `export function addCustomer(db, name, email) {
  return db.run('INSERT INTO customers (name, email) VALUES (?, ?)', [name, email]).lastInsertRowid;
}

export function customerByEmail(db, email) {
  return db.get('SELECT * FROM customers WHERE email = ?', [email]);
}

/** Customers with the text anywhere in their name. */
export function searchCustomers(db, text) {
  return db.all(${search});
}

export function changeEmail(db, id, email) {
  const { changes } = db.run('UPDATE customers SET email = ? WHERE id = ?', [email, id]);
  if (changes === 0) throw new Error(\`Cannot update customer \${id}: not found\`);
}
`;

/** A common slip: inside quotes, the question mark is not a placeholder. */
export const CUSTOMERS_BROKEN = customers(`"SELECT * FROM customers WHERE name LIKE '%?%' ORDER BY name", [text]`);
export const CUSTOMERS = customers(`'SELECT * FROM customers WHERE name LIKE ? ORDER BY name', [\`%\${text}%\`]`);

export const BOOKS = `const COLUMNS = 'id, title, author, cents, stock';
// A column name cannot be bound, so only these reach the query.
const SORT_COLUMNS = { title: 'title', author: 'author', cents: 'cents' };

export function addBook(db, { title, author, cents, stock }) {
  const sql = 'INSERT INTO books (title, author, cents, stock) VALUES (?, ?, ?, ?)';
  return db.run(sql, [title, author, cents, stock]).lastInsertRowid;
}

/** \`sort\` comes from the page's address: title, author or cents. */
export function listBooks(db, sort = 'title', limit = 20) {
  if (!Object.hasOwn(SORT_COLUMNS, sort)) throw new Error(\`Cannot sort by \${sort}\`);
  return db.all(\`SELECT \${COLUMNS} FROM books ORDER BY \${SORT_COLUMNS[sort]} LIMIT ?\`, [limit]);
}

export function booksByIds(db, ids) {
  const placeholders = ids.map(() => '?').join(', ');
  return db.all(\`SELECT \${COLUMNS} FROM books WHERE id IN (\${placeholders}) ORDER BY id\`, ids);
}

export function booksByAuthor(db, author) {
  return db.all(\`SELECT \${COLUMNS} FROM books WHERE author = ? ORDER BY title\`, [author]);
}

export function restock(db, id, copies) {
  db.run('UPDATE books SET stock = stock + ? WHERE id = ?', [copies, id]);
}
`;

const orders = (filter: string) => `export function placeOrder(db, customerId, bookId, note = '') {
  const { changes } = db.run('UPDATE books SET stock = stock - 1 WHERE id = ? AND stock > 0', [bookId]);
  if (changes === 0) throw new Error(\`Book \${bookId} is sold out. Select another from the list.\`);
  const sql = 'INSERT INTO orders (customer_id, book_id, note) VALUES (?, ?, ?)';
  return db.run(sql, [customerId, bookId, note]).lastInsertRowid;
}

export function setStatus(db, id, status) {
  db.run('UPDATE orders SET status = ? WHERE id = ?', [status, id]);
}

/** A customer's orders: all of them, or those with one status. */
export function ordersOf(db, customerId, wanted) {
  const conditions = ['customer_id = ?'];
  const values = [customerId];
  if (wanted) ${filter}
  return db.all(\`SELECT * FROM orders WHERE \${conditions.join(' AND ')} ORDER BY id\`, values);
}
`;

/** The one site that the first round leaves. It has no SQL keyword, so the example's lint passes it too. */
export const MISSED = `\${wanted}`;
export const ORDERS_UNFINISHED = orders(`conditions.push(\`status = '${MISSED}'\`);`);
export const ORDERS = orders(`{
    conditions.push('status = ?');
    values.push(wanted);
  }`);
