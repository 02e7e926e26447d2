// What every screen is built from. A string only ever becomes a text node or an attribute.
import { h } from "./lib/preact.js";
import { useEffect, useLayoutEffect, useMemo, useReducer, useRef, useState } from "./lib/hooks.js";
import htm from "./lib/htm.js";

export { useEffect, useLayoutEffect, useMemo, useRef, useState } from "./lib/hooks.js";
export const html = htm.bind(h);

/** A value that several components share. */
export class Shared {
  #readers = new Set();

  constructor(value) {
    this.value = value;
  }

  set(value) {
    if (value === this.value) return;
    this.value = value;
    for (const redraw of this.#readers) redraw();
  }

  /** Returns the value, and has the component drawn again when it changes. */
  use() {
    const [, redraw] = useReducer((count) => count + 1, 0);
    useLayoutEffect(() => {
      this.#readers.add(redraw);
      return () => this.#readers.delete(redraw);
    }, [this]);
    return this.value;
  }
}

/** Returns the drafts of this tab, which outlast a reload, by a key that says what they are for. */
export const readDraft = (key) => sessionStorage.getItem(`errand ${key}`);

export function writeDraft(key, text) {
  try {
    if (text === null) sessionStorage.removeItem(`errand ${key}`);
    else sessionStorage.setItem(`errand ${key}`, text);
  } catch {
    // The storage is full. The field still has the text.
  }
}

/** Like useState, for text that is kept as a draft. Setting null drops the draft. */
export function useDraft(key, initial = "") {
  const stored = useMemo(() => readDraft(key), [key]), [typed, setTyped] = useState({});
  const set = (next) => {
    writeDraft(key, next);
    setTyped({ key, text: next });
  };
  return [(typed.key === key ? typed.text : stored) ?? initial, set];
}

/**
 * Returns whether a moment has passed since `subject` last changed. A button that waits for that
 * cannot take a click which was meant for whatever was there before.
 */
export function useSettled(subject) {
  const [settled, setSettled] = useState();
  useEffect(() => {
    const timer = setTimeout(() => setSettled(subject), 600);
    return () => clearTimeout(timer);
  }, [subject]);
  return settled === subject;
}

/** Returns a ref for a box that scrolls. If it is at its end, it stays there as it grows, unless text is selected. */
export function useFollow(wanted = true) {
  const ref = useRef(null), box = ref.current;
  const atEnd = !box || box.scrollHeight - box.scrollTop - box.clientHeight < 4;
  useLayoutEffect(() => {
    const selection = getSelection(), selecting = !selection.isCollapsed && box?.contains(selection.anchorNode);
    if (wanted && atEnd && !selecting && ref.current) ref.current.scrollTop = ref.current.scrollHeight;
  });
  return ref;
}

/** Text that may grow. It is appended to, since replacing it would drop a selection in it. */
export function Text({ text }) {
  const ref = useRef(null);
  useLayoutEffect(() => {
    const node = ref.current.firstChild;
    if (node && text.startsWith(node.data)) node.appendData(text.slice(node.length));
    else ref.current.textContent = text;
  }, [text]);
  return html`<span ref=${ref} />`;
}

/** A button that keeps the focus while it is off, as a disabled one would not. */
export function Button({ off, onClick, ...rest }) {
  const click = (event) => off || onClick(event);
  return html`<button type="button" aria-disabled=${Boolean(off)} onClick=${click} ...${rest} />`;
}

export const Badge = ({ text, tone }) => html`<span class="badge ${tone}">${text}</span>`;

export const Tag = ({ text, tone }) => html`<span class="tag ${tone}">${text}</span>`;

/** A line of facts, of which the falsy are left out. With fixed set it scrolls, and so never moves what is below it. */
export const Facts = ({ of, fixed }) => html`<p class="facts ${fixed ? "fixed" : ""}" tabindex=${fixed && 0}>
  ${of.filter(Boolean).map((fact) => html`<span>${fact}</span>`)}
</p>`;

export const Problem = ({ error }) => error && html`<p class="problem" role="alert">${sentence(error.message)}</p>`;

export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?!]$|\n/.test(text) ? "" : ".");

/** A modal dialog, which is open for as long as it is drawn, and then gives the focus back. */
export function Dialog({ title, close, wide, children }) {
  const ref = useRef(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog.showModal();
    return () => dialog.close();
  }, []);
  return html`<dialog ref=${ref} class=${wide && "wide"} aria-label=${title} onClose=${close}>
    <header>
      <h2>${title}</h2>
      ${wide && html`<button onClick=${close}>Close</button>`}
    </header>
    ${children}
  </dialog>`;
}
