// A run's failures by cause, and apart from them its retries and cancellations.
import { count, plural } from "./format.js";
import { Tag, html, useMemo, useRef, useState } from "./view.js";

/** While held is set it keeps its height, so that a new failure does not move the tree under the pointer. */
export function Troubles({ failures, others, retries, cancellations, show, held }) {
  const box = useRef(null), height = useMemo(() => held && box.current.getBoundingClientRect().height, [held]);
  const aside = (list, tone, one, many) => list.count > 0 && html`<details key=${one}>
    <summary>${plural(list.count, one, many)}</summary>
    <${Causes} ...${list} tone=${tone} show=${show} />
  </details>`;
  return html`<div class="card troubles" ref=${box} style=${{ height: height ? `${height}px` : undefined }}>
    <h2 class=${failures.count > 0 && "bad"}>${failures.count ? plural(failures.count, "failure") : "No failures"}</h2>
    <div class="scrolls"><${Causes} ...${failures} tone="bad" show=${show} /></div>
    <div class="scrolls others">
      ${aside(others, "bad", "other error")}
      ${aside(retries, "wait", "retry", "retries")}
      ${aside(cancellations, "idle", "cancellation")}
    </div>
  </div>`;
}

function Causes({ causes = [], moreCauses, tone, show }) {
  return html`
    ${causes.map((cause) => html`<${Cause} cause=${cause} tone=${tone} show=${show} />`)}
    ${moreCauses && html`<p class="note cause">And ${plural(moreCauses, "other cause")}, which the tree has.</p>`}`;
}

const placesAtFirst = 5;

function Cause({ cause: { name, what, real, told, reader, places, ...cause }, tone, show }) {
  const [all, setAll] = useState(false);
  return html`<section class="cause">
    <h3><b>${name}</b> <${Tag} text=${what} tone=${tone} /> ${cause.count > 1 && `${count(cause.count)} times`}</h3>
    ${real && html`<pre class=${tone}>${real}</pre>`}
    <ul>
      ${(all ? places : places.slice(0, placesAtFirst)).map(({ row, agent, task }) => html`<li>
        <button class="link" onClick=${() => show(row)}>${task || agent}</button> <small>${agent}</small>
      </li>`)}
    </ul>
    ${places.length > placesAtFirst && html`<button class="link" onClick=${() => setAll(!all)}>
      ${all ? "Show fewer" : `Show ${places.length - placesAtFirst} more`}
    </button>`}
    ${reader && real && html`<details><summary>What ${reader} was told</summary><pre>${told}</pre></details>`}
    ${reader && !real && html`<pre><small>${reader} was told: </small>${told}</pre>`}
  </section>`;
}
