// Folds a run's events into a tree of tasks and calls.

export class Run {
  seq = 0;
  root = null;
  tasks = new Map();
  calls = new Map();
  failures = [];
  totals = { tasks: 0, requests: 0, calls: 0, retries: 0, input: 0, output: 0, cost: 0 };
  shape = 0; // counts the changes to which nodes there are
  // The timeline leaves out the time for which no process was at work.
  origin = 0;
  last = 0;
  breaks = [];
  idle = false;

  constructor(id) {
    this.id = id;
  }

  /** Returns how far the timeline reaches. */
  now(live) {
    return live && !this.idle ? Math.max(this.last, Date.now() - this.origin) : this.last;
  }

  apply(e) {
    const task = this.tasks.get(e.task), call = this.calls.get(`${e.task} ${e.call}`);
    if (e.kind === "streamed") {
      task.draft += e.text ?? "";
      return;
    }
    if (e.kind === "run_started" || e.kind === "run_resumed") {
      if (this.seq) this.breaks.push(this.last);
      [this.origin, this.idle] = [e.time - this.last, false];
    }
    if (!this.idle) this.last = Math.max(this.last, e.time - this.origin);
    this.seq = e.seq;
    this[e.kind]?.(e, task, call);
    for (const node of [task, call, call?.child]) if (node) node.seq = e.seq;
    for (const id of e.reported ?? []) {
      const failure = this.tasks.get(id)?.failure;
      if (failure && !failure.told) [failure.told, failure.reader] = [e, task];
    }
  }

  node(parent, fields) {
    const node = { key: `node-${++this.shape}`, parent, children: [], spans: [], log: [], retries: 0, start: this.last, ...fields };
    parent?.children.push(node);
    return node;
  }

  /** Ends what a node was doing, and begins something else if there is a tone for it. */
  span(node, tone, was) {
    const open = node.spans.at(-1);
    if (open && open.end === undefined) [open.end, open.tone] = [this.last, was ?? open.tone];
    if (tone) node.spans.push({ start: this.last, tone });
  }

  fail(node, what, real, told) {
    const failure = { node, what, real, told };
    this.failures.push(failure);
    (node.failures ??= []).push(failure);
    return failure;
  }

  run_started(e) {
    this.earlier = e.earlier;
  }
  run_resumed() {
    this.ended = null;
  }
  run_ended(e) {
    [this.idle, this.ended] = [true, e];
  }

  task_started(e) {
    const parent = this.tasks.get(e.parent), by = this.calls.get(`${e.parent} ${e.call}`);
    const path = parent ? `${parent.path}/${e.agent}` : e.agent;
    const task = this.node(by ?? parent, { task: e.task, name: e.agent, path, prompt: e, about: e.text, status: "pending", tokens: 0, requests: 0, draft: "" });
    if (by?.name === "task" && !by.child) { // a delegation and its task share a row
      [by.child, task.call, task.parent] = [task, by, parent];
      parent.children[by.index] = task;
    }
    this.tasks.set(e.task, task);
    this.root ??= task;
    this.totals.tasks += parent ? 1 : 0;
  }
  task_changed(e, task) {
    task.status = e.status;
    if (!e.usage) return;
    this.spend(e, task); // by agents that its hooks ran
    this.totals.requests += e.usage.requests ?? 0;
    this.totals.calls += e.usage.tool_calls ?? 0;
  }
  task_told(e, task) {
    task.log.push(e);
    if (task.rejected) [task.rejected.told, task.rejected] = [e, null];
  }
  task_ended(e, task) {
    this.span(task);
    [task.status, task.end, task.draft] = [e.status, this.last, ""];
    if (e.status !== "failed") return;
    // The error that ended the task is listed once, and its own model was never asked again.
    const cause = this.failures.findLastIndex((f) => f.real.task === e.task && f.real.error === e.error && !f.retried);
    if (cause >= 0) Object.assign(this.failures.splice(cause, 1)[0], { told: null, fatal: true });
    task.failure = this.fail(task, "crashed", e);
  }

  requested(e, task) {
    if (task.status !== "retrying") [task.requests, this.totals.requests] = [task.requests + 1, this.totals.requests + 1];
    [task.status, task.draft, task.partial] = ["running", "", e.last];
    this.span(task, "model");
  }
  request_failed(e, task) {
    this.spend(e, task);
    this.span(task, e.retried && "wait", "bad");
    if (e.retried) this.retry(e, task, "request retried");
  }
  retry(e, node, what) {
    node.status = "retrying";
    node.retries++;
    this.totals.retries++;
    this.fail(node, what, e).retried = true;
  }
  replied(e, task) {
    this.spend(e, task);
    this.span(task, null, e.error && "bad");
    if (e.text || e.reasoning) task.log.push(e);
    task.answer = e.error || e.calls ? null : e;
    task.rejected = e.error && !e.calls ? this.fail(task, "unusable reply", e) : null;
    this.call_nested(e, task);
  }
  spend({ usage = {}, model }, task) {
    const { input_tokens: input = 0, output_tokens: output = 0, cost = 0 } = usage;
    [task.tokens, task.draft, task.model] = [task.tokens + input + output, "", model ?? task.model];
    this.totals.input += input;
    this.totals.output += output;
    this.totals.cost += cost;
  }

  call_nested(e, task) {
    for (const { id, name, args } of e.calls ?? []) {
      const about = args.slice(0, 400).replace(/^\{\s*|\s*\}$/g, "").replace(/"(\w+)":/g, "$1:").replace(/\s+/g, " ");
      const fields = { id, name, args, about, path: task.path, made: e, status: "pending", index: task.children.length };
      this.calls.set(`${e.task} ${id}`, this.node(task, fields));
      this.totals.calls++;
    }
  }
  call_started(e, task, call) {
    call.status = "running";
    this.span(call, "busy");
  }
  call_retrying(e, task, call) {
    this.span(call, "wait", "bad");
    this.retry(e, call, "call retried");
  }
  call_parked(e, task, call) {
    call.status = "deferred";
    this.span(call, "wait", "wait");
  }
  call_decided(e, task, call) {
    call.status = "pending";
    call.log.push(e);
    this.span(call);
  }
  call_settled(e, task, call) {
    this.span(call, null, { success: "good", failed: "bad" }[e.outcome] ?? "idle");
    [call.status, call.end, call.result] = [e.outcome, this.last, e];
    const crash = call.child?.failure, ofTasks = e.reported?.some((id) => this.tasks.get(id)?.failure);
    if (crash) [crash.told, crash.reader] = [e, task];
    else if (!ofTasks && (e.outcome === "failed" || e.outcome === "interrupted")) {
      Object.assign(this.fail(call.child ?? call, e.outcome, e, e), { reader: task });
    }
  }
}
