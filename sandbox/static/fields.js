// The fields of a form. The server checks the values, so that the page and tests meet the same rules.

import { h } from "./dom.js";
import { plain, text } from "./richtext.js";
import { nameOf, world } from "./session.js";

let count = 0;

export const fieldsIn = (parent) => [...parent.querySelectorAll(".field")];
export const valuesIn = (parent) => Object.fromEntries(fieldsIn(parent).map((one) => [one.blockId, one.read()]));

/**
 * The element has `blockId`, `read()` for its value, and `complain(error)`.
 * As in Slack, what was entered outlasts an update of the view if the field's two ids stay the same.
 */
export function field(block, typed) {
  const id = `field${count++}`;
  const key = `${block.block_id} ${block.element.action_id}`;
  const [control, read] = input(block.element, id, typed.has(key) ? typed.get(key) : initialOf(block.element));
  control.oninput = () => typed.set(key, read());
  for (const one of [control, ...control.querySelectorAll("input")]) one.dataset.key = `${key} ${one === control || one.value}`;
  const error = h("p.error", { id: `${id}-error`, role: "alert", hidden: true });
  const label = block.label && h("label", { id: `${id}-label`, htmlFor: id }, plain(block.label));
  const optional = block.optional && h("span.optional", null, " (optional)");
  const hint = block.hint && h("p.hint", { id: `${id}-hint` }, plain(block.hint));
  control.id = id;
  control.autofocus = Boolean(block.element.focus_on_load);
  control.setAttribute("aria-describedby", `${id}-hint ${id}-error`);
  const complain = (message = "") => {
    error.textContent = message;
    error.hidden = !message;
    control.ariaInvalid = String(Boolean(message));
  };
  const node = h("div.field", null, label && h("div", null, label, optional), control, error, hint);
  return Object.assign(node, { blockId: block.block_id, read, complain });
}

const initialOf = (element) =>
  element.initial_options ?? element.initial_option ?? element.initial_value ?? element.initial_date;

function input(element, id, value) {
  const placeholder = plain(element.placeholder);
  const initial = [value].flat().map((option) => option?.value);
  if (element.type === "static_select") {
    const options = element.options.map((option) =>
      h("option", { value: option.value, selected: initial.includes(option.value) }, plain(option.text)),
    );
    const select = h("select", null, h("option", { value: "" }, placeholder ?? "Select an item"), options);
    return [select, () => (select.value ? { value: select.value } : null)];
  }
  if (element.type === "multi_users_select") {
    const options = world.people.map((person) => ({ value: person.id, text: { type: "plain_text", text: nameOf(person.id) } }));
    return choices({ type: "multi_static_select", options }, id, initial);
  }
  if (element.options) return choices(element, id, initial);
  const box = element.multiline
    ? h("textarea", { placeholder, rows: 4 })
    : h("input", {
        placeholder,
        type: element.type === "datepicker" ? "date" : "text",
        inputMode: element.type === "number_input" ? "decimal" : null,
        autocomplete: "off",
      });
  box.value = value ?? "";
  return [box, () => box.value];
}

function choices(element, id, initial) {
  const single = element.type === "radio_buttons";
  const rows = element.options.map(({ value, text: label, description }) =>
    h(
      "label.choice",
      null,
      h("input", { type: single ? "radio" : "checkbox", name: id, value, checked: initial.includes(value) }),
      h("div", null, text(label), description && h("div.hint", null, text(description))),
    ),
  );
  const role = single ? "radiogroup" : "group";
  const group = h(`div.${element.type}`, { role, "aria-labelledby": `${id}-label` }, rows);
  const chosen = () => [...group.querySelectorAll(":checked")].map(({ value }) => ({ value }));
  return [group, () => (single ? (chosen()[0] ?? null) : chosen())];
}
