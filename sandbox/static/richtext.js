// Text objects and rich text. The server has already turned mrkdwn into rich text.

import { h } from "./dom.js";
import { me, placeOf, ui, visit, world } from "./session.js";

const ENTITIES = { "&lt;": "<", "&gt;": ">", "&amp;": "&" };
const STYLES = { code: "code", bold: "b", italic: "i", strike: "s" };
const NUMBERING = ["1", "a", "i"];

export const plain = (object) => object?.text.replace(/&(lt|gt|amp);/g, (entity) => ENTITIES[entity]);

export function text(object) {
  return object.type === "rich_text" ? object.elements.map(part) : h("div.text", null, plain(object));
}

export function link(selector, url, ...children) {
  const onclick = (event) => {
    const place = placeOf(url);
    if (!place || event.metaKey || event.ctrlKey) return;
    event.preventDefault();
    visit(place);
  };
  const href = /^(https?|mailto):/i.test(url) ? url : null;
  return h(selector, { href, target: "_blank", rel: "noreferrer", onclick }, children);
}

function part(element) {
  if (element.type === "rich_text_list") {
    const { indent = 0, offset = 0 } = element;
    const items = element.elements.map((item) => h("li", null, part(item)));
    const list =
      element.style === "ordered"
        ? h("ol", { start: offset + 1, type: NUMBERING[indent % 3] }, items)
        : h(`ul.level${indent % 3}`, null, items);
    list.style.marginLeft = `${indent * 24}px`;
    return element.border ? h("blockquote", null, list) : list;
  }
  const tag = { rich_text_quote: "blockquote", rich_text_preformatted: "pre" }[element.type] ?? "div";
  return h(`${tag}.text`, null, element.elements.map(styled));
}

function styled(element) {
  const tags = Object.entries(STYLES).filter(([style]) => element.style?.[style]);
  return tags.reduce((inner, [, tag]) => h(tag, null, inner), inline(element));
}

function inline(element) {
  const mention = (label, mine) => h(mine ? "span.mention.mine" : "span.mention", null, label);
  const id = element[`${element.type}_id`];
  switch (element.type) {
    case "link":
      return link("a", element.url, element.text || element.url);
    case "user":
    case "usergroup":
      return mention(world.labels[id] ?? `@${id}`, id === ui.user || me().roles.includes(world.labels[id]));
    case "channel":
      return link("a.mention", `${world.url}archives/${id}`, world.labels[id] ?? `#${id}`);
    case "broadcast":
      return mention(`@${element.range}`, true);
    case "emoji":
      return /^[\da-f]{2,5}(-[\da-f]{2,5})*$/i.test(element.unicode ?? "")
        ? String.fromCodePoint(...element.unicode.split("-").map((code) => parseInt(code, 16)))
        : `:${element.name}:`;
    case "date":
      return element.url ? link("a", element.url, date(element)) : date(element);
    default:
      return element.text;
  }
}

function date({ timestamp, format, fallback }) {
  const when = new Date(timestamp * 1000);
  if (Number.isNaN(when.getTime())) return fallback;
  const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
  const midnight = (moment) => new Date(moment).setHours(0, 0, 0, 0);
  const days = Math.round((midnight(when) - midnight(Date.now())) / 864e5);
  const seconds = timestamp - Date.now() / 1000;
  const units = Object.entries({ day: 86400, hour: 3600, minute: 60 });
  const [unit, size] = units.find(([, length]) => Math.abs(seconds) >= length) ?? ["second", 1];
  const tokens = {
    date_num: when.toLocaleDateString("sv"),
    date: when.toLocaleDateString([], { dateStyle: "long" }),
    date_short: when.toLocaleDateString([], { dateStyle: "medium" }),
    date_long: when.toLocaleDateString([], { dateStyle: "full" }),
    time: when.toLocaleTimeString([], { timeStyle: "short" }),
    time_secs: when.toLocaleTimeString([], { timeStyle: "medium" }),
    ago: relative.format(Math.trunc(seconds / size), unit),
  };
  return format.replace(/\{(\w+?)(_pretty)?\}/g, (whole, token, pretty) =>
    pretty && Math.abs(days) <= 1 ? relative.format(days, "day") : (tokens[token] ?? whole),
  );
}
