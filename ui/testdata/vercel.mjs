// Drives the Vercel AI handler of fixture_test.go with the official client.
import assert from "node:assert/strict";
import { test, afterEach } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import * as ai from "ai";

const server = process.env.SERVER, headers = { User: "ann" };
const warnings = [];
console.warn = console.error = (...args) => warnings.push(args);
afterEach(() => assert.deepEqual(warnings.splice(0), []));
const paid = async () => (await fetch(`${server}/paid`)).text();
const stored = async (id) => ai.validateUIMessages({ messages: await (await fetch(`${server}/vercel/${id}/messages`, { headers })).json() });

async function until(condition) {
  for (let i = 0; !condition(); i++, await sleep(5)) assert.ok(i < 2000, `timed out: ${condition}`);
}

class Client extends ai.AbstractChat {
  constructor({ messages = [], ...options } = {}) {
    super({
      transport: new ai.DefaultChatTransport({ api: `${server}/vercel`, headers }),
      sendAutomaticallyWhen: (chat) =>
        ai.lastAssistantMessageIsCompleteWithApprovalResponses(chat) || ai.lastAssistantMessageIsCompleteWithToolCalls(chat),
      onToolCall: ({ toolCall }) => assert.fail(`the client was asked to run ${toolCall.toolName}`),
      state: {
        status: "ready", messages, snapshot: structuredClone,
        pushMessage(m) { this.messages = [...this.messages, structuredClone(m)]; },
        popMessage() { this.messages = this.messages.slice(0, -1); },
        replaceMessage(i, m) { this.messages = this.messages.with(i, structuredClone(m)); },
      },
      ...options,
    });
  }
  async check() {
    assert.equal(this.error, undefined);
    assert.doesNotMatch(JSON.stringify(this.messages), /CANARY/);
    await ai.validateUIMessages({ messages: this.messages });
  }
  async say(text) {
    await this.sendMessage({ text });
    await this.check();
  }
  // settle waits for the answer that an automatic request brings.
  async settle() {
    await until(() => this.error || (this.status === "ready" && this.lastMessage.parts.at(-1).type === "text"));
    await this.check();
  }
  async answer(approved, reason) {
    for (const part of this.tools.filter((p) => p.state === "approval-requested")) {
      await this.addToolApprovalResponse({ id: part.approval.id, approved, reason });
    }
    await this.settle();
  }
  of(type) { return this.lastMessage.parts.filter((p) => p.type === type); }
  get tools() { return this.lastMessage.parts.filter(ai.isToolUIPart); }
  get states() { return this.tools.map((p) => p.state); }
  get text() { return this.of("text").filter((p) => !p.providerMetadata.errand.dropped).map((p) => p.text).join(""); }
}

test("an answer with reasoning, then a second turn", async () => {
  const c = new Client();
  await c.say("hello");
  assert.deepEqual([c.of("reasoning")[0].text, c.text, c.lastMessage.metadata.usage.totalTokens], ["Let me think.", "Hello to you.", 8]);
  await c.say("count");
  assert.deepEqual([c.text, c.messages.length], ["3 messages", 4]);
});

test("regenerating and editing replace a turn", async () => {
  const c = new Client();
  await c.say("hello");
  await c.say("count");
  const first = c.lastMessage.id;
  await c.regenerate();
  assert.deepEqual([c.text, c.lastMessage.id === first], ["3 messages", false]);
  await c.sendMessage({ text: "count anew", messageId: c.messages[0].id });
  assert.equal(c.text, "1 messages");
  assert.deepEqual((await stored(c.id)).map((m) => m.id), c.messages.map((m) => m.id));
});

test("all four outcomes", async () => {
  const c = new Client();
  await c.say("outcomes");
  await c.answer(false, "Too much");
  assert.deepEqual(c.states, ["output-available", "output-error", "output-error", "output-denied"]);
  assert.equal(c.tools[2].resultProviderMetadata.errand.outcome, "interrupted");
  assert.match(c.text, /success: fine \| failed: city not found \| interrupted: .* \| denied: .*Too much/);
  assert.equal(await (await fetch(`${server}/import/vercel`, { method: "POST", body: JSON.stringify(c.messages) })).text(), c.text);
  assert.deepEqual([c.messages.length, await paid()], [2, "[]"]);
  assert.deepEqual(new Client({ messages: await stored(c.id) }).states, c.states);
});

