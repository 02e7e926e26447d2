// The tree and its timeline. Only the rows in view exist, so its cost does not grow with the run.
import { amount, duration, tokens } from "./format.js";
import { Badge, Tag, html, useLayoutEffect, useMemo, useRef, useState } from "./view.js";

/** As in the style sheet. */
const rowHeight = 32;

/** Returns the rows in order, each with its depth. With a filter, they are those that it selects and those above. */
function flatten(rows, folded, filter) {
  const children = Map.groupBy(rows.values(), (row) => row.parent), lines = [];
  const selects = (row) => `${row.name} ${row.about ?? ""} ${row.badge.text}`.toLowerCase().includes(filter);
  function add(row, depth) {
    const below = children.get(row.key) ?? [], open = Boolean(filter) || !folded.has(row.key);
    const length = lines.push({ row, depth, open: below.length ? open : undefined });
    if (open) for (const child of below) add(child, depth + 1);
    if (filter && lines.length === length && !selects(row)) lines.pop();
  }
  for (const root of children.get(null) ?? []) add(root, 0);
  return lines;
}

/** opened is the row whose details show. hold is told whether the pointer is over the tree. */
export function Tree({ run, opened, show, hold }) {
  const [folded, setFolded] = useState(new Set()), [filter, setFilter] = useState("");
  const [selected, setSelected] = useState(), [top, setTop] = useState(0), view = useRef(null);
  const lines = useMemo(() => flatten(run.rows, folded, filter.trim().toLowerCase()), [run.rows, folded, filter]);
  const indexOf = (key) => lines.findIndex(({ row }) => row.key === key), at = indexOf(selected);

  // Rows that come in above do not move the first row in view.
  const before = useRef(lines);
  useLayoutEffect(() => {
    const was = Math.floor(view.current.scrollTop / rowHeight), is = indexOf(before.current[was]?.row.key);
    before.current = lines;
    if (is < 0 || is === was) return;
    view.current.scrollTop += (is - was) * rowHeight;
    setTop(view.current.scrollTop);
  }, [lines]);

  function select(index) {
    index = Math.max(0, Math.min(lines.length - 1, index));
    const box = view.current, edge = index * rowHeight;
    box.scrollTop = Math.min(edge, Math.max(box.scrollTop, edge + rowHeight - (box.clientHeight || rowHeight)));
    setTop(box.scrollTop);
    setSelected(lines[index]?.row.key);
  }
  useLayoutEffect(() => {
    if (indexOf(opened) >= 0 && opened !== selected) select(indexOf(opened));
  }, [opened]);

  const toggle = (key) => setFolded(folded.symmetricDifference(new Set([key])));
  function key(event) {
    const line = lines[at] ?? lines[0];
    const action = line && {
      ArrowDown: () => select(at + 1),
      ArrowUp: () => select(at - 1),
      PageDown: () => select(at + 12),
      PageUp: () => select(at - 12),
      Home: () => select(0),
      End: () => select(Infinity),
      Enter: () => show(line.row.key),
      ArrowRight: () => (line.open === false ? toggle(line.row.key) : line.open && select(at + 1)),
      ArrowLeft: () => (line.open ? toggle(line.row.key) : select(indexOf(line.row.parent))),
    }[event.key];
    if (!action || event.altKey) return;
    event.preventDefault();
    action();
  }
  function pick(row) {
    setSelected(row.key);
    show(row.key);
  }

  const first = Math.max(0, Math.floor(top / rowHeight) - 6), last = first + Math.ceil(innerHeight / rowHeight) + 12;
  return html`<div class="card tree">
    <div class="row axis">
      <input aria-label="Find a task or call" placeholder="Find a task or call" value=${filter}
        onInput=${(event) => setFilter(event.target.value)} />
      <span>Outcome</span><span class="number">Tokens</span><span class="number">Time</span>
      <span class="lane"><span>0</span><span>${duration(run.duration)}</span></span>
    </div>
    <div class="scrolls" ref=${view} role=${lines.length ? "tree" : "group"} tabindex="0" aria-label="Tasks and calls"
      aria-activedescendant=${at >= first && at < last ? `row-${selected}` : undefined}
      onScroll=${() => setTop(view.current.scrollTop)} onKeyDown=${key}
      onPointerEnter=${() => hold(true)} onPointerLeave=${() => hold(false)}>
      <div class="rows" style=${{ height: `${lines.length * rowHeight}px` }}>
        ${lines.slice(first, last).map((line, i) => html`
          <${Row} key=${line.row.key} ...${line} index=${first + i} selected=${line.row.key === selected}
            now=${run.duration} breaks=${run.breaks} pick=${pick} toggle=${toggle} />`)}
      </div>
    </div>
  </div>`;
}

function Row({ row, depth, open, index, selected, now, breaks = [], pick, toggle }) {
  const share = (ms) => `${(100 * ms) / Math.max(now, 0.001)}%`, end = row.end ?? now;
  const bar = (look, from, to) => html`<i class=${look} style=${{ left: share(from), width: share(to - from) }} />`;
  function twist(event) {
    event.stopPropagation();
    toggle(row.key);
  }
  return html`<div class="row" id="row-${row.key}" role="treeitem" aria-level=${depth + 1} aria-selected=${selected}
    aria-expanded=${open} style=${{ top: `${index * rowHeight}px`, "--depth": depth }} onClick=${() => pick(row)}>
    <span class="label">
      <span class="twisty" onClick=${open !== undefined && twist} />
      ${row.task ? html`<b>${row.name}</b>` : html`<code>${row.name}</code>`}
      <span class="about" title=${row.about}>${row.about}</span>
      ${row.tags?.map((tag) => html`<${Tag} ...${tag} />`)}
    </span>
    <span><${Badge} ...${row.badge} /></span>
    <span class="number">${tokens(row.usage) > 0 && amount(tokens(row.usage))}</span>
    <span class="number">${duration(end - row.start)}</span>
    <span class="lane">
      ${breaks.map((time) => bar("break", time, time))}
      ${row.task && bar(`life ${row.badge.tone}`, row.start, end)}
      ${row.spans?.map((span) => bar(span.tone, span.start, span.end ?? now))}
    </span>
  </div>`;
}
