// The form in which a question is answered. Numbers stay text, so that none is rounded.
import { isJSON, plain, webAddress } from "./format.js";
import { html } from "./view.js";

/** entered has what the operator has put in each field, by its name. enter is given the same after a change. */
export function QuestionForm({ question: { message, url }, fields = [], waits, entered, enter }) {
  const href = url && webAddress(url); // shown whole, with its host as the browser will read it
  return html`<fieldset class="question" disabled=${!waits}>
    <p class="lines">${plain(message)}</p>
    ${url && html`<p>If you trust it, open this page, and answer once you are done there:${" "}
      ${href ? html`<a href=${href} target="_blank" rel="noopener noreferrer">${href}</a>` : plain(url)}
    </p>`}
    ${fields.map((field) => html`<label>
      <b>${plain(field.label)}</b>${!field.required && html`<small> optional</small>`}
      <${Control} field=${field} value=${valueOf(field, entered)}
        set=${(value) => enter({ ...entered, [field.name]: value })} />
      ${field.description && html`<small>${plain(field.description)}</small>`}
    </label>`)}
  </fieldset>`;
}

function Control({ field: { type, choices }, value, set }) {
  if (!choices) return html`<input value=${value} onInput=${(event) => set(event.target.value)} />`;
  const change = (event) => set([...event.target.selectedOptions].map((option) => option.value).filter(Boolean));
  return html`<select multiple=${type === "array"} onChange=${change}>
    ${type !== "array" && html`<option value="" />`}
    ${choices.map((choice) => html`
      <option value=${choice.value} selected=${value.includes(choice.value)}>${plain(choice.label)}</option>`)}
  </select>`;
}

/** Returns a field's text, or the list of what is chosen in it. */
function valueOf({ name, choices, default: given = "" }, entered) {
  if (Object.hasOwn(entered, name)) return entered[name];
  if (!choices) return given.startsWith('"') ? JSON.parse(given) : given;
  const chosen = given ? [JSON.parse(given)].flat() : [];
  return choices.map((choice) => choice.value).filter((value) => chosen.includes(JSON.parse(value)));
}

/** Returns the answer as JSON. */
export function answerOf(fields = [], entered) {
  const members = fields.map((field) => [JSON.stringify(field.name), asJSON(field, valueOf(field, entered))]);
  return `{${members.filter(([, value]) => value).map((member) => member.join(":"))}}`;
}

/** Returns a field's value as JSON, or "" if it is left out. */
function asJSON({ type, choices, required, default: given }, value) {
  if (choices && type === "array") return value.length || required || given ? `[${value}]` : "";
  if (choices) return value[0] ?? "";
  return value && (type !== "string" && isJSON(value) ? value : JSON.stringify(value));
}
