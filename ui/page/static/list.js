// The list of conversations, which the server searches and filters.
import { get, useAction, usePoll } from "./api.js";
import { cost, count, date, labels } from "./format.js";
import { go, link } from "./route.js";
import { Badge, Button, Problem, html, useEffect, useLayoutEffect, useRef, useState } from "./view.js";

const statuses = {
  "": "Any status", waiting: "Waiting for a decision", failures: "With failures", running: "Running",
  suspended: "Suspended", failed: "Failed or stopped", cancelled: "Cancelled", completed: "Completed",
};

/** Returns when a day begins in the operator's time zone, or the day so many later. */
function midnight(day, later = 0) {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + later);
  return Number.isNaN(time.getTime()) ? undefined : time.toISOString();
}

/** A search goes on by itself until it has so many conversations. */
const enough = 50;

/** The list as it was last left, so that Back returns to the same place in it. */
let left = {};

export function List({ filters, canStart }) {
  const { search, status, agent, label, since, until } = filters, address = link(filters);
  const query = { search, status, agent, label, since: midnight(since), until: midnight(until, 1) };
  const [shown, setShown] = useState(left.address === address ? left : {}), box = useRef(null), table = useRef(null);
  const [loadMore, loading, moreError] = useAction();

  const extend = (page) => setShown((old) => (old.address === address ? extended(old, page) : old));
  const error = usePoll(async ({ get: fresh, signal }) => {
    let page = await fresh("conversations", query);
    const inUse = Boolean(table.current?.querySelector("tbody:hover, tbody:focus-within"));
    if (page) setShown((old) => (old.address === address ? refreshed(old, page, inUse) : listed(address, page)));
    for (let found = page?.conversations.length; page?.partial && found < enough; found += page.conversations.length) {
      page = await get("conversations", { ...query, before: page.before }, { signal });
      extend(page);
    }
    return search ? Infinity : 2000;
  }, [address]);
  const more = () => loadMore(async () => extend(await get("conversations", { ...query, before: shown.before })));
  const searching = shown.address !== address || (shown.partial && shown.lines.length < enough);

  left = { ...shown, top: left.top };
  useLayoutEffect(() => void (box.current.scrollTop = shown.lines ? left.top : 0), []);
  const current = shown.address === address, filtered = Object.values(query).some(Boolean);
  return html`<div class="screen" ref=${box} onScroll=${() => (left.top = box.current.scrollTop)}>
    <header class="title">
      <h1>Conversations</h1>
      <span class="note" role="status">${searching && !error && "Searching…"}</span>
      ${current && shown.newest && html`
        <button class="quiet" onClick=${() => setShown(refreshed(shown, shown.newest, false))}>
          Show the newest
        </button>`}
    </header>
    <${Filters} filters=${filters} />
    <${Problem} error=${error} />
    ${!error && shown.lines?.length > 0 && html`<table class="card lines" ref=${table} onKeyDown=${step}>
      <thead><tr>
        <th>Conversation</th><th>Status</th><th>Agent</th><th class="number">Turns</th>
        <th class="number">Failures</th><th class="number">Cost</th><th class="number">Last active</th>
      </tr></thead>
      <tbody>${shown.lines.map((line) => html`<${Line} key=${line.id} ...${line} />`)}</tbody>
    </table>`}
    ${current && !shown.lines.length && html`<p class="empty">
      ${filtered ? "No conversation matches." : "There are no conversations yet."}${" "}
      ${filtered ? html`<a href="#">Clear the filters</a>` : canStart && html`<a href="#new">Start one</a>`}
    </p>`}
    ${!searching && (shown.before || shown.lines.length >= enough) && html`
      <p class="empty"><${Button} off=${loading || !shown.before} onClick=${more}>Show older<//></p>`}
    <${Problem} error=${moreError} />
  </div>`;
}

const listed = (address, page) => ({ address, lines: page.conversations, before: page.before, partial: page.partial });

function extended(old, page) {
  const have = new Set(old.lines.map((line) => line.id));
  const lines = [...old.lines, ...page.conversations.filter((line) => !have.has(line.id))];
  return { ...old, lines, before: page.before, partial: page.partial, extended: true };
}

/** Takes in the first page. While the list is in use, or goes beyond that page, its lines stay where they are. */
function refreshed(old, page, inUse) {
  const fresh = new Map(page.conversations.map((line) => [line.id, line]));
  const moved = page.conversations.some((line, i) => line.id !== old.lines[i]?.id);
  if (page === old.newest || !(inUse || old.extended || left.top > 0)) return listed(old.address, page);
  return { ...old, lines: old.lines.map((line) => fresh.get(line.id) ?? line), newest: moved && page };
}

/** Moves between the lines with the arrow keys. */
function step(event) {
  const sibling = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  if (!sibling) return;
  event.preventDefault();
  event.target.closest("tr")[sibling]?.querySelector("a").focus();
}

function Line({ id, title, match, badge, agent, turns, failures, usage, updated, ...line }) {
  return html`<tr>
    <td>
      <a class="cover" href=${link({ conversation: id })}>${title || id}</a>
      ${line.labels && html`<small>${labels(line.labels).join("  ")}</small>`}
      ${match && html`<a class="match" href=${link({ run: match.run })}>
        Turn ${match.turn}, ${match.badge.text}: ${match.prompt}
      </a>`}
    </td>
    <td><${Badge} ...${badge} /></td>
    <td><code>${agent}</code></td>
    <td class="number" data-unit=${turns === 1 ? " turn" : " turns"}>${count(turns)}</td>
    <td class="number failures" data-unit=" failed">${failures > 0 && count(failures)}</td>
    <td class="number">${cost(usage)}</td>
    <td class="number">${date(updated)}</td>
  </tr>`;
}

function Filters({ filters }) {
  const form = useRef(null), timer = useRef(0);
  const apply = () => go(Object.fromEntries(new FormData(form.current)), true);
  function later() {
    clearTimeout(timer.current);
    timer.current = setTimeout(apply, 250);
  }
  useEffect(() => () => clearTimeout(timer.current), []);
  useLayoutEffect(() => {
    for (const field of form.current.elements) {
      if (field !== document.activeElement) field.value = filters[field.name] ?? "";
    }
  }, [filters]);
  return html`<form class="filters" role="search" ref=${form} onInput=${later} onSubmit=${(e) => e.preventDefault()}>
    <input type="search" name="search" aria-label="Search" placeholder="Search prompts, answers and ids" />
    <select name="status" aria-label="Status">
      ${Object.entries(statuses).map(([value, text]) => html`<option value=${value}>${text}</option>`)}
    </select>
    <input name="agent" aria-label="Agent" placeholder="Agent" size="10" />
    <input name="label" aria-label="Label" placeholder="label=value" size="14" />
    <label>From <input type="date" name="since" /></label>
    <label>to <input type="date" name="until" /></label>
  </form>`;
}
