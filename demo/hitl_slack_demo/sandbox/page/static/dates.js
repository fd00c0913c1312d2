// Moments in the time zone of the person who is reading.
import { session } from "./session.js";

export const zone = () => session.screen.people[session.screen.me].zone;
const format = (seconds, options, locale = "en-US") =>
  new Date(seconds * 1000).toLocaleString(locale, { ...options, timeZone: zone() });

// Swedish dates are written as ISO 8601's are.
export const wallClock = (seconds) => format(seconds, {}, "sv-SE").slice(0, 16).replace(" ", "T");

// NaN for a time that the zone does not have, such as one in the hour that is skipped in spring.
export function fromWallClock(text) {
  const asUtc = (wall) => Date.parse(`${wall}Z`) / 1000;
  const closer = (guess) => guess + asUtc(text) - asUtc(wallClock(guess));
  // Twice, because the first guess may fall across a change of the clocks.
  const seconds = closer(closer(asUtc(text)));
  return wallClock(seconds) === text ? seconds : NaN;
}

const STYLES = {
  date: { dateStyle: "long" },
  date_short: { dateStyle: "medium" },
  date_long: { dateStyle: "full" },
  date_slash: { day: "2-digit", month: "2-digit", year: "numeric" },
  time: { timeStyle: "short" },
  time_secs: { timeStyle: "medium" },
};
const UNITS = Object.entries({ day: 86400, hour: 3600, minute: 60 });
const relative = new Intl.RelativeTimeFormat("en-US", { numeric: "auto" });

export function formatDate(seconds, template) {
  const now = Date.now() / 1000;
  const day = (moment) => wallClock(moment).slice(0, 10);
  const daysAway = (Date.parse(day(seconds)) - Date.parse(day(now))) / 86400000;
  return template.replace(/\{(\w+?)(_pretty)?\}/g, (whole, token, pretty) => {
    if (token === "date_num") return day(seconds);
    if (token === "ago") {
      const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds - now) >= size) ?? UNITS.at(-1);
      return relative.format(Math.round((seconds - now) / size), unit);
    }
    if (pretty && Math.abs(daysAway) <= 1) return relative.format(daysAway, "day");
    return Object.hasOwn(STYLES, token) ? format(seconds, STYLES[token]) : whole;
  });
}
