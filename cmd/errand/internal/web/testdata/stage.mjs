// What the tests of the page share. Each test gets a new server with an empty store, and a new browser profile.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { after, test as plainTest } from "node:test";

export const { SERVER, TOKEN } = process.env;
export const require = createRequire(`${process.env.ERRAND_TEST_NPM}/`);

const browser = await require("playwright-core").chromium.launch({
  executablePath: process.env.ERRAND_TEST_CHROMIUM,
  args: [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
  ],
});
after(() => browser.close());

/** How long anything may take. It is generous, since a test that passes does not wait for it. */
export const patience = 60_000;

export const wide = { width: 1280, height: 800 }, phone = { width: 390, height: 720 };
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function stage(path, query) {
  const text = await (await fetch(`${SERVER}/test/${path}?${new URLSearchParams(query)}`)).text();
  return text && JSON.parse(text);
}

export async function api(path, body) {
  const response = await fetch(`${SERVER}/api/${path}`, {
    method: body ? "POST" : "GET", body: JSON.stringify(body), headers: { Authorization: `Bearer ${TOKEN}` },
  });
  assert.ok(response.ok, await response.clone().text());
  return response.json();
}

/** Starts a conversation, and returns its id and its run's. */
export const start = (text) => api("send", { text });

export async function eventually(read, want) {
  for (const deadline = Date.now() + patience; Date.now() < deadline; await sleep(50)) {
    if (JSON.stringify(await read()) === JSON.stringify(want)) return;
  }
  assert.deepEqual(await read(), want);
}

/** A tab, in the words of the tests. */
function tabOf(page, context) {
  const card = (hasText) => page.locator(".ask", { hasText });
  return {
    page, context, card,
    open: (place = {}) => page.goto(`${SERVER}/#${new URLSearchParams(place)}`),
    see: (selector, hasText) => page.locator(selector, { hasText }).filter({ visible: true }).first().waitFor(),
    button: (name, within = page) => within.getByRole("button", { name, exact: true }),
    link: (name) => page.getByRole("link", { name }),
    count: (selector) => page.locator(selector).count(),
    another: async () => tabOf(await context.newPage(), context),
    async press(...keys) {
      for (const key of keys) await page.keyboard.press(key);
    },
    async tabTo(selector) {
      await page.locator(selector).first().waitFor();
      for (let presses = 0; !(await page.locator(`${selector}:focus`).count()); presses++) {
        assert.ok(presses < 100, `Tab does not reach ${selector}`);
        await page.keyboard.press("Tab");
      }
    },
  };
}

/** Runs a test in a tab that is signed in. An error in the page, or a request to anywhere else, fails it. */
export function test(name, body, { signedIn = true, ...options } = {}) {
  plainTest(name, async (t) => {
    await stage("reset", { token: TOKEN });
    const origins = signedIn ? [{ origin: SERVER, localStorage: [{ name: "errand-token", value: TOKEN }] }] : [];
    const context = await browser.newContext({ viewport: wide, storageState: { origins }, ...options });
    t.after(() => context.close());
    context.setDefaultTimeout(patience);
    const troubles = [];
    context.on("weberror", (error) => troubles.push(error.error().stack));
    context.on("console", (message) => /Failed to load resource/.test(message.text()) || troubles.push(message.text()));
    context.on("request", (request) => {
      if (!request.url().startsWith(SERVER) || request.url().includes(TOKEN)) troubles.push(request.url());
    });
    try {
      await body(tabOf(await context.newPage(), context), t);
    } finally {
      assert.deepEqual(troubles, []);
    }
  });
}
