// Helpers to build the page. A string only ever becomes a text node.

export const $ = (id) => document.getElementById(id);

/** h("button.primary", {onclick}, "Go") makes an element. Children that are falsy are left out. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...children.flat().filter(Boolean));
  return element;
}

const drawn = new WeakMap();

/** Fills an element anew only if its key has changed, so that focus and selected text survive. */
export function draw(element, key, make) {
  key = JSON.stringify(key);
  if (drawn.get(element) === key) return;
  drawn.set(element, key);
  element.replaceChildren(...[make()].flat(2).filter(Boolean));
}

/** Makes a parent's children match items, keeping the elements that it already has. */
export function sync(parent, items, keyOf, make, update) {
  const wanted = new Set(items.map(keyOf)), have = new Map();
  for (const child of [...parent.children]) wanted.has(child.dataset.key) ? have.set(child.dataset.key, child) : child.remove();
  items.forEach((item, i) => {
    const element = have.get(keyOf(item)) ?? make(item);
    element.dataset.key = keyOf(item);
    if (parent.children[i] !== element) parent.insertBefore(element, parent.children[i] ?? null);
    update?.(element, item);
  });
}

const states = {
  success: ["good", "success"], completed: ["good", "completed"], failed: ["bad", "failed"], crashed: ["bad", "crashed"],
  running: ["busy", "running"], retrying: ["wait", "retrying"], pending: ["idle", "queued"], waiting_for_answer: ["wait", "asking"],
  deferred: ["wait", "waiting"], suspended: ["wait", "waiting"], stopped: ["wait", "stopped"], open: ["idle", "taken over"],
};
export const tone = (status) => states[status]?.[0] ?? "idle";
export const word = (status) => states[status]?.[1] ?? status;
export const badge = (status) => h(`span.badge.${tone(status)}`, word(status));

export function duration(ms) {
  if (ms < 1) return "<1 ms";
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 3_600_000 ? `${(ms / 60_000).toFixed(1)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
export const amount = (n) => compact.format(n);
export const plural = (n, noun, nouns = `${noun}s`) => `${n.toLocaleString("en")} ${n === 1 ? noun : nouns}`;

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60_000);
  if (minutes < 60) return minutes < 1 ? "just now" : `${minutes} min ago`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)} h ago` : new Date(time).toLocaleDateString();
}

/** Escapes, as JSON would, the characters that could hide or reorder what is being approved. */
export const plain = (json) =>
  json.replace(/[\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\x00-\x08\x0b-\x1f\x7f-\x9f]/gu, (c) => c.split("").map((u) => `\\u${u.charCodeAt(0).toString(16).padStart(4, "0")}`).join(""));
