// The frame around every screen: signing in, the navigation, and the keys.
import { render } from "./lib/preact.js";
import { locked, offline, question, signIn, useAction, usePoll } from "./api.js";
import { Inbox } from "./cards.js";
import { Conversation, NewConversation } from "./conversation.js";
import { List } from "./list.js";
import { go, parse, route } from "./route.js";
import { Run } from "./run.js";
import { Trends } from "./trends.js";
import { Button, Dialog, Problem, html, useEffect, useLayoutEffect, useRef, useSettled, useState } from "./view.js";

function App() {
  const place = route.use(), lock = locked.use(), away = offline.use(), asked = question.use();
  const [badLink, setBadLink] = useState(false), { token, ...rest } = place;
  useEffect(() => {
    if (token === undefined) return;
    signIn(token).catch((error) => {
      setBadLink(error.status === 401);
      locked.set(null); // the token from before may still be good
    }).finally(() => go(Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, value || true])), true));
  }, [token]);
  if (token !== undefined) return null;
  return html`
    ${lock ? html`<${Locked} lock=${lock} badLink=${badLink} />` : html`<${Screens} place=${place} />`}
    ${asked && html`<${Confirm} ...${asked} />`}
    <div class="notice" role="alert">${away && "The server cannot be reached. What you see may be out of date."}</div>`;
}

function Locked({ lock, badLink }) {
  const [run, , error] = useAction(), field = useRef(null);
  useLayoutEffect(() => field.current?.focus(), [lock]);
  if (lock === "login") {
    return html`<main class="welcome">
      <h1>You are not signed in</h1>
      <p>Sign in to the program that serves this page, and then reload it. Your drafts are kept.</p>
      <p><button class="primary" onClick=${() => location.reload()}>Reload</button></p>
    </main>`;
  }
  function submit(event) {
    event.preventDefault();
    const given = field.current.value.trim();
    run(() => signIn(parse(URL.parse(given)?.hash ?? "").token ?? given));
  }
  const wrong = error?.status === 401 ? { message: "That is not this server's token." } : error;
  return html`<main class="welcome">
    <h1>This server wants its token</h1>
    <p>Paste the value of <code>ERRAND_TOKEN</code> if the server was started with it, or else the link it printed.</p>
    <form class="box" onSubmit=${submit}>
      <input ref=${field} name="token" type="password" aria-label="Token" placeholder="Token or link"
        autocomplete="off" required />
      <button class="primary">Sign in</button>
    </form>
    <${Problem} error=${wrong ?? (badLink && { message: "The token in that link is not this server's." })} />
  </main>`;
}

function Confirm({ text, answer }) {
  const settled = useSettled(text);
  return html`<${Dialog} title="Are you sure?" close=${() => answer(false)}>
    <p>${text}</p>
    <div class="choices end">
      <button onClick=${() => answer(false)}>No, go back</button>
      <${Button} class="primary" off=${!settled} onClick=${() => answer(true)}>Yes<//>
    </div>
  <//>`;
}

/** Returns the name of the screen at a place, what tells it from others of that name, and the screen. */
function screenAt(place, overview) {
  const { run, row, conversation } = place;
  if (run) return ["run", run, html`<${Run} id=${run} row=${row} />`];
  if (conversation) return ["conversation", conversation, html`<${Conversation} id=${conversation} />`];
  if ("new" in place) return ["new", "", overview && html`<${NewConversation} ...${overview} />`];
  if ("inbox" in place) return ["inbox", "", html`<${Inbox} />`];
  if ("trends" in place) return ["trends", "", html`<${Trends} range=${place.days} />`];
  return ["list", "", html`<${List} filters=${place} canStart=${overview?.agent} />`];
}

function Screens({ place }) {
  const [overview, setOverview] = useState(null);
  usePoll(async ({ get }) => {
    const next = await get("overview");
    if (next) setOverview(next);
    return 2000;
  }, []);
  const [name, id, screen] = screenAt(place, overview);
  const waiting = overview?.waiting > 99 ? "99+" : overview?.waiting || "";
  useEffect(() => void (document.title = waiting ? `(${waiting}) errand` : "errand"), [waiting]);
  useLayoutEffect(() => { // so that the keyboard starts at the new screen, unless that has chosen where
    if (document.activeElement === document.body) document.querySelector("main").focus();
  }, [name, id]);
  const current = (wanted) => (wanted === name ? "page" : undefined);
  return html`
    <nav aria-label="Screens">
      <span class="brand"><img src="static/icon.svg" alt="" width="22" height="22" /><b>errand</b></span>
      <a href="#" aria-current=${current("list")} title="Alt+L">Conversations</a>
      <a href="#inbox" aria-current=${current("inbox")} title="Alt+I">
        Inbox <span class="count" data-empty=${!waiting}>${waiting}</span>
      </a>
      <a href="#trends" aria-current=${current("trends")}>Trends</a>
      ${overview?.agent && html`<a class="start" href="#new" aria-current=${current("new")} title="Alt+N">New</a>`}
    </nav>
    <main key="${name} ${id}" tabindex="-1">${screen}</main>`;
}

/** Focuses the first element that a selector finds, after opening the pane that it is in. */
async function reach(selector) {
  const element = document.querySelector(selector), pane = element?.closest("[data-pane]")?.dataset.pane;
  document.querySelector(`[data-opens="${pane}"]`)?.click();
  await new Promise(requestAnimationFrame);
  element?.focus();
}

// Each needs Alt, so that text which is typed with no field in focus does nothing.
const shortcuts = {
  KeyN: () => go({ new: true }),
  KeyL: () => go({}),
  KeyI: () => go({ inbox: true }),
  KeyA: () => reach(".ask:not(.closed)"),
  KeyT: () => reach("[role=tree]"),
  KeyW: () => reach(".box textarea, [type=search]"),
};

addEventListener("keydown", (event) => {
  const typesSymbol = event.target.matches("input, textarea") && !/^[a-z]$/i.test(event.key); // as Option does on a Mac
  const wanted = event.altKey && !event.ctrlKey && !event.metaKey && !typesSymbol && shortcuts[event.code];
  if (!wanted || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  wanted();
});

render(html`<${App} />`, document.body);
