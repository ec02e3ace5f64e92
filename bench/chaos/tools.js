/** The external effect. It sends no idempotency key, so a second call is a second payment. */
const charge = {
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

export default { tools: [charge] };
