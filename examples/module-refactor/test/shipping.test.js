import assert from 'node:assert/strict';
import { test } from 'node:test';
import { shippingCost } from '../src/shipping.js';

const CASES = [
  [{ zone: 'domestic', grams: 1000, subtotal: 4999 }, 490],
  [{ zone: 'domestic', grams: 1001, subtotal: 100 }, 550],
  [{ zone: 'domestic', grams: 9000, subtotal: 5000 }, 0],
  [{ zone: 'domestic', grams: 200, subtotal: 5000, express: true }, 980],
  [{ zone: 'europe', grams: 2000, subtotal: 11999 }, 1290],
  [{ zone: 'europe', grams: 2000, subtotal: 12000 }, 0],
  [{ zone: 'europe', grams: 2001, subtotal: 100, express: true }, 2880],
  [{ zone: 'world', grams: 500, subtotal: 1000000 }, 1990],
  [{ zone: 'world', grams: 1500, subtotal: 100, express: true }, 7170],
];

for (const [order, cents] of CASES) {
  test(`${JSON.stringify(order)} costs ${cents}`, () => assert.equal(shippingCost(order), cents));
}

test('an unknown zone is refused', () => {
  for (const zone of ['moon', 'constructor']) {
    assert.throws(() => shippingCost({ zone, grams: 1, subtotal: 1 }), RangeError);
  }
});
