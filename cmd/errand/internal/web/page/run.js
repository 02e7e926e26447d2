// A run as the server draws it. An update replaces the parts that have changed.

export class Run {
  seq = 0;
  root = null;
  nodes = new Map();
  parts = { spans: new Map(), failures: new Map() };
  failures = []; // those that are listed

  constructor(id) {
    this.id = id;
  }

  /** Returns how far the timeline reaches. */
  now(live) {
    return live && !this.idle ? Math.max(this.last, Date.now() - this.origin) : this.last;
  }

  update({ run, rows = [], spans = [], texts = [], failures = [], drafts = {} }) {
    Object.assign(this, run);
    for (const row of rows) this.setRow(row);
    for (const span of spans) this.setPart("spans", span);
    for (const failure of failures) this.setPart("failures", failure);
    if (failures.length) this.failures = [...this.parts.failures.values()].filter((failure) => !failure.fatal);
    for (const { row, role, event } of texts) {
      const node = this.nodes.get(row);
      if (Array.isArray(node[role])) node[role].push(event);
      else node[role] = event;
    }
    for (const [row, text] of Object.entries(drafts)) this.nodes.get(Number(row)).draft += text;
  }

  setRow(row) {
    const parent = this.nodes.get(row.parent);
    let node = this.nodes.get(row.key);
    if (!node) {
      node = { children: [], spans: [], failures: [], said: [], decision: [] };
      this.nodes.set(row.key, node);
      parent?.children.push(node);
      this.root ??= node;
    }
    const draft = node.request === row.request ? node.draft : "";
    Object.assign(node, row, { parent, draft });
  }

  setPart(kind, part) {
    const known = this.parts[kind].get(part.key), node = this.nodes.get(part.row);
    if (known) return Object.assign(known, part);
    this.parts[kind].set(part.key, Object.assign(part, { node }));
    node[kind].push(part);
  }
}
