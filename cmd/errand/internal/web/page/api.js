// The server's API. The token is kept for this origin alone, and is never part of a request's URL.

export const setToken = (token) => localStorage.setItem("errand-token", token);

async function request(path, query, options) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("errand-token") ?? ""}`, "Content-Type": "application/json" };
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, { headers, ...options });
  if (!response.ok) throw Object.assign(new Error((await response.text()).trim()), { status: response.status });
  return response;
}

export const get = async (path, query) => (await request(path, query)).json();
export const post = async (path, query, body) => (await request(path, query, { method: "POST", body: JSON.stringify(body) })).json();

/** Yields the updates to a run in batches, until no process is working on it. */
export async function* follow(run, after, signal) {
  const reader = (await request("events", { run, after }, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read();
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    yield lines.filter((line) => line.startsWith("data: ")).map((line) => JSON.parse(line.slice(6)));
  }
}
