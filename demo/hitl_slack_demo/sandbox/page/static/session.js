// Where the reader is, what the server last showed them, and the calls that change either.
import { byId } from "./dom.js";

const POLL_MILLISECONDS = 300;
const TROUBLE_MILLISECONDS = 8000;

export const session = { screen: null, draw: null };
export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const linkTo = (changes) =>
  `#${new URLSearchParams(Object.entries({ ...place(), ...changes }).filter(([, value]) => value))}`;
export const go = (changes) => (location.hash = linkTo(changes));

let latestRequest = 0;
let drawn = {};
export async function refresh() {
  const [request, hash] = [++latestRequest, location.hash];
  const since = drawn.hash === hash ? drawn.version : "";
  const response = await fetch(`/page/screen?${new URLSearchParams({ ...place(), since })}`);
  const screen = response.status === 200 ? await response.json() : null;
  if (!screen || request !== latestRequest) return;
  drawn = { hash, version: screen.version };
  session.screen = screen;
  session.draw(screen);
}

export async function poll() {
  await refresh().catch((error) => complain(`The sandbox cannot be shown: ${error.message}`));
  setTimeout(poll, POLL_MILLISECONDS);
}

export async function send(deed) {
  const response = await fetch("/page/do", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ person: session.screen.me, ...deed }),
  });
  const result = await response.json();
  if (result.trouble) complain(result.trouble);
  await refresh();
  return result;
}

let hiding;
function complain(text) {
  const note = byId("trouble");
  note.textContent = text;
  note.togglePopover(true);
  clearTimeout(hiding);
  hiding = setTimeout(() => note.togglePopover(false), TROUBLE_MILLISECONDS);
}
