// What the console's token allows. The server enforces that: this only spares the user controls that would be refused.

import { getAccess } from "./api.js";
import { token } from "./request.js";

/** @typedef {"push" | "admin" | "server"} Need "server" is the scope admin of a token that is not bound to one topology. */

/** What a token allows never changes, so it is read once. @type {{secret: string | null, access?: Access}} */
let known = { secret: null };

/** @param {AbortSignal} signal */
export async function learnAccess(signal) {
  const secret = token.get();
  if (secret !== known.secret) known = { secret, access: secret ? await getAccess(signal) : undefined };
}

/**
 * Says why the token cannot do something, or returns nothing if it can.
 * @param {Need} need
 */
export function denial(need) {
  if (!known.access) return undefined;
  const { scopes, topology } = known.access;
  const scope = need === "push" ? need : "admin";
  if (!scopes.includes(scope) && !scopes.includes("admin")) return `This needs the scope ${scope}, and your token has only ${scopes.join(" and ")}.`;
  return need === "server" && topology ? `Your token is only for the topology ${topology}.` : undefined;
}

/** Says what a token that is not an admin's can do. */
export const describeLimits = () => `Your token can only ${denial("push") ? "read" : "read and push"}, so what needs another scope is disabled.`;
