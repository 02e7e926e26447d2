// Drives the AG-UI handler of fixture_test.go with the official client.
import assert from "node:assert/strict";
import { test, afterEach } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { HttpAgent } from "@ag-ui/client";
import { EventSchemas, MessageSchema } from "@ag-ui/core/schemas";

const server = process.env.SERVER, headers = { User: "ann" };
const warnings = [];
console.warn = console.error = (...args) => warnings.push(args);
afterEach(() => assert.deepEqual(warnings.splice(0), []));
const paid = async () => (await fetch(`${server}/paid`)).text();

class Client {
  constructor(threadId, User = "ann") {
    this.agent = new HttpAgent({ url: `${server}/agui`, headers: { User }, threadId });
  }
  async run(parameters = {}, onEvent = () => {}) {
    this.events = [];
    await this.agent.runAgent(parameters, { onEvent: ({ event }) => void (this.events.push(event), onEvent(event)) });
    for (const event of this.events) EventSchemas.parse(event);
    for (const message of this.agent.messages) MessageSchema.parse(message);
    assert.doesNotMatch(JSON.stringify(this.events), /CANARY/);
    assert.equal(new Set(this.agent.messages.map((m) => m.id)).size, this.agent.messages.length);
    return this.events.at(-1);
  }
  say(content, ...rest) {
    this.agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
    return this.run(...rest);
  }
  answer(payload) {
    return this.run({ resume: this.agent.pendingInterrupts.map((i) => ({ interruptId: i.id, status: "resolved", payload })) });
  }
  of(type) { return this.events.filter((e) => e.type === type); }
  get text() { return this.agent.messages.at(-1).content; }
  get outcomes() { return this.agent.messages.filter((m) => m.role === "tool").map((m) => m.metadata.errand.outcome); }
}

test("an answer with reasoning, then a second turn", async () => {
  const c = new Client();
  const end = await c.say("hello");
  assert.deepEqual([end.outcome.type, end.usage[0].totalTokens], ["success", 8]);
  assert.deepEqual(c.agent.messages.map((m) => [m.role, m.content]), [["user", "hello"], ["reasoning", "Let me think."], ["assistant", "Hello to you."]]);
  assert.equal(c.of("TEXT_MESSAGE_CONTENT").length, 3);
  await c.say("count");
  assert.equal(c.text, "3 messages");
});

test("all four outcomes", async () => {
  const c = new Client();
  assert.equal((await c.say("outcomes")).outcome.type, "interrupt");
  await c.answer({ approved: false, reason: "Too much" });
  assert.deepEqual(c.outcomes.sort(), ["denied", "failed", "interrupted", "success"]);
  assert.match(c.text, /success: fine \| failed: city not found \| interrupted: .* \| denied: .*Too much/);
  assert.equal(await (await fetch(`${server}/import/agui`, { method: "POST", body: JSON.stringify(c.agent.messages) })).text(), c.text);
  assert.equal(await paid(), "[]");
  const stored = await (await fetch(`${server}/agui/${c.agent.threadId}/messages`, { headers })).json();
  assert.deepEqual(stored.map((m) => MessageSchema.parse(m).id).sort(), c.agent.messages.map((m) => m.id).sort());
});

test("an approval two levels down, edited after a reload", async () => {
  const before = new Client();
  await before.say("hello");
  await before.say("nested");
  assert.deepEqual(before.of("SUBAGENT_FINISHED").map((e) => e.outcome.type), ["suspended", "suspended"]);
  const c = new Client(before.agent.threadId);
  const [ask] = (await c.run()).outcome.interrupts;
  assert.deepEqual(c.agent.messages, before.agent.messages);
  assert.deepEqual(ask.metadata, {
    agent: "lead/office/payer", tool: "pay", args: { amount: 7 },
    preview: { text: 'Would pay {"amount":7}' }, reasons: [{ from: "tool", text: "The tool asks before it runs." }], rule: 'pay({"amount":7})',
  });
  const again = await c.answer({ approved: true, editedArgs: { amount: "six" } });
  assert.match(again.outcome.interrupts[0].message, /edited arguments were refused/);
  await c.answer({ approved: true, editedArgs: { amount: 6 } });
  assert.deepEqual(c.of("SUBAGENT_FINISHED").map((e) => e.outcome.type), ["success", "success"]);
  assert.match(c.text, /^success: success: success: \[A person changed .*\]\n\{"amount":6\}$/);
  assert.deepEqual(c.of("TOOL_CALL_RESULT")[0].metadata.errand.editedArgs, { amount: 6 });
  await before.answer({ approved: true });
  assert.deepEqual(before.agent.messages, c.agent.messages);
  assert.equal(await paid(), "[6]");
});

