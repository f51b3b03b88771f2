import { useEffect, useState } from "preact/hooks";

/** @param {...string} parts */
export const href = (...parts) => `#/${parts.join("/")}`;

/** @param {...string} parts */
export function go(...parts) {
  location.hash = href(...parts);
}

function current() {
  const [path, ...query] = location.hash.split("?");
  return { parts: path.split("/").slice(1).filter(Boolean), params: new URLSearchParams(query.join("?")) };
}

/** The parameters that say which page of a list is shown: the number of its first row, and the server's cursor for it. */
export const pageParams = { from: "page-from", cursor: "page-cursor" };

/**
 * Changes the URL's parameters and removes the empty ones, as a step that Back undoes.
 * A list returns to its first page, since its rows are now others, unless `keepsPage` says that they are not.
 * @param {Record<string, string>} changes
 */
export function setParams(changes, { keepsPage = false } = {}) {
  const { parts, params } = current();
  if (!keepsPage) Object.values(pageParams).forEach((name) => params.delete(name));
  for (const [name, value] of Object.entries(changes)) {
    if (value) params.set(name, value);
    else params.delete(name);
  }
  location.hash = href(...parts) + (params.size ? `?${params}` : "");
}

/** The view that the URL names. */
export function useRoute() {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const follow = () => setRoute(current());
    follow();
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}
