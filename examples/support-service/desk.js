/** The desk's tools and function roles. All that they change is in the shop, under a key that makes a repeat harmless. */
import { defineRole, defineTool } from 'loopwright';
import { z } from 'zod';

const SHOP = process.env.SHOP_URL ?? 'http://127.0.0.1:8081';

async function shop(path, init) {
  const response = await fetch(new URL(path, SHOP), init);
  if (!response.ok) throw new Error(`The shop answered ${response.status}: ${await response.text()}`);
  return response.json();
}

export const find = (path, query, { signal }) => shop(`${path}?${new URLSearchParams(query)}`, { signal });

/** After a crash the call runs again with the same key, and the shop answers as it did the first time. */
const create = (path, body, { signal, idempotencyKey }) =>
  shop(path, {
    method: 'POST',
    headers: { 'idempotency-key': encodeURIComponent(idempotencyKey) },
    body: JSON.stringify(body),
    signal,
  });

/** It comes from the task's context, so no ticket can talk the model into another customer's orders. */
function customerOf({ taskContext }) {
  if (!taskContext?.customer) throw new Error('The ticket has no "customer" in its context.');
  return taskContext.customer;
}

const listOrders = defineTool({
  name: 'list_orders',
  description: "Lists the customer's orders, each with its price in cents.",
  parameters: z.object({}),
  effect: 'read',
  run: (_, call) => find('/orders', { customer: customerOf(call) }, call),
});

const refund = defineTool({
  name: 'refund',
  description: "Pays back all or part of one of the customer's orders.",
  parameters: z.object({ order: z.string(), cents: z.int().positive() }),
  effect: 'idempotent',
  run: (args, call) => create('/refunds', { ...args, customer: customerOf(call), ticket: call.taskId }, call),
});

/** It asks the shop whether there is a refund, and does not take the clerk's word. */
const router = defineRole({
  name: 'router',
  async run(_, call) {
    const refunds = await find('/refunds', { ticket: call.taskId }, call);
    return refunds.length > 0
      ? { role: 'settle', reason: 'A refund is under way' }
      : { role: 'reply', reason: 'Nothing was refunded' };
  },
});

/** A ticket's last answer goes to its customer, and a digest's to the team. */
export const mailer = defineRole({
  name: 'mailer',
  async run({ context }, call) {
    const text = context.answers.at(-1).output;
    await create('/emails', { to: call.taskContext?.customer ?? 'team', task: call.taskId, text }, call);
    return text;
  },
});

export default { tools: [listOrders, refund], roles: [router, mailer] };
