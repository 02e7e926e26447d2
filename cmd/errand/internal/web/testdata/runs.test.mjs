// Conversations, runs and the list.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { api, eventually, sleep, stage, start, test } from "./stage.mjs";

const box = ({ page }) => page.getByRole("textbox", { name: "Message", exact: true });

test("five messages typed in a row are one conversation, with the keyboard alone", async (tab) => {
  const { page, open, press, see, count } = tab;
  await open();
  await see(".empty", "no conversations yet");
  await press("Alt+n");
  await see("textarea:focus");
  for (const [i, text] of ["hello", "and what is next", "nothing in it", "a third", "it ends"].entries()) {
    await page.keyboard.type(`${text}\n`);
    await see(".markdown", `${2 * i + 1} messages`);
    await eventually(() => count(".turn .badge.good"), i + 1);
  }
  await press("Alt+l");
  await see("td", "hello");
  assert.deepEqual((await page.locator("tbody td").allInnerTexts()).slice(1, 6),
    ["completed", "lead", "5", "", "$0.0165"]);
  await tab.tabTo(".cover");
  assert.equal(await page.$eval(".cover", (link) => getComputedStyle(link, "::after").outlineStyle), "solid");
  await press("Enter");
  await see(".said", "it ends");
  await tab.tabTo('[aria-label="Tree of turn 2"]');
  await press("Enter");
  await see("h1", "and what is next");
  await press("Alt+t");
  await see("[role=tree]:focus");
  await press("ArrowDown", "Enter");
  await tab.tabTo(".entry .link");
  await press("Enter");
  await see("dialog", /You see to the books.*hello.*1 messages.*and what is next/s);
  await press("Escape");
  await see(".entry .link:focus");
});

test("a streaming answer is rendered and followed, and leaves scroll, selection and focus alone", async (tab) => {
  const { page, open, see } = tab, chat = page.locator(".chat");
  await open({ conversation: (await start("essay")).conversation });
  await see(".markdown h4", "Section 8");
  await see(".markdown strong", "in order");
  assert.ok(await chat.evaluate((e) => e.scrollTop > 0 && e.scrollHeight - e.scrollTop - e.clientHeight < 4));
  await box(tab).fill("half a thought");
  await chat.evaluate((element) => (element.scrollTop = 100));
  await page.locator(".markdown strong").nth(2).selectText();
  await see(".markdown h4", `Section ${(await tab.count(".markdown h4")) + 3}`);
  await stage("finish");
  await see(".turn .badge", "completed");
  assert.deepEqual(await chat.evaluate((e) => [e.scrollTop, String(getSelection())]), [100, "in order"]);
  assert.equal(await box(tab).inputValue(), "half a thought");
});

test("Markdown brings no markup, no remote image and no script's address", async ({ page, open, see, count }) => {
  const text = `say <script>window.hacked=1</script>

a <img src=x onerror="window.hacked=1"> ![cat](https://example.com/cat.png) [one](javascript:alert(1)) [two](/api/x)
[three](https://example.com/?a=1&amp;b=2) &lt;b&gt; \`&lt;\`

- [x] done

${"*a ".repeat(30_000)}

end`;
  await open({ conversation: (await start(text)).conversation });
  await see(".markdown p", /^end$/);
  assert.match(await page.locator(".markdown").innerText(),
    /^<script>.*<img src=x.*\[image: cat\] one two\s+three <b> &lt;\s+☑ done/s);
  assert.deepEqual(await page.$$eval(".markdown a", (all) => all.map((a) => a.href)),
    ["https://example.com/cat.png", "https://example.com/?a=1&b=2"]);
  assert.deepEqual([await count("main :is(img, script)"), await page.evaluate(() => window.hacked)], [0, undefined]);
  const nested = [">".repeat(600), ">".repeat(20_000), "- ".repeat(600), `${"*a _b ".repeat(400)}c${"_*".repeat(400)}`];
  for (const [i, marks] of nested.entries()) {
    await open({ conversation: (await start(`say ${marks} deep ${i}`)).conversation });
    await see(".markdown", `deep ${i}`);
  }
});

for (const how of ["mouse", "keyboard"]) {
  test(`a task is cancelled while it streams, by ${how}, and that is no failure`, async (tab) => {
    const { page, open, see, button, press } = tab;
    await open({ run: (await start("wire")).run, row: 1 });
    await see(".history h4", "Section 1");
    if (how === "mouse") {
      await button("Cancel task").click({ delay: 500 });
    } else {
      await tab.tabTo(".details button");
      await sleep(500);
      await press("Enter");
    }
    await see(".details .badge", "cancelled");
    await see(".heading .badge", /^completed$/);
    assert.deepEqual(await page.locator(".troubles :is(h2, .others > * > summary)").allInnerTexts(),
      ["No failures", "1 cancellation"]);
  });
}

