// The matrix of releases by clusters, and the list of all objects.
import { h } from "./dom.js";
import * as p from "./parts.js";

const LISTED = 300;
const CONNECTIVITY = { up: "reachable", down: "unreachable", provisioning: "provisioning", unknown: "new" };

// Only rows this close to the visible ones get cells, because laying out thousands takes over a second.
export const NEAR = 50;

export function fleet(data, { query, trouble, firstRow }) {
  const others = data.unhealthy.filter((o) => p.matches(query, o.kind, o.name, o.message));
  const rest = others.length > 0 && p.card("Needs attention, outside the fleet", p.objectTable(others));
  if (!data.sequences.length) {
    const next = data.others
      ? [h("a", { href: "#/objects" }, `See the ${p.count(data.others, "deployable")}`), " that stand alone."]
      : p.prose("Run `sealane init` in your repository to write a starter.");
    const what = "A RolloutSequence orders your Clusters into stages, and a FleetRelease deploys to them. ";
    return [p.empty("No fleet yet", what, next), rest];
  }
  return [data.sequences.map((each) => sequence(each, query, trouble, firstRow)), rest];
}

function sequence(s, query, trouble, firstRow) {
  const clusters = s.stages.reduce((sum, stage) => sum + stage.clusters.length, 0);
  const size = [p.count(clusters, "cluster"), p.count(s.releases.length, "release")].join(" · ");
  return h(
    "section.sequence",
    null,
    h(
      "div.title",
      null,
      h("h1", null, h("a", { href: p.hrefOf(s) }, s.title || s.name)),
      h("span.muted", null, `${s.namespace} · ${size}`),
      h("button.toggle", { "data-trouble": "", "aria-pressed": String(trouble) }, "Only trouble"),
    ),
    h(
      "div",
      null,
      s.warnings.map((text) => h("p.note.held", null, p.prose(text))),
    ),
    h("div.rollouts", null, s.rollouts.filter((r) => p.matches(query, r.name)).map(rollout)),
    matrix(s, query, trouble, firstRow(p.pathOf(s))),
  );
}

function rollout(r) {
  const wait = r.waitingFor;
  const soaking = wait?.reason === "Soak";
  const steps = r.stages.map(([name, state]) =>
    h(`li.${p.toneOf(p.titled(state))}`, { title: `${name}: ${state.toLowerCase()}` }),
  );
  return h(
    "a.rollout",
    { href: p.hrefOf(r) },
    h(
      "div",
      null,
      h("strong", null, r.name),
      h("code", null, r.revision),
      p.badge(wait?.reason === "Approval" ? "Approval" : r.state),
    ),
    r.subject && h("p.subject", null, r.subject),
    h("ol.steps", { "aria-hidden": true }, steps),
    h("p.clip", null, soaking ? [`${wait.message}, and ends `, p.moment(wait.until)] : p.prose(r.message)),
  );
}

function matrix(s, query, trouble, first) {
  // A search filters the releases if it matches any, and otherwise the clusters.
  const named = query ? s.releases.filter((r) => p.matches(query, r.name)) : [];
  const releases = named.length ? named : s.releases;
  const isUnhealthy = (c) =>
    c.connectivity !== "up" || releases.some((r) => ["bad", "held"].includes(p.toneOf(r.cells[c.name]?.[0])));
  const groups = s.stages
    .map((stage, index) => {
      const found = (c) => named.length || p.matches(query, c.name, stage.name, c.version);
      return { ...stage, index, shown: stage.clusters.filter((c) => found(c) && (!trouble || isUnhealthy(c))) };
    })
    .filter((stage) => stage.shown.length || !(query || trouble));
  if (!groups.length) {
    if (trouble && !query) return p.empty("No trouble", "Every cluster answers, and nothing has failed or waits.");
    return query ? p.empty("Nothing matches", `No cluster or release here is like “${query}”.`) : h("div");
  }
  const head = (r) =>
    h(
      "th",
      { scope: "col" },
      h("a", { href: p.hrefOf(r), title: r.message }, h(`i.dot.${p.toneOf(r.state)}`), r.name),
      h("small", null, r.childKind),
    );
  let row = 0;
  const isNear = () => Math.abs(row++ - first - NEAR / 2) <= NEAR;
  return h(
    "div.matrix",
    { "data-of": p.pathOf(s), tabindex: 0, role: "region", "aria-label": `Releases by clusters in ${s.name}` },
    h(
      "table",
      null,
      h("thead", null, h("tr", null, h("th", { scope: "col" }, "Cluster"), releases.map(head), h("td"))),
      groups.map((stage) => group(s.namespace, stage, releases, isNear)),
    ),
  );
}

