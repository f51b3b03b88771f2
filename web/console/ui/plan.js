import { Graph, layout } from "@dagrejs/dagre";
import { useLayoutEffect, useMemo } from "preact/hooks";
import { count, plural } from "../core/format.js";
import { useWidth } from "../core/hooks.js";
import { html } from "../core/html.js";
import { describeConnector } from "./connectors.js";
import { describeStep } from "./step.js";
import { ViewOperators } from "./view_plan.js";

// In pixels, as in the style sheet.
const [headHeight, streamHeight, stepHeight, labelHeight, connectorHeight, letterWidth] = [36, 24, 42, 40, 70, 7];

/** @typedef {{x: number, y: number}} Point */
/** @typedef {ReturnType<typeof describeStep> & {path: string, opens: boolean}} Step */

/** @typedef {{plan: Plan, definition: Tuple, counts?: Map<string, StepCounts>}} PlanProps */

/**
 * Shows the operators of each view, and under them the stages.
 * @param {PlanProps} props
 */
export const WholePlan = (props) => html`
  ${props.plan.views?.map((view) => html`<${ViewOperators} view=${view} />`)}
  <${PlanGraph} ...${props} />`;

/**
 * Draws the stages from left to right where that fits, and else from the top down.
 * @param {PlanProps} props
 */
function PlanGraph({ plan, definition, counts }) {
  const { ref, width } = useWidth();
  const drawing = useMemo(() => {
    const tries = /** @type {const} */ ([["LR", 400], ["LR", 310], ["TB", 400], ["TB", 290], ["TB", 240]]);
    const all = tries.map(([direction, boxWidth]) => arrange(plan, definition, direction, boxWidth));
    return all.find((one) => one.width <= width) ?? all[all.length - 1];
  }, [plan, definition, width]);
  useLayoutEffect(() => {
    ref.current?.scrollTo((drawing.width - width) / 2, 0);
  }, [drawing.width, width]);
  return html`
    <div class="plan" ref=${ref} role="region" aria-label="The plan's stages" tabindex="0">
      <div class="canvas" style=${{ width: `${drawing.width}px`, height: `${drawing.height}px` }}>
        <svg aria-hidden="true">
          <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto"><path d="M0 0 8 4 0 8z" /></marker>
          ${drawing.arrows.map((points) => html`<path class="edge" d=${curve(points)} marker-end="url(#arrow)" />`)}
        </svg>
        ${drawing.stages.map((stage) => html`<${StageBox} ...${stage} counts=${counts} />`)}
        ${drawing.connectors.map((connector) => html`<${ConnectorBox} ...${connector} />`)}
        ${drawing.edges.map(({ edge, box }) => html`
          <p class="grouping" style=${box} title=${edge.key?.join(", ")}>
            <span class="unseen">From stage ${edge.from} to stage ${edge.to}: </span>
            <span>${edge.grouping}</span>${edge.key && html`<code>${edge.key.join(", ")}</code>`}
          </p>`)}
      </div>
    </div>`;
}

/** @param {Plan} plan @param {Tuple} definition @param {"LR" | "TB"} rankdir @param {number} width of a stage */
function arrange(plan, definition, rankdir, width) {
  const graph = new Graph({ multigraph: true }).setGraph({ rankdir, nodesep: 20, ranksep: 52 });
  const stages = plan.stages.map((stage) => ({ stage, steps: stepsOf(stage, definition) }));
  for (const { stage, steps } of stages) {
    const height = steps.reduce((sum, { opens }) => sum + stepHeight + (opens ? streamHeight : 0), headHeight + 8);
    graph.setNode(String(stage.id), { width, height });
  }
  const edges = plan.edges.map((edge, i) => ({ edge, id: { v: String(edge.from), w: String(edge.to), name: String(i) } }));
  for (const { edge, id } of edges.toReversed()) {
    const letters = Math.min(26, Math.max(edge.grouping.length, edge.key?.join(", ").length ?? 0));
    graph.setEdge(id, { width: letters * letterWidth + 16, height: labelHeight, labelpos: "c" });
  }
  const connectors = plan.connectors ?? [];
  for (const [i, { from, stage }] of connectors.entries()) {
    const [own, other] = [`connector ${i}`, String(stage)];
    graph.setNode(own, { width: Math.min(width, 240), height: connectorHeight });
    if (stage !== undefined) graph.setEdge(from ? { v: other, w: own } : { v: own, w: other }, {});
  }
  layout(graph);
  return {
    width: graph.graph().width,
    height: graph.graph().height,
    stages: stages.map((one) => ({ ...one, box: boxOf(graph.node(String(one.stage.id))) })),
    edges: edges.map(({ edge, id }) => ({ edge, box: boxOf(graph.edge(id)) })),
    connectors: connectors.map((connector, i) => ({ connector, box: boxOf(graph.node(`connector ${i}`)) })),
    arrows: graph.edges().map((id) => graph.edge(id).points),
  };
}

/** @param {Stage} stage @param {Tuple} definition @returns {Step[]} */
function stepsOf(stage, definition) {
  const steps = stage.steps.map((path) => ({ path, ...describeStep(definition, path) }));
  const streams = Map.groupBy(steps, ({ owner }) => owner);
  return [...streams.values()].flatMap((run) => run.map((step, i) => ({ ...step, opens: i === 0 })));
}

/** @param {Point & {width: number, height: number}} centred */
const boxOf = ({ x, y, width, height }) => ({ left: `${x - width / 2}px`, top: `${y - height / 2}px`, width: `${width}px`, height: `${height}px` });

/**
 * Rounds the corners of a line through some points.
 * @param {Point[]} points
 */
function curve([first, ...rest]) {
  const parts = rest.map(({ x, y }, i) => (rest[i + 1] ? `Q${x} ${y} ${(x + rest[i + 1].x) / 2} ${(y + rest[i + 1].y) / 2}` : `L${x} ${y}`));
  return `M${first.x} ${first.y}${parts.join("")}`;
}

/** @param {{stage: Stage, steps: Step[], box: object, counts?: Map<string, StepCounts>}} props */
const StageBox = ({ stage, steps, box, counts }) => html`
  <section class="stage" style=${box}>
    <header><h3>Stage ${stage.id}</h3><span class="muted">${plural(stage.parallelism, "partition")}</span></header>
    ${steps.map(({ path, opens, owner, from, kind, detail }) => html`
      ${opens && html`<h4>${owner}${from && html` <span class="faint">from ${from}</span>`}</h4>`}
      <div class="step" title="${path}\n${detail}">
        <div><b>${kind}</b><${Counts} counts=${counts?.get(path)} /></div>
        <code>${detail}</code>
      </div>`)}
  </section>`;

/** @param {{connector: ConnectorPlan, box: object}} props */
const ConnectorBox = ({ connector, box }) => html`
  <section class="stage connector" style=${box} title="${describeConnector(connector)}, on the connection ${connector.connection}">
    <header><h3>${connector.from ? "Sink" : "Source"} ${connector.name}</h3><span class="muted">${connector.kind}</span></header>
    <code>${describeConnector(connector)}</code>
  </section>`;

/** @param {{counts?: StepCounts}} props */
const Counts = ({ counts }) =>
  counts && html`
    <span class="counts">
      ${count(counts.in)}<span class="unseen"> in,</span><span class="faint" aria-hidden="true"> → </span>
      ${count(counts.out)}<span class="unseen"> out</span>
      ${counts.failed > 0 && html` <span class="failures">${count(counts.failed)} failed</span>`}
    </span>`;
