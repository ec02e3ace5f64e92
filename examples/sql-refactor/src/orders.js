export function placeOrder(db, customerId, bookId, note = '') {
  const { changes } = db.run(`UPDATE books SET stock = stock - 1 WHERE id = ${bookId} AND stock > 0`);
  if (changes === 0) throw new Error(`Book ${bookId} is sold out. Select another from the list.`);
  const sql = `INSERT INTO orders (customer_id, book_id, note) VALUES (${customerId}, ${bookId}, '${note}')`;
  return db.run(sql).lastInsertRowid;
}

export function setStatus(db, id, status) {
  db.run("UPDATE orders SET status = '" + status + "' WHERE id = " + id);
}

/** A customer's orders: all of them, or those with one status. */
export function ordersOf(db, customerId, wanted) {
  const conditions = ['customer_id = ?'];
  const values = [customerId];
  if (wanted) conditions.push(`status = '${wanted}'`);
  return db.all(`SELECT * FROM orders WHERE ${conditions.join(' AND ')} ORDER BY id`, values);
}
