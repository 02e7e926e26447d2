// The parts that a conversation's screen and a run's have in common.
import { act, useAction } from "./api.js";
import { Button, Problem, html, useEffect, useState } from "./view.js";

/**
 * A screen with panes at its side, of which one shows. On a narrow screen the main part is a pane too.
 * Each scrolls by itself, so that text which streams in one moves nothing in another.
 * open names the pane that was last asked for, side the one that shows at the side, and subject what that is about.
 */
export function Panes({ header, main, panes, open, side, subject, choose }) {
  useEffect(() => { // if what had the focus is gone or hidden, the keyboard goes on from the pane's tab
    const focused = document.activeElement;
    if (focused !== document.body && focused.checkVisibility({ visibilityProperty: true })) return;
    document.querySelector(`[data-opens="${open}"]`)?.focus();
  }, [open, subject]);
  const tab = ({ name, count }) => html`
    <button data-opens=${name} class=${name === side && "at-side"} aria-pressed=${name === open}
      onClick=${() => choose(name)}>
      ${name}${count !== undefined && html` <span class="count" data-empty=${!count}>${count || ""}</span>`}
    </button>`;
  const pane = ({ name, content }, kind) => html`
    <section class="pane ${kind}" aria-label=${name} data-pane=${name} data-open=${name === open}>${content}</section>`;
  return html`<div class="panes">
    <header class="heading">${header}</header>
    <div class="tabs">${[main, ...panes].map(tab)}</div>
    ${pane(main, "main")}
    ${panes.map((each) => pane(each, each.name === side ? "side" : "side behind"))}
  </div>`;
}

/** The buttons for a whole run. Those that do not apply are off, so that none moves. */
export function RunActions({ id, canResume, canCancel, plan, canRetry, children }) {
  const [run, busy, error] = useAction();
  return html`<div class="actions">
    ${children}
    <${CopyLink} />
    ${plan && html`
      <${Button} off=${busy || !canRetry} onClick=${() => run(() => act("retry", { run: id }))}>Rerun failed<//>`}
    <${Button} off=${busy || !canResume} onClick=${() => run(() => act("resume", { run: id }))}>Resume<//>
    <${Button} off=${busy || !canCancel} onClick=${() => run(() => act("cancel", { run: id }, { task: "root" }))}>
      Cancel run
    <//>
    <${Problem} error=${error} />
  </div>`;
}

function CopyLink() {
  const [copied, setCopied] = useState(false);
  async function copy() {
    await navigator.clipboard.writeText(location.href);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  }
  // Without TLS a browser has no clipboard for a page on another machine. The address bar has the same link.
  return navigator.clipboard && html`<button class="copy" onClick=${copy}>${copied ? "Copied" : "Copy link"}</button>`;
}

/** What a screen shows until it has its first answer. */
export const Loading = ({ error }) => html`<div class="screen">
  ${error && html`<h1>This cannot be shown</h1><${Problem} error=${error} /><a href="#">All conversations</a>`}
</div>`;
