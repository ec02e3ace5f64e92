export function addCustomer(db, name, email) {
  return db.run(`INSERT INTO customers (name, email) VALUES ('${name}', '${email}')`).lastInsertRowid;
}

export function customerByEmail(db, email) {
  return db.get("SELECT * FROM customers WHERE email = '" + email + "'");
}

/** Customers with the text anywhere in their name. */
export function searchCustomers(db, text) {
  return db.all(`SELECT * FROM customers WHERE name LIKE '%${text}%' ORDER BY name`);
}

export function changeEmail(db, id, email) {
  const { changes } = db.run(`UPDATE customers SET email = '${email}' WHERE id = ${id}`);
  if (changes === 0) throw new Error(`Cannot update customer ${id}: not found`);
}
