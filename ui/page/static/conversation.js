// A conversation, as a chat.
import { act, get, pace, useAction, usePoll } from "./api.js";
import { Cards, useCards } from "./cards.js";
import { Composer } from "./composer.js";
import { cost, date, duration, labels, plain, plural, spent } from "./format.js";
import { Calls, Reasoning } from "./details.js";
import { Markdown } from "./markdown.js";
import { Loading, Panes, RunActions } from "./panes.js";
import { go, link } from "./route.js";
import {
  Badge, Button, Facts, Problem, Tag, html, readDraft, useFollow, useLayoutEffect, useMemo, useRef, useSettled,
  useState, writeDraft,
} from "./view.js";

/** The conversation that the last message led to, in whose box the operator goes on typing. */
let writingTo = null;

/** Goes to the conversation that a message has started, with whatever has been typed since it was sent. */
function moveOn(draft, { conversation }) {
  writeDraft(`box ${conversation}`, readDraft(draft));
  writeDraft(draft, null);
  writingTo = conversation;
  go({ conversation });
}

export function NewConversation({ agent, suggestion }) {
  return html`<div class="welcome">
    <h1>What should ${agent} do?</h1>
    <p>Each task, call and failure will show as it happens.</p>
    <${Composer} draft="box" initial=${suggestion} label="Message" hint="Write to ${agent}" focus
      send=${(text, id) => act("send", {}, { id, text })} sent=${(to) => moveOn("box", to)} />
  </div>`;
}

export function Conversation({ id }) {
  const [whole, setWhole] = useState(null), [open, setOpen] = useState("Chat"), cards = useCards({ conversation: id });
  const last = whole?.turns.at(-1);
  const error = usePoll(async ({ get }) => {
    const next = await get("conversation", { id, from: last?.turn });
    if (next) setWhole((old) => ({ ...next, turns: joined(old?.turns ?? [], next.turns) }));
    return pace((next ? next.turns.at(-1) : last)?.live);
  }, []);
  if (error?.status === 404) return html`<${Loading} error=${error} />`;

  const addEarlier = (turns) => setWhole((old) => ({ ...old, turns: joined(turns, old.turns) }));
  const chat = html`
    <${Chat} id=${id} turns=${whole?.turns ?? []} summary=${whole?.summary} addEarlier=${addEarlier} />
    <${Problem} error=${error} />
    <${Box} id=${id} ...${whole?.box} />`;
  const decisions = html`<${Cards} ...${cards} /><${Grants} conversation=${id} grants=${whole?.grants} />`;
  return html`<${Panes} header=${html`<${Heading} ...${whole?.summary} last=${last} />`}
    main=${{ name: "Chat", content: chat }} panes=${[{ name: "Decisions", count: cards.waiting, content: decisions }]}
    open=${open} side="Decisions" choose=${setOpen} />`;
}

/** Joins two lists of turns. If turns are missing between them, only the later list is kept. */
function joined(earlier, later) {
  if (!later.length) return earlier;
  const kept = earlier.filter(({ turn }) => turn < later[0].turn);
  return kept.at(-1)?.turn === later[0].turn - 1 ? [...kept, ...later] : later;
}

function Heading({ id, title, badge, agent, turns, failures, usage, last, ...summary }) {
  const facts = id ? [
    agent, plural(turns, "turn"), failures && plural(failures, "failure"), ...spent(usage), ...labels(summary.labels),
  ] : [];
  return html`
    <div class="title"><h1>${title || id || "Conversation"}</h1>${badge && html`<${Badge} ...${badge} />`}</div>
    <${Facts} of=${facts} fixed />
    <${RunActions} ...${last} />`;
}

function Chat({ id, turns, summary, addEarlier }) {
  const box = useFollow(), [run, busy, error] = useAction(), fromEnd = useRef(null), first = turns[0];
  const earlier = () => run(async () => {
    const page = await get("conversation", { id, before: first.id });
    fromEnd.current = box.current.scrollHeight - box.current.scrollTop;
    addEarlier(page.turns);
  });
  useLayoutEffect(() => {
    if (fromEnd.current !== null) box.current.scrollTop = box.current.scrollHeight - fromEnd.current;
    fromEnd.current = null;
  }, [first?.id]);
  const hidden = first ? first.turn - summary.first : 0;
  return html`<div class="scrolls chat" ref=${box} tabindex="0" role="group" aria-label="Turns">
    ${summary?.turns > 20 && html`<p class="empty">
      <${Button} off=${busy || !hidden} onClick=${earlier}>
        ${hidden ? `Show earlier turns (${hidden})` : "This is the beginning"}
      <//>
    </p>`}
    <${Problem} error=${error} />
    ${!hidden && summary?.source && html`
      <p class="empty">This is a branch of <a href=${link({ run: summary.source })}>another conversation</a>.</p>`}
    ${turns.map((turn) => html`<${Turn} key=${turn.id} turn=${turn} />`)}
  </div>`;
}

