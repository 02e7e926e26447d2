// The server's API. A token is kept for this origin alone, and is never part of a request's URL.
import { Shared, useEffect, useRef, useState } from "./view.js";

/** What the server wants before it answers: "token", the "login" of the program that serves the page, or null. */
export const locked = new Shared(null);
export const offline = new Shared(false);
/** What the server has asked the operator to confirm, with the function that answers it. */
export const question = new Shared(null);

const tokenKey = "errand-token";

/** An error that is in words for the operator. Its status is 0 if the server did not answer. */
const failure = (status, message) => Object.assign(new Error(message), { status });

async function request(path, query, { token = localStorage.getItem(tokenKey), ...options } = {}) {
  const headers = { "Content-Type": "application/json", ...options.headers };
  const sendable = token && !/[\x00-\x1f\x7f]/.test(token);
  if (sendable) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
  const given = Object.entries(query ?? {}).filter(([, value]) => value !== undefined);
  let response, text;
  try {
    response = await fetch(`api/${path}?${new URLSearchParams(given)}`, { ...options, headers, redirect: "manual" });
    text = await response.text();
  } catch {
    response = null;
  }
  const away = !response || [502, 503, 504].includes(response.status); // the last are a proxy's
  if (!options.signal?.aborted) offline.set(away);
  if (away) throw failure(0, "the server did not answer");
  if (response.type === "opaqueredirect") { // as to a program's own page for signing in
    locked.set("login");
    throw failure(401, "you are not signed in");
  }
  if (response.status === 401) locked.set(response.headers.get("WWW-Authenticate") === "Bearer" ? "token" : "login");
  const { ok, status, headers: got } = response, type = got.get("Content-Type") ?? "";
  if (status === 304 || (ok && type.startsWith("application/json"))) return { response, text };
  const words = !ok && type.startsWith("text/plain") && text.trim();
  throw failure(status, words || `something between the page and its server answered with HTTP ${status}`);
}

/** Keeps a token if the server takes it. One that it refuses leaves the earlier one in place. */
export async function signIn(token) {
  await request("overview", {}, { token });
  localStorage.setItem(tokenKey, token);
  locked.set(null);
}

addEventListener("storage", ({ key }) => key === tokenKey && locked.set(null)); // another tab has signed in

export const getText = async (path, query, options) => (await request(path, query, options)).text;
export const get = async (path, query, options) => JSON.parse(await getText(path, query, options));
export const post = (path, query, body = {}, options) =>
  get(path, query, { ...options, method: "POST", body: JSON.stringify(body) });

const polls = new Set();
const wake = () => polls.forEach((poll) => poll());
document.addEventListener("visibilitychange", () => document.hidden || wake());

/** Does something to a run, and refreshes the page. Returns null if the operator was asked to confirm, and did not. */
export async function act(path, query, body) {
  try {
    return await post(path, query, body);
  } catch (error) {
    if (error.status === 0) throw failure(0, "the server did not answer, so this may or may not have gone through");
    if (error.status !== 428) throw error;
    if (question.value) throw failure(428, "this was not done, since another question was open: try it again");
    const agreed = await new Promise((answer) => question.set({ text: error.message, answer }));
    question.set(null);
    return agreed ? await act(path, { ...query, confirmed: error.message }, body) : null;
  } finally {
    wake();
  }
}

const randomID = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** Returns a function that gives the id of a new run or message. That stays the same while its input does. */
export function useID() {
  const tried = useRef({});
  return (input) => {
    if (tried.current.input !== input) tried.current = { input, id: randomID() };
    return tried.current.id;
  };
}

/** Returns a function that runs one action at a time, whether one is under way, and the error of the last. */
export function useAction() {
  const [state, setState] = useState({}), busy = useRef(false);
  async function run(action) {
    if (busy.current) return;
    busy.current = true;
    setState({ busy: true });
    try {
      await action();
      setState({});
    } catch (error) {
      setState({ error });
    }
    busy.current = false;
  }
  return [run, state.busy, state.error];
}

/**
 * Calls step again and again, and at once after an action, until deps change. It returns the milliseconds
 * to wait, or Infinity. A slow server and a hidden tab are asked less often. usePoll returns the last error.
 *
 * step is given a signal, and a get that returns null if the answer is the same as its last.
 */
export function usePoll(step, deps) {
  const [error, setError] = useState(null), latest = useRef(step);
  latest.current = step;
  useEffect(() => {
    const stop = new AbortController(), { signal } = stop;
    let tag = "", woken = false, timer, proceed;
    const poke = () => {
      woken = true;
      proceed?.();
    };
    async function fresh(path, query) {
      const { response, text } = await request(path, query, { signal, headers: { "If-None-Match": tag } });
      signal.throwIfAborted();
      tag = response.headers.get("ETag") ?? "";
      return response.status === 304 ? null : JSON.parse(text);
    }
    async function loop() {
      while (!signal.aborted) {
        const began = performance.now();
        let pause = 2000;
        woken = false;
        try {
          pause = await latest.current({ get: fresh, signal });
          setError(null);
        } catch (problem) {
          tag = ""; // so that the step is taken again from its start
          if (!signal.aborted && problem.status !== 0) setError(problem);
        }
        pause = Math.max(pause, 3 * (performance.now() - began), document.hidden ? 5000 : 0);
        if (woken) continue;
        await new Promise((resolve) => {
          proceed = resolve;
          if (pause < Infinity) timer = setTimeout(resolve, pause);
        });
        clearTimeout(timer);
      }
    }
    polls.add(poke);
    loop();
    return () => {
      stop.abort();
      polls.delete(poke);
      poke();
    };
  }, deps);
  return error;
}

/** The pause between polls of something that is at work, or is not. */
export const pace = (live) => (live ? 150 : 1000);

/** Loads something once. Returns it, or null until it has come, and any error. */
export function useLoad(load, deps) {
  const [state, setState] = useState([null, null]);
  useEffect(() => {
    const stop = new AbortController(), keep = (next) => stop.signal.aborted || setState(next);
    load({ signal: stop.signal }).then((value) => keep([value, null]), (error) => keep([null, error]));
    return () => stop.abort();
  }, deps);
  return state;
}
