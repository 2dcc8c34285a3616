// The switch between people, and the list of conversations.

import { $, draw, h, icon } from "./dom.js";
import { avatar, badge } from "./messages.js";
import { act, canRead, go, me, nameOf, ui, unread, visibleTo, visit, world } from "./session.js";

const readable = (user) => world.channels.filter((channel) => channel.readers.includes(user));
const news = (user, channel) => unread(user, channel ? visibleTo(user, channel.id) : []);

// Whose Home tab the app has been told is open.
let homeOf;

export function openHome() {
  homeOf = null;
  visit({ channel: me().dm, home: true });
}

/** Tell the app that Home is open, however it came to be: by a click, another person, Back, a reload or a restart. */
export function fillHome() {
  const open = ui.home && world.online && !world.lost ? ui.user : null;
  if (open && open !== homeOf) act("home");
  homeOf = open;
}

export function become(person) {
  $("toast").hidePopover();
  const inApp = ui.channel === me().dm;
  const stays = canRead(person.id, ui.channel);
  go({
    user: person.id,
    asked: stays ? ui.asked : null,
    ...(inApp && !stays && { channel: person.dm, thread: null }),
  });
}

let shown;

export function showPeople() {
  const counts = world.people.map(({ id }) => readable(id).reduce((sum, c) => sum + news(id, c).mentions, 0));
  draw($("people"), [ui.user, counts, world.people.map(({ name, roles }) => [name, roles])], () =>
    world.people.map((person, index) =>
      h(
        "button",
        {
          "aria-label": `Act as ${person.name}`,
          title: person.name,
          "aria-pressed": person.id === ui.user,
          onclick: () => become(person),
        },
        avatar(person.id),
        h(
          "span.who",
          null,
          h("strong", null, person.name.split(" ")[0]),
          h("small", null, person.roles.join(" ")),
        ),
        badge(counts[index]),
      ),
    ),
  );
  if (shown !== ui.user) $("people").querySelector("[aria-pressed=true]").scrollIntoView({ block: "nearest" });
  shown = ui.user;
}

export function showSidebar() {
  const channels = readable(ui.user);
  const row = (name, channel, peer) => ({
    name,
    peer,
    id: channel?.id,
    locked: channel?.private,
    ...news(ui.user, channel),
  });
  const direct = (id) =>
    row(
      nameOf(id),
      channels.find((c) => c.direct && c.members.includes(id)),
      id,
    );
  const sections = {
    Channels: channels.filter((channel) => !channel.direct).map((channel) => row(channel.name, channel)),
    Apps: [direct(world.bot)],
    "Direct messages": world.people.filter(({ id }) => id !== ui.user).map(({ id }) => direct(id)),
  };
  draw($("sidebar"), [sections, ui.channel], () =>
    Object.entries(sections).map(
      ([title, rows]) => rows.length > 0 && [h("h2", null, title), rows.map(entry)],
    ),
  );
}

function entry({ name, id, peer, locked, any, mentions }) {
  const onclick = async () => visit({ channel: id ?? (await act("dm", { with: peer })).channel });
  return h(
    any ? "button.fresh" : "button",
    { onclick, "aria-current": id === ui.channel ? "page" : null },
    peer ? avatar(peer) : icon(locked ? "lock" : "hash"),
    h("span.name", null, name),
    badge(mentions),
  );
}
