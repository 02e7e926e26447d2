// The cards on which parked calls are decided.
import { post } from "./api.js";
import { h, plain } from "./dom.js";
import { questionForm } from "./question.js";

/**
 * The cards of one view. No card ever moves, or a click meant for one would decide another:
 * a new one goes last, and one that is decided stays until the view is left.
 */
export class Cards {
  #cards = new Map();

  /** decided is called once a run has a decision. */
  constructor(parent, decided) {
    Object.assign(this, { parent, decided });
  }

  clear() {
    this.#cards.clear();
    this.parent.replaceChildren();
  }

  /** Shows up to most of the calls that wait, and returns how many of them have a card. whole says that no other call waits. */
  show(asks, most, whole) {
    const waiting = new Map(asks.map((ask) => [`${ask.run.conversation} ${ask.call.id}`, ask]));
    let shown = 0;
    for (const [key, { update }] of this.#cards) {
      if (waiting.has(key)) shown++;
      if (waiting.has(key) || whole) update(waiting.get(key)?.call);
    }
    for (const [key, ask] of waiting) {
      if (this.#cards.has(key) || shown >= most) continue;
      this.#cards.set(key, card(ask, this.decided));
      this.parent.append(this.#cards.get(key).element);
      shown++;
    }
    return shown;
  }
}

const verdicts = { approve: "Approved.", deny: "Denied.", supply: "Its result was supplied.", fail: "It was failed." };
const replies = { supply: "Answered.", deny: "Declined." };

const needs = { approval: "needs approval", deferred: "needs a result", question: "needs an answer" };

function title({ agent, tool, question, live }) {
  if (!question) return h("span", h("b", agent), " wants to call ", h("code", tool));
  return h("span", h("b", plain(question.from ?? "A tool")), " asks, for ", agent, !live && [" in a call to ", h("code", tool)]);
}

const diffTones = { "+": ".good", "-": ".bad", "@": ".busy" };

function preview({ format, text }) {
  const shown = plain(text);
  if (format !== "diff") return h("pre.preview", shown);
  const lines = shown.split(/(?<=\n)/), coloured = lines.splice(0, 2000); // an element for each line has its cost
  return h("pre.preview", coloured.map((line) => h(`span${diffTones[line[0]] ?? ""}`, line)), lines.join(""));
}

const reason = ({ text, metadata }) => h("li", plain(text), metadata && h("pre", plain(metadata)));

/** With linked set, the card names its run. update takes the call as it now stands, or nothing if it no longer waits. */
function card({ run, call, linked }, decided) {
  const approval = call.kind === "approval", given = plain(call.args), form = call.question && questionForm(call);
  const args = h("textarea.args", { value: given, rows: Math.min(given.split("\n").length, 16), readOnly: !approval || Boolean(call.expired), spellcheck: false, ariaLabel: "Arguments" });
  const words = h(approval ? "input" : "textarea", { rows: 1, placeholder: approval ? (call.repeat ? "Reason, if you deny it; its result, if it did happen" : "Reason, if you deny it") : "Its result, or why it failed" });
  words.ariaLabel = words.placeholder;
  const outcome = h("p.outcome", { role: "status" });
  const button = (name, label, verdict) => h(name, { onclick: () => decide(verdict) }, label);
  const yes = approval ? button("button.primary", "Approve", "approve") : button("button.primary", form ? (call.fields ? "Answer" : "Agree") : "Supply result", "supply");
  const no = approval ? button("button", "Deny", "deny") : form ? button("button", "Decline", "deny") : button("button", "Fail", "fail");
  const happened = call.repeat && button("button", "It did happen", "supply");
  const onward = h("button.primary", { onclick: () => send({}) }, "Go on without it"); // resuming closes an expired call
  const choices = h(".choices", [yes, !form && words, happened, no]);
  const narrowest = plain(call.rule ?? "").replaceAll("\n", "\\n"), rule = h("input.args", { value: narrowest, spellcheck: false, ariaLabel: "Rule to grant" });
  const always = h("button", { onclick: () => send({ id: call.id, verdict: "approve", always: true, rule: rule.value === narrowest ? "" : rule.value }) }, "Always allow");
  const grant = h(".choices.grant", always, rule, h("small", "for this conversation"));
  args.oninput = () => {
    yes.textContent = args.value === given ? "Approve" : "Approve as edited";
    always.disabled = args.value !== given; // the rule names the call as it was made
  };

  function decide(verdict) {
    const decision = { id: call.id, verdict };
    if (form) decision.text = verdict === "supply" ? form.answer() : "";
    else if (verdict !== "approve") decision.text = words.value;
    else if (args.value !== given) decision.args = args.value;
    send(decision);
  }

  function enable(enabled) {
    for (const control of [...choices.children, rule]) control.disabled = !enabled;
    always.disabled = !enabled || args.value !== given;
  }

  function close(text) {
    enable(false);
    args.readOnly = true;
    if (form) form.element.disabled = true;
    element.classList.add("closed");
    Object.assign(outcome, { className: "outcome", textContent: text });
  }

  async function send(decision) {
    enable(false);
    try {
      await post("resume", { run: run.id }, decision);
      close(decision.always ? "Approved, with the calls like it." : decision.args ? "Approved. If the tool refuses the edit, the call comes back." : (form ? replies : verdicts)[decision.verdict] ?? "The run goes on without it.");
      decided();
    } catch (refusal) {
      Object.assign(outcome, { className: "outcome error", textContent: refusal.message });
      enable(!element.classList.contains("closed"));
    }
  }

  function update(now) {
    if (element.classList.contains("closed")) return;
    if (!now) close("It no longer waits for a decision.");
    else if (now.expired && !onward.isConnected) choices.replaceChildren(onward), grant.remove();
  }

  const element = h("article.card.ask", { tabIndex: -1 },
    h("h3", h("span.badge.wait", needs[call.kind]), title(call),
      call.expires && h("small", `${call.expired ? "expired" : "expires"} ${new Date(call.expires).toLocaleString()}`),
      linked && h("a", { href: `#run=${encodeURIComponent(run.id)}` }, run.prompt || run.id)),
    call.note && h("p.warning", call.note),
    form?.element,
    call.preview && preview(call.preview),
    !call.live && args,
    call.reasons ? h("ul.reasons", call.reasons.map(reason)) : call.metadata && h("pre", plain(call.metadata)),
    choices,
    call.rule && grant,
    outcome);
  update(call);
  return { element, update };
}
