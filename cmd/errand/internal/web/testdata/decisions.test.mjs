// Decisions, each made with several cards waiting, while an answer streams beside them.
import assert from "node:assert/strict";
import { SERVER, api, eventually, phone, sleep, stage, start, test } from "./stage.mjs";

const paid = () => stage("paid");

/** Adds a turn for each prompt, once the one before has come to rest, and keeps their calls waiting. */
async function addTurns(prompts, at = {}) {
  for (const text of prompts) {
    if (at.run) await eventually(async () => (await api(`run?run=${at.run}`)).live, false);
    at = await api("send", { conversation: at.conversation, text, keep: true });
  }
  return at;
}

/** Opens a conversation in which several calls wait, and whose last answer streams without end. */
async function scene(tab, prompts = ["owe ann bob cy", "essay"]) {
  const at = await addTurns(prompts);
  await tab.open({ conversation: at.conversation });
  await tab.page.locator(".ask").nth(1).waitFor({ state: "attached" });
  await streams(tab);
  return at;
}

/** Checks that the answer in the chat is growing. */
async function streams({ page, count }) {
  await page.locator(".chat h4").nth(await count(".chat h4")).waitFor({ state: "attached" });
}

/** Keeps a tab from hearing of any change to its cards, until the function that it returns is called. */
async function holdCards({ page }) {
  let held, release;
  const holding = new Promise((resolve) => (held = resolve)), released = new Promise((resolve) => (release = resolve));
  await page.route("**/api/cards?*", async (route) => {
    held();
    await released;
    await route.continue().catch(() => {}); // the page may have given it up
  });
  await holding; // so that no answer is on its way
  return release;
}

/** Returns where each Approve button is, whatever has been scrolled. */
const places = ({ page }) => page.$$eval(".ask .primary", (all) => all.map((button) => {
  const { x, y } = button.getBoundingClientRect();
  return [x, y + button.closest(".cards").scrollTop];
}));

async function restOn(button) {
  await button.click({ trial: true }); // which waits until it is on
  await button.hover();
}

test("a double click approves one call, however slow it is", async (tab) => {
  const { page, card, button, see } = tab;
  await scene(tab, ["many 3", "essay"]);
  const before = await places(tab);
  for (const [i, pause] of [120, 400].entries()) {
    await restOn(button("Approve", card(`payee ${i}`)));
    await page.mouse.down().then(() => page.mouse.up());
    await sleep(pause);
    await page.mouse.down().then(() => page.mouse.up());
    await see(".outcome", `It ran: paid ${i}`);
  }
  assert.deepEqual(await places(tab), before);
  assert.deepEqual(await paid(), ["0 to payee 0", "1 to payee 1"]);
  await streams(tab);
});

test("a call that parks does not take the place under the pointer", async (tab) => {
  const { page, open, card, button } = tab, at = await scene(tab);
  async function approveAfter(name, parks, newcomer) {
    await restOn(button("Approve", card(name)));
    await parks();
    for (const each of [newcomer, name]) await card(each).locator(".primary[aria-disabled=false]").waitFor();
    await page.mouse.down().then(() => page.mouse.up());
    await card(name).getByText("It ran").waitFor();
  }
  await approveAfter('"ann"', async () => {
    await stage("finish");
    await addTurns(["owe dee", "essay"], at);
    await tab.see(".turn:nth-of-type(4) h4");
  }, '"dee"');
  await open({ inbox: "" });
  await approveAfter('"bob"', () => start("owe eve"), '"eve"');
  assert.deepEqual(await paid(), ["5000 to ann", "5000 to bob"]);
});

test("typing with no field in focus does nothing, and the keyboard alone decides", async (tab) => {
  const { page, press, see, button, card } = tab;
  await scene(tab);
  await button("Approve", card('"ann"')).click({ trial: true });
  const address = page.url();
  await page.keyboard.type("a dup, and it is not / just this\n");
  assert.deepEqual([page.url(), await page.evaluate(() => document.activeElement.tagName)], [address, "MAIN"]);
  await press("Alt+a");
  await see(".ask:focus", '"ann"');
  await press("Enter", "Space");
  assert.deepEqual(await paid(), []);
  await tab.tabTo(".primary");
  await press("Enter");
  await see(".outcome:focus", "It ran");
  await press("Enter", "Alt+a");
  await streams(tab);
  await see(".ask:focus", '"bob"');
  assert.deepEqual(await paid(), ["5000 to ann"]);
});