test("a subagent is written to, and its question is answered", async ({ page, open, see }) => {
  await open({ run: (await start("curious")).run });
  await page.getByRole("treeitem", { name: /^asker/ }).click();
  await see(".entry", "Which colour?");
  await page.getByPlaceholder("Answer the question of asker").fill("Teal");
  await page.keyboard.press("Enter");
  await see(".history .markdown", "Teal");
  await page.getByRole("treeitem", { name: /^listener/ }).click();
  await page.getByLabel("Message to listener").fill("Stop now");
  await page.keyboard.press("Enter");
  await see(".history .markdown", "Heard: Stop now");
  await see(".entry", /^MessagedeliveredStop now$/);
});

test("an old run is found by text, status, label, date and id, and has a link", async (tab) => {
  const { page, open, see, count, button, context } = tab, search = page.getByRole("searchbox");
  const old = await stage("run", { prompt: "Find the Zanzibar invoice of last spring", conversation: "old" });
  await stage("run", { prompt: "thanks", conversation: "old" });
  await stage("run", { prompt: "locked", own: 1 });
  await stage("run", { prompt: "filler {n}", times: 70 });
  const finds = (n) => eventually(() => count("tbody tr"), n);
  await open();
  await finds(50);
  await button("Show older").click();
  await finds(72);
  await search.fill("zanzibar");
  await finds(1);
  await see(".match", "Turn 1, completed: Find the Zanzibar");
  await page.reload();
  await finds(1);
  assert.equal(await search.inputValue(), "zanzibar");
  await search.fill("");
  await page.getByLabel("Status").selectOption("failures");
  await see("tbody .badge", "stopped");
  await finds(1);
  for (const [place, n] of [
    [{ until: "2001-01-01" }, 0], [{ label: "root=here" }, 1], [{ since: "2001-01-01" }, 50], [{ agent: "other" }, 0],
    [{ search: old }, 1],
  ]) {
    await open(place);
    await finds(n);
  }
  await page.locator(".match").click();
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await button("Copy link").click();
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), new RegExp(`/#run=${old}$`));
});

test("the list holds still under the pointer", async ({ page, open, see, button }) => {
  await stage("run", { prompt: "first" });
  await open();
  await page.locator("tbody tr").hover();
  await stage("run", { prompt: "second" });
  await button("Show the newest").waitFor();
  assert.deepEqual(await page.locator(".cover").allInnerTexts(), ["first"]);
  await button("Show the newest").click();
  await see("tbody tr:first-child", "second");
});

test("of 200 subagents the three that crashed show first, by their tasks", async ({ page, open, see, button }) => {
  await open({ run: (await start("crowd")).run });
  await see(".heading .badge.wait", "completed with failures");
  await see(".troubles h2", /^3 failures$/);
  await see(".troubles summary", /^40 retries$/);
  for (const n of [51, 121, 191]) {
    const { y, height } = await button(`Check ledger ${n}`).boundingBox();
    assert.ok(y + height < 400);
  }
  await button("Check ledger 191").click();
  await see(".history", /ledger 191 is corrupt.*What lead was told.*Subagent 'worker' crashed/s);
  await see("[role=treeitem][aria-selected=true]", "Check ledger 191");
  await page.getByLabel("Find a task").fill("failed");
  await eventually(() => page.getByRole("treeitem").count(), 4);
});

test("a failure has the real error and what the model was told, and a result stays text", async (tab) => {
  const { page, open, see, button, press } = tab;
  await open({ run: (await start("pay")).run });
  await see(".cause", "broker");
  await page.getByText("What lead was told").click();
  const [real, told] = await page.locator(".cause pre").allInnerTexts();
  assert.match(real, /key=SECRET/);
  assert.match(told, /^Subagent 'broker' crashed/);
  assert.doesNotMatch(told, /SECRET/);
  await press("Alt+t");
  await see("[role=tree]:focus");
  await press("ArrowDown", "ArrowDown", "ArrowDown", "Enter");
  await see(".entry pre", "<script>window.hacked=1</script><img src=x");
  await button("Show all").click();
  await see(".entry pre", "THE END");
  assert.equal(await page.evaluate(() => window.hacked), undefined);
});

test("a 401 shows at the task that met it, also after a resume, and ending the run is warned of", async (tab) => {
  const { page, open, see, button } = tab, { run, conversation } = await start("locked");
  await open({ conversation });
  await see(".stop", "lead/locksmith: the model returned HTTP 401");
  await see(".caution", "A new message ends it for good");
  await box(tab).fill("never mind");
  await box(tab).press("Enter");
  await see("dialog", "ends it for good");
  await button("No, go back").click();
  await eventually(() => box(tab).inputValue(), "never mind");
  await button("Cancel run").click();
  await see("dialog", "ends for good");
  await page.keyboard.press("Escape");

  await open({ run, row: 1 });
  await see(".details .badge", "failed");
  await button("Resume").click();
  await see(".details .badge", "completed");
  await see(".history", /The run stopped here.*HTTP 401.*It is open/s);
  await see(".cause", /locksmith.*stopped the run.*HTTP 401/s);
});

