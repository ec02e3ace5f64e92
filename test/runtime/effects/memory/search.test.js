import { describe, expect, it } from 'vitest';
import { UsageError } from '../../../../src/protocol/errors.ts';
import { quantize, VectorIndex } from '../../../../src/runtime/effects/memory/vectors.ts';
import { items, SQL, textsOf, UNRELATED, withRealModel } from './harness.js';

const open = withRealModel();

const NOTES = [
  'The payment gateway answers E1042 when the card has expired.',
  'The payment gateway answers E1043 when the card has expired abroad.',
  'Payment errors are listed, with their codes, in the gateway manual.',
  'getUserById returns null for a deleted account.',
  'Fetch the user by id before you change the account.',
  'A write to a closed socket gives EPIPE.',
  'Sockets that are closed early cause write errors.',
  'Our automobile fleet is serviced each spring.',
  '部署之前必须先运行数据库迁移。',
  '发票金额必须保留两位小数。',
];

describe('search', () => {
  it('puts the right entry first', async () => {
    const memory = await open();
    await memory.add(items(NOTES));
    for (const [query, right] of [
      ['E1043', 1],
      ['why does the payment gateway give error e1042?', 0],
      ['getUserById', 3],
      ['socket write error EPIPE', 5],
      ['car maintenance', 7],
      ['数据库迁移', 8],
      ['发票的小数位', 9],
      ['Ｅ１０４３', 1],
    ]) {
      const [first] = await memory.search(query);
      expect(first, query).toMatchObject({ text: NOTES[right], kind: 'fact', id: expect.any(String) });
    }
  });

  it('finds by meaning what keywords alone miss, best first and within the limit', async () => {
    const memory = await open();
    await memory.add(items(NOTES));
    expect(await memory.search('car maintenance', { model: 'none' })).toEqual([]);
    const scores = (await memory.search('payment', { limit: 3 })).map(({ score }) => score);
    expect(scores).toHaveLength(3);
    expect(scores).toEqual(scores.toSorted((a, b) => b - a));
  });

  it('finds the nearest vector among more than it compares in full', () => {
    let seed = 1;
    const random = () => {
      seed = (seed * 48271) % 2147483647;
      return seed / 2147483647 - 0.5;
    };
    const vectors = Array.from({ length: 5000 }, () => Float32Array.from({ length: 64 }, random));
    const index = new VectorIndex();
    for (const [slot, vector] of vectors.entries()) index.set(slot, quantize(vector));
    const near = (slot) => vectors[slot].map((value) => value + random() / 2);
    for (const slot of [0, 2500, 4999]) expect(index.nearest(near(slot), 1)).toEqual([slot]);
  });
});

describe('adding', () => {
  it('stores a text once, however it was saved, and lists the newest first', async () => {
    const memory = await open();
    const [first] = await memory.add([{ text: 'café\nopens at nine' }, { text: 'later' }]);
    expect(await memory.add([{ text: ' cafe\u0301\r\nopens at nine\n' }])).toEqual([first]);
    expect(textsOf(await memory.list())).toEqual(['later', first.text]);
  });

  it.each([
    [{ text: ' ' }, /Memory 2: "text" is empty/],
    [{ text: 'a', kind: 'tip' }, /fact, procedure, lesson/],
    [{ text: 'a', confidence: 80 }, /from 0 to 1/],
    ['a', /must be an object/],
  ])('refuses %j, and adds nothing of its batch', async (item, message) => {
    const memory = await open();
    const adding = memory.add([{ text: 'sound' }, item]);
    await expect(adding).rejects.toThrow(UsageError);
    await expect(adding).rejects.toThrow(message);
    expect(await memory.list()).toEqual([]);
  });

  it('embeds nothing again after a restart', async () => {
    const before = await open();
    await before.add(items(NOTES));
    await before.close();
    const after = await open(before.data);
    expect((await after.search('car maintenance'))[0].text).toBe(NOTES[7]);
    expect([before.embedded.length, after.embedded.length]).toEqual([NOTES.length, 0]);
  });
});

