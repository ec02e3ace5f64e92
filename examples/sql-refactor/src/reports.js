const SALES = "orders JOIN books ON books.id = book_id AND status <> 'cancelled'";

export function bestSellers(db, limit) {
  return db.all(`SELECT title, count(*) AS sold FROM ${SALES} GROUP BY book_id ORDER BY sold DESC LIMIT ?`, [limit]);
}

export function revenueLine(db, shopName) {
  const { cents } = db.get('SELECT coalesce(sum(cents), 0) AS cents FROM ' + SALES);
  return `Update from ${shopName}: orders where payment is due come to $${(cents / 100).toFixed(2)}`;
}