test("an approval two levels down, after a reload", async () => {
  const before = new Client();
  await before.say("nested");
  const c = new Client({ id: before.id, messages: await stored(before.id) });
  assert.deepEqual(c.states, ["input-available", "approval-requested"]);
  await c.resumeStream();
  assert.deepEqual([c.messages.length, c.lastMessage], [2, before.lastMessage]);
  assert.deepEqual([c.tools[1].input, c.tools[1].callProviderMetadata.errand.agent], [{ amount: 7 }, "lead/office/payer"]);
  await c.answer(true);
  assert.deepEqual([c.text, c.tools[1].output], ['success: success: success: {"amount":7}', { amount: 7 }]);
  assert.deepEqual(c.of("data-subagent").map((p) => [p.data.path, p.data.status]), [["lead/office", "completed"], ["lead/office/payer", "completed"]]);
  await before.answer(true);
  assert.deepEqual([before.text, await paid()], [c.text, "[7]"]);
});

test("approvals at two depths at once", async () => {
  const c = new Client();
  await c.say("both");
  await c.answer(false);
  assert.deepEqual(c.states, ["output-error", "output-available", "output-denied", "output-denied"]);
});

test("an approval for a call that a tool made", async () => {
  const c = new Client();
  await c.say("checkout");
  await c.answer(true);
  assert.deepEqual([c.text, c.states], ["success: checked out", ["output-available", "output-available"]]);
});

test("a client-side tool", async () => {
  for (const [result, told] of [[{ output: { city: "Oslo" } }, 'success: {"city":"Oslo"}'], [{ state: "output-error", errorText: "no GPS" }, "failed: no GPS"]]) {
    let calls = 0;
    const c = new Client({ onToolCall: ({ toolCall }) => void (calls++, c.addToolOutput({ toolCallId: toolCall.toolCallId, ...result })) });
    await c.say("locate");
    await c.settle();
    assert.deepEqual([c.text, calls, c.messages.length], [told, 1, 2]);
  }
});

test("a subagent that crashes", async () => {
  const c = new Client();
  await c.say("leak");
  assert.deepEqual([c.states, c.of("data-subagent")[0].data.status], [["output-error"], "failed"]);
  assert.equal(c.of("data-subagent-call")[0].data.output, "city not found");
});

test("arguments that the client's parser would refuse", async () => {
  const c = new Client();
  await c.say("odd");
  assert.equal(c.text, "success: fine");
});

test("a run that fails", async () => {
  const c = new Client();
  await c.sendMessage({ text: "error" });
  assert.deepEqual([c.status, c.error.message], ["error", "the model returned HTTP 400"]);
});

test("regenerating resumes a run that an outage stopped", async () => {
  const c = new Client();
  await c.sendMessage({ text: "outage" });
  const run = c.lastMessage.id;
  assert.equal(c.status, "error");
  await c.regenerate();
  assert.deepEqual([c.text, c.lastMessage.id], ["Back again.", run]);
});

test("text from a broken stream is marked", async () => {
  const c = new Client();
  await c.say("flaky");
  assert.deepEqual([c.of("text").length, c.text], [2, "Right answer."]);
});

for (const rejoin of ["resumeStream", "sendMessage"]) {
  test(`a dropped connection, then ${rejoin}`, async () => {
    const c = new Client();
    c.sendMessage({ text: "slow" });
    await until(() => c.lastMessage?.role === "assistant" && c.text);
    await c.stop();
    const rejoined = c[rejoin]();
    await sleep(200);
    await fetch(`${server}/gate`);
    await rejoined;
    assert.deepEqual([c.text, c.messages.length], ["First half, second half.", 2]);
  });
}

test("a cancelled run", async () => {
  const c = new Client();
  const said = c.say("slow");
  await until(() => c.lastMessage?.role === "assistant" && c.text);
  await fetch(`${server}/vercel/${c.id}/stream`, { method: "DELETE", headers });
  await said;
  assert.deepEqual([c.status, c.text], ["ready", ""]);
});

test("background subagents, of which one crashes and one asks", async () => {
  const c = new Client();
  const statuses = (client) => Object.fromEntries(client.of("data-subagent").map((p) => [p.data.agent, p.data.status]));
  await c.say("aside");
  assert.deepEqual(statuses(c), { office: "suspended", payer: "suspended", leaky: "failed" });
  await c.answer(true);
  assert.deepEqual(statuses(c), { office: "completed", payer: "completed", leaky: "failed" });
  assert.match(c.text, /Collected.*Result: success: success: {"amount":7}/s);
  const reloaded = new Client({ messages: await stored(c.id) });
  assert.deepEqual([statuses(reloaded), reloaded.text], [statuses(c), c.text]);
});

