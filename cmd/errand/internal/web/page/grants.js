// The grants of a run's conversation.
import { get } from "./api.js";
import { h, draw, plain } from "./dom.js";

export class Grants {
  #key = null;

  /** withdraw is called with a run's id and a grant's. */
  constructor(element, withdraw) {
    Object.assign(this, { element, withdraw });
  }

  clear() {
    this.#key = null;
    this.element.hidden = true;
  }

  /** Fetches them, unless it has since the run's event seq. */
  async show(run, seq) {
    const key = `${run} ${seq}`;
    if (this.#key === key) return;
    this.#key = key;
    const grants = await get("grants", { run }).catch(() => null); // the page says when the server is away
    if (this.#key !== key) return;
    if (!grants) return void (this.#key = null);
    const end = async (id) => (await this.withdraw(run, id), this.show(run, `without ${id}`));
    this.element.hidden = !grants.length;
    draw(this.element, [run, grants], () => [
      h("h3", "Allowed for this conversation"),
      grants.map(({ id, rule, by }) => h(".choices", h("code", plain(rule)), by && h("small", `by ${by}`), h("button", { onclick: () => end(id) }, "Withdraw"))),
    ]);
  }
}
