// The workspace as the server last sent it, and where this tab stands in it.

import { toast } from "./dom.js";

export const world = {};

/** `read` holds, for each person and conversation, the newest message that they have seen. */
export const ui = { read: {}, ...JSON.parse(sessionStorage.getItem("ui")) };

export const me = () => world.people.find((person) => person.id === ui.user);
export const nameOf = (id) => world.labels[id]?.slice(1) ?? id;
export const channelOf = (id) => world.channels.find((channel) => channel.id === id);
export const canRead = (user, channel) => Boolean(channelOf(channel)?.readers.includes(user));

export function visibleTo(user, channel) {
  return world.messages.filter((m) => m.channel === channel && (m.only_for ?? user) === user);
}

const readKey = (user, message) => `${user} ${message.channel} ${message.thread}`;

export function markRead(messages) {
  for (const message of messages) ui.read[readKey(ui.user, message)] = message.ts;
}

/** How many of these messages are new to a person, and how many of those mention them or are DMs. */
export function unread(user, messages) {
  const fresh = messages.filter((m) => m.user !== user && m.ts > (ui.read[readKey(user, m)] ?? ""));
  const urgent = fresh.filter((m) => m.pinged.includes(user) || channelOf(m.channel).direct);
  return { any: fresh.length > 0, mentions: urgent.length };
}

let socket;
let redraw;
let nextId = 0;
const waiting = new Map();

export function go(changes, { returning = false } = {}) {
  Object.assign(ui, changes);
  if (!world.people) return;
  redraw();
  sessionStorage.setItem("ui", JSON.stringify({ ...ui, focus: null, asked: null, menu: false }));
  notePlace(returning);
}

/** Each place gets an entry in the browser's history, so that Back closes a thread or the menu. */
function notePlace(returning) {
  const place = { channel: ui.channel, thread: ui.thread, home: Boolean(ui.home), menu: Boolean(ui.menu) };
  if (JSON.stringify(place) === JSON.stringify(history.state)) return;
  const passing = returning || !history.state || history.state.menu;
  history[passing ? "replaceState" : "pushState"](place, "");
}

addEventListener("popstate", ({ state }) => go({ ...state, asked: null }, { returning: true }));

/** Act as the current person. Problems are shown here; the result has `error` if nothing was done. */
export async function act(action, details) {
  const id = nextId++;
  const result = await new Promise((resolve) => {
    if (socket.readyState !== WebSocket.OPEN) return resolve({ error: "The sandbox is not running." });
    waiting.set(id, resolve);
    socket.send(JSON.stringify({ id, do: action, user: ui.user, ...details }));
  });
  if (result.error ?? result.warning) toast(result.error ?? result.warning);
  return result;
}

export function connect(onChange) {
  redraw = onChange;
  socket = new WebSocket(`ws://${location.host}/page/live`);
  socket.onmessage = ({ data }) => {
    const { state, id, result } = JSON.parse(data);
    Object.assign(world, state, { lost: false });
    go({});
    waiting.get(id)?.(result);
    waiting.delete(id);
  };
  socket.onclose = () => {
    world.lost = true;
    for (const resolve of waiting.values()) resolve({ error: "The sandbox has stopped." });
    waiting.clear();
    go({});
    setTimeout(connect, 1000, onChange);
  };
}

/** The place that a link to this workspace points at, or nothing for any other link. */
export function placeOf(address) {
  const url = URL.parse(address);
  const ours = url && [location.origin, new URL(world.url).origin].includes(url.origin);
  const match = ours && url.pathname.match(/^\/archives\/(\w+)(?:\/p(\d+)(\d{6}))?\/?$/);
  if (!match) return null;
  const [, channel, seconds, micros] = match;
  const focus = seconds && `${seconds}.${micros}`;
  const related = world.messages.find((m) => m.thread && [m.ts, m.thread].includes(focus));
  return { channel, focus, thread: related?.thread ?? url.searchParams.get("thread_ts"), home: false };
}

export function visit(place) {
  if (!canRead(ui.user, place.channel)) return toast(`${me().name} cannot see that conversation.`);
  go({ thread: null, home: false, menu: false, asked: null, ...place });
}
