// Components that several views share.
import { h } from "./dom.js";

const TONES = {
  good: ["Ready", "Completed", "Succeeded", "up"],
  busy: ["Running", "Soaking", "Deleting", "RollingBack"],
  held: ["Waiting", "Approval", "Paused", "Drifted", "Warning", "RolledBack", "provisioning"],
  bad: ["Failed", "Stalled", "RollbackIncomplete", "Lost", "down"],
};
// Each tone also has a symbol, so that colour is never the only signal.
export const MARKS = { good: "✓", busy: "↻", held: "!", bad: "✕", idle: "–" };

export const toneOf = (state) => Object.keys(TONES).find((t) => TONES[t].includes(state)) ?? "idle";
export const titled = (word) => word[0] + word.slice(1).toLowerCase();
export const pathOf = (o) => [o.kind, o.namespace, o.name].map(encodeURIComponent).join("/");
export const hrefOf = (o) => `#/object/${pathOf(o)}`;
export const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
export const matches = (query, ...texts) =>
  query
    .toLowerCase()
    .split(/\s+/)
    .every((word) => texts.join(" ").toLowerCase().includes(word));

export function badge(state) {
  const tone = toneOf(state);
  const label = state === "Approval" ? "Needs approval" : state;
  return h(`span.badge.${tone}`, null, h("i", { "aria-hidden": true }, MARKS[tone]), label);
}

export function link(o) {
  return h("a", { href: hrefOf(o) }, h("span.kind", null, `${o.kind}/`), o.name);
}

export function commit({ revision, fullRevision, subject }) {
  return [h("code", { title: fullRevision }, revision), subject && h("span.subject", null, subject)];
}

export function duration(seconds) {
  let rest = Math.max(Math.round(seconds), 0);
  const parts = [];
  for (const [unit, size] of [
    ["d", 86400],
    ["h", 3600],
    ["m", 60],
    ["s", 1],
  ]) {
    const amount = Math.floor(rest / size);
    rest %= size;
    if (amount || parts.length) parts.push(amount ? amount + unit : "");
  }
  return parts.slice(0, 2).join(" ").trim() || "0s";
}

export function relative(time) {
  const ahead = (Date.parse(time) - Date.now()) / 1000;
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

// A relative time. app.js updates each one every second.
export function moment(time) {
  const iso = typeof time === "number" ? new Date(time * 1000).toISOString() : time;
  return h("time", { datetime: iso, title: new Date(iso).toLocaleString() }, relative(iso));
}

// Formats a message, showing the commands between backticks as code.
export function prose(text) {
  return (text ?? "").split("`").map((part, n) => (n % 2 ? h("code", null, part) : part));
}

export const empty = (title, ...content) => h("div.empty", null, h("h2", null, title), h("p", null, ...content));

export const card = (title, ...body) => h("section.card", null, h("h2", null, title), ...body);

export function table(heads, rows) {
  const cells = (row) => row.map((cell, n) => h("td", { "data-label": heads[n] }, cell));
  return h(
    "table.list",
    null,
    h(
      "thead",
      null,
      h(
        "tr",
        null,
        heads.map((head) => h("th", { scope: "col" }, head)),
      ),
    ),
    h(
      "tbody",
      null,
      rows.map((row) => h("tr", null, cells(row))),
    ),
  );
}

export function objectTable(objects, withNamespace = false) {
  const heads = ["Object", ...(withNamespace ? ["Namespace"] : []), "State", "Revision", "Status"];
  const rowOf = (o) => [
    link(o),
    ...(withNamespace ? [o.namespace] : []),
    badge(o.state),
    o.revision && h("code", null, o.revision),
    h("span.clip", null, prose(o.message)),
  ];
  return table(heads, objects.map(rowOf));
}

export function button(object, verb, label, question, { what = "", tone = "plain" } = {}) {
  const query = new URLSearchParams({ uid: object.uid, what });
  const data = {
    "data-act": `${pathOf(object)}/${verb}?${query}`,
    "data-title": `${label}: ${object.kind}/${object.name}`,
    "data-question": question,
  };
  return h(`button.${tone}`, data, label);
}
