// Elements that hold a value. `field` has the element's label, its value, `change(value)` and `search(text)`.
import { fromWallClock, wallClock, zone } from "./dates.js";
import { h, newId, present } from "./dom.js";
import { textObject } from "./text.js";

const optionsOf = (element) => element.options ?? element.option_groups.flatMap((group) => group.options);
const named = (field) => ({ id: field.id, "aria-label": field.label, "aria-describedby": field.describedBy });

function box(tag, attributes, element, field) {
  const node = h(tag, { class: "control", placeholder: element.placeholder?.text, ...named(field), ...attributes });
  node.value = field.value ?? "";
  node.addEventListener(field.dispatches ? "change" : "input", () => field.change(node.value || null));
  return node;
}
const typed = (attributes) => (element, field) => box("input", attributes, element, field);

// Slack's pickers can hold only a real date or time. A browser's can hold 30 February or half a time, and then reads as
// empty, so such an entry is never passed on, and stops its form from being sent.
function picker(attributes, element, field, read = (text) => text) {
  const change = (text) => {
    const value = text && read(text);
    node.setCustomValidity(Number.isNaN(value) ? `There is no such time in ${zone()}.` : "");
    if (node.validity.valid) field.change(value);
  };
  const node = box("input", { ...attributes, "data-picker": "true" }, element, { ...field, change });
  return node;
}

function menu(element, field, choose) {
  const options = optionsOf(element);
  const draw = (option) => h("option", { value: option.value }, option.text.text);
  const groups = element.option_groups?.map((group) => h("optgroup", { label: group.label.text }, group.options.map(draw)));
  const onchange = ({ target }) => choose(options.find((option) => option.value === target.value) ?? null, target);
  const prompt = h("option", { value: "" }, element.placeholder?.text ?? (element.type === "overflow" ? "⋯" : "Select"));
  return h("select", { class: `control ${element.type}`, ...named(field), onchange }, prompt, groups ?? options.map(draw));
}

function searchBox(element, field, choose) {
  const list = h("div", { class: "suggestions", role: "listbox", id: newId() });
  const attributes = { role: "combobox", autocomplete: "off", "aria-controls": list.id, ...named(field) };
  const input = h("input", { class: "control", placeholder: element.placeholder?.text ?? "Search", ...attributes });
  const show = (nodes) => {
    list.replaceChildren(...nodes);
    input.ariaExpanded = nodes.length > 0;
  };
  const draw = (option) => {
    const onclick = () => {
      show([]);
      input.value = "";
      choose(option);
    };
    return h("button", { type: "button", role: "option", onclick }, option.text.text);
  };
  const search = async () => {
    const text = input.value;
    const options = await field.search(text);
    if (input.value === text) show(options.map(draw));
  };
  input.addEventListener("input", search);
  input.addEventListener("click", search);
  return h("div", {}, input, list);
}

// Shows the chosen options above the control that adds one.
const withChips = (control, several) => (element, field) => {
  let chosen = present([field.value]);
  const chips = h("div", { class: "chips" });
  const chip = (option) => {
    const onclick = () => set(chosen.filter((each) => each !== option));
    const remove = h("button", { type: "button", "aria-label": `Remove ${option.text.text}`, onclick }, "×");
    return h("span", { class: "chip" }, option.text.text, remove);
  };
  const set = (options) => {
    chosen = options;
    chips.replaceChildren(...chosen.map(chip));
    field.change(several ? chosen : (chosen[0] ?? null));
  };
  const add = (option, select) => {
    if (select) select.value = "";
    if (option) set(several ? [...chosen.filter((each) => each.value !== option.value), option] : [option]);
  };
  chips.append(...chosen.map(chip));
  return h("div", {}, chips, control(element, field, add));
};

const marks = (type) => (element, field) => {
  const [name, chosen] = [newId(), present([field.value]).map((option) => option.value)];
  const inputs = element.options.map((option) => h("input", { type, name, checked: chosen.includes(option.value) }));
  const onchange = () => {
    const marked = element.options.filter((_, index) => inputs[index].checked);
    field.change(type === "radio" ? marked[0] : marked);
  };
  const rows = element.options.map((option, index) => {
    const description = option.description && h("small", {}, textObject(option.description));
    return h("label", { class: "mark" }, inputs[index], h("span", {}, textObject(option.text), description));
  });
  return h("div", { role: type === "radio" ? "radiogroup" : "group", ...named(field), onchange }, rows);
};

export const INPUTS = {
  plain_text_input: (element, field) => box(element.multiline ? "textarea" : "input", {}, element, field),
  number_input: typed({ inputmode: "decimal" }),
  email_text_input: typed({ type: "email" }),
  url_text_input: typed({ type: "url" }),
  datepicker: (element, field) => picker({ type: "date", max: "9999-12-31" }, element, field),
  timepicker: (element, field) => picker({ type: "time" }, element, field),
  datetimepicker(element, field) {
    const local = { ...field, value: field.value && wallClock(field.value) };
    const input = picker({ type: "datetime-local", max: "9999-12-31T23:59" }, element, local, fromWallClock);
    return h("div", {}, input, h("small", {}, `Time zone: ${zone()}`));
  },
  static_select: (element, field) => Object.assign(menu(element, field, field.change), { value: field.value?.value ?? "" }),
  overflow: (element, field) =>
    menu(element, field, (option, select) => {
      select.value = "";
      field.change(option);
    }),
  multi_static_select: withChips(menu, true),
  external_select: withChips(searchBox, false),
  multi_external_select: withChips(searchBox, true),
  radio_buttons: marks("radio"),
  checkboxes: marks("checkbox"),
};
