/** The tools of loop.yaml. */

/** The external effect. It sends no idempotency key, so a second call is a second payment. */
export const charge = {
  name: 'charge',
  description: 'Charges the customer for an order',
  parameters: { type: 'object', properties: { order: { type: 'string' } }, required: ['order'] },
  effect: 'external',
  async run({ order }) {
    const headers = { authorization: `Bearer ${process.env.OPENAI_API_KEY}` };
    await (
      await fetch(process.env.OPENAI_BASE_URL, { method: 'POST', headers, body: JSON.stringify({ order }) })
    ).text();
    return 'charged';
  },
};

/** The model never calls it, but a worker that lacks it under the task's name does not fit the task. */
export const lookup = {
  name: 'lookup',
  description: 'Looks an order up',
  parameters: charge.parameters,
  effect: 'read',
  run: ({ order }) => order,
};

export default { tools: [charge, lookup] };