test("a refused edit stays with its reason and its text, and can be mended", async (tab) => {
  const { page, button, see } = tab, first = page.locator(".ask").first();
  await scene(tab);
  await button("Edit the arguments", first).click();
  await first.getByLabel("Arguments").fill("{");
  await button("Approve as edited").click();
  await see(".outcome", "not JSON");
  const invalid = '{"amount": "lots", "to": "ann"}';
  await first.getByLabel("Arguments").fill(invalid);
  const before = await places(tab);
  await button("Approve as edited").click();
  await first.getByText("The edited arguments were refused").waitFor();
  assert.equal(await first.getByLabel("Arguments").inputValue(), invalid);
  assert.deepEqual(await places(tab), before);

  await first.getByLabel("Arguments").fill('{"amount": 2500, "to": "ann"}');
  await button("Approve as edited").click();
  await see(".outcome", "Approved as edited by operator. It ran: paid 2500");
  await streams(tab);
});

test("an edit made beside the tree of a run that streams is in that tree, and in the next request", async (tab) => {
  const { page, button, see } = tab, first = page.locator(".ask").first();
  await tab.open({ run: (await start("wire ann bob cy")).run });
  await button("Edit the arguments", first).click();
  await first.getByLabel("Arguments").fill('{"amount": 2500, "to": "ann"}');
  await button("Approve as edited").click();
  for (const name of ['"bob"', '"cy"']) await button("Deny", tab.card(name)).click();
  await see("[role=treeitem]", 'amount: 2500, to: "ann"');
  await page.getByRole("treeitem", { name: /^writer/ }).click();
  await button("Cancel task").click();
  await see(".heading .badge", "completed");
  await page.getByRole("treeitem", { name: /^lead/ }).click();
  await see(".details h2", "lead");
  await page.getByRole("button", { name: /Open step/ }).last().click();
  await see("dialog pre", /A person changed the arguments.*2500/);
  assert.deepEqual(await paid(), ["2500 to ann"]);
});

test("a call that is asked about again shows what would run, in the same place", async (tab) => {
  const { page, button, see } = tab, first = page.locator(".ask").first();
  await scene(tab);
  await button("Edit the arguments", first).click();
  await first.getByLabel("Arguments").fill('{"amount": 1, "to": "nickname"}');
  const before = await places(tab);
  await button("Approve as edited").click();
  await see(".outcome", "A hook changed the edited arguments");
  await see(".members", '"real name"');
  assert.deepEqual(await places(tab), before);
  await button("Approve", first).click();
  await eventually(paid, ["1 to real name"]);
  await streams(tab);
});

test("a tab that denies too late is told for good that the call ran", async (tab) => {
  const { conversation } = await scene(tab), late = await tab.another();
  await late.open({ conversation });
  await restOn(late.button("Deny", late.card('"ann"')));
  const release = await holdCards(late);
  await tab.button("Approve", tab.card('"ann"')).click();
  await tab.see(".outcome", "It ran");
  await late.page.mouse.down().then(() => late.page.mouse.up());
  await late.see(".outcome .bad");
  release();
  const told = "Your decision came too late. Approved by operator. It ran: paid 5000";
  await late.see(".outcome", told);
  await streams(late);
  await late.see(".outcome", told);
  await late.link(/Inbox/).click();
  await late.page.goBack();
  await late.see(".outcome", "Approved by operator. It ran: paid 5000");
});

test("an edit, a write and a script are shown as their lines", async (tab) => {
  const { card, page } = tab;
  await scene(tab, ["files", "essay"]);
  const lines = (tool, tone) => card(`call ${tool}`).locator(`.preview .${tone}`).allTextContents();
  await card("call shell").waitFor();
  assert.equal((await lines("edit", "bad")).at(-1), "-two\n");
  assert.deepEqual((await lines("edit", "good")).slice(1), ["+2\n", "+2.5\n"]);
  assert.equal((await lines("write", "bad")).at(-1), "-two\n");
  assert.match(await card("call shell").locator(".preview, .members").first().innerText(), /echo one\necho two/);
  assert.doesNotMatch(await page.locator(".preview").allInnerTexts().then(String), /\\n/);
});

