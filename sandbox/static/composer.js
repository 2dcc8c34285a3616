// The box that a person types in: completion of /commands and @names, and attached files.

import { h, iconButton, toast } from "./dom.js";
import { world } from "./session.js";

// Base64 adds a third, and the result must stay under the socket's limit.
const MAX_BYTES = 10e6;

function encode(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, content: reader.result.split(",")[1] ?? "" });
    reader.onerror = reject;
    reader.readAsDataURL(file);
  });
}

function completions(before) {
  const word = before.match(/^\/\S*$|(?<=^|\s)@[\w.-]*$/)?.[0] ?? "";
  const all = word.startsWith("/")
    ? world.commands.map(({ command, description }) => ({ value: command, description }))
    : world.handles.map((handle) => ({ value: `@${handle}` }));
  const typed = word.toLowerCase();
  const found = word ? all.filter(({ value }) => value.startsWith(typed) && value !== typed) : [];
  return found.slice(0, 8).map((option) => ({ ...option, start: before.length - word.length }));
}

/** Adds a composer to `parent` and returns its text box. `send(text, files)` resolves to an action's result. */
export function composer(parent, label, send) {
  let files = [];
  let options = [];
  let active = 0;
  const box = h("textarea", { rows: 1, "aria-label": label });
  const menu = h("div.menu", { role: "listbox", "aria-label": "Completions", hidden: true });
  const attached = h("div.attached");
  const picker = h("input", { type: "file", multiple: true, hidden: true });

  function offer(found, index = 0) {
    [options, active] = [found, index];
    menu.hidden = !found.length;
    menu.replaceChildren(
      ...found.map((option, position) =>
        h(
          "div",
          {
            role: "option",
            "aria-selected": position === index,
            onmousedown: (event) => accept(event, option),
          },
          h("strong", null, option.value),
          option.description,
        ),
      ),
    );
  }

  function accept(event, { value, start }) {
    event.preventDefault();
    box.setRangeText(`${value} `, start, box.selectionStart, "end");
    offer([]);
  }

  function attach(chosen) {
    if (chosen.reduce((sum, file) => sum + file.size, 0) > MAX_BYTES) return toast("Attach at most 10 MB.");
    files = chosen;
    const without = (file) => () => attach(files.filter((other) => other !== file));
    attached.replaceChildren(
      ...files.map((file) =>
        h("span", null, file.name, iconButton("close", `Remove ${file.name}`, without(file))),
      ),
    );
  }

  async function onsubmit(event) {
    event.preventDefault();
    const [typed, chosen] = [box.value.trim(), files];
    if (!typed && !chosen.length) return;
    box.value = "";
    attach([]);
    offer([]);
    const { error } = await send(typed, await Promise.all(chosen.map(encode)));
    if (!error || box.value) return;
    box.value = typed;
    attach(chosen);
  }

  picker.onchange = () => {
    attach([...files, ...picker.files]);
    picker.value = "";
    box.focus();
  };
  const take = (event, { files: given }) => {
    if (!given.length) return;
    event.preventDefault();
    attach([...files, ...given]);
  };
  box.onpaste = (event) => take(event, event.clipboardData);
  box.ondrop = (event) => take(event, event.dataTransfer);
  box.oninput = () => offer(completions(box.value.slice(0, box.selectionStart)));
  box.onblur = () => offer([]);
  box.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: options.length - 1 }[event.key];
    if (event.isComposing) return;
    if (options.length && step !== undefined) {
      event.preventDefault();
      offer(options, (active + step) % options.length);
    } else if (options.length && ["Enter", "Tab"].includes(event.key)) accept(event, options[active]);
    else if (event.key === "Escape") offer([]);
    else if (event.key === "Enter" && !event.shiftKey) onsubmit(event);
  };

  const row = [
    iconButton("clip", "Attach a file", () => picker.click()),
    box,
    iconButton("send", "Send", onsubmit),
  ];
  parent.append(h("form.composer", { onsubmit }, menu, attached, h("div.row", null, row), picker));
  return box;
}
