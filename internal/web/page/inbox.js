// The card on which a parked call is decided.
import { post } from "./api.js";
import { h, plain } from "./dom.js";

/** decided is called once the run has the decision. With linked set, the card names its run. */
export function card({ run, call, linked }, decided) {
  const approval = call.kind === "approval", given = plain(call.args);
  const args = h("textarea.args", { value: given, rows: Math.min(given.split("\n").length, 16), readOnly: !approval || Boolean(call.expired), spellcheck: false, ariaLabel: "Arguments" });
  const words = h(approval ? "input" : "textarea", { rows: 1, placeholder: approval ? "Reason, if you deny it" : "Its result, or why it failed" });
  words.ariaLabel = words.placeholder;
  const error = h("p.error", { role: "alert" });
  const button = (name, label, verdict) => h(name, { onclick: () => decide(verdict) }, label);
  const yes = approval ? button("button.primary", "Approve", "approve") : button("button.primary", "Supply result", "supply");
  const no = approval ? button("button", "Deny", "deny") : button("button", "Fail", "fail");
  const onward = h("button.primary", { onclick: () => send({}) }, "Go on without it"); // resuming denies an expired call
  args.oninput = () => (yes.textContent = args.value === given ? "Approve" : "Approve as edited");

  function decide(verdict) {
    const decision = { id: call.id, verdict };
    if (verdict !== "approve") decision.text = words.value;
    else if (args.value !== given) decision.args = args.value;
    send(decision);
  }

  async function send(decision) {
    yes.disabled = no.disabled = onward.disabled = true;
    try {
      await post("resume", { run: run.id }, decision);
      decided();
    } catch (refusal) {
      error.textContent = refusal.message;
      yes.disabled = no.disabled = onward.disabled = false;
    }
  }

  return h("article.card.ask", { tabIndex: -1 },
    h("h3", h("span.badge.wait", approval ? "needs approval" : "needs a result"), h("span", h("b", call.agent), " wants to call ", h("code", call.tool)),
      call.expires && h("small", `${call.expired ? "expired" : "expires"} ${new Date(call.expires).toLocaleString()}`),
      linked && h("a", { href: `#run=${encodeURIComponent(run.id)}` }, run.prompt || run.id)),
    call.note && h("p.warning", call.note),
    args,
    call.metadata && h("pre", plain(call.metadata)),
    h(".choices", call.expired ? onward : [yes, words, no]),
    error);
}
