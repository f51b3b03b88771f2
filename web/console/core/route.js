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

/**
 * Changes the URL's parameters, and removes the empty ones.
 * @param {Record<string, string>} changes
 */
export function setParams(changes) {
  const { parts, params } = current();
  for (const [name, value] of Object.entries(changes)) {
    if (value) params.set(name, value);
    else params.delete(name);
  }
  location.replace(href(...parts) + (params.size ? `?${params}` : ""));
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
