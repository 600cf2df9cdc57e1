// A rollout's timeline.
import { h } from "./dom.js";
import * as p from "./parts.js";

export function rolloutButtons(o) {
  const stage = o.rollout.currentStage;
  const all = {
    approve: ["Approve", `It starts on the clusters of stage ${stage}.`, { what: stage, tone: "primary" }],
    pause: ["Pause", "It starts on no more clusters, and no later rollout overtakes it."],
    resume: ["Resume", "It continues from where it was paused."],
    undo: [
      "Undo",
      "Its clusters return to the last good revision, last stage first. It cannot be resumed.",
      { tone: "danger" },
    ],
  };
  return o.rollout.actions.map((verb) => p.button(o, verb, ...all[verb]));
}

export function timeline(o) {
  const r = o.rollout;
  const wait = r.waitingFor;
  const until = wait?.until && [
    wait.reason === "Cluster" ? " Its deadline is " : " That ends ",
    p.moment(wait.until),
    ".",
  ];
  const content =
    wait && !r.rollback ? [h("strong", null, "Waiting: "), p.prose(wait.message), ".", until] : p.prose(r.message);
  const tone = wait?.needsPerson ? "held" : p.toneOf(o.state);
  const rollback =
    r.rollback &&
    h(`p.note.${r.rollback.incomplete ? "bad" : "held"}`, null, h("strong", null, "Rollback: "), r.rollback.message);
  const started = h("p.muted", null, "Started ", p.moment(r.startTime), r.reason && `, because: ${r.reason}`);
  return [
    h("div", null, h(`p.note.${tone}`, null, content), rollback),
    p.card(
      "Timeline",
      started,
      h(
        "ol.timeline",
        null,
        r.stages.map((each) => stage(each, r)),
      ),
    ),
  ];
}

function stage(s, r) {
  const rules = r.rules[s.name];
  const needsApproval = r.waitingFor?.reason === "Approval" && r.currentStage === s.name;
  const state = needsApproval ? "Approval" : p.titled(s.state);
  const times = [
    ["started", s.startTime],
    ["ended", s.endTime],
  ].filter(([, time]) => time);
  return h(
    `li.${p.toneOf(state)}`,
    null,
    h(
      "div.title",
      null,
      h("h3", null, s.name),
      p.badge(state),
      h(
        "span.muted",
        null,
        times.map(([word, time], n) => [n ? " · " : "", `${word} `, p.moment(time)]),
      ),
    ),
    h(
      "dl",
      null,
      clusters(s),
      rules && [soak(s, rules), checks(s, rules, r), gates(s, rules, r), windows(s, rules, r)],
    ),
    s.message && h("p.muted", null, p.prose(s.message)),
    s.failures.map((f) => h("p.note.bad", null, h("strong", null, `${f.cluster}: `), p.prose(f.message))),
  );
}

const entry = (term, ...content) => [h("dt", null, term), h("dd", null, ...content)];

function clusters(s) {
  if (!s.clusters) return null;
  const rest = [
    ["running", s.running],
    ["failed", s.failed],
  ]
    .filter(([, n]) => n)
    .map(([word, n]) => `, ${n} ${word}`);
  const bar = h("progress.good", { max: s.clusters, value: s.done, "aria-label": "Clusters done" });
  return entry("Clusters", bar, `${s.done} of ${s.clusters} done${rest.join("")}`);
}

function soak(s, rules) {
  if (!rules.soak) return null;
  if (!s.soakStartTime || s.endTime) return entry("Soak", p.duration(rules.soak));
  const start = Date.parse(s.soakStartTime) / 1000 + (s.uncountedSeconds ?? 0);
  if (s.soakHeldTime) {
    const counted = Math.max(Date.parse(s.soakHeldTime) / 1000 - start, 0);
    const held = h("progress", { max: rules.soak, value: counted, "aria-label": "Soak" });
    return entry("Soak", held, `${p.duration(rules.soak)}, held until its clusters are seen to be healthy`);
  }
  const value = Math.floor(Date.now() / 1000 - start);
  const bar = h("progress.busy", { max: rules.soak, value, "data-start": start, "aria-label": "Soak" });
  const again = s.soakBreaks ? `; started again ${p.count(s.soakBreaks, "time")}` : "";
  return entry("Soak", bar, h("span", null, `${p.duration(rules.soak)}, ends `, p.moment(start + rules.soak), again));
}

function checks(s, rules, r) {
  if (!rules.checks.length) return null;
  const toneOf = (name) => {
    if (s.failures.some((failure) => failure.check === name)) return "bad";
    if (r.currentStage === s.name && r.waitingFor?.check === name) return "held";
    return s.checkedTime ? "good" : "idle";
  };
  return entry(
    "Checks",
    rules.checks.map((name) => h(`span.badge.${toneOf(name)}`, null, `${p.MARKS[toneOf(name)]} ${name}`)),
  );
}

function gates(s, rules, r) {
  const approval = r.approved.includes(s.name) ? "approved" : "needs approval";
  const content = [
    rules.requireApproval && approval,
    rules.maxConcurrency !== "100%" && `${rules.maxConcurrency} at once`,
    rules.maxFailures && `${rules.maxFailures} may fail`,
  ].filter(Boolean);
  return content.length > 0 && entry("Gates", content.join(" · "));
}

function windows(s, rules, r) {
  if (s.endTime || r.completeTime || !rules.closedCount) return null;
  const line = (w) => h("div", null, `${w.cluster}: ${w.why}`, w.until && ["; it opens ", p.moment(w.until)]);
  const more = rules.closedCount - rules.closed.length;
  return entry("Windows", h("div", null, rules.closed.map(line), more ? h("div.muted", null, `and ${more} more`) : null));
}
