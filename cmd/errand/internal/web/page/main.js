// The page: which view it shows, and keeping that up to date.
import { get, post, follow, setToken } from "./api.js";
import { $, h, draw, sync, badge, tone, word, duration, amount, plural, ago } from "./dom.js";
import { detail, failureRows, text } from "./detail.js";
import { Grants } from "./grants.js";
import { Cards } from "./inbox.js";
import { Run } from "./run.js";
import { Tree } from "./tree.js";

let view = "new"; // or "inbox" or "run"
let overview = null, run = null, following = null, locked = false, offline = false, detailed = false;
let fresh = false; // the overview was fetched since this view was opened
let limit = 50, failureLimit = 20, asked = 0, frame = 0;

const tree = new Tree(redraw, open), cards = new Cards($("inbox"), refresh);
const grants = new Grants($("grants"), (run, grant) => act("withdraw", { run }, { grant }));
const summary = () => (run && overview?.run?.id === run.id ? overview.run : null);

function statusOf({ status, live, resumable, waiting, next }) {
  if (next) return "open";
  if (status === "running" && !live) return "crashed";
  return resumable && (status === "failed" || (status === "suspended" && !waiting)) ? "stopped" : status;
}

function notify(message) {
  Object.assign($("notice"), { textContent: message, hidden: !message });
}

/** Makes a request for the operator, and shows what came of it. */
async function act(path, query, body) {
  notify("");
  try {
    return await post(path, query, body);
  } catch (error) {
    notify(error.message);
  } finally {
    refresh();
  }
}

function navigate() {
  const place = new URLSearchParams(location.hash.slice(1));
  if (place.has("token")) {
    setToken(place.get("token"));
    place.delete("token");
    history.replaceState(null, "", place.size ? `#${place}` : location.pathname);
  }
  following?.abort();
  view = ["run", "inbox"].find((name) => place.has(name)) ?? "new";
  [run, following, detailed, failureLimit] = [view === "run" ? new Run(place.get("run")) : null, null, false, 20];
  tree.reset(run);
  cards.clear();
  grants.clear();
  $("keep").checked = true;
  fresh = false;
  notify("");
  render();
  if (view === "new") $("prompt").focus();
  if (view === "new") $("prompt").value ||= overview?.suggestion ?? "";
  refresh();
}

async function refresh() {
  const turn = ++asked;
  try {
    const latest = await get("runs", run ? { limit, run: run.id } : { limit });
    if (turn !== asked) return;
    if (offline) notify("");
    if (!overview && view === "new") requestAnimationFrame(() => (render(), $("prompt").focus()));
    [overview, fresh, locked, offline] = [latest, true, false, false];
    if (run && !latest.run) notify("This server has no such run.");
    else if (run && !following && (latest.run.seq > run.seq || latest.run.live)) watch(run);
    if (latest.run) grants.show(latest.run.id, latest.run.seq);
  } catch (error) {
    locked = error.status === 401;
    if ((offline = !locked)) notify(error.status ? error.message : "The server cannot be reached. Trying again…");
  }
  redraw();
}

async function watch(watched) {
  const control = (following = new AbortController()), before = watched.seq;
  for (const node of watched.nodes.values()) node.draft = "";
  try {
    for await (const updates of follow(watched.id, watched.seq, control.signal)) {
      for (const update of updates) {
        if (update.error) throw new Error(update.error);
        watched.update(update);
      }
      redraw();
    }
  } catch (error) {
    if (control.signal.aborted) return;
    offline = true;
    notify(error.message);
  }
  if (following !== control) return;
  following = null;
  if (watched.seq > before) refresh();
}

function redraw() {
  frame ||= requestAnimationFrame(() => ((frame = 0), render()));
}

function open(node) {
  detailed = true;
  tree.select(node);
}

function close() {
  detailed = false;
  $("tree").focus();
  redraw();
}

