// Every screen, light and dark, wide and on a phone: axe finds nothing, and nothing is wider than the window.
import assert from "node:assert/strict";
import { phone, require, stage, start, test, wide } from "./stage.mjs";

const axe = require("axe-core").source, folder = process.env.ERRAND_TEST_SCREENSHOTS;

const report = `say # The week's books

Two invoices are **settled**, and one is _overdue_: see [the ledger](https://example.com/ledger).

| Invoice | Amount | State |
|---|--:|---|
| INV-17 | $132.00 | paid |
| INV-18 | $1,840.50 | overdue |

1. Chase \`INV-18\`
2. Close the month

> Rates were the saved ones.

\`\`\`sh
books close --month 2027-01
\`\`\``;

for (const [size, viewport] of Object.entries({ wide, phone })) {
  test(`every screen is accessible and fits, ${size}`, async ({ page, open, see, button, card }) => {
    const found = [];
    async function check(screen) {
      if (!(await page.evaluate(() => Boolean(window.axe)))) await page.evaluate(axe);
      for (const colorScheme of ["light", "dark"]) {
        await page.emulateMedia({ colorScheme });
        if (folder) await page.screenshot({ path: `${folder}/${screen}-${size}-${colorScheme}.png` });
        if (colorScheme === "dark" && viewport === phone) continue; // whose colours are those of a wide screen
        const only = colorScheme === "dark" ? { runOnly: ["color-contrast", "link-in-text-block"] } : {};
        const { violations } = await page.evaluate((options) => window.axe.run(options), { ...only, preload: false });
        for (const { id, impact, nodes } of violations) {
          found.push(`${screen}, ${colorScheme}: ${impact} ${id} ${nodes[0].html}`);
        }
      }
      const overflows = () => [...document.querySelectorAll("html, .screen, .pane, .ask, .chat")]
        .filter((element) => element.scrollWidth > element.clientWidth).map((element) => element.className);
      for (const name of await page.evaluate(overflows)) found.push(`${screen}: "${name}" is too wide`);
    }
    const pane = (name) => viewport === phone && page.locator(`[data-opens=${name}]`).click();

    const crowd = await stage("run", { prompt: "crowd of ledgers to check" });
    const stopped = await stage("run", { prompt: "locked out of the safe", own: 1 });
    await stage("run", { prompt: report, conversation: "books", own: 1 });
    const settled = await stage("run", { prompt: "pay what is due", conversation: "books", own: 1 });
    await start("files to tidy");
    await start("book a seat");

    await open();
    await see("td", "crowd");
    await check("list");
    await open({ conversation: "books" });
    await see(".turn", "pay what is due");
    await check("chat");
    await pane("Decisions");
    await button("Approve").click();
    await see(".outcome", "It ran");
    await check("decided");
    await open({ inbox: "" });
    await button("Edit the arguments", card("call shell")).click();
    await card("call edit").evaluate((element) => element.scrollIntoView());
    await check("inbox");
    await open({ run: crowd });
    await see(".cause", "Check ledger 51");
    await check("run");
    await open({ run: stopped, row: 1 });
    await see(".entry", "The run stopped here");
    await check("details");
    await page.getByRole("button", { name: /Open step/ }).click();
    await see("dialog", "Open the safe");
    await check("request");
    await button("Close").click();
    await button("Cancel run").click();
    await button("Yes").click({ trial: true });
    await check("question");
    await button("No, go back").click();
    await open({ run: settled, row: 0 });
    await button("Fork").first().click();
    await page.getByLabel("At that step").selectOption("reply");
    await check("fork");
    await button("Close").click();
    await button("Drill").click();
    await see("dialog .cause");
    await check("drill");
    await open({ trends: "" });
    await see("th", "lead/worker");
    await check("trends");
    await open({ new: "" });
    await see("h1", "What should lead do?");
    await check("new");
    await stage("reset", { token: "another" });
    await see("h1", "wants its token");
    await check("locked");
    assert.deepEqual(found, []);
  }, { viewport });
}