test("an approval for a call that a tool made", async () => {
  const c = new Client();
  await c.say("checkout");
  await c.answer({ approved: true });
  assert.deepEqual([c.text, c.outcomes], ["success: checked out", ["success", "success"]]);
});

test("a new message in place of an answer", async () => {
  const c = new Client();
  await c.say("nested");
  await c.say("count", { resume: [{ interruptId: c.agent.pendingInterrupts[0].id, status: "cancelled" }] });
  assert.deepEqual([c.text, c.outcomes.sort()], ["4 messages", ["denied", "interrupted", "interrupted"]]);
});

test("a client-side tool", async () => {
  const tools = [{ name: "colour", description: "Asks for a colour", parameters: { type: "object", properties: {} } }];
  for (const [result, told] of [[{ content: "teal" }, "success: teal"], [{ content: "", error: "no screen" }, "failed: no screen"]]) {
    const c = new Client();
    const [toolCallId] = (await c.say("colour", { tools })).outcome.pendingToolCallIds;
    c.agent.addMessage({ id: "mine", role: "tool", toolCallId, ...result });
    await c.run({ tools });
    assert.deepEqual([c.text, c.agent.messages.length], [told, 4]);
  }
});

test("a subagent that crashes", async () => {
  const c = new Client();
  await c.say("leak");
  assert.equal(c.of("SUBAGENT_ERROR").length, 1);
  assert.match(c.text, /^failed: Subagent 'leaky' crashed/);
});

test("a run that fails", async () => {
  const c = new Client();
  const end = await c.say("error");
  assert.deepEqual([end.type, end.code, c.of("RUN_FINISHED").length], ["RUN_ERROR", "model", 0]);
});

test("text from a broken stream is taken back", async () => {
  const c = new Client();
  await c.say("hello");
  await c.say("flaky");
  assert.deepEqual(c.agent.messages.map((m) => m.content), ["hello", "Let me think.", "Hello to you.", "flaky", "Right answer."]);
});

test("a dropped connection", async () => {
  const c = new Client();
  await c.say("slow", {}, (e) => e.delta && setTimeout(() => c.agent.abortRun(), 30)).catch(() => {});
  warnings.length = 0; // of the abort itself
  assert.equal(c.text, "First half, ");
  await c.run({ abortController: new AbortController() }, (e) => e.type === "RUN_STARTED" && fetch(`${server}/gate`));
  assert.deepEqual(c.agent.messages.map((m) => m.content), ["slow", "First half, second half."]);
});

test("a cancelled run", async () => {
  const c = new Client();
  const end = await c.say("slow", {}, (e) => e.delta && fetch(`${server}/agui/${c.agent.threadId}/stream`, { method: "DELETE", headers }));
  assert.equal(end.outcome.type, "cancelled");
});

test("a file, and again after a reload", async () => {
  const c = new Client();
  await c.say([{ type: "text", text: "look" }, { type: "image", source: { type: "data", value: "AQID", mimeType: "image/png" } }]);
  const reloaded = new Client(c.agent.threadId);
  await reloaded.run();
  assert.deepEqual(reloaded.agent.messages, c.agent.messages);
});

