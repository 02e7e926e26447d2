// Numbers, times and untrusted text, as they are shown.

export function duration(ms) {
  if (ms < 1) return "<1 ms";
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 3_600_000 ? `${(ms / 60_000).toFixed(1)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
export const amount = (n) => compact.format(n);
export const count = (n) => n.toLocaleString("en");
export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;
export const tokens = (usage = {}) => (usage.input_tokens ?? 0) + (usage.output_tokens ?? 0);

export function dollars(n) {
  if (n > 0 && n < 0.0001) return "<$0.0001";
  return `$${n.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: n < 1 ? 4 : 2 })}`;
}

/** A cost that lacks some model's prices says so, and is never shown as nothing. */
export function cost(usage = {}) {
  if (!usage.cost) return usage.unpriced ? "cost unknown" : "";
  const sum = dollars(usage.cost);
  if (sum.startsWith("<")) return usage.unpriced ? "cost unknown" : sum;
  return (usage.unpriced ? "over " : usage.estimated ? "about " : "") + sum;
}

/** The facts of what was spent. */
export const spent = (usage = {}) => [
  usage.requests && plural(usage.requests, "request"),
  tokens(usage) && `${usage.estimated ? "about " : ""}${amount(tokens(usage))} tokens`,
  cost(usage),
];

const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
export const date = (time) => dates.format(new Date(time));

export const labels = (all = {}) => Object.entries(all).map(([key, value]) => `${key}=${value}`);

const unseen = /[\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\x00-\x08\x0b-\x1f\x7f-\x9f]/gu;
const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Escapes, as JSON would, the characters that could hide or reorder what is being approved. */
export const plain = (text) => text.replace(unseen, (found) => found.split("").map(escaped).join(""));

export function isJSON(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Returns an address as a browser would read it, if it is that of a web page. */
export function webAddress(text) {
  const url = URL.parse(text);
  return /^https?:$/.test(url?.protocol) ? url.href : null;
}
