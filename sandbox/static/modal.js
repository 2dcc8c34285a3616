// The current person's open modal.

import { blocks } from "./blocks.js";
import { $, draw, h, iconButton } from "./dom.js";
import { plain } from "./richtext.js";
import { act, world } from "./session.js";

const dialog = $("modal");
const fields = () => [...dialog.querySelectorAll(".field")];
const close = () => act("close");

dialog.oncancel = (event) => {
  event.preventDefault();
  close();
};

export function showModal(view) {
  if (!view || world.lost) return dialog.close();
  draw(dialog, [view.id, view.hash], () => form(view));
  for (const field of fields()) field.complain(view.errors[field.blockId]);
  if (dialog.open) return;
  dialog.showModal();
  (dialog.querySelector("[autofocus]") ?? dialog.querySelector("input, textarea, select"))?.focus();
}

function form(view) {
  const submit = view.submit && h("button.button.primary", null, plain(view.submit));
  const onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    await act("submit", {
      values: Object.fromEntries(fields().map((field) => [field.blockId, field.read()])),
    });
    submit.disabled = false;
    dialog.querySelector("[aria-invalid=true]")?.parentNode.scrollIntoView({ block: "nearest" });
  };
  const cancel = h("button.button", { type: "button", onclick: close }, plain(view.close) ?? "Cancel");
  return h(
    "form",
    { onsubmit, noValidate: true },
    h(
      "header",
      null,
      h("h2", { id: "modal-title" }, plain(view.title)),
      iconButton("close", "Dismiss", close),
    ),
    h("div.scroll", null, blocks(view.blocks, { view: "modal" })),
    h("footer", null, cancel, submit),
  );
}
