// Draws the page from the workspace and this tab's place in it.

import { blocks } from "./blocks.js";
import { composer } from "./composer.js";
import { $, draw, h, icon, iconButton, toast } from "./dom.js";
import { showNext, showSuggestions } from "./guide.js";
import { keepingFocus } from "./keyboard.js";
import { avatar, showMessages } from "./messages.js";
import { showModal } from "./modal.js";
import { fillHome, openHome, showPeople, showSidebar } from "./navigation.js";
import {
  act,
  canRead,
  channelOf,
  connect,
  go,
  markRead,
  me,
  nameOf,
  placeOf,
  ui,
  visibleTo,
  visit,
  world,
} from "./session.js";
import { isUnderFinger } from "./taps.js";

const box = composer($("compose"), "Message", ask);
const replyBox = composer($("reply"), "Reply", (text, files) => send(text, files, ui.thread));
const newest = () => world.messages.at(-1)?.ts ?? "";
let announced;

// The app is the first member of every workspace, so its handle comes first.
const mention = () => `@${world.handles[0]}`;
const isHeard = (text) => text.startsWith("/") || text.toLowerCase().includes(mention()) || ui.channel === me().dm;

function send(text, files, thread) {
  if (!isHeard(text) && !channelOf(ui.channel).direct && (thread || !world.watched.includes(ui.channel))) {
    toast(`As in Slack, ${nameOf(world.bot)} hears a message in a channel only if it mentions ${mention()}.`);
  }
  return act("send", { channel: ui.channel, thread, text, files });
}

function ask(text, files = []) {
  ui.asked = { after: newest(), channel: ui.channel };
  return send(text, files);
}

function suggest({ text, draft, thread_in, channel, sender }) {
  if (draft) {
    box.value = text;
    box.focus();
    const blank = text.indexOf("=") + 1 || text.length;
    return box.setSelectionRange(blank, blank);
  }
  // A requester cannot approve their own request, so by default the first person sends it, and not a reviewer.
  const thread = world.messages.find((m) => m.channel === thread_in)?.ts ?? null;
  go({ user: sender ?? world.people[0].id, channel: thread_in ?? channel ?? ui.channel, thread });
  if (thread) return send(text, [], thread);
  ask(channel || isHeard(text) ? text : `${mention()} ${text}`);
}

/** Open the thread in which the app answers the last request, so that nobody has to look for its card. */
function followAnswer() {
  const { after, channel } = ui.asked;
  const answers = world.messages.filter((m) => m.user === world.bot && !m.only_for && m.thread > after);
  const answer = answers.find((m) => m.channel === channel) ?? answers.find((m) => m.channel === me().dm);
  if (answer) Object.assign(ui, { channel: answer.channel, thread: answer.thread, asked: null });
}

/** Settle on a person and a conversation that exist, starting from the permalink if the page was opened by one. */
function locate() {
  if (!me()) ui.user = world.people[0].id;
  const linked = placeOf(location.href);
  if (linked) {
    history.replaceState(history.state, "", "/");
    if (!canRead(ui.user, linked.channel)) ui.user = channelOf(linked.channel)?.readers[0] ?? ui.user;
    Object.assign(ui, linked);
  }
  if (ui.asked) followAnswer();
  if (!canRead(ui.user, ui.channel)) {
    const first = world.channels.find((channel) => !channel.direct && canRead(ui.user, channel.id));
    Object.assign(ui, { channel: first?.id ?? me().dm, thread: null, home: false });
  }
  if (!world.messages.some((m) => [m.ts, m.thread].includes(ui.thread ?? ""))) ui.thread = null;
}

function showHeadings(channel) {
  const peer = channel.direct && channel.members.find((id) => id !== ui.user);
  const name = peer ? nameOf(peer) : channel.name;
  const title = peer ? name : `#${name}`;
  const app = nameOf(world.bot);
  const absent = !channel.members.includes(world.bot) && `${app} is not in this conversation`;
  draw($("heading"), [title, absent], () => [
    iconButton("menu", "Conversations", () => go({ menu: !ui.menu })),
    peer ? avatar(peer) : icon(channel.private ? "lock" : "hash"),
    h("h1", null, name),
    absent && h("small", null, absent),
  ]);
  draw($("thread-heading"), [title], () => [
    h("h2", null, "Thread"),
    h("small", null, title),
    iconButton("close", "Close thread", () => go({ thread: null })),
  ]);
  const tab = (label, home, onclick) =>
    h("button", { role: "tab", "aria-selected": home === Boolean(ui.home), onclick }, label);
  $("tabs").hidden = peer !== world.bot;
  draw($("tabs"), [ui.home], () => [
    tab("Home", true, openHome),
    tab("Messages", false, () => visit({ channel: me().dm })),
  ]);

  const ways = [
    world.commands[0] && `type ${world.commands[0].command}`,
    !absent && `mention ${mention()}`,
  ];
  const how = peer === world.bot ? "just write here" : ways.filter(Boolean).join(" or ");
  $("messages").dataset.empty = `No messages yet. To ask ${app} for something, ${how}.`;
  const [acting] = me().name.split(" ");
  box.placeholder = `Message ${title} as ${acting}`;
  replyBox.placeholder = `Reply as ${acting}`;
}

function showConversation() {
  const all = visibleTo(ui.user, ui.channel);
  const threads = Map.groupBy(all, (message) => message.thread);
  const top = threads.get(null) ?? [];
  const replies = (ui.thread && threads.get(ui.thread)) || [];
  $("thread").hidden = !ui.thread;
  $("home").hidden = !ui.home;
  $("compose").hidden = Boolean(ui.home);
  const welcome = !top.length && world.suggestions.length > 0 && ui.channel === world.channels[0].id;
  $("welcome").hidden = !welcome;
  $("messages").hidden = welcome || Boolean(ui.home);
  showSuggestions(suggest);

  // On a narrow screen the thread covers the channel.
  const uncovered = $("messages").checkVisibility();
  const seen = [...(uncovered ? top : []), ...replies];
  markRead(seen);
  showMessages($("messages"), `${ui.channel} ${uncovered}`, top, threads);
  showMessages($("replies"), ui.thread, [...top.filter(({ ts }) => ts === ui.thread), ...replies]);
  ui.focus = null;

  const missed = world.messages.findLast(
    (m) => m.only_for === ui.user && m.ts > announced && !seen.includes(m),
  );
  if (missed) toast(h("small", null, "Only visible to you"), blocks(missed.blocks, missed));
  announced = newest();

  const { home } = me();
  draw(
    $("home"),
    [ui.user, ui.home && home?.hash],
    () => ui.home && home && blocks(home.blocks, { view: "home" }),
  );
}

function render() {
  const trouble = world.lost
    ? "The sandbox has stopped. This page will reconnect when it is back."
    : !world.online && `${nameOf(world.bot)} is not connected.`;
  for (const [id, text] of Object.entries({ notice: world.notice, offline: trouble })) {
    $(id).hidden = !text;
    draw($(id), text, () => text);
  }
  if (!world.people.length) return;
  locate();
  document.body.classList.toggle("menu-open", Boolean(ui.menu));
  showHeadings(channelOf(ui.channel));
  if (!isUnderFinger()) {
    // Before the messages, which scroll to the end of the room that is left.
    showNext();
    showConversation();
  }
  fillHome();
  showPeople();
  showSidebar();
  showModal(me().modal);
}

matchMedia("(max-width: 1000px)").onchange = () => go({});
connect(() => keepingFocus(render));
