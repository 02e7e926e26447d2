// The card on which a parked call is decided. Its size changes only by what the operator does to it.
import { act, useAction } from "./api.js";
import { date, plain } from "./format.js";
import { QuestionForm, answerOf } from "./question.js";
import { link } from "./route.js";
import { Badge, Button, html, sentence, useDraft, useMemo, useRef, useSettled, useState } from "./view.js";

const needs = { approval: "needs approval", deferred: "needs a result", question: "needs an answer" };

export function Card({ name, card, linked }) {
  const { id, kind, run, question, repeat, waits } = card, given = plain(card.args), approval = kind === "approval";
  const [words, setWords] = useDraft(`words ${name}`), [edit, setEdit] = useDraft(`edit ${name} ${card.basis}`, null);
  const [entered, setEntered] = useDraft(`answer ${id}`, "{}");
  const [send, busy, error] = useAction(), [sent, setSent] = useState({});
  const element = useRef(null), outcome = useRef(null);
  const settled = useSettled(id), off = !waits || busy || !settled || (sent.id === id && sent.taken);
  const edited = edit !== null && edit !== given, args = edited ? edit : undefined;

  // What the server changes must fit in the height that the card has.
  const first = useRef(card).current, changed = id !== first.id || (!waits && (edit !== null || card.edited));
  const height = useMemo(() => changed && element.current?.getBoundingClientRect().height, [changed]);

  const decide = (choice) => (event) => event.detail > 1 || send(async () => {
    setSent({ id });
    if (!(await act("decide", { run }, { id, text: words, ...choice }))) return;
    setSent({ id, taken: true });
    if (element.current?.contains(document.activeElement)) outcome.current.focus({ preventScroll: true });
  });
  const button = (label, choice, look) =>
    html`<${Button} class=${look} off=${off} onClick=${decide(choice)}>${label}<//>`;
  const field = (label) => html`<textarea rows="1" aria-label=${label} placeholder=${label} value=${words}
    readonly=${!waits} onInput=${(event) => setWords(event.target.value)} />`;

  let choices;
  if (question) {
    const text = answerOf(card.fields, JSON.parse(entered));
    choices = [
      button(card.fields ? "Answer" : "Agree", { verdict: "supply", text }, "primary"),
      button("Decline", { verdict: "deny", text: "" }), // and not what was typed when the call last waited
    ];
  } else if (approval) {
    choices = [
      field(repeat ? "Reason to deny it, or its result if it did happen" : "Reason, if you deny it"),
      button(edited ? "Approve as edited" : "Approve", { verdict: "approve", args }, "primary"),
      repeat && button("It did happen", { verdict: "supply" }),
      button("Deny", { verdict: "deny" }),
    ];
  } else {
    choices = [
      field("Its result, or why it failed"),
      button("Supply result", { verdict: "supply" }, "primary"),
      button("Fail", { verdict: "fail" }),
    ];
  }

  return html`<article class="card ask ${waits ? "" : "closed"}" ref=${element} tabindex="-1"
    style=${{ height: height ? `${height}px` : undefined }} aria-label="${card.agent} calls ${card.tool}">
    <div class="subject" tabindex=${height ? 0 : undefined}>
      <${Title} ...${card} />
      <${Why} ...${card} linked=${linked} />
      ${question && html`<${QuestionForm} ...${card} entered=${JSON.parse(entered)}
        enter=${(next) => setEntered(JSON.stringify(next))} />`}
      ${card.preview && html`<${Preview} ...${card.preview} />`}
      <${Arguments} ...${card} given=${given} edit=${approval && !card.over ? edit : null}
        setEdit=${approval && setEdit} />
    </div>
    <div class="choices">${choices}</div>
    ${first.rule && html`<${Grant} name=${name} rule=${card.rule ?? ""} off=${off || edited} decide=${decide} />`}
    <${Outcome} card=${card} error=${sent.id === id && error} region=${outcome} />
  </article>`;
}

function Title({ kind, agent, tool, question, expires }) {
  return html`<h2>
    <${Badge} text=${needs[kind]} tone="wait" />
    ${question
      ? html`<span><b>${plain(question.from ?? tool)}</b> asks, for ${agent}</span>`
      : html`<span><b>${agent}</b> wants to call <code>${tool}</code></span>`}
    ${expires && html`<small>expires ${date(expires)}</small>`}
  </h2>`;
}

