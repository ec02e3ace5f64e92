/**
 * `{ ...base, ...more }`, for code that runs at every step. On Node 20, a literal that starts with a spread and then adds a
 * key takes five times as long as this, and slows down whatever reads the result. It is not for users' data, which may have a key `__proto__`.
 */
export const extend = <Base extends object, More extends object>(base: Base, more: More): Base & More =>
  Object.assign({}, base, more);
