// A person's stack of modals. Those underneath stay in the page, closed, with what was typed in them.
import { drawBlock } from "./blocks.js";
import { dialog } from "./dialogs.js";
import { byId, h, sync } from "./dom.js";
import { send } from "./session.js";

const close = (everything) => () => send({ do: "close", everything });

function newModal(view) {
  const address = { view: view.id, drafts: Object.create(null) };
  const submit = async () => {
    if (![...node.querySelectorAll("[data-picker]")].every((picker) => picker.reportValidity())) return;
    await send({ do: "submit", ...address });
    node.querySelector(".invalid")?.scrollIntoView({ block: "nearest" });
  };
  const node = Object.assign(dialog({ dismiss: close(true), submit }), { address });
  return node;
}

function update(node, view) {
  const { title, body, footer } = node.parts;
  const { address } = node;
  title.textContent = view.title.text;
  for (const id in address.drafts) if (!Object.hasOwn(view.state.values, id)) delete address.drafts[id];
  sync(body, view.blocks, (block) => drawBlock(block, { address, state: view.state }));
  const errors = new Map(Object.entries(view.errors));
  for (const block of body.querySelectorAll(".input-block")) {
    const error = errors.get(block.dataset.block) ?? "";
    block.classList.toggle("invalid", Boolean(error));
    block.querySelector(".error").textContent = error;
  }
  const buttons = [{ text: view.close?.text ?? "Close" }, view.submit && { text: view.submit.text, submits: true }];
  sync(footer, buttons.filter(Boolean), ({ text, submits }) =>
    h("button", submits ? { class: "button primary" } : { type: "button", class: "button", onclick: close(false) }, text),
  );
}

export function drawModals(views) {
  sync(byId("modals"), views, newModal, (view) => view.id);
  [...byId("modals").children].forEach((node, index) => {
    update(node, views[index]);
    if (index < views.length - 1) node.close();
    else if (!node.open) node.showModal();
  });
}
