/** What it costs to ship an order, in cents. */
export function shippingCost({ zone, grams, subtotal, express = false }) {
  let cost;
  if (zone === 'domestic') {
    cost = 490;
    if (grams > 1000) {
      cost += Math.ceil((grams - 1000) / 500) * 60;
    }
    if (express) {
      cost *= 2;
    } else if (subtotal >= 5000) {
      cost = 0;
    }
  } else if (zone === 'europe') {
    cost = 990;
    if (grams > 1000) {
      cost += Math.ceil((grams - 1000) / 500) * 150;
    }
    if (express) {
      cost *= 2;
    } else if (subtotal >= 12000) {
      cost = 0;
    }
  } else if (zone === 'world') {
    cost = 1990;
    if (grams > 1000) {
      cost += Math.ceil((grams - 1000) / 500) * 400;
    }
    if (express) {
      cost *= 3;
    }
  } else {
    throw new RangeError(`unknown zone: ${zone}`);
  }
  return cost;
}
