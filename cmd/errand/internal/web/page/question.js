// The form in which a question is answered.
import { h, plain } from "./dom.js";

/** Returns the form's element, and a function that gives its answer as JSON. Numbers stay text, so that none is rounded. */
export function questionForm({ question, fields = [] }) {
  const inputs = fields.map(input);
  const element = h("fieldset.question",
    h("p", plain(question.message)),
    question.url && h("p", "If you trust it, open this page, and answer once you are done there: ", link(question.url)),
    fields.map((field, i) => h("label", h("b", plain(field.label)), !field.required && h("small", " optional"), inputs[i].control, field.description && h("small", plain(field.description)))));
  const answer = () => `{${fields.flatMap((field, i) => (inputs[i].value() ? [`${JSON.stringify(field.name)}:${inputs[i].value()}`] : [])).join()}}`;
  return { element, answer };
}

/** The whole address is shown, with its host as the browser will read it. */
function link(url) {
  const page = URL.parse(url);
  return /^https?:$/.test(page?.protocol) ? h("a", { href: page.href, target: "_blank", rel: "noopener noreferrer" }, page.href) : plain(url);
}

/** Returns a field's control, and a function that gives its value as JSON, or "" if it is left out. */
function input({ type, choices, required, default: given = "" }) {
  if (choices) {
    const multiple = type === "array", chosen = given ? [JSON.parse(given)].flat() : [];
    const control = h("select", { multiple, onkeydown: (event) => event.key.length === 1 && event.stopPropagation() }, // a letter picks a choice, and is no shortcut
      !multiple && h("option", { value: "" }),
      choices.map(({ value, label }) => h("option", { value, selected: chosen.includes(JSON.parse(value)) }, plain(label))));
    const all = () => [...control.selectedOptions].map((option) => option.value);
    return { control, value: () => (multiple ? (all().length || required || given ? `[${all()}]` : "") : control.value) };
  }
  const control = h("input", { value: given.startsWith('"') ? JSON.parse(given) : given });
  return { control, value: () => control.value && (type !== "string" && isJSON(control.value) ? control.value : JSON.stringify(control.value)) };
}

function isJSON(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
