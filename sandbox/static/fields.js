// Input blocks. The server checks the values, so that the page and tests meet the same rules.

import { h } from "./dom.js";
import { plain, text } from "./richtext.js";

let count = 0;

/** The element has `blockId`, `read()` for its value, and `complain(error)`. */
export function field(block) {
  const id = `field${count++}`;
  const [control, read] = input(block.element, id);
  const error = h("p.error", { id: `${id}-error`, role: "alert", hidden: true });
  const label = h("label", { id: `${id}-label`, htmlFor: id }, plain(block.label));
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
  const node = h("div.field", null, h("div", null, label, optional), control, error, hint);
  return Object.assign(node, { blockId: block.block_id, read, complain });
}

function input(element, id) {
  const placeholder = plain(element.placeholder);
  const initial = (element.initial_options ?? [element.initial_option]).map((option) => option?.value);
  if (element.type === "static_select") {
    const options = element.options.map((option) =>
      h("option", { value: option.value, selected: initial.includes(option.value) }, plain(option.text)),
    );
    const select = h("select", null, h("option", { value: "" }, placeholder ?? "Select an item"), options);
    return [select, () => (select.value ? { value: select.value } : null)];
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
  box.value = element.initial_value ?? element.initial_date ?? "";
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
