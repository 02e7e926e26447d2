// Drives the page of web_test.go's server in Chromium.
import assert from "node:assert/strict";
import { test, after, afterEach } from "node:test";
import { chromium } from "playwright-core";

const { SERVER, TOKEN, ERRAND_TEST_CHROMIUM } = process.env;
const browser = await chromium.launch({
  executablePath: ERRAND_TEST_CHROMIUM,
  args: ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
});
after(() => browser.close());
const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
page.setDefaultTimeout(60_000);
const troubles = [];
page.on("pageerror", (error) => troubles.push(error.stack));
page.on("console", (message) => /status of 4/.test(message.text()) || troubles.push(message.text()));
page.on("request", (request) => (request.url().startsWith(SERVER) && !request.url().includes(TOKEN)) || troubles.push(request.url()));
afterEach(() => assert.deepEqual(troubles.splice(0), []));

const see = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const button = (name) => page.getByRole("button", { name, exact: true });
const press = async (...keys) => { for (const key of keys) await page.keyboard.press(key); };

async function start(prompt) {
  await press("Escape", "n");
  await see("#prompt:focus");
  await page.keyboard.type(prompt);
  await press("Enter");
  await see("#title", prompt);
}

test("it asks for the token, or takes it from the link", async () => {
  await page.goto(SERVER);
  await see("#login");
  await page.goto(`${SERVER}/#token=${TOKEN}`);
  await see("#welcome", "What should lead do?");
  assert.equal(page.url(), `${SERVER}/`);
});

test("a nested call is approved from the keyboard, after a reload", async () => {
  await start("pay once");
  await see("#status", "waiting");
  await page.reload();
  await see(".ask", "lead/payer wants to call pay");
  assert.match(await page.inputValue(".args"), /9007199254740993,\s+"to": "ann\\u202e"/);
  await page.keyboard.type("a dup");
  await see(".ask:focus");
  await press("Enter");
  await button("Approve").click({ trial: true }); // it is still undecided
  await press("a", "Tab", "Tab", "Enter");
  await see("#answer", "Answerpaid 9007199254740993");
});

test("a failure shows what happened beside what the model was told", async () => {
  const [happened, told] = await page.locator(".failure", { hasText: "broker" }).locator("pre").allTextContents();
  assert.match(happened, /key=SECRET/);
  assert.match(told, /^Subagent 'broker' crashed/);
  assert.doesNotMatch(told, /SECRET/);
});

test("markup in a result stays text", async () => {
  await press("t", "ArrowDown", "ArrowDown", "Enter");
  await see("#detail pre", "<script>window.hacked=1</script><img src=x");
  await button("Show all").click();
  await see("#detail pre", "THE END");
  assert.deepEqual(await page.evaluate(() => [window.hacked, document.querySelectorAll("body script, main img, aside img").length]), [undefined, 0]);
});

test("a run is continued", async () => {
  await press("/");
  await page.keyboard.type("count");
  await press("Enter");
  await see("#answer", "5 messages");
  await press("j");
  await see("#title", "pay once");
});

test("a run goes on without a call whose approval has expired", async () => {
  await start("rush");
  await button("Go on without it").click();
  await see("#answer", "expired");
});

test("the inbox edits, denies and supplies", async () => {
  for (const prompt of ["pay edited", "pay denied", "ask me"]) await start(prompt);
  await press("i");
  const card = (hasText) => page.locator(".ask", { hasText });
  await card("pay edited").getByLabel("Arguments").fill("{");
  await button("Approve as edited").click();
  await see(".error", "not JSON");
  await card("pay edited").getByLabel("Arguments").fill('{"amount": 5, "to": "bob"}');
  await button("Approve as edited").click();
  await see(".closed", "Approved.");
  await card("pay denied").getByLabel("Reason").fill("Too much");
  await card("pay denied").getByRole("button", { name: "Deny" }).click();
  await card("ask me").getByLabel("Its result").fill("Forty-two");
  await button("Supply result").click();
  await see("#inbox-note", "Nothing is waiting");
  for (const [hasText, answer] of [["pay edited", "paid 5"], ["pay denied", "Reason: Too much"], ["ask me", "Forty-two"]]) {
    await page.locator("#runs a", { hasText }).click();
    await see("#answer", answer);
  }
});

const api = async (path, data) => (await page.request.fetch(`${SERVER}/api/${path}`, { method: data ? "POST" : "GET", data, headers: { Authorization: `Bearer ${TOKEN}` } })).json();
const waiting = async () => ((await api("runs")).inbox ?? []).map((run) => run.prompt).sort();

async function restOnApprove(hasText) {
  const approve = page.locator(".ask", { hasText }).getByRole("button", { name: "Approve" });
  await approve.hover();
  return approve.boundingBox();
}

