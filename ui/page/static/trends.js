// Failures and cost over time, by agent and by tool.
import { get, useLoad } from "./api.js";
import { amount, cost, count, duration, plural, spent, tokens } from "./format.js";
import { go, link } from "./route.js";
import { Badge, Facts, Problem, html, useState } from "./view.js";

const ranges = { 1: "Last 24 hours", 7: "Last 7 days", 30: "Last 30 days", 90: "Last 90 days" };
const hours = new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" });
const days = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

export function Trends({ range = "7" }) {
  const [reloads, setReloads] = useState(0);
  const load = async (options) => ({ ...(await get("trends", { days: range }, options)), range, reloads });
  const [trends, error] = useLoad(load, [range, reloads]);
  const current = trends?.range === range && trends.reloads === reloads;
  return html`<div class="screen trends">
    <header class="title">
      <h1>Failures and cost</h1>
      <span class="note" role="status">${!current && !error && "Adding up…"}</span>
      <select aria-label="Range" value=${range} onChange=${(e) => go({ trends: true, days: e.target.value }, true)}>
        ${Object.entries(ranges).map(([value, text]) => html`<option value=${value}>${text}</option>`)}
      </select>
      <button onClick=${() => setReloads(reloads + 1)}>Refresh</button>
    </header>
    <${Problem} error=${error} />
    ${trends && html`<${Figures} ...${trends} />`}
  </div>`;
}

const nameOf = ({ agent, tool }) => (tool ? `${tool} of ${agent}` : agent);

function Figures({ range, runs, unread, periods, all, agents, tools, total }) {
  const [chosen, choose] = useState(null), line = [...agents, ...tools].find((each) => nameOf(each) === chosen);
  const series = line?.series ?? all, of = line ? ` of ${chosen}` : "";
  const times = periods.map((start) => (range === "1" ? hours : days).format(new Date(start)));
  const name = (each, text) => html`<th scope="row">
    <button class="link" aria-pressed=${each === line} onClick=${() => choose(each === line ? null : nameOf(each))}>
      ${text}
    </button>
  </th>`;
  const number = (n, look = "") => html`<td class="number ${n ? look : ""}">${count(n)}</td>`;
  const facts = [
    plural(runs, "run"), plural(total.failed, "failed task"), ...spent(total.usage), range !== "1" && "days are in UTC",
    html`<a href=${link({ status: "failures" })}>Conversations with failures</a>`,
    unread && `${plural(unread, "run")} could not be read`,
  ];
  return html`
    <${Facts} of=${facts} />
    <div class="charts">
      <${Chart} title="Failures${of}" times=${times}
        parts=${[["bad", series.failedTasks, "failed tasks"], ["wait", series.failedCalls, "failed calls"]]}
        say=${(i) => `${plural(series.failedTasks[i], "task")}, ${plural(series.failedCalls[i], "call")}`} />
      <${Chart} title=${line?.tool ? "Cost, which tools do not have" : `Cost${of}`} times=${times}
        parts=${[["busy", series.cost, "dollars"]]}
        say=${(i) => cost({ cost: series.cost[i], unpriced: series.unpriced[i] }) || "nothing"} />
    </div>
    <${Table} title="By agent" heads=${["Agent", "Tasks", "Failed", "Cancelled", "Failed requests", "Tokens", "Cost"]}>
      ${agents.map((each) => html`<tr>
        ${name(each, each.agent)}${number(each.tasks)}${number(each.failed, "failures")}${number(each.cancelled)}
        ${number(each.failed_requests)}<td class="number">${amount(tokens(each.usage))}</td>
        <td class="number">${cost(each.usage)}</td><td><pre>${each.last_error}</pre></td>
      </tr>`)}
    <//>
    <${Table} title="By tool" heads=${["Tool", "Calls", "Failed", "Denied", "Interrupted", "Retries", "Mean time"]}>
      ${tools.map((each) => html`<tr>
        ${name(each, nameOf(each))}${number(each.calls)}${number(each.failed, "failures")}${number(each.denied)}
        ${number(each.interrupted)}${number(each.retries)}
        <td class="number">${each.calls > 0 && duration((1000 * each.seconds) / each.calls)}</td>
        <td><pre>${each.last_error}</pre></td>
      </tr>`)}
    <//>`;
}

function Table({ title, heads: [first, ...numbers], children }) {
  return html`<h2>${title}</h2>
    <div class="scrolls" tabindex="0" role="group" aria-label=${title}><table class="card">
      <thead><tr>
        <th>${first}</th>${numbers.map((head) => html`<th class="number">${head}</th>`)}<th>Last error</th>
      </tr></thead>
      <tbody>${children}</tbody>
    </table></div>`;
}

/** parts are stacked, each a tone, a figure for each time, and a name. say puts the figures of one time in words. */
function Chart({ title, times, parts, say }) {
  const sums = times.map((_, i) => parts.reduce((sum, [, figures]) => sum + figures[i], 0)), most = Math.max(...sums);
  const [pointed, point] = useState(null), shown = pointed < times.length ? pointed : null;
  const words = (i) => `${times[i]}: ${say(i)}`;
  return html`<figure class="card chart">
    <figcaption>
      <h2>${title}</h2>
      <small>${shown !== null ? words(shown) : most > 0 && `Highest: ${words(sums.indexOf(most))}`}</small>
    </figcaption>
    <div class="bars" role="img" aria-label=${times.map((_, i) => words(i)).join("; ")}
      onPointerLeave=${() => point(null)}>
      ${times.map((_, i) => html`<div onPointerEnter=${() => point(i)}>
        ${parts.map(([tone, figures]) => figures[i] > 0 && html`
          <i class=${tone} style=${{ height: `${(100 * figures[i]) / most}%` }} />`)}
      </div>`)}
    </div>
    <div class="scale">
      <small>${times[0]}</small>
      ${parts.length > 1 && parts.map(([tone, , text]) => html`<${Badge} text=${text} tone=${tone} />`)}
      <small>${times.at(-1)}</small>
    </div>
  </figure>`;
}
