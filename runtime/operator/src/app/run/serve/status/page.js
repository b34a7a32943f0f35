// @ts-check
"use strict";

/**
 * @typedef {{wokenBy: string, ended: string, seconds: number, outcome: string, message: string, read: string[], wrote: string[]}} Pass
 * @typedef {{key: string, state: string, retries: number, nextPass: string | null, lastPass: Pass | null}} Key
 * @typedef {{name: string, kind: string, queue: Record<string, number>, keys: Key[], keysLeftOut: number}} Controller
 * @typedef {{name: string, isLeading: boolean, troubles: string[], controllers: Controller[]}} Status
 */

const REFRESH_MS = 2000;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const input = /** @type {HTMLInputElement} */ (byId("object"));
let object = (input.value = new URLSearchParams(location.search).get("object") ?? "");
let shown = "";

/**
 * Strings become text nodes, never markup.
 * @param {string} tag
 * @param {(Node | string)[]} children
 */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** @param {Controller} controller */
function row({ name, kind, queue }) {
  const counts = Object.entries(queue).map(([state, count]) => `${count} ${state}`);
  return element("tr", ...[name, kind, counts.join(", ") || "idle"].map((text) => element("td", text)));
}

/**
 * @param {Controller} controller
 * @param {Key} key
 */
function section({ name, kind }, { key, state, retries, nextPass, lastPass: pass }) {
  const facts = [
    ["Controller", name],
    ["State", retries ? `${state}, after ${retries} failures` : state],
    ["Reason", pass?.message],
    ["Last pass", pass && `${pass.outcome} at ${pass.ended}, in ${pass.seconds.toFixed(3)}s`],
    ["Woken by", pass?.wokenBy],
    ["Next pass", nextPass ?? (["queued", "running"].includes(state) ? "now" : "at the next change")],
    ["Read", pass?.read.join("\n")],
    ["Wrote", pass?.wrote.join("\n")],
  ];
  const terms = facts.flatMap(([term, text]) => (term && text ? [element("dt", term), element("dd", text)] : []));
  return element("section", element("h2", `${kind} ${key}`), element("dl", ...terms));
}

/** @param {Status} status */
function show({ name, isLeading, troubles, controllers }) {
  document.title = byId("name").textContent = name;
  const sections = controllers.flatMap((controller) => [
    ...controller.keys.map((key) => section(controller, key)),
    ...(controller.keysLeftOut ? [element("p", `and ${controller.keysLeftOut} more of ${controller.name}`)] : []),
  ]);
  const notices = [...troubles];
  if (!isLeading) notices.push("This process does not lead, so it runs no controller.");
  else if (object && !sections.length) notices.push(`No controller handles ${object}.`);
  byId("notice").textContent = notices.join("\n");
  byId("controllers").replaceChildren(...controllers.map(row));
  byId("keys").replaceChildren(...sections);
}

async function refresh() {
  try {
    const headers = { Authorization: `Bearer ${location.hash.slice(1)}` };
    const response = await fetch(`status?${new URLSearchParams({ object })}`, { headers });
    const text = await response.text();
    if (!response.ok) throw new Error(text);
    // Drawing the same again would undo the reader's selection.
    if (object + text !== shown) show(JSON.parse(text));
    shown = object + text;
  } catch (error) {
    shown = "";
    byId("notice").textContent = `Cannot read the status: ${error instanceof Error ? error.message : error}`;
  }
}

byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  object = input.value.trim();
  history.replaceState(null, "", `?${new URLSearchParams({ object })}${location.hash}`);
  refresh();
});
refresh();
setInterval(refresh, REFRESH_MS);
