// What can be done with a run's recording: exporting it, drilling it, and forking it from a step.
import { act, getText, post, useAction, useLoad, useID } from "./api.js";
import { plural } from "./format.js";
import { go } from "./route.js";
import { Badge, Button, Dialog, Problem, html, useDraft, useState } from "./view.js";

export function Export({ run }) {
  const [save, busy, error] = useAction();
  async function download() {
    const href = URL.createObjectURL(new Blob([await getText("export", { run })], { type: "application/json" }));
    Object.assign(document.createElement("a"), { href, download: `${run}.json` }).click();
    URL.revokeObjectURL(href);
  }
  return html`<${Button} off=${busy} onClick=${() => save(download)}>Export<//><${Problem} error=${error} />`;
}

export function Drill({ run }) {
  const [open, setOpen] = useState(false);
  return html`
    <button onClick=${() => setOpen(true)}>Drill</button>
    ${open && html`<${Findings} run=${run} close=${() => setOpen(false)} />`}`;
}

function Findings({ run, close }) {
  const [groups, error] = useLoad((options) => post("drill", { run }, {}, options), []);
  return html`<${Dialog} title="What if a step had failed?" close=${close} wide>
    <div class="scrolls" tabindex="0" role="group" aria-label="Findings">
      <p class="note" role="status">
        ${groups && "The worst come first. No model was asked, and no tool ran."}
        ${!groups && !error && "Replaying the run once for each way in which each step can fail…"}
      </p>
      <${Problem} error=${error} />
      ${groups?.map((group) => html`<${Finding} ...${group} />`)}
    </div>
  <//>`;
}

const fates = { ends: "bad", hangs: "bad", stops: "wait", suspends: "wait", "goes on": "good" };
const parties = { nobody: "Nobody", person: "A person", caller: "The calling program", unknown: "Not known" };
const partyOf = (party, listener) => parties[party] ?? `The ${party === "function" ? party : "model"} of ${listener}`;

function Finding({ agent, tool, faults, steps, run, heard_by, listener, told, repeated, lost, note, setting }) {
  const facts = {
    "Faults": faults.join(", ").replaceAll("_", " "), "Heard by": partyOf(heard_by, listener),
    "Told": told && html`<pre>${told}</pre>`, "Repeated": repeated?.join(", "), "Lost": lost?.join(", "),
    "Note": note, "Setting": setting,
  };
  return html`<section class="cause">
    <h3>
      <${Badge} text=${fates[run] ? `the run ${run}` : run} tone=${fates[run] ?? "idle"} />
      <b>${agent}: ${tool || "request"}</b>
      ${steps.length > 5 ? plural(steps.length, "step") : `step${steps.length > 1 ? "s" : ""} ${steps.join(", ")}`}
    </h3>
    <dl class="why">${Object.entries(facts).map(([name, fact]) => fact && html`<dt>${name}</dt><dd>${fact}</dd>`)}</dl>
  </section>`;
}

const standIns = {
  request: { "": "Ask the model again", reply: "Use this as its reply" },
  call: { "": "Make the call again", result: "Use this as its result", failure: "Have it fail with this" },
};

/** of is "request" or "call". can is what the server says of forking the run. */
export function Fork({ run, step, of, can, close }) {
  const [how, setHow] = useState(""), [text, setText] = useDraft(`fork ${run} ${step}`);
  const [model, setModel] = useState(""), [start, busy, error] = useAction(), idFor = useID();
  const fork = () => start(async () => {
    const change = { step, with: how, text, model };
    const to = await act("fork", { run }, { ...change, id: idFor(JSON.stringify(change)) });
    go({ run: to.run });
  });
  return html`<${Dialog} title="Fork from step ${step}" close=${close}>
    ${can.refusal ? html`<p>${can.refusal}</p>` : html`<div class="fork">
      <p>A new conversation goes on from here, with real models and tools. This one stays as it is.</p>
      <select aria-label="At that step" value=${how} onChange=${(event) => setHow(event.target.value)}>
        ${Object.entries(standIns[of]).map(([value, words]) => html`<option value=${value}>${words}</option>`)}
      </select>
      ${how && html`<textarea rows="5" aria-label="Text" value=${text} onInput=${(e) => setText(e.target.value)} />`}
      ${can.model && html`<input aria-label="Another model" placeholder="Another model, as provider:model (optional)"
        value=${model} onInput=${(event) => setModel(event.target.value)} />`}
    </div>`}
    <${Problem} error=${error} />
    <div class="choices end">
      <button onClick=${close}>Close</button>
      ${!can.refusal && html`<${Button} class="primary" off=${busy} onClick=${fork}>Start the fork<//>`}
    </div>
  <//>`;
}