test("a card says why the call is wanted, and its drafts outlast Back and a reload", async (tab) => {
  const { page, card, button, see } = tab, bob = page.locator(".ask").nth(1);
  await scene(tab);
  assert.match(await bob.locator(".why").innerText(),
    /owe ann bob cy\s+It said\s+The invoices are due today.\s+Asked\s+The tool asks/);
  await bob.getByLabel("Reason").fill("Too much");
  await button("Edit the arguments", bob).click();
  await bob.getByLabel("Arguments").fill('{"amount": 1');
  await bob.getByRole("link", { name: "See it in the tree" }).click();
  await see(".entry pre", '"to": "bob"');
  for (const come of [() => page.goBack(), () => page.reload()]) {
    await come();
    await see(".turn");
    await streams(tab);
    assert.deepEqual(await Promise.all(["Reason", "Arguments"].map((label) => bob.getByLabel(label).inputValue())),
      ["Too much", '{"amount": 1']);
  }
  assert.equal(await card('"ann"').getByLabel("Reason").inputValue(), "");
});

test("an empty result, and an approval with a reason typed, are asked about", async (tab) => {
  const { card, button, see } = tab;
  await scene(tab, ["owe ann bob", "ask me", "essay"]);
  await button("Supply result").click();
  await see("dialog", "You have written no result");
  await tab.press("Enter"); // which is on the safe choice
  await card("ask me").getByLabel("Its result").fill("Forty-two");
  await button("Supply result").click();
  await see(".outcome", "Answered by operator. Forty-two");

  await card('"ann"').getByLabel("Reason").fill("Too much");
  await button("Approve", card('"ann"')).click();
  await see("dialog", "only a denial passes on");
  await button("No, go back").click();
  await button("Deny", card('"ann"')).click();
  await see(".outcome", "Denied by operator. Too much");
  await card('"bob"').getByLabel("Reason").fill("Hm");
  await button("Approve", card('"bob"')).click();
  await button("Yes").click();
  await see(".outcome", "It ran");
  assert.deepEqual(await paid(), ["5000 to bob"]);
  await streams(tab);
});

test("a message is not lost to a second action that is asked about", async ({ page, open, see, button }) => {
  await open({ conversation: (await start("ask me")).conversation });
  await page.getByLabel("Keep the calls waiting").uncheck();
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route("**/api/decide?*", (route) => released.then(() => route.continue()));
  await button("Supply result").click();
  const box = page.getByRole("textbox", { name: "Message", exact: true });
  await box.fill("never mind");
  await box.press("Enter");
  await see("dialog", "A new message denies");
  release();
  await see(".outcome", "another question was open");
  await button("No, go back").click();
  await eventually(() => box.inputValue(), "never mind");
});

test("a question has no part of what was typed when its call last waited", async (tab) => {
  const { page, open, see, button, count } = tab, { conversation } = await start("book");
  await open({ conversation });
  await see(".question");
  const [{ key, basis }] = (await api("cards", {})).cards, name = JSON.stringify([key.origin, key.task, key.call]);
  const drafts = { [`errand words ${name}`]: "Too dear", [`errand edit ${name} ${basis}`]: "{}" };
  await page.evaluate((all) => void Object.assign(sessionStorage, all), drafts);
  await page.reload();
  await see(".question");
  assert.equal(await count("textarea.arguments"), 0);
  await button("Decline").click();
  await see(".outcome", /by operator\.$/);
});

test("on a phone Deny stays in reach of a long reason, and the screen is not all navigation", async (tab) => {
  const { page, button, card, see } = tab;
  await scene(tab);
  await page.getByRole("button", { name: /Decisions/ }).click();
  const deny = button("Deny", card('"ann"')), before = await deny.boundingBox();
  await card('"ann"').getByLabel("Reason").fill("This is a very long reason. ".repeat(20));
  assert.deepEqual(await deny.boundingBox(), before);
  assert.ok(before.x + before.width <= phone.width && before.y + before.height <= phone.height);
  await deny.click();
  await see(".outcome", "Denied");
  assert.ok((await page.locator("nav").boundingBox()).height < 50);
  await button("Chat").click();
  await streams(tab);
  await tab.open({ run: (await start("wire")).run });
  const about = page.locator(".row .about", { hasText: "Write the report" });
  assert.ok(await about.evaluate((element) => element.scrollWidth <= element.clientWidth));
}, { viewport: phone });