function render() {
  const current = summary(), ready = overview && !locked;
  $("login").hidden = !locked;
  $("content").hidden = !ready;
  $("composer").hidden = !ready || view === "inbox" || (run && (!current || Boolean(current.next)));
  $("welcome").hidden = view !== "new";
  $("header").hidden = view !== "inbox" && !current;
  $("run").hidden = !current || !run.root;
  $("detail").hidden = !(ready && detailed && tree.selected);
  $("resume").hidden = !current?.resumable || current.live || (current.status === "suspended" && current.waiting > 0 && !run.ended?.error);
  $("cancel").hidden = !current?.resumable;
  document.body.dataset.view = view;
  if (!ready) return;
  renderNavigation();
  renderInbox(current);
  renderComposer(current);
  if (view === "inbox") {
    draw($("title"), "inbox", () => "Inbox");
    draw($("status"), "inbox", () => null);
    draw($("facts"), "inbox", () => h("span", "Calls that wait for a decision, at any depth of any run"));
  } else if (current && run.root) {
    renderRun(current);
  }
}

function renderNavigation() {
  const waiting = (overview.inbox ?? []).reduce((sum, r) => sum + r.waiting, 0);
  document.title = `${waiting ? `(${waiting}) ` : ""}${overview.agent} · errand`;
  $("agent").textContent = overview.agent;
  Object.assign($("waiting"), { textContent: waiting + (overview.inbox?.length === limit ? "+" : ""), hidden: !waiting });
  $("to-new").ariaCurrent = view === "new" ? "page" : null;
  $("to-inbox").ariaCurrent = view === "inbox" ? "page" : null;
  $("more").hidden = !overview.more;
  sync($("runs"), overview.runs ?? [], (r) => r.id, (r) => h("a.item.run", { href: `#run=${encodeURIComponent(r.id)}` }), (link, r) => {
    const status = statusOf(r), when = ago(r.created);
    link.ariaCurrent = r.id === run?.id ? "page" : null;
    draw(link, [status, when], () => [h(`i.dot.${tone(status)}`), h("span", r.prompt || r.id), h("small", `${word(status)} · ${when}`)]);
  });
}

function renderInbox(current) {
  const linked = view === "inbox", runs = linked ? (overview.inbox ?? []) : current ? [current] : [];
  const asks = runs.flatMap((r) => (r.pending ?? []).map((call) => ({ run: r, call, linked })));
  const waiting = runs.reduce((sum, r) => sum + r.waiting, 0);
  const more = fresh ? waiting - cards.show(asks, linked ? limit : 3, asks.length === waiting && runs.length < limit) : 0;
  $("inbox-note").hidden = !fresh || (!more && (!linked || asks.length > 0));
  $("inbox-note").textContent = more ? `${plural(more, "more call waits", "more calls wait")} behind these.` : "Nothing is waiting for you.";
}

function renderComposer(current) {
  let [hint, action] = ["Describe the task", "Run"];
  if (current?.live) [hint, action] = ["Tell the agent something before its next step", "Send"];
  else if (current) [hint, action] = [current.waiting && !$("keep").checked ? "Go on with a new prompt, which denies what is waiting" : "Continue this conversation", "Continue"];
  $("keeping").hidden = !current?.waiting || current.live;
  $("prompt").placeholder = hint;
  draw($("send"), action, () => action);
  draw($("welcome").firstChild, overview.agent, () => `What should ${overview.agent} do?`);
}

function costOf({ cost, unpriced }) {
  if (!cost) return unpriced && "cost unknown";
  const dollars = cost.toLocaleString("en-US", { style: "currency", currency: "USD", ...(cost < 1 && { maximumSignificantDigits: 3 }) });
  return unpriced ? `${dollars} without ${plural(unpriced, "unpriced request")}` : dollars;
}

