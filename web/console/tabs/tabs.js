import { Events } from "../events/events.js";
import { DeadLetters } from "./dead_letters.js";
import { Erasures } from "./erasures.js";
import { Loads } from "./loads.js";
import { Outputs } from "./outputs.js";
import { Overview } from "./overview.js";
import { Push } from "./push.js";
import { Queries } from "./queries.js";
import { States } from "./states.js";
import { TopologyTab } from "./topology.js";

/**
 * The views of a job, in order. Each is at #/jobs/NAME/PATH.
 * @type {{path: string, label: string, view: (props: TabProps) => Children, needs?: import("../core/access.js").Need, needsNoPlan?: boolean}[]}
 */
export const tabs = [
  { path: "overview", label: "Overview", view: Overview },
  { path: "states", label: "States", view: States },
  { path: "events", label: "Events", view: Events },
  { path: "outputs", label: "Outputs", view: Outputs },
  { path: "queries", label: "Queries", view: Queries },
  { path: "dead-letters", label: "Dead letters", view: DeadLetters },
  { path: "push", label: "Push", view: Push, needs: "push" },
  { path: "loads", label: "Loads", view: Loads, needs: "admin" },
  { path: "erasures", label: "Erasures", view: Erasures, needs: "admin" },
  // A job that the server cannot run has no plan, and this is where it is mended.
  { path: "topology", label: "Topology", view: TopologyTab, needsNoPlan: true },
];
