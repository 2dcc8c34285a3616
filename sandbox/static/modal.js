// The current person's open modal.

import { blocks } from "./blocks.js";
import { $, draw, h, iconButton, toast } from "./dom.js";
import { fieldsIn, valuesIn } from "./fields.js";
import { plain } from "./richtext.js";
import { act, ui, world } from "./session.js";

const dialog = $("modal");
// What has been entered, by view. A view that is covered by another comes back with it.
const typed = new Map();
// What was entered in forms that a reload or a lost connection closed, by `purpose`, until they are opened again.
const rescued = new Map(JSON.parse(sessionStorage.getItem("forms"))?.map(([key, fields]) => [key, new Map(fields)]));
sessionStorage.removeItem("forms");
const purpose = (view) => `${view.owner} ${view.callback_id} ${view.private_metadata}`;
let shown;
let leaving = false;

async function leave(action, details) {
  leaving = true;
  await act(action, details);
  leaving = false;
}

const close = () => leave("close");

dialog.oncancel = (event) => {
  event.preventDefault();
  close();
};
addEventListener("popstate", () => shown && act("close"));

// What was entered may be a secret, so it is stored only for as long as a reload takes.
addEventListener("pagehide", () => {
  const forms = [...rescued, ...(shown ? [[purpose(shown), typed.get(shown.id)]] : [])];
  sessionStorage.setItem("forms", JSON.stringify(forms.map(([key, fields]) => [key, [...fields]])));
});

export function showModal(open) {
  if (!open || world.lost) return hide();
  const view = { ...open, owner: ui.user };
  if (!typed.has(view.id)) typed.set(view.id, rescued.get(purpose(view)) ?? new Map());
  rescued.delete(purpose(view));
  const same = shown?.id === view.id && shown.title.text === view.title.text;
  const scrolled = same && purpose(shown) === purpose(view) ? dialog.querySelector(".scroll").scrollTop : 0;
  shown = view;
  draw(dialog, [view.id, view.hash], () => form(view));
  for (const field of fieldsIn(dialog)) field.complain(view.errors[field.blockId]);
  dialog.querySelector(".scroll").scrollTop = scrolled;
  if (same) return;
  if (!dialog.open) dialog.showModal();
  (dialog.querySelector("[autofocus]") ?? dialog.querySelector("input, textarea, select"))?.focus();
}

function hide() {
  if (shown && !leaving && typed.get(shown.id).size) {
    rescued.set(purpose(shown), typed.get(shown.id));
    toast("The form has been closed. Open it again in this tab to get back what you entered.");
  }
  shown = null;
  typed.clear();
  dialog.close();
  draw(dialog, null, () => null);
}

function form(view) {
  const submit = view.submit && h("button.button.primary", null, plain(view.submit));
  const onsubmit = async (event) => {
    event.preventDefault();
    if (!submit || leaving) return;
    submit.classList.add("busy");
    await leave("submit", { values: valuesIn(dialog) });
    submit.classList.remove("busy");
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
    h("div.scroll", null, blocks(view.blocks, { view: "modal" }, typed.get(view.id))),
    h("footer", null, cancel, submit),
  );
}