function renderRun(current) {
  const { input_tokens: input = 0, output_tokens: output = 0, requests = 0, tool_calls: calls = 0, estimated } = run.usage;
  const { root, ended, failures } = run, now = run.now(current.live), status = statusOf(current);
  draw($("title"), [run.id], () => current.prompt || run.id);
  draw($("status"), status, () => badge(status));
  const facts = [
    duration(now), plural(run.tasks, "task"), plural(requests, "request"), plural(calls, "call"),
    run.retries && plural(run.retries, "retry", "retries"),
    input + output && `${amount(input)} tokens in, ${amount(output)} out${estimated ? " (estimated)" : ""}`, costOf(run.usage),
  ].filter(Boolean);
  draw($("facts"), [run.id, facts, current.next], () => [
    h("code", run.id), facts.map((fact) => h("span", fact)),
    run.earlier && h("a", { href: `#run=${encodeURIComponent(run.earlier)}` }, "continues an earlier run"),
    current.next && h("a", { href: `#run=${encodeURIComponent(current.next)}` }, "its calls went on to the next turn"),
  ]);
  draw($("answer"), [run.id, root.draft.length, ended?.seq], () => {
    if (ended?.error && ended.status !== "cancelled") return h(".card.answer.bad", h("h3", current.resumable ? "Stopped, and can be resumed" : "Failed"), text(run, ended, (e) => e.error));
    if (ended?.status === "completed" || (ended && run.output)) return h(".card.answer", h("h3", root.partial ? "Partial answer" : "Answer"), h("p", run.output));
    return root.draft && h(".card.answer", h("h3", "Writing"), h("p", root.draft));
  });
  tree.draw(now);
  $("tokens").textContent = input + output ? "Tokens" : "";

  const shown = failures.slice(0, failureLimit), onclick = () => ((failureLimit *= 5), redraw());
  $("failures").hidden = !failures.length;
  draw($("failures"), [run.id, failures.length, shown.map((f) => [f.real.seq, f.told?.seq])], () => [
    h(".failure.axis", h("span", plural(failures.length, "failure")), h("span", "What happened"), h("span", "What the model was told")),
    failureRows(run, shown, open),
    shown.length < failures.length && h("button.quiet", { onclick }, "Show more"),
  ]);
  const node = tree.selected, cancel = (task) => act("order", { run: run.id }, { task, cancel: true });
  if (detailed) draw($("detail"), [run.id, node.key, node.seq, node.draft?.length, node.failures.at(-1)?.told?.seq], () => detail(run, node, { close, cancel }));
}

$("composer").onsubmit = async (event) => {
  event.preventDefault();
  if ($("send").disabled) return;
  const prompt = $("prompt").value, query = run ? { run: run.id } : {};
  $("send").disabled = true;
  const done = await (summary()?.live ? act("order", query, { task: "root", message: prompt }) : act("runs", query, { prompt, deny: !$("keep").checked }));
  $("send").disabled = false;
  if (!done) return;
  $("prompt").value = "";
  $("prompt").blur();
  if (done.run) location.hash = `run=${encodeURIComponent(done.run)}`;
};
$("prompt").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("composer").requestSubmit();
};
$("login").onsubmit = (event) => {
  event.preventDefault();
  setToken($("token").value.trim());
  $("token").value = "";
  refresh();
};
$("keep").onchange = redraw;
$("resume").onclick = () => act("resume", { run: run.id }, {});
$("cancel").onclick = () => act("order", { run: run.id }, { task: "root", cancel: true });
$("more").onclick = () => ((limit *= 2), refresh());

function stepRun(by) {
  const links = [...$("runs").children], link = links[links.findIndex((l) => l.ariaCurrent) + by];
  link?.focus();
  link?.click();
}

const shortcuts = {
  n: () => $("to-new").click(), i: () => $("to-inbox").click(), j: () => stepRun(1), k: () => stepRun(-1),
  t: () => $("tree").focus(), a: () => $("inbox").querySelector(".ask:not(.closed)")?.focus(), "/": () => $("prompt").focus(),
};
addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, textarea");
  if (event.key === "Escape") return typing ? event.target.blur() : detailed && close();
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !shortcuts[event.key]) return;
  event.preventDefault();
  shortcuts[event.key]();
});
addEventListener("hashchange", navigate);
addEventListener("resize", redraw);
setInterval(() => following && redraw(), 200); // the timeline moves between events too

navigate();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, document.hidden ? 10_000 : 1500));
  await refresh();
}