describe('recall', () => {
  it.each([undefined, 'none'])('gives what bears on the goal and nothing else (model: %s)', async (model) => {
    const memory = await open();
    await memory.add(items([...NOTES, SQL.lesson]), { model });
    const recalled = async (goal) => textsOf(await memory.recall(goal, { model }));
    expect(await recalled(SQL.similar)).toEqual([SQL.lesson]);
    expect(await recalled('把新版本部署到生产环境，包括数据库迁移')).toEqual([NOTES[8]]);
    expect(await recalled('生成本月的客户发票并核对金额')).toEqual([NOTES[9]]);
    expect(await recalled('Look into this log line: E1043')).toContain(NOTES[1]);
    for (const goal of [UNRELATED, 'Plan a birthday party', '写一首关于秋天的诗', 'Fix the failing test']) {
      expect(await recalled(goal)).toEqual([]);
    }
  });

  it('keeps to a budget, and leaves out what is no longer trusted', async () => {
    const memory = await open();
    const long = [1, 2, 3, 4, 5].map((n) => ({ text: `${n}. ${`${SQL.lesson} `.repeat(30)}` }));
    await memory.add([...long, { text: SQL.lesson, confidence: 0.05 }]);
    const texts = textsOf(await memory.recall(SQL.similar, {}));
    expect(texts).toHaveLength(3);
    expect(texts.join('').length).toBeLessThanOrEqual(4000);
    expect(texts).not.toContain(SQL.lesson);
  });
});

describe('learning', () => {
  const learn = (memory, key, texts, more) =>
    memory.learn({ key, items: items(texts), used: [], succeeded: true, ...more }, { scope: 'team' });

  async function countAfter(first, second) {
    const memory = await open();
    await learn(memory, 'one', [first]);
    await learn(memory, 'two', [second]);
    return (await memory.list({ scope: 'team' })).length;
  }

  it.each([
    [
      'Always use parameterised queries instead of concatenation.',
      'Use parameterized queries rather than concatenation',
    ],
    ['Run the migrations before starting the server.', 'Before you start the server, run the migrations.'],
    ['Dates in the report must be written in ISO format.', 'Dates in the report should be in ISO format.'],
    ['Close the database connection after each test.', 'Database connections must be closed after each test.'],
    ['Invoices must include the VAT number of the customer.', "Invoices must include the customer's VAT number."],
    ['Never build SQL by string concatenation.', 'Do not build SQL by string concatenation.'],
    ['部署之前必须先运行数据库迁移。', '部署之前，请先运行数据库迁移。'],
  ])('merges "%s" and "%s"', async (first, second) => {
    expect(await countAfter(first, second)).toBe(1);
  });

  it.each([
    ['Use tabs for indentation.', 'Do not use tabs for indentation.'],
    ['Enable the cache in tests.', 'Disable the cache in tests.'],
    ['The upload function is thread safe.', 'The upload function is thread unsafe in practice.'],
    ['Prefer tabs to spaces.', 'Prefer spaces to tabs.'],
    ['The client calls the server.', 'The server calls the client.'],
    ['Do not cache; retry.', 'Cache; do not retry.'],
    ['Before migrating, stop the server.', 'Before stopping the server, migrate.'],
    ['Retry the payment on E1042.', 'Retry the payment on E1043.'],
    ['Call get_user before saving.', 'Call get_users before saving.'],
    ['The timeout is 5 seconds.', 'The timeout is 50 seconds.'],
    ['Deploy the billing service to staging on Fridays.', 'Deploy the billing service to production on Fridays.'],
    ['测试时启用缓存。', '测试时关闭缓存。'],
  ])('keeps apart "%s" and "%s"', async (first, second) => {
    expect(await countAfter(first, second)).toBe(2);
  });

  it('merges within one lesson, trusts more what is learnt again, and settles a key once', async () => {
    const memory = await open();
    const ids = await learn(memory, 'one', ['Pin the compiler version.', 'Always pin the compiler version']);
    expect(await learn(memory, 'two', ['Pin the compiler version.'])).toEqual(ids);
    expect(await learn(memory, 'two', ['Something else.'], { used: ids })).toEqual(ids);
    expect(await memory.list({ scope: 'team' })).toMatchObject([{ id: ids[0], confidence: 0.84 }]);
  });

  it('does not bring back a forgotten entry when its lesson is delivered again', async () => {
    const memory = await open();
    const [id] = await learn(memory, 'one', [SQL.lesson]);
    await memory.forget(id);
    expect(await learn(await open(memory.data), 'one', [SQL.lesson])).toEqual([]);
    expect(await memory.list({ scope: 'team' })).toEqual([]);
  });
});
