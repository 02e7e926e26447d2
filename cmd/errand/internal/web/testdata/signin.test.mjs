// Signing in, with the command's token and with a program's own login.
import assert from "node:assert/strict";
import { SERVER, TOKEN, stage, start, test } from "./stage.mjs";

async function paste({ page }, text) {
  await page.getByLabel("Token").fill(text);
  await page.keyboard.press("Enter");
}

test("a wrong token is said to be wrong, and a whole link can be pasted", async (tab) => {
  const { page, open, see } = tab;
  await open();
  await see("main", "ERRAND_TOKEN");
  for (const wrong of ["wrong", "пароль ✓"]) {
    await paste(tab, wrong);
    await see(".problem", "That is not this server's token.");
    await page.reload();
  }
  await paste(tab, ` ${SERVER}/#token=${TOKEN} `);
  await see("h1", "Conversations");
}, { signedIn: false });

test("a link's token may have any characters, and leaves the address", async ({ page, see }) => {
  await stage("reset", { token: "a+b/ü✓=" });
  await page.goto(`${SERVER}/#token=old`);
  await see(".problem", "The token in that link is not this server's.");
  await page.goto(`${SERVER}/#token=a+b/ü✓=&inbox`);
  await see("h1", "Inbox");
  assert.doesNotMatch(page.url(), /token/);
}, { signedIn: false });

test("the token's field has the focus each time that it is asked for", async ({ page, open, see, count }) => {
  await open();
  for (const [token, next] of [[TOKEN, "new"], ["new", "newer"]]) {
    await see("h1", "wants its token");
    assert.equal(await count("[name=token]:focus"), 1);
    await page.keyboard.type(token);
    await page.keyboard.press("Enter");
    await see("h1", "Conversations");
    await stage("reset", { token: next });
  }
}, { signedIn: false });

test("an old link leaves a good token in place", async ({ page, see }) => {
  await start("hello");
  await page.goto(`${SERVER}/#token=old`);
  await see("td", "hello");
  await page.reload();
  await see("td", "hello");
});

test("after a restart with a new token, the old runs and the notice are gone", async (tab) => {
  const { page, open, see, count } = tab;
  await start("hello");
  await open();
  await see("td", "hello");
  await page.route("**/api/**", (route) => route.abort());
  await see(".notice", "The server cannot be reached");
  await stage("reset", { token: "new" });
  await page.unrouteAll();
  await see("h1", "wants its token");
  assert.doesNotMatch(await page.innerText("body"), /hello|cannot be reached|Failed to fetch/);
  const other = await tab.another();
  await other.open();
  await paste(other, "new");
  await see(".empty", "no conversations yet");
  assert.equal(await count(".notice:not(:empty)"), 0);
});

test("a program serves the page below a path, behind its own login", async ({ page, context, see, button }) => {
  await page.goto(`${SERVER}/ops/#new`);
  await see("h1", "You are not signed in");
  await context.addCookies([{ name: "user", value: "ann", url: SERVER }]);
  await button("Reload").click();
  await page.getByLabel("Message").fill("many 1");
  await page.keyboard.press("Enter");
  await button("Approve").click();
  await see(".outcome", "Approved by ann. It ran");
  // Only one poll is redirected: Chromium logs an error if the page aborts another as its redirect arrives.
  await page.route("**/api/overview*", (route) => route.fulfill({ status: 302, headers: { Location: "/login" } }));
  await see("h1", "You are not signed in");
}, { signedIn: false });
