// Block Kit blocks. `on` says which message or view they belong to, for clicks.

import { h } from "./dom.js";
import { field } from "./fields.js";
import { link, plain, text } from "./richtext.js";
import { act } from "./session.js";

export function blocks(list, on) {
  return h(
    "div.blocks",
    null,
    list.map((item) => block(item, on)),
  );
}

function block(item, on) {
  const control = (element) => button(element, item.block_id, on);
  switch (item.type) {
    case "section": {
      const fields =
        item.fields &&
        h(
          "div.fields",
          null,
          item.fields.map((one) => h("div", null, text(one))),
        );
      const body = h("div", null, item.text && text(item.text), fields);
      return h("div.section", null, body, item.accessory && control(item.accessory));
    }
    case "header":
      return h("h3", null, plain(item.text));
    case "context":
      return h(
        "div.context",
        null,
        item.elements.map((one) => h("div", null, text(one))),
      );
    case "divider":
      return h("hr");
    case "actions":
      return h("div.actions", null, item.elements.map(control));
    case "input":
      return field(item);
    default:
      return h("div", null, text(item));
  }
}

function button(element, block_id, on) {
  const classes = `button.${element.style ?? ""}`;
  const label = plain(element.text);
  const node = element.url
    ? link(`a.${classes}`, element.url, label)
    : h(`button.${classes}`, { type: "button" }, label);
  node.ariaLabel = element.accessibility_label ?? null;
  node.addEventListener("click", async () => {
    node.classList.add("busy");
    await act("click", { on, block_id, button: element });
    node.classList.remove("busy");
  });
  return node;
}
