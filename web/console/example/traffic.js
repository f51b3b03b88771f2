const customers = ["alder", "birch", "cedar", "dogwood", "elm", "fir", "ginkgo", "hazel", "ironwood", "juniper", "katsura", "larch"];
const routes = ["/chat", "/search", "/embed", "/summarise", "/translate"];

/** What a token costs on each route. */
export const prices = routes.map((route, i) => ({ route, price: `0.0000${i + 2}` }));

/**
 * Picks the earlier names more often.
 * @param {string[]} names
 */
const pick = (names) => names[Math.floor(names.length * Math.random() ** 2)];

/**
 * Makes up the requests of one second, at a rate that swells and ebbs.
 * @param {number} second since the epoch
 */
export function requestsAt(second) {
  const rate = 12 + 5 * Math.sin(second / 300) + 2.5 * Math.sin(second / 83) + 4 * Math.random();
  return Array.from({ length: Math.round(rate) }, () => ({
    time: new Date(second * 1000).toISOString(),
    customer: pick(customers),
    route: pick(routes),
    tokens: Math.ceil(-400 * Math.log(1 - Math.random())),
    ms: Math.round(200 - 2200 * Math.log(1 - Math.random())) / 10,
  }));
}
