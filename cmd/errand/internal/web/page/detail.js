// What is shown of one task, call or failure.
import { get } from "./api.js";
import { h, amount, badge, duration, plural, plain } from "./dom.js";

/** Shows a text of an event, and offers the rest if the server cut it. */
export function text(run, event, read, name = "pre") {
  const shown = read(event) ?? "", element = h(name, shown);
  const onclick = async () => element.replaceChildren(read(await get("event", { run: run.id, seq: event.seq })));
  if (event.cut && shown.endsWith("…")) element.append(h("button.quiet", { onclick }, "Show all"));
  return element;
}

/** Returns what really happened, and what a model was told of it. */
export function sides(run, { node, real, told, retried, fatal }) {
  let happened = text(run, real, (e) => e.error);
  if (!real.error) happened = h("p.note", real.outcome === "failed" ? "The failure was meant for the model. Nothing was kept from it." : "The call was stopped before it had a result.");
  let untold = retried ? "Nothing. It was tried again." : fatal ? "Nothing. The error ended the agent." : "Nothing so far.";
  if (!retried && node === run.root) untold = "Nothing. The error went to the caller.";
  return [happened, told ? text(run, told, (e) => e.text) : h("p.note", untold)];
}

export function failureRows(run, failures, open) {
  return failures.map((failure) => {
    const { node, what, retried } = failure;
    const where = h("button.where", { onclick: () => open(node) }, h(node.task ? "b" : "code", node.name), h(`span.tag.${retried ? "wait" : "bad"}`, what), h("small", node.path));
    return h(".failure", where, sides(run, failure));
  });
}

const verdicts = { approve: "Approved", deny: "Denied", supply: "Result supplied", fail: "Failed", correct: "Sent back", withdraw: "Withdrawn", carry: "Taken over by the next turn" };
const part = (title, ...content) => h("section", h("h3", title), content);

function decision({ verdict, by, grant, args }) {
  if (grant) return `Approved by grant ${grant}`;
  return verdicts[verdict] + (by ? ` by ${by}` : "") + (args ? ", with these arguments instead" : "");
}

function heading(node, event) {
  if (event.kind === "compacted") return `Compacted from about ${event.tokens.map(amount).join(" tokens to ")}`;
  if (event.kind === "task_told") return "Was told";
  return event.seq === node.answer && node.status === "completed" ? "Answer" : "Said";
}

export function detail(run, node, { close, cancel }) {
  const words = (event) => text(run, event, (e) => e.text);
  const facts = [node.path, node.task, node.model, node.task && plural(node.requests, "request"), node.tokens && plural(node.tokens, "token")];
  if (node.end !== null) facts.push(duration(node.end - node.start));
  const failures = node.failures.slice(-20);
  return [
    h(".title", h("h2", node.name), badge(node.status), h("span.actions",
      node.task && node.parent && node.end === null && run.root.end === null && h("button", { onclick: () => cancel(node.task) }, "Cancel task"),
      h("button.quiet", { onclick: close, ariaLabel: "Close the details" }, "✕"))),
    h(".facts", facts.filter(Boolean).map((fact) => h("span", fact))),
    node.task ? part("Task", words(node.prompt)) : part("Arguments", text(run, node.made, (e) => plain(e.calls.find((c) => c.id === node.call).args))),
    node.decision.map((e) => part(decision(e), e.args && text(run, e, (whole) => plain(whole.args)), e.text && words(e))),
    node.said.filter((e) => e.text || e.reasoning).slice(-50).map((e) => [
      e.reasoning && part("Reasoning", text(run, e, (whole) => whole.reasoning)),
      e.text && part(heading(node, e), words(e)),
    ]).flat(),
    node.draft && part("Writing", h("pre", node.draft)),
    failures.map((failure) => {
      const [happened, told] = sides(run, failure);
      return h(".fault", part("What happened", happened), part(`What ${failure.reader ?? "the model"} was told`, told));
    }),
    !node.task && node.result && !failures.some((f) => f.told?.seq === node.result.seq) && part("Result", words(node.result)),
  ];
}
