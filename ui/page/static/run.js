// One run: its failures, its tree, and beside them its decisions and the details of a row.
import { pace, usePoll } from "./api.js";
import { Cards, useCards } from "./cards.js";
import { Details } from "./details.js";
import { date, duration, labels, plural, spent } from "./format.js";
import { Loading, Panes, RunActions } from "./panes.js";
import { Drill, Export } from "./replay.js";
import { go, link } from "./route.js";
import { Tree } from "./tree.js";
import { Troubles } from "./troubles.js";
import { Badge, Facts, Problem, html, useLayoutEffect, useState } from "./view.js";

export function Run({ id, row }) {
  const [run, setRun] = useState(null);
  const error = usePoll(async ({ get }) => {
    const update = await get("run", { run: id, after: run?.seq });
    if (update) setRun((old) => updated(old, update));
    return pace((update ?? run).live);
  }, []);
  if (!run || error?.status === 404) return html`<${Loading} error=${error} />`;
  return html`<${Loaded} run=${run} row=${row === undefined ? undefined : Number(row)} error=${error} />`;
}

/** The server sends the rows that have changed, which replace those with their keys. */
function updated(old, { rows, troubles = old.troubles, ...head }) {
  const all = rows ? new Map([...(old?.rows ?? []), ...rows.map((row) => [row.key, row])]) : old?.rows ?? new Map();
  return { ...head, rows: all, troubles };
}

function Loaded({ run, row, error }) {
  const cards = useCards({ run: run.id }), [held, setHeld] = useState(false);
  const [open, setOpen] = useState("Run"), [side, setSide] = useState(run.canCancel ? "Decisions" : "Details");
  function choose(name) {
    setOpen(name);
    if (name !== "Run") setSide(name);
  }
  useLayoutEffect(() => void (row === undefined || choose("Details")), [row]);
  function show(key) {
    go({ run: run.id, row: key }, true);
    choose("Details");
  }
  const main = html`
    <${Problem} error=${error} />
    ${run.elsewhere && html`<p class="note">${run.elsewhere}</p>`}
    <${Troubles} ...${run.troubles} show=${show} held=${held} />
    <${Tree} run=${run} opened=${row} show=${show} hold=${setHeld} />`;
  const details = run.rows.size > 0 && html`<${Details} key=${row ?? 0} run=${run.id} row=${row ?? 0} />`;
  const panes = [
    { name: "Decisions", count: cards.waiting, content: html`<${Cards} ...${cards} />` },
    { name: "Details", content: details },
  ];
  return html`<${Panes} header=${html`<${Heading} ...${run} />`} main=${{ name: "Run", content: main }}
    panes=${panes} open=${open} side=${side} subject=${row} choose=${choose} />`;
}

function Heading(run) {
  const facts = [
    html`<a href=${link({ conversation: run.conversation })}>Turn ${run.turn} of its conversation</a>`,
    run.next && html`<a href=${link({ run: run.next })}>Its calls went on to the next turn</a>`,
    run.fork && html`<a href=${link({ run: run.fork.run })}>
      ${run.fork.step ? `Forked from step ${run.fork.step}` : "Copied by a fork"}
    </a>`,
    html`<code>${run.id}</code>`, date(run.created), duration(run.duration), run.tasks && plural(run.tasks, "task"),
    ...spent(run.usage), ...labels(run.labels),
  ];
  return html`
    <div class="title"><h1>${run.prompt || run.id}</h1><${Badge} ...${run.badge} /></div>
    <${Facts} of=${facts} fixed />
    <${RunActions} ...${run}><${Export} run=${run.id} /><${Drill} run=${run.id} /><//>`;
}