function group(namespace, stage, releases, isNear) {
  const soak = /^0s?$/.test(stage.soak) ? "" : ` · soak ${stage.soak}`;
  const facts = h("span.muted", null, p.count(stage.clusters.length, "cluster") + soak);
  const label = h("div", null, h("b", null, stage.index + 1), stage.name, facts);
  const rows = stage.shown.map((cluster) => {
    const href = p.hrefOf({ kind: "Cluster", namespace, name: cluster.name });
    const note = cluster.connectivity === "up" ? cluster.version : CONNECTIVITY[cluster.connectivity];
    const name = h("a", { href }, h(`i.dot.${p.toneOf(cluster.connectivity)}`), cluster.name);
    const placeholder = () => releases.length > 0 && h("td", { colspan: releases.length }, h("span.far", null, "…"));
    const cells = isNear() ? releases.map((release) => cell(release, cluster.name)) : placeholder();
    return h("tr", null, h("th", { scope: "row" }, name, h("small", null, note)), cells, h("td"));
  });
  const heading = h("th", { colspan: releases.length + 2, scope: "rowgroup" }, label);
  return h("tbody", null, h("tr.stage", null, heading), rows);
}

function cell(release, cluster) {
  const [state, revision, behind] = release.cells[cluster] ?? [];
  if (!state) return h("td");
  if (state === "None") return h("td.muted", null, "not yet");
  const tone = p.toneOf(state);
  const child = { kind: release.childKind, namespace: release.namespace, name: `${release.name}-${cluster}` };
  const title = `${release.name} on ${cluster}: ${state}${behind ? ", with a newer revision to come" : ""}`;
  // Tab stops once in each row. The arrow keys reach the cells.
  const attributes = { href: p.hrefOf(child), title, tabindex: -1 };
  return h(
    "td",
    null,
    h(`a.cell.${tone}${behind ? ".behind" : ""}`, attributes, `${p.MARKS[tone]} ${revision || state}`),
  );
}

export function objects(data, { query, trouble }) {
  if (!data.objects.length) {
    return [p.empty("Nothing here yet", p.prose("Run `sealane init` in your repository to write a starter."))];
  }
  const isUnhealthy = (o) => ["bad", "held"].includes(p.toneOf(o.state));
  const found = data.objects
    .filter((o) => p.matches(query, `${o.kind}/${o.name}`, o.namespace, o.state, o.revision, o.message))
    .filter((o) => !trouble || isUnhealthy(o))
    .sort((a, b) => isUnhealthy(b) - isUnhealthy(a));
  const size = found.length > LISTED ? `the first ${LISTED} of ${found.length}; search to narrow them` : found.length;
  const manyNamespaces = new Set(data.objects.map((o) => o.namespace)).size > 1;
  return [
    h(
      "div.title",
      null,
      h("h1", null, "Objects"),
      h("span.muted", null, size),
      h("button.toggle", { "data-trouble": "", "aria-pressed": String(trouble) }, "Only trouble"),
    ),
    found.length
      ? h("section.card", null, p.objectTable(found.slice(0, LISTED), manyNamespaces))
      : p.empty("Nothing matches", "Try another name, kind, state or revision."),
  ];
}