test("a double click approves one call", async () => {
  for (const prompt of ["pay first", "pay second"]) await start(prompt);
  await press("i");
  await see(".ask", "pay first");
  await see(".ask", "pay second");
  const below = await restOnApprove("pay first");
  await restOnApprove("pay second");
  await page.mouse.down().then(() => page.mouse.up());
  await see("#waiting", "1"); // the page has caught up
  await page.mouse.down().then(() => page.mouse.up());
  assert.deepEqual(await restOnApprove("pay first"), below);
  assert.deepEqual(await waiting(), ["pay first"]);
});

test("a call that parks does not take the place under the pointer", async () => {
  await restOnApprove("pay first");
  await api("runs", { prompt: "pay third" });
  await see(".ask", "pay third");
  await page.mouse.down().then(() => page.mouse.up());
  await see(".closed", "pay first");
  assert.deepEqual(await waiting(), ["pay third"]);
});

async function say(prompt) {
  await page.fill("#prompt", prompt);
  await page.press("#prompt", "Enter");
  await see("#title", prompt);
}

test("a call shows its preview and reasons, outlasts a question, and is granted until that is withdrawn", async () => {
  await start("patch it");
  await see(".preview .bad", "-old\\u000d");
  await see(".preview .good", "+<script>");
  assert.deepEqual((await page.locator(".reasons li").allTextContents()).sort(), ["A rule asks: patch", "The tool asks before it runs."]);
  await say("any news?");
  await see("#answer", "messages");
  await page.getByRole("link", { name: "continues an earlier run" }).click();
  await see("#status", "taken over");
  await page.getByRole("link", { name: "its calls went on to the next turn" }).click();
  assert.equal(await page.getByLabel("Rule to grant").inputValue(), "patch({})");
  if (process.env.SCREENSHOT) await see("#answer", "messages").then(() => page.screenshot({ path: process.env.SCREENSHOT }));
  await page.getByLabel("Rule to grant").fill("other");
  await button("Always allow").click();
  await see(".outcome.error", "not covered");
  await page.getByLabel("Rule to grant").fill("patch");
  await button("Always allow").click();
  await see("#status", "completed");
  await say("patch again");
  await see("#answer", "patched");
  await see("#grants code", /^patch$/);
  await button("Withdraw").click();
  await page.locator("#grants").waitFor({ state: "hidden" });
  await say("patch once more");
  await page.getByLabel("Keep the calls waiting").uncheck();
  await say("never mind");
  await see("#status", "completed");
  assert.deepEqual(await waiting(), ["pay third"]);
});

test("a run is cancelled", async () => {
  await start("hang");
  await button("Cancel run").click();
  await see("#status", "cancelled");
});

test("a question is answered in a form", async () => {
  await start("book a seat");
  await see(".ask", 'MCP server "rail" asks, for lead');
  await see(".question p", "Which day? <script>");
  await see(".question a", "https://example.com/terms");
  await button("Answer").click();
  await see(".outcome.error", "cannot take that answer");
  await page.getByLabel("day").fill("9007199254740993");
  await page.getByLabel("name").fill("007");
  await page.getByLabel("stops").selectOption(["a", "b"]);
  await button("Answer").click();
  await see("#answer", '{"day":9007199254740993,"meal":false,"name":"007","stops":["a","b"]}');
});

test("of 1,000 tasks only those in view are drawn", async (t) => {
  await start("wide");
  await see("#answer", "Answer");
  await page.addInitScript(() => new MutationObserver(() => {
    if (document.querySelector("#answer")?.textContent.startsWith("Answer")) window.loaded ??= performance.now();
  }).observe(document, { childList: true, subtree: true }));
  const tools = await page.context().newCDPSession(page);
  await tools.send("Performance.enable", { timeDomain: "threadTicks" });
  const spent = async () => 1000 * (await tools.send("Performance.getMetrics")).metrics.find((m) => m.name === "TaskDuration").value;
  await page.reload();
  await see("#facts", "1,000 tasks");
  await see("#answer", "Answer");
  const loading = await spent();
  const frames = await page.evaluate(async () => {
    const times = [];
    for (let i = 0; i < 100; i++) {
      const before = performance.now();
      document.getElementById("tree").scrollTop += 200;
      await new Promise(requestAnimationFrame);
      times.push(performance.now() - before);
    }
    return times.sort((a, b) => a - b).map(Math.round);
  });
  t.diagnostic(`loaded in ${Math.round(await page.evaluate(() => window.loaded))} ms; a frame while scrolling: median ${frames[50]} ms, 95th percentile ${frames[95]} ms`);
  t.diagnostic(`the page's CPU time: ${Math.round(loading)} ms to load, ${(((await spent()) - loading) / 100).toFixed(1)} ms a frame`);
  await press("t", "End");
  await see("#rows .row", "Read page 999");
  assert.ok((await page.locator("#rows .row").count()) < 50);
});
