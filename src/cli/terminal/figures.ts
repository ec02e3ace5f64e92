/** Numbers as people read them. */

/** 1234567 is `1,234,567`. */
export const count = (value: number): string => String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',');

export const plural = (value: number, one: string, many = `${one}s`): string =>
  `${count(value)} ${value === 1 ? one : many}`;

/** Only all is 100%, and only none is 0%. */
export function percent(share: number | null): string {
  if (share === null) return '-';
  const whole = Math.round(share * 100);
  if (whole === 0 && share > 0) return '<1%';
  return whole === 100 && share < 1 ? '>99%' : `${whole}%`;
}

/** In the currency of the loop file's prices, whichever that is. */
export function money(cost: number | null): string {
  if (cost === null) return '-';
  return cost > 0 && cost < 0.0001 ? '<0.0001' : cost.toFixed(4);
}

export function elapsed(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)}s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** `2026-01-01 10:00:00`, in the user's time zone. Another program's message may bear a time that is none. */
export function localTime(timestamp: string): string {
  const time = new Date(timestamp);
  const shifted = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return Number.isNaN(shifted.getTime()) ? '????-??-?? ??:??:??' : shifted.toISOString().slice(0, 19).replace('T', ' ');
}