test("all of 60 calls can be reached, in the inbox, on their run and in their conversation", async (tab) => {
  const { open, button, see, count, card } = tab, { run, conversation } = await scene(tab, ["many 60", "essay"]);
  for (const place of [{ inbox: "" }, { run }, { conversation }]) {
    await open(place);
    for (const shown of [25, 50]) {
      await eventually(() => count(".ask"), shown);
      await button("Show more").click();
    }
    await eventually(() => count(".ask"), 60);
  }
  await button("Approve", card("payee 59")).click();
  await see(".outcome", "paid 59");
  await streams(tab);
});

test("an approval whose answer is lost is not reported as a failure", async (tab) => {
  const { page, button, card, see } = tab;
  await scene(tab);
  const release = await holdCards(tab);
  await page.route("**/api/decide?*", (route) => route.fetch().then(() => route.abort()));
  await button("Approve", card('"ann"')).click();
  await see(".outcome", "may or may not have gone through");
  release();
  await see(".outcome", /^Approved by operator. It ran: paid 5000$/);
  assert.deepEqual(await paid(), ["5000 to ann"]);
});

test("a grant settles the like calls, outlasts the turn, and is withdrawn", async (tab) => {
  const { page, button, card, see } = tab, rule = card('"ann"').getByLabel("Rule to grant");
  const { conversation } = await scene(tab);
  await rule.fill("other");
  await button("Always allow", card('"ann"')).click();
  await see(".outcome", "not covered");
  await rule.fill("pay");
  await button("Always allow", card('"ann"')).click();
  await card('"cy"').getByText("Approved by a grant. It ran").waitFor();
  await streams(tab);
  await button("Cancel run").click();
  await button("Yes").click();
  await see(".heading .badge", "cancelled");
  await api("send", { conversation, text: "many 1" });
  await see(".markdown", "paid 0");
  await button("Withdraw").click();
  await button("Withdrawn").waitFor();
  await api("send", { conversation, text: "patch it" });
  await see(".preview .bad", "-old\\u000d");
  await see(".preview .good", "+<script>");
  assert.equal(await page.evaluate(() => window.hacked), undefined);
  assert.equal((await paid()).length, 4);
});

test("a question is answered in a form, and an expired call says so", async (tab) => {
  const { page, open, button, see } = tab;
  const rushed = await start("rush");
  await scene(tab, ["travel"]);
  await see(".ask", 'MCP server "rail" asks, for lead/booker');
  await see(".question p", "Which day? <script>");
  await button("Answer").click();
  await see(".outcome", "cannot take that answer");
  await page.getByLabel("day").fill("9007199254740993");
  await page.getByLabel("name").fill("007");
  await page.getByLabel("stops").selectOption(["a", "b"]);
  await page.reload();
  await button("Answer").click();
  await see(".outcome", '{"day":9007199254740993,"meal":false,"name":"007","stops":["a","b"]}');
  await streams(tab);
  await open({ conversation: rushed.conversation });
  await see(".outcome", "It has expired");
  assert.equal(await button("Clear decided").getAttribute("aria-disabled"), "true");
  await button("Resume").click();
  await see(".outcome", "nobody approved it");
});

test("a run of another program is listed, and its decision is recorded", async ({ open, button, see, card, page }) => {
  await start("wire ann bob");
  const run = await stage("run", { prompt: "many 1" });
  await open();
  await see("td", "many 1");
  await open({ inbox: "" });
  await button("Approve", card("payee 0")).click();
  await see(".outcome", "That is recorded. This server cannot resume the run.");
  assert.deepEqual(await paid(), []);
  await page.context().addCookies([{ name: "user", value: "ann", url: SERVER }]);
  await page.goto(`${SERVER}/ops/#run=${run}`); // the page of that program
  await button("Resume").click();
  await eventually(paid, ["0 to payee 0"]);
});
