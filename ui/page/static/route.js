// Where the page is. All of that is in the address's fragment, so every screen has a link.
import { Shared } from "./view.js";

/** Reads a fragment. Unlike in a query, a "+" stays as it is, since a token may have one. A name alone is "". */
export const parse = (fragment) =>
  Object.fromEntries(new URLSearchParams(fragment.replace(/^#/, "").replaceAll("+", "%2B")));

/** Returns the fragment of a place. A member that is true is a name alone, and one that is empty is left out. */
export function link(place) {
  const given = Object.entries(place).filter(([, value]) => value !== undefined && value !== "");
  return `#${given.map(([key, value]) => (value === true ? key : `${key}=${encodeURIComponent(value)}`)).join("&")}`;
}

export const route = new Shared(parse(location.hash));
addEventListener("hashchange", () => route.set(parse(location.hash)));

/** Goes to a place. With replace set, Back skips the one that is left. */
export function go(place, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", link(place));
  route.set(parse(location.hash));
}
