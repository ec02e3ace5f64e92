/** A stand-in for your shop, payment provider and mail service. It keeps all in memory. Run it with `node shop.js`. */
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const ORDERS = [
  { order: 'A-17', customer: 'ada', item: 'Teapot', cents: 2400, state: 'delivered' },
  { order: 'B-40', customer: 'bob', item: 'Kettle', cents: 5900, state: 'in transit' },
];
const RETRY_MS = 500;

/** `onCreate` hears each request to make something, repeats too, and is awaited before the answer. */
export function createShop({ orders = ORDERS, onCreate }) {
  const tables = { orders: new Map(orders.entries()), refunds: new Map(), emails: new Map() };
  const where = (table, fields) =>
    [...tables[table].values()].filter((row) => Object.entries(fields).every(([name, value]) => row[name] === value));

  async function answer(request) {
    const { pathname, searchParams } = new URL(request.url, 'http://shop');
    const table = pathname.slice(1);
    if (!Object.hasOwn(tables, table)) throw new Error('There is no such address.');
    if (request.method === 'GET') return where(table, Object.fromEntries(searchParams));

    const [key, fields] = [request.headers['idempotency-key'], await json(request)];
    if (table === 'refunds') {
      const [order] = where('orders', { order: fields.order, customer: fields.customer });
      if (!(fields.cents <= order?.cents)) throw new Error('The customer has no such order, or it cost less.');
    }
    const isNew = !tables[table].has(key);
    if (isNew) tables[table].set(key, { ...fields, id: `${table}-${tables[table].size + 1}`, at: Date.now() });
    await onCreate(table, tables[table].get(key), isNew);
    return tables[table].get(key);
  }

  return createServer((request, response) =>
    answer(request).then(
      (result) => response.end(JSON.stringify(result)),
      (error) => response.writeHead(400).end(error.message),
    ),
  );
}

/** The provider's webhook. As real ones are, it is sent until it is taken, so it may arrive twice. */
export async function announceSettled(service, token, { id, ticket, cents }) {
  const request = {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) },
    body: JSON.stringify({ name: 'refund_settled', key: id, input: { cents } }),
  };
  const url = new URL(`/tasks/${encodeURIComponent(ticket)}/signal`, service);
  for (;;) {
    const status = await fetch(url, request).then(
      ({ status }) => status,
      () => 503,
    );
    if (status < 500) return status;
    await sleep(RETRY_MS);
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { SHOP_URL = 'http://127.0.0.1:8081', SERVICE_URL = 'http://127.0.0.1:8080', LOOP_HTTP_TOKEN } = process.env;
  function onCreate(table, row, isNew) {
    console.log(isNew ? 'new' : 'repeat', row);
    if (table === 'refunds' && isNew) setTimeout(announceSettled, 10_000, SERVICE_URL, LOOP_HTTP_TOKEN, row);
  }
  createShop({ onCreate }).listen(new URL(SHOP_URL).port, '127.0.0.1', () => console.log('The shop is open.'));
}
