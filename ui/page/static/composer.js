// The box in which a message is written.
import { useAction, useID } from "./api.js";
import { Button, Problem, html, readDraft, useDraft, useLayoutEffect, useRef } from "./view.js";

/**
 * draft says what the text is for, and keeps it with that. send is given the text, an id that is the same
 * each time that this text is tried, and whether it was before. If it returns null or fails, the text goes back.
 */
export function Composer({ draft, initial, label, hint, off, focus, send, sent, children }) {
  const [text, setText] = useDraft(draft, initial), [run, busy, error] = useAction();
  const field = useRef(null), idFor = useID(), lastID = useRef(null);
  useLayoutEffect(() => {
    if (!focus) return;
    field.current.focus();
    field.current.setSelectionRange(text.length, text.length);
  }, []);

  const submit = () => run(async () => {
    const message = field.current.value;
    if (off || !message.trim()) return;
    setText("");
    field.current.focus();
    const id = idFor(message), again = id === lastID.current;
    lastID.current = id;
    let answer = null;
    try {
      answer = await send(message, id, again);
    } finally {
      if (answer === null) setText(message + (readDraft(draft) ?? ""));
    }
    if (answer === null) return;
    idFor(null); // the same text is now a new message
    sent?.(answer);
  });

  function key(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit();
  }

  return html`<div class="composer">
    <${Problem} error=${error} />
    ${children}
    <div class="box">
      <textarea ref=${field} rows="1" aria-label=${label} placeholder=${hint} value=${text} readonly=${off}
        onInput=${(event) => setText(event.target.value)} onKeyDown=${key} />
      <${Button} class="primary" off=${off || busy} onClick=${submit}>Send<//>
    </div>
  </div>`;
}
