// The dependency graph, in columns, with dependencies to the left of their dependents.
import { h } from "./dom.js";
import * as p from "./parts.js";

const [WIDTH, HEIGHT, COLUMN_STEP, ROW_STEP, MARGIN] = [200, 50, 330, 66, 16];
const MAX_NODES = 400;

export function graph(data, { query }) {
  if (!data.nodes.length)
    return [p.empty("Nothing to draw yet", "Sources, deployables and what they need appear here.")];
  const hits = data.nodes.flatMap((n, i) => (p.matches(query, `${n.kind}/${n.name}`, n.namespace) ? [i] : []));
  const chosen = [...new Set([...reachable(hits, data.edges, 0, 1), ...reachable(hits, data.edges, 1, 0)])];
  if (!chosen.length) return [p.empty("Nothing matches", "Try another name or kind.")];
  const shown = new Set(chosen.slice(0, MAX_NODES));
  const edges = data.edges.filter(([a, b]) => shown.has(a) && shown.has(b));
  const positions = layOut(
    [...shown].sort((a, b) => a - b),
    edges,
  );
  const all = [...positions.values()];
  const size = {
    width: Math.max(...all.map(([x]) => x)) + WIDTH + MARGIN,
    height: Math.max(...all.map(([, y]) => y)) + HEIGHT + MARGIN,
  };
  const note =
    chosen.length > MAX_NODES
      ? `the first ${MAX_NODES} of ${chosen.length}; search to narrow them`
      : "Arrows lead from a dependency to its dependents. Dashed ones carry outputs.";
  const tip = h(
    "marker",
    { id: "tip", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" },
    h("path", { d: "M0 0L8 4L0 8z" }),
  );
  const drawing = h(
    "svg",
    { ...size, role: "group", "aria-label": "The dependency graph" },
    h("defs", null, tip),
    h(
      "g",
      null,
      edges.map(([a, b, label]) => edge(positions.get(a), positions.get(b), label)),
    ),
    h(
      "g",
      null,
      [...positions].map(([index, position]) => node(data.nodes[index], position)),
    ),
  );
  return [
    h("div.title", null, h("h1", null, "Dependencies"), h("span.muted", null, note)),
    h("div.graph", { tabindex: 0 }, drawing),
  ];
}

function reachable(start, edges, from, to) {
  const next = Map.groupBy(edges, (e) => e[from]);
  const found = new Set(start);
  for (const index of found) for (const e of next.get(index) ?? []) found.add(e[to]);
  return found;
}

function layOut(nodes, edges) {
  const needs = Map.groupBy(edges, (e) => e[1]);
  const before = (index) => (needs.get(index) ?? []).map((e) => e[0]);
  const depths = new Map();
  const depthOf = (index) => {
    if (!depths.has(index)) {
      depths.set(index, 0); // This ends the recursion in a cycle.
      depths.set(index, Math.max(0, ...before(index).map((other) => depthOf(other) + 1)));
    }
    return depths.get(index);
  };
  // Put a node with no dependencies just left of its first dependent, to keep its arrows short.
  nodes.forEach(depthOf);
  for (const [index, leaving] of Map.groupBy(edges, (e) => e[0])) {
    if (!needs.has(index)) depths.set(index, Math.max(0, Math.min(...leaving.map((e) => depthOf(e[1]))) - 1));
  }
  const positions = new Map();
  for (const [depth, column] of [...Map.groupBy(nodes, depthOf)].sort(([a], [b]) => a - b)) {
    const preferredY = (index) => {
      const known = before(index).filter((other) => positions.has(other));
      return known.length ? known.reduce((sum, other) => sum + positions.get(other)[1], 0) / known.length : MARGIN;
    };
    let y = MARGIN - ROW_STEP;
    for (const [index, wanted] of column.map((i) => [i, preferredY(i)]).sort((a, b) => a[1] - b[1])) {
      y = Math.max(y + ROW_STEP, wanted);
      positions.set(index, [MARGIN + depth * COLUMN_STEP, y]);
    }
  }
  return positions;
}

function edge([ax, ay], [bx, by], label) {
  const [x1, y1, x2, y2] = [ax + WIDTH, ay + HEIGHT / 2, bx, by + HEIGHT / 2];
  // Curve an edge that skips a column, so that it does not run behind the nodes there.
  const bend = x2 - x1 > COLUMN_STEP && Math.abs(y2 - y1) < HEIGHT ? HEIGHT : 0;
  const d = `M${x1} ${y1}C${x1 + 50} ${y1 + bend} ${x2 - 50} ${y2 + bend} ${x2} ${y2}`;
  const classes = (label ? ".outputs" : "") + (x2 - x1 > COLUMN_STEP ? ".far" : "");
  return h(`path.edge${classes}`, { d, "marker-end": "url(#tip)" });
}

function node(o, [x, y]) {
  const tone = p.toneOf(o.state);
  const name = o.name.length > 20 ? `${o.name.slice(0, 19)}…` : o.name;
  return h(
    `a.node.${tone}`,
    { svg: true, href: p.hrefOf(o), transform: `translate(${x} ${y})` },
    h("title", null, `${o.kind}/${o.name} in ${o.namespace}: ${o.state}. ${o.message}`),
    h("rect", { width: WIDTH, height: HEIGHT, rx: 8 }),
    h("text.mark", { x: 12, y: 31 }, p.MARKS[tone]),
    h("text.type", { x: 34, y: 19 }, o.kind),
    h("text", { x: 34, y: 37 }, name),
  );
}
