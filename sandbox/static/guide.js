// What Slack itself lacks: requests to try, and whom to switch to for a card that is waiting.

import { $, draw, h } from "./dom.js";
import { avatar } from "./messages.js";
import { become } from "./navigation.js";
import { canRead, nameOf, ui, visit, world } from "./session.js";

const MOST_OFFERED = 4;
const first = (id) => nameOf(id).split(" ")[0];
const either = new Intl.ListFormat("en", { type: "disjunction" });

export function showSuggestions(suggest) {
  const { suggestions } = world;
  const welcome = !$("welcome").hidden;
  const asker = first(world.people[0].id);
  const drafts = suggestions.every(({ draft }) => draft);
  const tile = (one) =>
    h(
      "button",
      { onclick: () => suggest(one) },
      h("strong", null, one.label),
      h("small", null, one.about),
      h("code", null, one.text),
    );
  const how = drafts ? "Pick one, fill it in and send it." : `Pick a request, and it is sent as ${asker}.`;
  draw($("welcome"), suggestions, () =>
    h(
      "div",
      null,
      h("h2", null, "Ask an agent to do something"),
      h("p", null, `${how} When a card asks for approval, switch to a reviewer and decide.`),
      h(drafts ? "div.tiles" : "div.tiles.tour", null, suggestions.map(tile)),
    ),
  );
  $("suggestions").dataset.label = drafts || ui.user === world.people[0].id ? "Try" : `Try as ${asker}`;
  draw(
    $("suggestions"),
    [suggestions, welcome],
    () => !welcome && suggestions.map((one) => h("button", { title: one.text, onclick: () => suggest(one) }, one.label)),
  );
}

/** The newest of these cards, and for each person that it waits for, a copy that they can see. */
function newest(cards) {
  const card = cards.at(-1);
  if (!card) return null;
  const copies = world.messages.filter((m) => m.waiting?.key === card.waiting.key);
  const seats = card.waiting.for.map((user) => ({ user, copy: copies.find((m) => canRead(user, m.channel)) }));
  return { title: card.waiting.title, seats: seats.filter(({ copy }) => copy) };
}

function offer(element, found, inView) {
  const mine = found?.seats.find(({ user }) => user === ui.user);
  const others = found?.seats.filter((seat) => seat !== mine).slice(0, MOST_OFFERED) ?? [];
  const seats = mine && !inView ? [mine] : others;
  const whom = either.format([...(mine ? ["you"] : []), ...others.map(({ user }) => first(user))]);
  const words = `${inView ? "This card" : `“${found?.title}”`} is waiting for ${whom}.`;
  const button = ({ user, copy }) => {
    const onclick = () => {
      become(world.people.find(({ id }) => id === user));
      visit({ channel: copy.channel, thread: copy.thread, focus: copy.ts });
    };
    return h("button", { onclick }, avatar(user), user === ui.user ? "Show it" : `Switch to ${first(user)}`);
  };
  const key = [words, seats.map(({ user, copy }) => [user, copy.ts])];
  draw(element, key, () => seats.length > 0 && [h("span", null, words), h("div", null, seats.map(button))]);
}

export function showNext() {
  const cards = world.messages.filter((m) => m.waiting && !m.only_for);
  const shownIn = (thread) => cards.filter((m) => m.channel === ui.channel && m.thread === thread);
  const inThread = ui.thread ? shownIn(ui.thread) : [];
  const inChannel = shownIn(null);
  offer($("next-here"), newest(inThread), true);
  offer($("next"), inThread.length ? null : newest(inChannel.length ? inChannel : cards), inChannel.length > 0);
}