test("a message to a waiting root that is then cancelled is undelivered", async ({ page, open, see, button }) => {
  const { run, conversation } = await start("many 2");
  await open({ run, row: 0 });
  await see(".heading .badge", "waiting");
  await page.getByLabel("Message to lead").fill("Hurry up");
  await page.keyboard.press("Enter");
  await see(".entry", "not delivered yet");
  await button("Cancel run").click();
  await button("Yes").click();
  await see(".entry", /undelivered\s*Hurry up/);
  await see(".troubles h2", "No failures");
  await open({ conversation });
  await see(".said", "Hurry up undelivered");
});

test("a draft stays with its conversation, and a message keeps or denies the calls", async (tab) => {
  const { page, open, see, button, count } = tab, one = await start("many 2"), other = await start("hello");
  await open({ conversation: one.conversation });
  await box(tab).fill("any news?");
  await open({ conversation: other.conversation });
  await see(".said", "hello");
  assert.equal(await box(tab).inputValue(), "");
  await page.goBack();
  await see(".caution", "Keep the calls waiting");
  await box(tab).press("Enter");
  await see(".markdown", "messages");
  await see(".turn .badge", "taken over");
  await button("Approve", tab.card("payee 1")).click();
  await see(".outcome", "paid 1");
  assert.equal(await count(".ask"), 2);
  await page.getByLabel("Keep the calls waiting").uncheck();
  await box(tab).fill("never mind");
  await box(tab).press("Enter");
  await see("dialog", "denies 1 call that waits");
  await button("Yes").click();
  await see(".outcome", "Denied");
});

