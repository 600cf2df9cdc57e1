// One object's page.
import { h } from "./dom.js";
import * as p from "./parts.js";
import { rolloutButtons, timeline } from "./rollout.js";

const ACTIONS = {
  Create: ["good", "+ create"],
  Update: ["busy", "~ update"],
  MayReplace: ["held", "± may be replaced"],
  Replace: ["bad", "± replace"],
  Delete: ["bad", "− delete"],
  Move: ["held", "→ leave behind"],
};

export function object({ object: o, logs }) {
  if (!o) {
    const all = h("a", { href: "#/objects" }, "See all objects.");
    return [p.empty("No such object", "It has been deleted, or you may not read it. ", all)];
  }
  // Absent parts keep their position, so that an update does not move a scroll offset to another part.
  const parts = [
    o.rollout ? timeline(o) : cause(o),
    o.plan && plan(o),
    o.leftBehind?.length > 0 && leftBehind(o),
    o.drift?.changes && p.card("Drift", h("p.muted", null, "What a repair would change:"), changes(o.drift)),
    Object.keys(o.outputs ?? {}).length > 0 && outputs(o.outputs),
    o.deployable && log(o, logs),
    o.history.length > 0 && history(o.history),
    o.audit.length > 0 && audit(o.audit),
    Object.entries(o.related).map(([title, found]) => related(title, found)),
    !o.rollout && conditions(o.conditions),
  ];
  return [
    h("div.title", null, h("h1", null, o.name), p.badge(o.state), h("div.buttons", null, buttons(o))),
    h("p.muted.facts", null, `${o.kind} in ${o.namespace}`, o.revision && [" · ", p.commit(o)]),
    parts.map((part) => h("div", null, part)),
  ];
}

function buttons(o) {
  if (o.rollout) return rolloutButtons(o);
  const sync = o.deployable ? "It runs now, even if nothing has changed." : "It is read again now.";
  return [
    o.syncable && !o.suspended && p.button(o, "sync", "Sync", sync),
    o.suspendable &&
      (o.suspended
        ? p.button(o, "resume", "Resume", "It applies whatever has changed meanwhile.")
        : p.button(o, "suspend", "Suspend", "It starts no run until it is resumed. A run in progress finishes.")),
  ];
}

function cause(o) {
  const tone = p.toneOf(o.state);
  if (o.state === "Ready" || !o.why.length) return h(`p.note.${tone}`, null, p.prose(o.message || o.state));
  const steps = o.why.map((step) => h("li", null, p.link(step.key), " ", p.prose(step.text)));
  return p.card("Why", h("ol.why", null, steps), o.hint && h("p.note", null, p.prose(o.hint)));
}

function plan(o) {
  const { id, summary, waiting, destructive, error, time, revision } = o.plan;
  if (error) return p.card("Plan", h("p.note.bad", null, p.prose(error)));
  const question = `Plan ${id}: ${summary}. It is planned again first, and applied only if it is still the same.`;
  const tone = destructive ? "danger" : "primary";
  const approve = waiting && p.button(o, "approve", "Approve", question, { what: id, tone });
  const facts = h("span", null, h("strong", null, summary), h("span.muted", null, ` · ${id} · `, p.moment(time)));
  return p.card(
    waiting ? "This plan waits for approval" : "Plan",
    h("div.spread", null, facts, approve),
    revision && h("p.muted", null, p.commit(o.plan)),
    o.plan.leftBehind && h("p.note", null, `It destroys the earlier target ${o.plan.leftBehind}, not the present one.`),
    changes(o.plan),
  );
}

function changes({ changes = [], moreChanges }) {
  const side = (sign, tone, value) => value != null && h(`div.${tone}`, null, h("span", null, sign), value);
  const field = (f) =>
    h(
      "div.field",
      null,
      h("div.path", null, f.path, f.manager && h("span.muted", null, `  set by ${f.manager}`)),
      side("−", "bad", f.before),
      side("+", "good", f.after),
    );
  const change = (c) => {
    const [tone, label] = ACTIONS[c.action];
    const more = c.moreFields && h("div.field.muted", null, `and ${p.count(c.moreFields, "more field")}`);
    return h(
      "details.change",
      { open: c.action !== "Create" && changes.length <= 20 ? "" : false },
      h("summary", null, h(`span.badge.${tone}`, null, label), h("code", null, c.resource)),
      (c.fields ?? []).map(field),
      more || null,
    );
  };
  return h(
    "div.changes",
    null,
    changes.map(change),
    moreChanges ? h("p.muted", null, `and ${moreChanges} more`) : null,
  );
}

function leftBehind(o) {
  const rows = o.leftBehind.map((each) => [h("code", null, each.id), p.moment(each.time), each.description, each.message]);
  const command = (verb) => `\`sealane left-behind ${verb} ${o.kind}/${o.name} ID -n ${o.namespace}\``;
  return p.card(
    "Left behind",
    p.table(["Id", "Since", "What", "Destroy"], rows),
    h("p.note", null, p.prose(`Remove one with ${command("destroy")}, or keep it with ${command("dismiss")}.`)),
  );
}

function outputs(values) {
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const rows = Object.entries(values).map(([name, value]) => [name, h("code.value", null, text(value))]);
  return p.card("Outputs", p.table(["Name", "Value"], rows));
}

function log(o, logs) {
  if (logs?.error) return p.card("Log", h("p.muted", null, logs.error));
  const runs = logs?.runs ?? [];
  if (!runs.length) return null;
  const shown = (run, index) =>
    h(
      "details",
      { open: index ? false : "" },
      h("summary", null, h("code", null, run.id), run.id === o.run?.id && p.badge("Running")),
      h("pre.log", { tabindex: 0 }, run.text),
    );
  return p.card("Log", runs.map(shown));
}

function history(runs) {
  const rowOf = (run) => [
    p.badge(run.result),
    p.moment(run.endTime),
    p.duration((Date.parse(run.endTime) - Date.parse(run.startTime)) / 1000),
    run.revision && h("code", { title: run.subject || null }, run.revision),
    [
      p.prose(run.action === "Destroy" ? `destroy: ${run.message}` : run.message),
      run.people && h("div.muted", null, run.people),
    ],
  ];
  return p.card("History", p.table(["Result", "Ended", "Took", "Revision", "What happened"], runs.map(rowOf)));
}

function audit(entries) {
  const rows = entries.map((each) => [p.moment(each.time), each.who, each.what]);
  return p.card("Audit trail", p.table(["When", "Who", "What"], rows));
}

function related(title, { rows, count }) {
  const more = count > rows.length && h("p.muted", null, `and ${count - rows.length} more`);
  return p.card(title, p.objectTable(rows), more);
}

function conditions(all) {
  const rowOf = (c) => [c.type, c.status, c.reason, p.moment(c.lastTransitionTime), p.prose(c.message)];
  return (
    all.length > 0 && p.card("Conditions", p.table(["Type", "Status", "Reason", "Since", "Message"], all.map(rowOf)))
  );
}
