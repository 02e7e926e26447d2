// The cards of a screen. No card ever moves, or a click meant for one would decide another:
// a new one goes last, and one that is decided stays until the operator clears it.
import { post, usePoll } from "./api.js";
import { Card } from "./card.js";
import { Button, Problem, html, useState } from "./view.js";

const cardsAtOnce = 25;

/** The cards of each scope that has been shown, so that they are as they were after Back. */
const kept = new Map();

const nameOf = ({ key }) => JSON.stringify([key.origin, key.task, key.call]);

const undecided = (card) => card.waits || card.expired;

/** Follows the cards of a run or a conversation, or with an empty scope all of them. */
export function useCards(scope) {
  const name = JSON.stringify(scope);
  const [state, setState] = useState(kept.get(name) ?? { cards: null, limit: cardsAtOnce });
  const cards = state.cards ?? [];
  kept.set(name, state);
  const error = usePoll(async ({ signal }) => {
    const have = cards.filter((card) => !card.over).map(({ key, run, version }) => ({ key, run, version }));
    const update = await post("cards", {}, { ...scope, limit: state.limit, have }, { signal });
    const same = !update.cards.length && update.more === state.more && String(update.unread) === String(state.unread);
    if (!same) setState((old) => merged(old, update));
    return [...cards, ...update.cards].some((card) => card.outcome?.tone === "busy") ? 300 : 1000;
  }, [state.limit]);
  return {
    ...state, error, waiting: cards.filter((card) => card.waits).length,
    showMore: () => setState((old) => ({ ...old, limit: old.limit + cardsAtOnce })),
    clear: () => setState((old) => ({ ...old, cards: old.cards.filter(undecided) })),
  };
}

function merged(old, { cards, more, unread }) {
  const byName = new Map(old.cards?.map((card) => [nameOf(card), card]));
  for (const card of cards) { // one whose run was removed has only its outcome
    const was = byName.get(nameOf(card));
    if (card.id || was) byName.set(nameOf(card), card.id ? card : { ...was, expired: false, ...card });
  }
  return { ...old, cards: [...byName.values()], more, unread };
}

export function Cards({ cards, more, unread, waiting, error, showMore, clear, linked }) {
  const total = cards?.length ?? 0;
  const status = waiting || more ? `${waiting}${more ? " shown, and more" : ""} waiting` : "Nothing is waiting.";
  return html`
    <div class="toolbar">
      <span class="note" role="status">${cards && !unread && status}</span>
      <${Button} class="quiet" off=${!cards || cards.every(undecided)} onClick=${clear}>Clear decided<//>
    </div>
    <div class="scrolls cards">
      ${cards?.map((card) => html`<${Card} key=${nameOf(card)} name=${nameOf(card)} card=${card} linked=${linked} />`)}
      ${(more || total > cardsAtOnce) && html`
        <p class="empty"><${Button} off=${!more} onClick=${showMore}>Show more<//></p>`}
      <${Problem} error=${error} />
      ${unread && html`<p class="problem">Calls wait in runs that cannot be read: ${unread.join(", ")}.</p>`}
    </div>`;
}

export function Inbox() {
  return html`<div class="inbox"><h1>Inbox</h1><${Cards} ...${useCards({})} linked /></div>`;
}
