// The frame of a modal, and the confirm dialog.
import { h, newId } from "./dom.js";
import { textObject } from "./text.js";

export function dialog({ role, dismiss, submit }) {
  const [title, body, footer] = [h("h2", { id: newId() }), h("div", { class: "scroll" }), h("footer")];
  const instead = (action) => (event) => {
    event.preventDefault();
    action();
  };
  const cross = h("button", { type: "button", class: "icon", "aria-label": "Dismiss", onclick: dismiss }, "×");
  const form = h("form", { novalidate: true, onsubmit: instead(submit) }, h("header", {}, title, cross), body, footer);
  const node = h("dialog", { role, "aria-labelledby": title.id, oncancel: instead(dismiss) }, form);
  return Object.assign(node, { parts: { title, body, footer } });
}

export function confirmed(confirm) {
  return new Promise((resolve) => {
    const answer = (accepted) => () => {
      node.close();
      node.remove();
      resolve(accepted);
    };
    const node = dialog({ role: "alertdialog", dismiss: answer(false), submit: answer(true) });
    node.parts.title.append(textObject(confirm.title));
    node.parts.body.append(textObject(confirm.text));
    node.parts.footer.append(
      h("button", { type: "button", class: "button", onclick: answer(false) }, confirm.deny.text),
      h("button", { class: `button ${confirm.style ?? "primary"}` }, confirm.confirm.text),
    );
    document.body.append(node);
    node.showModal();
  });
}
