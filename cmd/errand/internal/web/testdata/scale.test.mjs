// Large stores, long conversations, wide runs and many tabs. The times are reported, and not checked.
// The store has its full size only in BenchmarkPage.
import assert from "node:assert/strict";
import { patience, stage, start, test } from "./stage.mjs";

const figures = Boolean(process.env.FIGURES);
const [conversations, waiting, turns] = figures ? [10_000, 998, 1000] : [100, 30, 50], runs = conversations + turns - 1;

/** Reports how long an action takes until what it leads to is on the screen. */
async function timed(t, what, action) {
  const began = performance.now();
  await action();
  t.diagnostic(`${what}: ${Math.round(performance.now() - began)} ms`);
}

/** Waits for text, looking at every frame. */
const shows = ({ page }, selector, text) => page.evaluate(async ([selector, text, patience]) => {
  const found = () => [...document.querySelectorAll(selector)].some((element) => element.textContent.includes(text));
  for (const deadline = Date.now() + patience; !found(); await new Promise(requestAnimationFrame)) {
    if (Date.now() > deadline) throw new Error(`no ${selector} has ${text}`);
  }
}, [selector, text, patience]);

/** Times going to a place, in a tab that has the page loaded. */
const visit = (t, tab, what, place, selector, text) =>
  timed(t, what, () => tab.open(place).then(() => shows(tab, selector, text)));

test(`${conversations} conversations, of which the latest has ${turns} turns`, async (tab, t) => {
  await stage("run", { prompt: "the oldest, about Zanzibar" });
  await stage("run", { prompt: "filler {n}", times: conversations - waiting - 3 });
  await stage("run", { prompt: "ask {n}", times: waiting });
  await stage("run", { prompt: "a late one, about Zanzibar" });
  await stage("run", { prompt: "turn {n}", conversation: "long", times: turns });
  await visit(t, tab, "loading the page with its list", {}, "td", "turn 0");
  assert.equal(await tab.count("tbody tr"), 50);
  await timed(t, "the same search, through every run to the oldest", async () => {
    await visit(t, tab, "a search's first match", { search: "zanzibar" }, "tr:first-child td", "late");
    await shows(tab, "td", "the oldest");
  });
  await visit(t, tab, "a filter that matches none", { status: "failures" }, ".empty", "No conversation matches");
  await visit(t, tab, "the inbox", { inbox: "" }, ".toolbar", "25 shown");
  await visit(t, tab, "the trends", { trends: "" }, ".facts", `${runs.toLocaleString("en")} runs`);
  await visit(t, tab, "the long conversation", { conversation: "long" }, ".said", `turn ${turns - 1}`);
  assert.equal(await tab.count(".turn"), 20);
  await tab.page.locator(".chat").evaluate((chat) => (chat.scrollTop = 0));
  const first = tab.page.locator(".said", { hasText: `turn ${turns - 20}` }), before = await first.boundingBox();
  await timed(t, "20 earlier turns", async () => {
    await tab.page.getByRole("button", { name: /Show earlier/ }).click();
    await shows(tab, ".said", `turn ${turns - 40}`);
  });
  assert.ok(Math.abs((await first.boundingBox()).y - before.y) < 2);
});

test("a run of 1,000 tasks", async (tab, t) => {
  const { page, press, see, count } = tab, run = await stage("run", { prompt: "wide" });
  await tab.open({ inbox: "" });
  await visit(t, tab, "opening it", { run }, "[role=treeitem]", "Read page 3");
  const frames = figures && await page.getByRole("tree").evaluate(async (tree) => {
    const times = [];
    for (let i = 0; i < 100; i++) {
      const before = performance.now();
      tree.scrollTop += 200;
      await new Promise(requestAnimationFrame);
      times.push(performance.now() - before);
    }
    return times.sort((a, b) => a - b).map(Math.round);
  });
  if (figures) t.diagnostic(`a frame while scrolling: median ${frames[50]} ms, 95th percentile ${frames[95]} ms`);
  await press("Alt+t");
  await see("[role=tree]:focus");
  await press("End");
  await see("[role=treeitem]", "Read page 999");
  assert.ok((await count("[role=treeitem]")) < 50);

  if (!figures) return;
  await timed(t, "starting another, and following it to its end", async () => {
    await tab.open({ run: (await start("wide again")).run });
    await shows(tab, ".heading", "wide againcompleted");
  });
});

const openTabs = figures ? 10 : 7; // which is still more than a browser's six connections

test(`a run that streams in ${openTabs} tabs is cancelled from one`, async (tab, t) => {
  const tabs = [tab];
  while (tabs.length < openTabs) tabs.push(await tab.another());
  await Promise.all(tabs.map((each) => each.open({ new: "" }))); // before anything streams, since that is quicker
  const { run } = await start("wire ann bob");
  await Promise.all(tabs.map((each) => each.open({ run, row: 1 })));
  for (const each of tabs) await each.see(".history h4", "Section");
  const last = tabs.at(-1);
  await last.button("Cancel run").click();
  await last.button("Yes").click({ trial: true });
  await timed(t, "from the click until all show it", async () => {
    await last.page.locator("dialog .primary").dispatchEvent("click");
    await Promise.all(tabs.map((each) => shows(each, ".heading .badge", "cancelled")));
  });
});