test("background subagents, of which one crashes and one asks", async () => {
  const c = new Client();
  const [ask] = (await c.say("aside")).outcome.interrupts;
  assert.deepEqual([ask.metadata.agent, c.of("SUBAGENT_ERROR").length], ["lead/office/payer", 1]);
  await c.answer({ approved: true });
  assert.deepEqual(c.of("SUBAGENT_FINISHED").map((e) => e.outcome.type), ["success", "success"]);
  assert.match(c.text, /^Collected.*Result: success: success: {"amount":7}/s);
  const reloaded = new Client(c.agent.threadId);
  await reloaded.run();
  const byID = (client) => Object.fromEntries(client.agent.messages.map((m) => [m.id, m]));
  assert.deepEqual(byID(reloaded), byID(c));
});

test("a connection dropped while a background subagent writes", async () => {
  const c = new Client();
  await c.say("meanwhile", {}, (e) => e.subagentRunId && e.delta && setTimeout(() => c.agent.abortRun(), 100)).catch(() => {});
  warnings.length = 0; // of the abort itself
  await c.run({ abortController: new AbortController() }, (e) => e.type === "RUN_STARTED" && fetch(`${server}/gate`));
  assert.deepEqual(c.agent.messages.filter((m) => m.subagentRunId).map((m) => m.content), ["First half, second half."]);
  assert.match(c.text, /^Collected/);
});

test("an approval that expires beside one that is given", async () => {
  const c = new Client(), before = JSON.parse((await paid()).replaceAll(" ", ","));
  const { interrupts } = (await c.say("mixed")).outcome;
  await sleep(new Date(interrupts.find((i) => i.expiresAt).expiresAt) - Date.now() + 20);
  await c.run({ resume: interrupts.map((i) => ({ interruptId: i.id, ...(i.expiresAt ? { status: "cancelled" } : { status: "resolved", payload: { approved: true } }) })) });
  assert.match(c.text, /Result: denied: .*expired/);
  assert.equal(await paid(), `[${[...before, 5].join(" ")}]`);
});

const payments = async () => (await paid()).match(/\d+/g)?.length ?? 0;
const byId = (messages) => messages.map((m) => [m.id, m.content, m.toolCalls?.map((c) => c.id)]).sort();

test("always answers the like calls of later turns", async () => {
  const c = new Client();
  await c.say("pay");
  await c.answer({ approved: true, always: true });
  assert.equal((await c.say("pay")).outcome.type, "success");
  assert.equal(c.text, 'success: {"amount":5}');
});

for (const prompt of ["pay", "nested", "aside", "checkout"]) {
  test(`a customer asks for news of "${prompt}", and gets the outcome once`, async () => {
    const c = new Client(undefined, "customer"), before = await payments();
    assert.equal((await c.say(prompt)).code, "suspended");
    for (const _ of [1, 2]) {
      assert.equal((await c.say("news")).outcome.type, "success");
      assert.deepEqual([c.of("SUBAGENT_STARTED"), c.of("TOOL_CALL_START"), c.of("TEXT_MESSAGE_START").length], [[], [], 1]);
    }
    const talker = new Client(c.agent.threadId, "customer");
    await talker.run();
    await fetch(`${server}/manager`);
    await c.run();
    assert.match(c.text, /^(Heard|Collected)/);
    await c.run();
    assert.deepEqual(c.events.map((e) => e.type), ["RUN_STARTED", "RUN_FINISHED"]);
    const reloaded = new Client(c.agent.threadId, "customer");
    await reloaded.run();
    assert.deepEqual([byId(reloaded.agent.messages), await payments()], [byId(c.agent.messages), before + 1]);
    await talker.say("thanks");
    assert.ok(talker.agent.messages.some((m) => m.content === c.text));
  });

  test(`a client keeps its own "${prompt}" waiting`, async () => {
    const c = new Client(), before = await payments();
    const [ask] = (await c.say(prompt)).outcome.interrupts;
    const end = await c.say("news", { forwardedProps: { keepWaiting: true }, resume: [{ interruptId: ask.id, status: "cancelled" }] });
    assert.deepEqual([end.outcome.interrupts, c.of("TOOL_CALL_START")], [[ask], []]);
    await c.answer({ approved: true });
    assert.match(c.text, /^(Heard|Collected)/);
    assert.equal(await payments(), before + 1);
  });
}