const Turn = ({ turn }) => useMemo(() => {
  const { id, entries, failures, tasks, retries } = turn, prompt = entries.find(({ kind }) => kind === "prompt");
  const facts = [
    date(turn.created), duration(turn.duration), tasks && plural(tasks, "task"),
    retries && plural(retries, "retry", "retries"), cost(turn.usage),
  ];
  return html`<article class="turn" aria-label="Turn ${turn.turn}">
    ${prompt && html`<p class="said">${prompt.text}</p>`}
    <div class="speaker">
      <h2>${turn.agent}</h2>
      <a href=${link({ run: id })} aria-label="Tree of turn ${turn.turn}">Tree</a>
      <${Badge} ...${turn.badge} />
      ${failures > 0 && html`<a class="tag bad" href=${link({ run: id })}>${plural(failures, "failure")}</a>`}
      <${Facts} of=${facts} />
    </div>
    ${entries.map((entry) => entry !== prompt && html`<${Said} key=${entry.index} run=${id} ...${entry} />`)}
    ${turn.elsewhere && html`<p class="note">${turn.elsewhere}</p>`}
  </article>`;
}, [turn]);

function Said({ run, kind, title, badge, text, reasoning, error, cut, calls, moreCalls }) {
  if (kind === "error") return html`<div class="stop"><b>${title}</b><pre>${error}</pre></div>`;
  if (kind === "aside") {
    return html`<details class="divider"><summary>${title}</summary><pre>${text}</pre></details>`;
  }
  if (kind === "output") return html`<pre class="output">${text}</pre>`;
  if (kind === "message") return html`<p class="said">${text} <${Tag} ...${badge} /></p>`;
  return html`<div class="reply">
    ${reasoning && html`<${Reasoning} text=${reasoning} />`}
    ${text && html`<${Markdown} text=${text} />`}
    ${cut && html`<a href=${link({ run, row: 0 })}>This is cut. The run has all of it.</a>`}
    ${calls && html`<${Calls} run=${run} calls=${calls} more=${moreCalls} />`}
    ${badge?.tone === "busy" && !text && html`<p class="note">Waiting for the model…</p>`}
  </div>`;
}

function Box({ id, open = true, hint, warning, canKeep }) {
  const [keep, setKeep] = useState(true), draft = `box ${id}`, focus = writingTo === id;
  writingTo = null;
  const sent = (to) => to.conversation === id || moveOn(draft, to);
  return html`<${Composer} draft=${draft} label="Message" hint=${hint} off=${!open} focus=${focus}
    send=${(text, run, again) => act("send", {}, { id: run, conversation: id, text, keep, again })} sent=${sent}>
    <div class="caution">
      ${canKeep && html`<label>
        <input type="checkbox" checked=${keep} onChange=${(event) => setKeep(event.target.checked)} />
        Keep the calls waiting
      </label>`}
      ${!(canKeep && keep) && html`<span>${warning}</span>`}
    </div>
  <//>`;
}

/** A grant that is withdrawn keeps its place, so that a second click withdraws no other. */
function Grants({ conversation, grants }) {
  const [run, busy, error] = useAction(), seen = useRef(new Map()).current;
  for (const grant of grants ?? []) seen.set(grant.id, grant);
  const holds = (id) => grants?.some((grant) => grant.id === id), off = !useSettled(seen.size) || busy;
  const withdraw = (grant) => run(() => act("withdraw", {}, { conversation, grant }));
  return seen.size > 0 && html`<div class="grants">
    <h2>Allowed for this conversation</h2>
    ${[...seen.values()].map(({ id, rule, by }) => html`<div class="choices" key=${id}>
      <code>${plain(rule)}</code>${by && html`<small>by ${by}</small>`}
      <${Button} off=${off || !holds(id)} onClick=${() => withdraw(id)}>${holds(id) ? "Withdraw" : "Withdrawn"}<//>
    </div>`)}
    <${Problem} error=${error} />
  </div>`;
}