test("a background subagent that ends while the connection is down", async () => {
  const c = new Client();
  c.sendMessage({ text: "meanwhile" });
  await until(() => c.lastMessage?.role === "assistant" && c.of("text")[0]?.state === "done" && c.of("data-subagent").length);
  await c.stop();
  await fetch(`${server}/gate`);
  await (await fetch(`${server}/vercel/${c.id}/stream`, { headers })).text();
  await c.sendMessage();
  await c.check();
  assert.deepEqual(c.of("data-subagent").map((p) => [p.data.status, p.data.output]), [["completed", "First half, second half."]]);
});

for (const prompt of ["rush", "mixed"]) {
  test(`an approval that is given too late: ${prompt}`, async () => {
    const c = new Client();
    await c.say(prompt);
    const { toolCallId, callProviderMetadata } = c.tools.find((p) => p.type === "tool-rush");
    await sleep(new Date(callProviderMetadata.errand.expires) - Date.now() + 20);
    await c.answer(true);
    const part = c.tools.find((p) => p.toolCallId === toolCallId);
    assert.deepEqual([part.state, part.resultProviderMetadata.errand.outcome], ["output-error", "denied"]);
    assert.match(c.text, /denied: .*expired/);
    assert.doesNotMatch(await paid(), /9/);
  });
}

test("an approval that expired unanswered", async () => {
  const c = new Client();
  await c.say("rush");
  await sleep(new Date(c.tools[0].callProviderMetadata.errand.expires) - Date.now() + 20);
  await c.sendMessage();
  assert.deepEqual([c.error, c.states, c.messages.length], [undefined, ["output-error"], 2]);
  assert.deepEqual(new Client({ messages: await stored(c.id) }).states, ["output-denied"]);
  assert.match(c.text, /denied: .*expired/);
});

const payments = async () => (await paid()).match(/\d+/g)?.length ?? 0;

test("an approval has its grounds, and always answers the like calls of later turns", async () => {
  const c = new Client();
  await c.say("pay");
  assert.deepEqual(c.tools[0].callProviderMetadata.errand, {
    agent: "lead", preview: { text: 'Would pay {"amount":5}' }, reasons: [{ from: "tool", text: "The tool asks before it runs." }], rule: 'pay({"amount":5})',
  });
  await c.answer(true, "always");
  await c.say("pay");
  assert.deepEqual(c.states, ["output-available"]);
});

for (const prompt of ["pay", "nested", "aside", "checkout"]) {
  test(`a customer asks for news of "${prompt}", and gets the outcome once`, async () => {
    const customer = { User: "customer" }, transport = new ai.DefaultChatTransport({ api: `${server}/vercel`, headers: customer });
    const c = new Client({ transport }), before = await payments();
    await c.sendMessage({ text: prompt });
    assert.match(c.error.message, /somebody else/);
    for (const _ of [1, 2]) {
      await c.say("news");
      assert.deepEqual(c.lastMessage.parts.map((p) => p.type), ["step-start", "text"]);
    }
    await fetch(`${server}/manager`);
    await c.sendMessage();
    await c.check();
    assert.match(c.text, /Heard|Collected/);
    const messages = await ai.validateUIMessages({ messages: await (await fetch(`${server}/vercel/${c.id}/messages`, { headers: customer })).json() });
    const parts = messages.flatMap((m) => m.parts).filter((p) => p.toolCallId ?? p.id);
    assert.equal(new Set(parts.map((p) => p.toolCallId ?? p.id)).size, parts.length);
    assert.deepEqual(parts.filter((p) => p.state === "input-available" || ["running", "suspended"].includes(p.data?.status)), []);
    for (const client of [c, new Client({ transport, id: c.id, messages })]) {
      const held = structuredClone(client.lastMessage.parts);
      await client.sendMessage();
      assert.deepEqual([client.lastMessage.parts, client.text], [held, c.text]);
    }
    assert.equal(await payments(), before + 1);
  });

  test(`a client keeps its own "${prompt}" waiting`, async () => {
    const c = new Client(), before = await payments();
    await c.say(prompt);
    await c.sendMessage({ text: "news" }, { body: { keepWaiting: true } });
    assert.deepEqual(c.states, ["approval-requested"]);
    assert.deepEqual(new Client({ messages: await stored(c.id) }).states, c.states);
    await c.answer(true);
    assert.match(c.text, /Heard|Collected/);
    assert.deepEqual([[...new Set(c.states)], await payments()], [["output-available"], before + 1]);
  });
}
