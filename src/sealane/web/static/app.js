// Routing, live updates, the keyboard, and the confirmation before every action.
import { h, patch } from "./dom.js";
import { NEAR, fleet, objects } from "./fleet.js";
import { graph } from "./graph.js";
import { object } from "./object.js";
import { empty, prose, relative } from "./parts.js";

const VIEWS = { fleet, objects, graph, object };
const $ = (id) => document.getElementById(id);
let shown = { path: null, data: null };
let loading = null;
let stale = false;
const firstRows = new Map();
let changeStream = null;

function route() {
  const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
  const params = new URLSearchParams(search);
  const view = path.split("/")[0];
  const known = Object.hasOwn(VIEWS, view) && !path.includes("..");
  return {
    view: known ? view : "fleet",
    path: known ? path : "fleet",
    query: params.get("q") ?? "",
    trouble: params.has("trouble"),
  };
}

function setRoute(changes) {
  const { path, query, trouble } = { ...route(), ...changes };
  const params = new URLSearchParams({ ...(query && { q: query }), ...(trouble && { trouble: 1 }) });
  const hash = `#/${path === "fleet" ? "" : path}${params.size ? `?${params}` : ""}`;
  history[changes.path ? "pushState" : "replaceState"](null, "", hash);
  if (changes.path) refresh();
  else draw();
}