test("a message whose answer is lost is kept, and sending it again starts no second run", async (tab) => {
  const { page, open, see } = tab;
  await open({ new: "" });
  await page.route("**/api/send?*", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await box(tab).fill("hello");
  await box(tab).press("Enter");
  await see(".problem", "may or may not have gone through");
  await box(tab).press("Enter");
  await see(".markdown", "1 messages");
  assert.equal((await api("conversations")).conversations.length, 1);

  const agains = [];
  page.on("request", (r) => r.url().includes("api/send") && agains.push(r.postDataJSON().again));
  await page.route("**/api/send?*", (route) => route.abort(), { times: 1 });
  await box(tab).fill("hello");
  await box(tab).press("Enter");
  await see(".problem", "may or may not have gone through");
  await box(tab).press("Enter");
  await see(".markdown", "3 messages");
  assert.deepEqual(agains, [false, true]);
});

test("a message to a task whose answer is lost arrives once", async ({ page, open, see, count }) => {
  await open({ run: (await start("many 2")).run, row: 0 });
  await see(".heading .badge", "waiting");
  await page.route("**/api/message?*", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  const field = page.getByLabel("Message to lead");
  await field.fill("Hurry up");
  await field.press("Enter");
  await see(".problem", "may or may not have gone through");
  await Promise.all([page.waitForResponse("**/api/message?*"), field.press("Enter")]);
  await page.locator(".problem").waitFor({ state: "detached" });
  await field.fill("Thanks");
  await field.press("Enter");
  await see(".entry", "Thanks");
  assert.equal(await count(".entry:has-text('Hurry up')"), 1);
});

test("an answer that is not the server's own is put in words", async ({ page, open, see }) => {
  for (const [status, body] of [[403, ""], [413, "<h1>Too large"], [200, "<p>Sign in"]]) {
    await page.route("**/api/run?*", (route) => route.fulfill({ status, body, contentType: "text/html" }));
    await open({ run: status });
    await see(".problem", new RegExp(`^Something between the page and its server answered with HTTP ${status}`));
  }
});

test("a compaction shows in the chat", async ({ open, see }) => {
  await stage("run", { prompt: "ramble", conversation: "c", times: 6 });
  await stage("run", { prompt: "go on", conversation: "c", compact: 1 });
  await open({ conversation: "c" });
  await see(".divider", /Compacted from about \d+ tokens to \d+/);
});

test("a batch shows its items, and reruns the one that failed", async ({ page, open, see, button }) => {
  await open({ run: await stage("run", { each: ["hello", "flaky"], own: 1 }) });
  await see(".cause", /HTTP 400.*flaky/s);
  await see(".history", "1 of 2 items completed");
  await button("Rerun failed").click();
  await see(".history", "2 of 2 items completed");
  await see(".troubles h2", "No failures");
  await page.locator(".others summary", { hasText: "retr" }).click();
  await see(".cause", "and was run again");
});

test("a run is exported, drilled, and forked from a call and from a request", async (tab) => {
  const { page, open, see, button, link } = tab, { run } = await start("many 1");
  await open({ run, row: 0 });
  await button("Fork").click();
  await see("dialog", "can still go on");
  await button("Close").click();
  await page.getByRole("button", { name: /Decisions/ }).click();
  await button("Approve").click();
  await see(".heading .badge", "completed");

  const [download] = await Promise.all([page.waitForEvent("download"), button("Export").click()]);
  assert.equal(download.suggestedFilename(), `${run}.json`);
  assert.match(await readFile(await download.path(), "utf8"), /"paid 0"/);
  await button("Drill").click();
  await see("dialog .cause", /the run stops.*lead: request.*The calling program/s);
  await see("dialog .cause", /lead: pay/);
  await button("Close").click();

  for (const [row, how, text] of [[1, "result", "paid in cash"], [0, "reply", "Nothing is due."]]) {
    await open({ run, row });
    await see(".details h2", row ? "pay" : "lead");
    await button("Fork").first().click();
    await page.getByLabel("At that step").selectOption(how);
    await page.getByLabel("Text").fill(text);
    await button("Start the fork").click();
    await link(/Forked from step/).waitFor();
    await link(/of its conversation/).click();
    await see(".markdown", text);
  }
  assert.deepEqual(await stage("paid"), ["0 to payee 0"]);
});

test("a fork whose answer is lost is started once", async ({ page, open, see, button, link }) => {
  await open({ run: await stage("run", { prompt: "hello", own: 1 }), row: 0 });
  await page.route("**/api/fork?*", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button("Fork").click();
  await button("Start the fork").click();
  await see(".problem", "may or may not have gone through");
  await button("Start the fork").click();
  await link(/Forked from step/).waitFor();
  assert.equal((await api("conversations")).conversations.length, 2);
});

test("a drill says when a plan's function would hear of a fault", async ({ open, see, button }) => {
  await open({ run: await stage("run", { each: ["hello"], own: 1 }) });
  await button("Drill").click();
  await see("dialog .cause", "The function of");
});

test("details that can no longer be read say so", async ({ page, open, see }) => {
  await open({ run: await stage("run", { prompt: "hello" }), row: 0 });
  await see(".history", "1 messages");
  await page.route("**/api/row?*", (route) => route.fulfill({ status: 500, body: "no", contentType: "text/plain" }));
  await see(".side .problem", "No.");
});

test("a long reply that was shown whole while it was written does not stay as it was", async (tab) => {
  const { page, open, see, button } = tab;
  let entry = { index: 0, kind: "request", title: "Reply", text: "begun", cut: true, badge: { text: "writing", tone: "busy" } };
  let whole = "the first half";
  await page.route("**/api/row?*", async (route) => {
    const response = await route.fetch({ headers: { ...route.request().headers(), "if-none-match": "" } });
    return route.fulfill({ json: { ...(await response.json()), history: [entry] } });
  });
  await page.route("**/api/entry?*", (route) => route.fulfill({ json: { ...entry, text: whole, cut: false } }));
  await open({ run: (await start("pay")).run, row: 0 });
  for (whole of ["the first half", "most of it"]) {
    await button("Show all").click();
    await see(".entry .markdown", whole);
  }
  entry = { ...entry, text: "finished", badge: undefined };
  await see(".entry .markdown", "finished");
});

test("a search goes on after one of its parts was lost", async ({ page, open, count }) => {
  await stage("run", { prompt: "zanzibar, first" });
  const before = await stage("run", { prompt: "zanzibar, second" });
  let lost = false;
  await page.route("**/api/conversations?*", async (route) => {
    if (route.request().url().includes("before=")) return lost ? route.continue() : ((lost = true), route.abort());
    const response = await route.fetch();
    if (response.status() === 304) return route.fulfill({ response });
    const conversations = (await response.json()).conversations.slice(0, 1);
    return route.fulfill({ response, json: { conversations, before, partial: true } });
  });
  await open({ search: "zanzibar" });
  await eventually(() => count("tbody tr"), 2);
});

test("failures and cost show over time, by agent and tool", async ({ page, open, see, button }) => {
  await stage("run", { prompt: "crowd" });
  await stage("run", { prompt: "pay" });
  await open({ trends: "" });
  await see("figcaption", /Failures.*4 tasks, 1 call/);
  await see("tr", /lead\/worker\s*200\s*3\s*0\s*43\s*185.2K\s*\$0.2167/);
  await see("tr:has(th:has-text('lead/broker')) td", /^<\$0.0001$/);
  await button("rates of lead/broker").click();
  await see("figcaption", /Failures of rates of lead\/broker.*0 tasks, 1 call/);
  await page.getByLabel("Range").selectOption("1");
  await eventually(() => page.locator(".bars").first().locator("div").count(), 24);
});
