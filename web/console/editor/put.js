// Puts an edited topology, without undoing what someone else has done meanwhile.

import { getTopology, putTopology } from "../core/api.js";
import { hasStatus, Problem } from "../core/request.js";

/** @import { Options } from "../core/request.js" */

/**
 * @typedef {object} Basis What an edit began from.
 * @property {number} id The job's.
 * @property {string} etag
 * @property {string} document The text that was stored then.
 * @property {string} [sent] The text that has since been put from here. A rebuild stores it only when it ends.
 */

/** @param {Topology} stored @returns {Basis} */
export const basisOf = ({ job, etag, document }) => ({ id: job.id, etag, document });

/**
 * Replaces the basis or, with none, creates the topology. It throws a 412 if that would undo someone else's work.
 * @param {string} name @param {string} text @param {Basis | undefined} basis @param {Options} options
 * @returns {Promise<Update>}
 */
export async function put(name, text, basis, options) {
  try {
    return await putTopology(name, text, basis?.etag, options);
  } catch (error) {
    // The list of losses in a 409 makes sense only within its detail.
    if (error instanceof Problem && error.status === 409) throw new Problem(409, error.message);
    if (!hasStatus(error, 412)) throw error;
    if (!basis) throw new Problem(412, `There is a job named ${name} already: choose another name.`);
    const etag = await renew(name, basis, options.signal);
    if (etag === basis.etag) throw error;
    return put(name, text, { ...basis, etag }, options);
  }
}

/**
 * Returns the present ETag if only rebuilds have changed it, which leave a text that the user knows.
 * @param {string} name @param {Basis} basis @param {AbortSignal} [signal]
 */
async function renew(name, { id, document, sent }, signal) {
  const now = await getTopology(name, signal);
  if (now.job.id !== id || ![document, sent].includes(now.document)) throw new Problem(412, "Someone else has updated this topology.");
  if (now.job.status === "rebuilding") throw new Problem(412, "A rebuild has begun meanwhile, which this would end. Wait until it is done.");
  return now.etag;
}
