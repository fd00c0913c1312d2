// Slack's kinds of text: plain, mrkdwn, rich text and Markdown.
import { formatDate } from "./dates.js";
import { h } from "./dom.js";
import { session } from "./session.js";

const EMOJI = new Map(Object.entries({
  alarm_clock: "⏰", bell: "🔔", heavy_check_mark: "✔️", hourglass: "⌛", hourglass_flowing_sand: "⏳", lock: "🔒",
  no_entry: "⛔", no_entry_sign: "🚫", rocket: "🚀", tada: "🎉", warning: "⚠️", white_check_mark: "✅", x: "❌",
}));
const emoji = (name) => EMOJI.get(name) ?? `:${name}:`;
const withEmoji = (text) => text.replace(/:([a-z0-9_+-]+):/g, (_, name) => emoji(name));
const unescaped = (text) => text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");

export const isWebUrl = (url) => /^(https?:\/\/|mailto:)/i.test(url);
const link = (url, label) =>
  isWebUrl(url) ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, label) : h("span", {}, label);
const mention = (text, forReader) => h("span", { class: forReader ? "mention mine" : "mention" }, text);
const user = (id) => mention(`@${session.screen.people[id]?.name ?? id}`, id === session.screen.me);
const group = (id) => mention(`@${session.screen.groups[id] ?? id}`);
const channel = (id) => mention(`#${session.screen.channels.find((each) => each.id === id)?.name ?? "private"}`);

export function textObject(text) {
  if (text.type === "mrkdwn") return mrkdwn(text.text);
  return h("span", { class: "text" }, text.emoji === false ? text.text : withEmoji(text.text));
}

export function mrkdwn(source) {
  const parts = source.split(/```\n?([^]+?)```\n?|^(?:&gt;|>) ?(.*)\n?/m);
  const draw = [inline, (code) => h("pre", {}, unescaped(code)), (quote) => h("blockquote", {}, inline(quote))];
  return h("span", { class: "text" }, parts.map((part, index) => part && draw[index % 3](part)));
}

const MARKUP = /<([^<>\n]+)>|`([^`\n]+)`|(?<![\p{L}\p{N}])([*_~])((?:<[^<>\n]+>|[^<\n])+?)\3(?![\p{L}\p{N}])/gu;
const EMPHASIS = { "*": "strong", _: "em", "~": "s" };

function inline(source) {
  const nodes = [];
  let position = 0;
  for (const found of source.matchAll(MARKUP)) {
    const [whole, brackets, code, mark, marked] = found;
    nodes.push(withEmoji(unescaped(source.slice(position, found.index))));
    if (brackets) nodes.push(bracketed(brackets));
    else nodes.push(code ? h("code", {}, unescaped(code)) : h(EMPHASIS[mark], {}, inline(marked)));
    position = found.index + whole.length;
  }
  return [...nodes, withEmoji(unescaped(source.slice(position)))];
}

function bracketed(inside) {
  const [target, ...rest] = unescaped(inside).split("|");
  const label = rest.join("|");
  const [kind, argument, template, url] = target.split("^");
  if (kind === "!date") return template && /^\d+$/.test(argument) ? link(url, formatDate(+argument, template)) : label;
  if (kind === "!subteam") return group(argument);
  if (target[0] === "!") return mention(`@${target.slice(1)}`, true);
  if (target[0] === "@") return user(target.slice(1));
  if (target[0] === "#") return channel(target.slice(1));
  return link(target, label || target);
}

const STYLE_TAGS = { code: "code", bold: "strong", italic: "em", strike: "s", underline: "u" };
const inside = (parent) => parent.elements.map(richText);
const RICH = {
  text: (each) => each.text,
  link: (each) => link(each.url, each.text ?? each.url),
  user: (each) => user(each.user_id),
  usergroup: (each) => group(each.usergroup_id),
  channel: (each) => channel(each.channel_id),
  broadcast: (each) => mention(`@${each.range}`, true),
  date: (each) => link(each.url, formatDate(each.timestamp, each.format)),
  emoji: (each) => emoji(each.name),
  raw_text: (each) => each.text,
  rich_text: (each) => h("div", { class: "text" }, inside(each)),
  rich_text_section: (each) => h("div", {}, inside(each)),
  rich_text_quote: (each) => h("blockquote", {}, inside(each)),
  rich_text_preformatted: (each) => h("pre", {}, inside(each)),
  rich_text_list(each) {
    const items = inside(each).map((item) => h("li", {}, item));
    const list = h(each.style === "ordered" ? "ol" : "ul", { start: (each.offset ?? 0) + 1 }, items);
    list.style.marginLeft = `${(each.indent ?? 0) * 1.5}em`;
    return each.border ? h("blockquote", {}, list) : list;
  },
};

export function richText(element) {
  const tags = Object.entries(STYLE_TAGS).filter(([style]) => element.style?.[style] === true);
  return tags.reduce((node, [, tag]) => h(tag, {}, node), RICH[element.type](element));
}

export function markdown(node) {
  if (typeof node === "string") return node;
  const children = node.children.map(markdown);
  return node.tag === "a" ? link(node.href, children) : h(node.tag, {}, children);
}