function Why({ conversation, prompt, task, said, reasons, linked }) {
  return html`<dl class="why">
    ${linked && html`
      <dt>In</dt><dd><a class="line" href=${link({ conversation })}>${plain(prompt) || conversation}</a></dd>`}
    <dt>Task</dt><dd><${Clipped} text=${task} /></dd>
    ${said && html`<dt>It said</dt><dd><${Clipped} text=${said} /></dd>`}
    ${reasons && html`<dt>Asked</dt><dd class="reasons">
      ${reasons.map(({ title, text }) => html`<p>${plain(title)}</p>${text && html`<pre>${plain(text)}</pre>`}`)}
    </dd>`}
  </dl>`;
}

function Clipped({ text }) {
  const [whole, setWhole] = useState(false);
  if (text.length <= 300) return html`<span class="lines">${plain(text)}</span>`;
  return html`<span class="lines">${plain(whole ? text : `${text.slice(0, 300)}…`)} </span>
    <button class="link" onClick=${() => setWhole(!whole)}>${whole ? "Less" : "More"}</button>`;
}

/** How many lines of a diff are coloured, since an element for each has its cost. */
const maxColoured = 2000;
const diffTones = { "+": "good", "-": "bad", "@": "busy" };

const Preview = ({ format, text }) => useMemo(() => {
  const lines = plain(text).split(/(?<=\n)/), coloured = format === "diff" ? lines.splice(0, maxColoured) : [];
  return html`<pre class="preview" tabindex="0" role="group" aria-label="Preview">${
    coloured.map((line) => html`<span class="change ${diffTones[line[0]] ?? ""}">${line}</span>`)
  }${lines.join("")}</pre>`;
}, [format, text]);

/** The arguments, to read or to edit. Beside a preview or a question, they show only when asked for. */
function Arguments({ run, row, members, preview, question, waits, edited, given, edit, setEdit }) {
  const [wanted, setWanted] = useState(false), shown = wanted || edited || !(preview || question);
  return html`
    ${edit !== null && html`<textarea class="arguments" aria-label="Arguments" spellcheck=${false} value=${edit}
      readonly=${!waits} rows=${Math.min(edit.split("\n").length, 14)} onInput=${(e) => setEdit(e.target.value)} />`}
    ${edit === null && shown && members && html`<dl class="members" tabindex="0">
      ${members.map(({ title, text }) => html`<dt>${plain(title)}</dt><dd>${plain(text)}</dd>`)}
    </dl>`}
    ${edit === null && shown && !members && html`<small>It has no arguments.</small>`}
    <div class="links">
      ${setEdit && html`<${Button} class="link" off=${!waits} onClick=${() => setEdit(edit === null ? given : null)}>
        ${edit === null ? "Edit the arguments" : "Undo the edit"}
      <//>`}
      ${edit === null && members && (preview || question) && html`
        <button class="link" onClick=${() => setWanted(!wanted)}>${wanted ? "Hide" : "Show"} the arguments</button>`}
      <a href=${link({ run, row })}>See it in the tree</a>
      ${(edit !== null || edited) && preview && html`<small>The preview is of the call before the edit.</small>`}
    </div>`;
}

function Grant({ name, rule, off, decide }) {
  const narrowest = plain(rule).replaceAll("\n", "\\n"), [text, setText] = useDraft(`rule ${name}`, narrowest);
  const choice = { verdict: "approve", always: true, rule: text === narrowest ? "" : text };
  return html`<div class="choices grant">
    <${Button} off=${off || !rule} onClick=${decide(choice)}>Always allow<//>
    <input aria-label="Rule to grant for this conversation" spellcheck=${false} value=${text}
      onInput=${(event) => setText(event.target.value)} />
  </div>`;
}

/** Says what has become of the call, and of the operator's own attempt if that failed. */
function Outcome({ card: { waits, outcome, rule }, error, region }) {
  let own = error && sentence(error.message);
  if (error && !waits) own = error.status === 0 ? "" : "Your decision came too late.";
  return html`<p class="outcome" role="status" tabindex=${own || outcome?.text ? 0 : -1} ref=${region}>
    ${own && html`<span class="bad">${own} </span>`}
    ${outcome?.text && html`<span class=${outcome.tone}>${plain(outcome.text)}</span>`}
    ${waits && rule && !own && !outcome?.text && html`
      <small>“Always allow” approves the calls that this rule names, for the rest of the conversation.</small>`}
  </p>`;
}