// Move the token out of the address at once, so that a link can be shared without it.
function takeToken() {
  const given = location.hash.match(/^#token=([\w-]+)$/);
  if (given) {
    localStorage.setItem("token", given[1]);
    history.replaceState(null, "", "#/");
  }
}

async function call(path, options) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}` };
  const response = await fetch(`/api/${path}`, { headers, ...options });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `the server answered ${response.status}` }));
  throw Object.assign(new Error(error), { status: response.status });
}

async function load({ view, path }) {
  const data = await (await call(path)).json();
  if (view === "object" && data.object?.deployable) {
    data.logs = await call(path.replace("object", "logs")).then(
      (r) => r.json(),
      (e) => ({ error: e.message }),
    );
  }
  return data;
}

async function refresh() {
  if (loading) return void (stale = true);
  const at = route();
  loading = load(at);
  try {
    const data = await loading;
    if (route().path === at.path) {
      const navigated = shown.path !== at.path;
      shown = { path: at.path, data };
      draw(navigated);
    }
  } catch (error) {
    // Without a token or a server, watchChanges() shows what to do.
    if (error.status && error.status !== 401) {
      shown = { path: null, data: null };
      const [title, why] = error.status === 404 ? ["No such page", ""] : ["This cannot be shown", `${error.message}. `];
      patch($("main"), [empty(title, prose(why), h("a", { href: "#/" }, "Go to the fleet."))]);
    } else if (!error.status) console.error(error);
  } finally {
    loading = null;
    if (stale) {
      stale = false;
      refresh();
    }
  }
}

function draw(navigated = false) {
  const at = route();
  if (shown.path !== at.path) return;
  const main = $("main");
  const logs = [...main.querySelectorAll("pre.log")];
  const scrolledUp = logs.filter((log) => log.scrollHeight - log.scrollTop - log.clientHeight > 20);
  if (navigated) {
    main.replaceChildren();
    firstRows.clear();
  }
  patch(main, VIEWS[at.view](shown.data, { ...at, firstRow: (matrix) => firstRows.get(matrix) ?? 0 }));
  for (const log of main.querySelectorAll("pre.log")) {
    if (!scrolledUp.includes(log)) log.scrollTop = log.scrollHeight;
  }
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.dataset.view === at.view ? "page" : null;
  }
  document.title = `${shown.data.object?.name ?? at.view[0].toUpperCase() + at.view.slice(1)} · Sealane`;
  if (document.activeElement !== $("search")) {
    $("search").value = at.query;
    if (navigated) main.focus({ preventScroll: true });
  }
  if (navigated) scrollTo(0, 0);
}

function showConnection(state, text, where = "") {
  $("link").className = `link ${state}`;
  $("link").textContent = { good: "Live", held: "Live", bad: "Offline" }[state];
  $("link").title = where;
  document.body.classList.toggle("offline", state === "bad");
  patch($("banner"), [text && h(`p.note.${state}`, null, prose(text))]);
}

function showServerState({ server, namespaces, outage, hidden }) {
  const where = `${server} · ${namespaces.join(", ") || "all namespaces"}`;
  if (outage) showConnection("bad", `The cluster does not answer, so this may be out of date: ${outage}`, where);
  else if (hidden.length)
    showConnection("held", `You may not list these kinds, so they are left out: ${hidden.join(", ")}.`, where);
  else showConnection("good", "", where);
}

async function watchChanges() {
  for (;;) {
    // A browser allows six connections to a server, so a hidden tab closes its stream.
    if (document.hidden)
      await new Promise((seen) => document.addEventListener("visibilitychange", seen, { once: true }));
    changeStream = new AbortController();
    try {
      const reader = (await call("changes", { signal: changeStream.signal })).body
        .pipeThrough(new TextDecoderStream())
        .getReader();
      let [rest, version] = ["", null];
      for (let chunk; !(chunk = await reader.read()).done;) {
        const lines = (rest + chunk.value).split("\n");
        rest = lines.pop();
        if (!lines.length) continue;
        const state = JSON.parse(lines.at(-1));
        showServerState(state);
        if (state.version !== version) refresh();
        version = state.version;
      }
    } catch (error) {
      if (error.name === "AbortError") continue;
      if (error.status === 401) {
        showConnection("bad", "");
        shown = { path: null, data: null };
        const how = "Open the link that `sealane ui` printed. It holds a token that changes at each launch.";
        patch($("main"), [empty("This page needs its token", prose(how))]);
      } else showConnection("bad", "`sealane ui` has stopped, so this may be out of date. Restart it and open its link.");
    }
    await new Promise((resolve) => setTimeout(resolve, 1500));
  }
}

function confirmAction(button) {
  // Read these now, because an update may reuse the button for another plan while the dialog is open.
  const { act, title, question } = button.dataset;
  const dialog = $("confirm");
  const problem = h("div", { role: "alert" });
  const no = h("button.plain", { autofocus: "" }, "Cancel");
  const yes = h(button.classList.contains("danger") ? "button.danger" : "button.primary", null, button.textContent);
  no.onclick = () => dialog.close();
  yes.onclick = async () => {
    yes.disabled = true;
    try {
      const { done } = await (await call(`act/${act}`, { method: "POST" })).json();
      dialog.close();
      $("toast").textContent = done;
      setTimeout(() => $("toast").textContent === done && $("toast").replaceChildren(), 5000);
    } catch (error) {
      patch(problem, [h("p.note.bad", null, prose(error.message))]);
      yes.disabled = false;
    }
  };
  const heading = h("h2", { id: "confirm-title" }, title);
  dialog.replaceChildren(heading, h("p", null, question), problem, h("div.buttons", null, no, yes));
  dialog.showModal();
}

function moveFocus(event) {
  const [down, right] =
    { ArrowDown: [1, 0], ArrowUp: [-1, 0], ArrowRight: [0, 1], ArrowLeft: [0, -1] }[event.key] ?? [];
  const cell = event.target.closest?.(".matrix td, .matrix th");
  if (down === undefined || !cell) return;
  const { rows } = cell.closest("table");
  let [y, x] = [cell.parentElement.rowIndex + down, cell.cellIndex + right];
  for (; rows[y] && x >= 0 && x < rows[0].cells.length; y += down, x += right) {
    const next = rows[y].cells[x]?.querySelector("a");
    if (next) {
      event.preventDefault();
      return next.focus();
    }
  }
}

function tick() {
  for (const time of document.querySelectorAll("time")) time.firstChild.data = relative(time.dateTime);
  for (const bar of document.querySelectorAll("progress[data-start]")) {
    bar.value = Math.floor(Date.now() / 1000 - bar.dataset.start);
  }
  if (shown.data?.object?.run && !document.hidden) refresh(); // A log grows without its object changing.
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.act) confirmAction(button);
  else if (button && "trouble" in button.dataset) setRoute({ trouble: !route().trouble });
  else if (button && "skip" in button.dataset) $("main").focus();
});
document.addEventListener(
  "scroll",
  ({ target }) => {
    const matrix = target.dataset?.of;
    if (!matrix) return;
    const rows = target.querySelectorAll("th[scope=row]").length;
    const first = Math.round((rows * target.scrollTop) / target.scrollHeight);
    if (Math.abs(first - (firstRows.get(matrix) ?? 0)) < NEAR / 5) return;
    firstRows.set(matrix, first);
    draw();
  },
  { capture: true, passive: true },
);
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== $("search") && !$("confirm").open) {
    event.preventDefault();
    $("search").select();
  } else moveFocus(event);
});
document.addEventListener("visibilitychange", () => document.hidden && changeStream?.abort());
$("search").addEventListener("input", ({ target }) =>
  setRoute({ query: target.value, ...(route().view === "object" && { path: "objects" }) }),
);
$("theme").addEventListener("click", () => {
  const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  localStorage.setItem("theme", theme);
  setTheme(theme);
});
addEventListener("hashchange", () => {
  takeToken();
  refresh();
});

setTheme(localStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"));
takeToken();
setInterval(tick, 1000);
watchChanges();
