// Draws a block. `source` says where it stands: `address` (a message or a view), and in a view its `state`.
import { confirmed } from "./dialogs.js";
import { h, newId } from "./dom.js";
import { INPUTS } from "./inputs.js";
import { send } from "./session.js";
import { isWebUrl, markdown, richText, textObject } from "./text.js";

// The page loads nothing from outside, so an image is shown by its description.
const image = (each) => h("span", { class: "image", role: "img", "aria-label": each.alt_text }, each.alt_text);

function valueOf(element, block, source) {
  const drafts = source.address.drafts;
  if (drafts && block.block_id in drafts) return drafts[block.block_id];
  const state = source.state?.values[block.block_id]?.[element.action_id];
  const [, value] = Object.entries(state ?? element).find(([key]) => /^(initial_|selected_|value$)/.test(key)) ?? [];
  return value;
}

function control(element, block, source, labelling) {
  if (element.type === "image") return image(element);
  const target = { ...source.address, block: block.block_id, action: element.action_id };
  const act = async (value) => {
    if (element.confirm && !(await confirmed(element.confirm))) return;
    const url = element.url ?? value?.url;
    if (isWebUrl(url)) window.open(url, "_blank", "noreferrer");
    await send({ do: "act", ...target, value });
  };
  if (element.type === "button") {
    const attributes = { type: "button", class: `button ${element.style ?? ""}`, "aria-label": element.accessibility_label };
    return h("button", { ...attributes, onclick: () => act() }, textObject(element.text));
  }
  const dispatches = block.type !== "input" || block.dispatch_action;
  return INPUTS[element.type](element, {
    label: element.placeholder?.text ?? "More",
    ...labelling,
    dispatches,
    value: valueOf(element, block, source),
    search: async (value) => (await send({ do: "search", ...target, value })).options ?? [],
    change(value) {
      if (source.address.drafts && block.type === "input") source.address.drafts[block.block_id] = value;
      if (dispatches) act(value);
    },
  });
}

const BLOCKS = {
  header: (block) => h("h3", {}, textObject(block.text)),
  divider: () => h("hr"),
  context: (block) => block.elements.map((each) => (each.type === "image" ? image(each) : textObject(each))),
  image: (block) => [block.title && h("small", {}, textObject(block.title)), image(block)],
  rich_text: richText,
  markdown: (block) => markdown(block.tree),
  actions: (block, source) => block.elements.map((element) => control(element, block, source)),
  section(block, source) {
    const fields = block.fields && h("div", { class: "fields" }, block.fields.map(textObject));
    const accessory = block.accessory && control(block.accessory, block, source);
    return [h("div", { class: "words" }, block.text && textObject(block.text), fields), accessory];
  },
  table(block) {
    const cell = (tag) => (content, column) =>
      h(tag, { class: block.column_settings?.[column]?.align }, richText(content));
    return h("table", {}, block.rows.map((row, index) => h("tr", {}, row.map(cell(index ? "td" : "th")))));
  },
  input(block, source) {
    const labelling = { id: newId(), describedBy: newId(), label: block.label.text };
    const label = h("label", { for: labelling.id }, textObject(block.label));
    return [
      h("div", { class: "label" }, label, block.optional && h("span", {}, " (optional)")),
      control(block.element, block, source, labelling),
      h("div", { class: "error", role: "alert", id: labelling.describedBy }),
      block.hint && h("small", {}, textObject(block.hint)),
    ];
  },
};

export const drawBlock = (block, source) =>
  h("div", { class: `block ${block.type}-block`, "data-block": block.block_id }, BLOCKS[block.type](block, source));
