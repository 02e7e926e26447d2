// The history of one task or call, and the requests that its model got.
import { act, get, pace, useAction, useLoad, usePoll } from "./api.js";
import { Composer } from "./composer.js";
import { duration, plain, plural, spent } from "./format.js";
import { Markdown } from "./markdown.js";
import { Fork } from "./replay.js";
import { link } from "./route.js";
import { Badge, Button, Dialog, Facts, Problem, Tag, Text, html, useFollow, useRef, useState } from "./view.js";

const entriesAtOnce = 50;

export function Details({ run, row }) {
  const [shown, setShown] = useState(null), [from, setFrom] = useState();
  const error = usePoll(async ({ get }) => {
    const next = await get("row", { run, row, from: from ?? shown?.history[0]?.index });
    if (next) setShown(next);
    const { live, end } = next ?? shown;
    return pace(live && end === null);
  }, [from]);
  if (!shown) return html`<${Problem} error=${error} />`;
  return html`<${Problem} error=${error} /><${History} run=${run} row=${row} shown=${shown} showFrom=${setFrom} />`;
}

function History({ run, row, shown, showFrom }) {
  const { task, name, history, open, start, end } = shown, earlier = history[0]?.index;
  const seenOpen = useRef(false), wasOpen = (seenOpen.current ||= open); // its controls then stay, with any focus
  const box = useFollow(wasOpen), [cancel, busy, error] = useAction();
  const facts = [shown.path, task, shown.model, ...spent(shown.usage), end !== null && duration(end - start)];
  const hint = shown.asking ? `Answer the question of ${name}` : `Write to ${name}`;
  return html`
    <div class="toolbar details">
      <div class="title"><h2>${name}</h2><${Badge} ...${shown.badge} /></div>
      ${wasOpen && shown.parent !== null && html`
        <${Button} off=${busy || !open} onClick=${() => cancel(() => act("cancel", { run }, { task }))}>
          Cancel task
        <//>`}
      <${Facts} of=${facts} fixed />
      <${Problem} error=${error} />
    </div>
    <div class="scrolls history" ref=${box} tabindex="0" role="group" aria-label="History">
      ${earlier > 0 && html`<p class="empty">
        <button onClick=${() => showFrom(Math.max(0, earlier - entriesAtOnce))}>Show earlier (${earlier})</button>
      </p>`}
      ${history.map((entry) => html`
        <${Entry} key=${entry.index} run=${run} row=${row} entry=${entry} forkable=${shown.fork} />`)}
    </div>
    ${wasOpen && !shown.plan && html`<${Composer} draft="task ${run} ${task}" label="Message to ${name}" off=${!open}
      hint=${open ? hint : "The task has ended"}
      send=${(text, id) => act("message", { run }, { id, task, text })} />`}`;
}

function Entry({ run, row, entry, forkable }) {
  const [whole, setWhole] = useState(null), [load, , loadError] = useAction(), [dialog, open] = useState(null);
  const { kind, title, badge, step, callStep, calls, moreCalls } = entry, close = () => open(null);
  const current = whole && whole.badge?.tone === badge?.tone; // what was loaded of a reply is dropped once that ends
  const { text, reasoning, error, cut } = current ? whole : entry, grows = badge?.tone === "busy";
  const showAll = () => load(async () => setWhole(await get("entry", { run, row, index: entry.index })));
  return html`<section class="entry">
    <div class="title">
      <h3>${title}</h3>
      ${badge && html`<${Tag} ...${badge} />`}
      ${step && html`<button class="link" onClick=${() => open("request")}>Open step ${step}</button>`}
      ${(step ?? callStep) && html`<button class="link" onClick=${() => open("fork")}>Fork</button>`}
    </div>
    ${error && html`<pre class="bad">${error}</pre>`}
    ${reasoning && html`<${Reasoning} text=${reasoning} />`}
    ${text && kind === "request" && html`<${Markdown} text=${text} />`}
    ${text && kind !== "request" && html`<pre>${kind === "arguments" ? plain(text) : text}</pre>`}
    ${entry.cut && html`<${Button} class="link" off=${!cut && !grows} onClick=${showAll}>Show all<//>`}
    <${Problem} error=${loadError} />
    ${calls && html`<${Calls} run=${run} calls=${calls} more=${moreCalls} />`}
    ${dialog === "request" && html`<${Request} run=${run} step=${step} close=${close} />`}
    ${dialog === "fork" && html`
      <${Fork} run=${run} step=${step ?? callStep} of=${step ? "request" : "call"} can=${forkable} close=${close} />`}
  </section>`;
}

export const Reasoning = ({ text }) =>
  html`<details class="reasoning"><summary>Reasoning</summary><p class="lines"><${Text} text=${text} /></p></details>`;

/** The calls of a reply, each of which leads to its row. */
export function Calls({ run, calls, more }) {
  return html`<ul class="calls">
    ${calls.map(({ key, task, name, about, badge }) => html`<li key=${key}><a href=${link({ run, row: key })}>
      ${task ? html`<b>${name}</b>` : html`<code>${name}</code>`}
      <span class="about">${about}</span>
      <${Badge} ...${badge} />
    </a></li>`)}
    ${more && html`<li><a href=${link({ run })}><span class="about">and ${plural(more, "more call")}</span></a></li>`}
  </ul>`;
}

/** How many of a request's last messages are unfolded. */
const unfolded = 30;

function Request({ run, step, close }) {
  const [sent, error] = useLoad((options) => get("request", { run, step }, options), []);
  const block = ({ title, text }, open) =>
    html`<details class="block" open=${open}><summary>${title}</summary><pre>${text}</pre></details>`;
  return html`<${Dialog} title="Step ${step}, as the model got it" close=${close} wide>
    <${Problem} error=${error} />
    ${sent && html`<div class="scrolls" tabindex="0" role="group" aria-label="Request">
      <${Facts} of=${[sent.agent, sent.model]} />
      ${sent.setup.map((each, i) => block(each, i === 0 && Boolean(each.text)))}
      <h3>Messages</h3>
      ${sent.messages.map((each, i) => block(each, i >= sent.messages.length - unfolded))}
    </div>`}
  <//>`;
}
