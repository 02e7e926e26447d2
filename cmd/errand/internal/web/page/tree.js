// The tree and its timeline. Only the rows in view exist, so its cost does not grow with the run.
import { $, h, draw, sync, badge, tone, duration, amount, plural } from "./dom.js";

const rowHeight = 32;

export class Tree {
  rows = [];
  selected = null;

  /** changed is called when it needs drawing again, and opened with the node whose details are wanted. */
  constructor(changed, opened) {
    Object.assign(this, { changed, opened });
    $("tree").onscroll = changed;
    $("tree").onkeydown = (event) => this.key(event);
    $("tree").onfocus = () => this.selected || this.select(this.rows[0]);
  }

  reset(run) {
    Object.assign(this, { run, rows: [], selected: null, shape: -1 });
    $("rows").replaceChildren();
  }

  flatten() {
    if (this.shape === this.run.nodes.size) return;
    [this.shape, this.rows] = [this.run.nodes.size, []];
    const add = (node, depth) => {
      Object.assign(node, { depth, row: this.rows.length });
      this.rows.push(node);
      if (!node.folded) for (const child of node.children) add(child, depth + 1);
    };
    if (this.run.root) add(this.run.root, 0);
    $("rows").style.height = `${this.rows.length * rowHeight}px`;
  }

  fold(node, folded) {
    [node.folded, this.shape] = [folded, -1];
    this.changed();
  }

  select(node) {
    if (!node) return;
    for (let above = node.parent; above; above = above.parent) if (above.folded) this.fold(above, false);
    this.flatten();
    const view = $("tree"), top = node.row * rowHeight;
    view.scrollTop = Math.min(top, Math.max(view.scrollTop, top + rowHeight - view.clientHeight));
    this.selected = node;
    this.changed();
  }

  key(event) {
    const node = this.selected, step = (by) => this.select(this.rows[Math.max(0, Math.min(this.rows.length - 1, node.row + by))]);
    const act = {
      ArrowDown: () => step(1), ArrowUp: () => step(-1), PageDown: () => step(12), PageUp: () => step(-12),
      Home: () => step(-Infinity), End: () => step(Infinity), Enter: () => this.opened(node),
      ArrowRight: () => (node.folded ? this.fold(node, false) : node.children.length && step(1)),
      ArrowLeft: () => (node.children.length && !node.folded ? this.fold(node, true) : this.select(node.parent)),
    }[event.key];
    if (!act || !node) return;
    event.preventDefault();
    this.flatten();
    act();
  }

  draw(now) {
    this.flatten();
    const view = $("tree"), first = Math.max(0, Math.floor(view.scrollTop / rowHeight) - 6);
    const shown = this.rows.slice(first, first + Math.ceil(view.clientHeight / rowHeight) + 12);
    sync($("rows"), shown, (node) => `${node.key} ${node.task}`, (node) => this.make(node), (row, node) => this.update(row, node, now));
    view.setAttribute("aria-activedescendant", this.selected ? `node-${this.selected.key}` : "");
    draw($("ticks"), now, () => [0, 0.5, 1].map((share) => h("span", share ? duration(now * share) : "0")));
  }

  make(node) {
    const twisty = h("span.twisty", { onclick: (event) => (event.stopPropagation(), this.fold(node, !node.folded)) });
    const label = h("span.label", twisty, h(node.task ? "b" : "code", node.name), h("span.about", node.about?.slice(0, 200)), h("span.tags"));
    label.style.setProperty("--depth", node.depth);
    const onclick = () => (this.select(node), this.opened(node));
    return h(".row", { id: `node-${node.key}`, role: "treeitem", ariaLevel: node.depth + 1, onclick }, label, h("span"), h("span.number"), h("span.number"), h("span.lane"));
  }

  update(row, node, now) {
    const [label, outcome, tokens, time, lane] = row.children, end = node.end ?? now;
    row.style.top = `${node.row * rowHeight}px`;
    row.ariaSelected = node === this.selected;
    row.ariaExpanded = node.children.length ? !node.folded : null;
    draw(label.lastChild, [node.retries, node.compactions], () => [
      node.compactions && h("span.tag", plural(node.compactions, "compaction")),
      node.prompt?.background && h("span.tag", "background"), node.retries && h("span.tag.wait", plural(node.retries, "retry", "retries")),
    ]);
    draw(outcome, node.status, () => badge(node.status));
    tokens.textContent = node.tokens ? amount(node.tokens) : "";
    time.textContent = duration(end - node.start);
    const bar = (name, from, to) => {
      const element = h(name), share = (ms) => `${(100 * ms) / Math.max(now, 0.001)}%`;
      Object.assign(element.style, { left: share(from), width: share(to - from) });
      return element;
    };
    draw(lane, [now, node.seq], () => [
      this.run.breaks?.map((at) => bar("i.break", at, at)),
      node.task && bar(`i.life.${tone(node.status)}`, node.start, end),
      node.spans.slice(-200).map((span) => bar(`i.${span.tone}`, span.start, span.end ?? now)),
    ]);
  }
}
