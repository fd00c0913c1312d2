// The page around the blocks: the person switcher, the sidebar, messages, threads and Home.
import { drawBlock } from "./blocks.js";
import { formatDate } from "./dates.js";
import { byId, h, sync } from "./dom.js";
import { drawModals } from "./modals.js";
import { go, linkTo, place, poll, refresh, send, session } from "./session.js";
import { mrkdwn } from "./text.js";

// Mentions and dates depend on the reader, so nothing drawn for one person is kept for another.
const forReader = (item) => session.screen.me + JSON.stringify(item);
const EMPTY = { ts: null };

function drawMessage(message) {
  if (message === EMPTY) return h("p", { class: "empty" }, "No messages yet.");
  const source = { address: { channel: message.channel, ts: message.ts } };
  const sender = session.screen.people[message.user].name;
  const count = message.reply_count;
  return h(
    "article",
    { class: message.ephemeral ? "message ephemeral" : "message" },
    h("div", { class: "avatar", "aria-hidden": "true" }, sender[0]),
    h(
      "div",
      { class: "content" },
      message.ephemeral && h("small", {}, "Only visible to you"),
      h(
        "div",
        { class: "sender" },
        h("strong", {}, sender),
        h("span", { class: "badge" }, "APP"),
        h("time", {}, formatDate(+message.ts, "{time}")),
      ),
      message.blocks.length ? message.blocks.map((block) => drawBlock(block, source)) : mrkdwn(message.text),
      count && h("a", { class: "replies", href: linkTo({ thread: message.ts }) }, `${count} ${count > 1 ? "replies" : "reply"}`),
    ),
  );
}

function drawMessages(list, messages, where) {
  const follows = list.where !== where || list.scrollHeight - list.scrollTop - list.clientHeight < 40;
  list.where = where;
  sync(list, messages.length ? messages : [EMPTY], drawMessage, forReader);
  if (follows) list.scrollTop = list.scrollHeight;
}

function drawSidebar(screen) {
  const entry = (channel) => ({ ...channel, current: channel.id === screen.channel });
  const draw = ({ id, name, kind, count, current }) => {
    const href = linkTo({ channel: id, thread: "", tab: kind === "im" ? "home" : "" });
    const number = count > 0 && h("span", { class: "count", "aria-hidden": "true" }, `${count}`);
    const icon = h("span", { class: `kind ${kind}`, "aria-hidden": "true" });
    return h("a", { href, "aria-current": current && "page" }, icon, name, number);
  };
  const direct = { ...screen.channels.find((each) => each.id === screen.direct), name: screen.people[screen.app].name };
  sync(byId("channels"), screen.channels.filter((each) => each.kind !== "im").map(entry), draw, forReader);
  sync(byId("apps"), [entry(direct)], draw, forReader);
  const people = Object.entries(screen.people).filter(([, person]) => person.active);
  sync(byId("person"), people, ([value, person]) => h("option", { value }, person.name));
  byId("person").value = screen.me;
}

let visited;
function drawApp(screen, tab) {
  const tabs = tab ? ["Home", "Messages"].map((name) => ({ name, selected: name.toLowerCase() === tab })) : [];
  sync(byId("tabs"), tabs, ({ name, selected }) =>
    h("button", { role: "tab", "aria-selected": `${selected}`, onclick: () => go({ tab: name.toLowerCase() }) }, name),
  );
  const { id, state, blocks = [] } = screen.home ?? {};
  sync(byId("home"), blocks, (block) => drawBlock(block, { address: { view: id }, state }), forReader);
  const earlier = visited;
  visited = tab && screen.me + tab;
  if (visited && visited !== earlier) send({ do: "visit", tab });
}

session.draw = (screen) => {
  const channel = screen.channels.find((each) => each.id === screen.channel);
  const tab = channel.id === screen.direct && (place().tab ?? "messages");
  const name = channel.kind === "im" ? screen.people[screen.app].name : `# ${channel.name}`;
  byId("title").textContent = channel.archived ? `${name} (archived)` : name;
  byId("home").hidden = tab !== "home";
  byId("messages").hidden = byId("composer").hidden = tab === "home";
  byId("thread").hidden = !screen.thread;
  drawSidebar(screen);
  drawApp(screen, tab);
  drawMessages(byId("messages"), screen.messages, screen.channel + tab);
  drawMessages(byId("replies"), (screen.thread ?? []).map((each) => ({ ...each, reply_count: 0 })), place().thread);
  drawModals(screen.modals);
};

byId("person").addEventListener("change", ({ target }) => go({ person: target.value }));
byId("close-thread").addEventListener("click", () => go({ thread: "" }));
byId("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  send({ do: "command", line: event.target.line.value, channel: session.screen.channel });
  event.target.reset();
});
addEventListener("hashchange", refresh);
poll();
