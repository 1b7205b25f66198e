// The status page: polls status.json and tools.json, and shows them.
//
// What servers wrote is only ever set as textContent, so it stays text.

/**
 * @typedef {object} Server Its counts run from the start of its gateway.
 * @property {string} name
 * @property {string} state
 * @property {number} instances
 * @property {number} restarts
 * @property {number} calls
 * @property {number} failures
 * @property {number} in_flight
 * @property {number[]} buckets Calls for each of bucket_bounds, and then those above the last.
 * @property {number} memory_bytes
 * @property {number} cpu_seconds
 * @property {string} last_error
 *
 * @typedef {object} Gateway
 * @property {number} slot
 * @property {number} pid
 * @property {string} version
 * @property {string} front
 * @property {string} config
 * @property {number} uptime_seconds
 * @property {number} sessions
 * @property {number[]} bucket_bounds
 * @property {Server[]} servers
 *
 * @typedef {{name: string, server: string, description: string, read_only: boolean, hidden_by: string | null}} Tool
 * @typedef {{slot: number, tools: Tool[]}} Catalogue
 * @typedef {{slot: number, server: string, buckets: number[]}} Rise Calls that ended between two polls.
 */

const pollMs = 1000;
const pollsPerToolList = 5;
const pollsShown = 60;
const pollsAveraged = 10;
const mostToolsShown = 300;
const longestDescription = 240;
const statesWorstFirst = ["failing", "running", "starting", "stopped"];

/** @type {Gateway[]} */
let gateways = [];
/** @type {Catalogue[]} */
let catalogues = [];
/** @type {{seconds: number, rises: Rise[]}[]} One for each poll, the latest last. */
let polls = [];
/** @type {Map<string, HTMLElement>} */
const cards = new Map();

// Elements

/** @param {string} selector @param {ParentNode} [within] */
const find = (selector, within = document) => /** @type {HTMLElement} */ (within.querySelector(selector));

const slotChoice = /** @type {HTMLSelectElement} */ (find("#slot"));
const search = /** @type {HTMLInputElement} */ (find("#search"));
const onlyHidden = /** @type {HTMLInputElement} */ (find("#only-hidden"));

/** @param {string} selector */
function copyOf(selector) {
  const { content } = /** @type {HTMLTemplateElement} */ (find(selector));
  return /** @type {HTMLElement} */ (content.children[0].cloneNode(true));
}

/**
 * Leaves unchanged text alone, so that a selection lasts and a screen reader does not repeat it.
 * @param {Element} element @param {string | number} value
 */
function setText(element, value) {
  if (element.textContent !== String(value)) element.textContent = String(value);
}

/** @param {Element} element @param {Record<string, string | number>} fields */
function fill(element, fields) {
  for (const [name, value] of Object.entries(fields)) setText(find(`[data-field="${name}"]`, element), value);
}

/** @param {string} tag @param {Record<string, string | number>} attributes */
function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.textContent = text;
  return element;
}

// Numbers

/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {number[][]} histograms @param {number[]} bounds */
const merged = (histograms, bounds) =>
  Array.from({ length: bounds.length + 1 }, (_, at) => sum(histograms.map((buckets) => buckets[at])));

/**
 * Where a quantile lies, counted in buckets: 2.5 is halfway through the third. NaN without calls.
 * @param {number[]} buckets @param {number} share
 */
function placeOf(buckets, share) {
  let rank = share * sum(buckets);
  for (const [at, count] of buckets.entries()) {
    if (count > 0 && rank <= count) return at + rank / count;
    rank -= count;
  }
  return NaN;
}

/**
 * As Prometheus estimates it: evenly within the bucket.
 * @param {number[]} buckets @param {number[]} bounds @param {number} share
 */
function quantile(buckets, bounds, share) {
  const place = Math.min(placeOf(buckets, share), bounds.length);
  const at = Math.ceil(place) - 1;
  const lower = bounds[at - 1] ?? 0;
  return lower + (bounds[at] - lower) * (place - at);
}

/**
 * Three digits, in the largest unit that fits.
 * @param {number} value @param {Record<string, number>} units Smallest first.
 */
function inUnits(value, units) {
  if (Number.isNaN(value)) return "–";
  const all = Object.entries(units);
  const [name, size] = all.findLast(([, size]) => value >= size) ?? all[0];
  return `${Number((value / size).toPrecision(3))} ${name}`;
}

/** @param {number} seconds */
const asTime = (seconds) => inUnits(seconds, { µs: 1e-6, ms: 1e-3, s: 1, min: 60, h: 3600, d: 86400 });
/** @param {number} bytes */
const asSize = (bytes) => inUnits(bytes || NaN, { KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 });
/** @param {number} count */
const asCount = (count) => count.toLocaleString("en", { maximumFractionDigits: 1 });

// The latency plot

/**
 * A heat map of the latest polls with the p95 over it, and beside it the histogram of all calls.
 * @param {number[][]} columns @param {number[]} whole @param {number[]} bounds
 */
function plot(columns, whole, bounds) {
  const [left, right, barsLeft, barsWidth, top, bottom] = [42, 306, 316, 44, 6, 124];
  const captionY = bottom + 14;

  // The buckets that hold calls, widened to whole decades, which are three buckets each.
  const [first, last] = [whole.findIndex(Boolean), whole.findLastIndex(Boolean)];
  const lowest = Math.max(0, Math.floor((first - 1) / 3) * 3 + 1);
  const highest = Math.max(Math.ceil(last / 3) * 3 + 1, lowest + 6);
  const rowHeight = (bottom - top) / (highest - lowest);
  const columnWidth = (right - left) / pollsShown;
  /** @param {number} place */
  const y = (place) => bottom - (place - lowest) * rowHeight;
  /** @param {number} column */
  const x = (column) => right - (columns.length - column) * columnWidth;
  /** @param {number} at @param {number} from @param {number} width @param {number} opacity */
  const cell = (at, from, width, opacity) =>
    shape("rect", { x: from, y: y(at + 1) + 0.4, width, height: rowHeight - 0.8, rx: 1, opacity });

  const grid = bounds.flatMap((bound, at) => {
    if (at % 3 !== 0 || at + 1 < lowest || at + 1 > highest) return [];
    const level = y(at + 1);
    return [
      shape("line", { x1: left, x2: barsLeft + barsWidth, y1: level, y2: level }),
      shape(
        "text",
        { x: left - 6, y: level + 3, "text-anchor": "end" },
        inUnits(bound, { µs: 1e-6, ms: 1e-3, s: 1 }),
      ),
    ];
  });

  const busiest = Math.max(...columns.flat());
  const cells = columns.flatMap((buckets, column) =>
    buckets.flatMap((count, at) =>
      count > 0 ? [cell(at, x(column), columnWidth - 0.8, 0.2 + (0.8 * count) / busiest)] : [],
    ),
  );
  const bars = whole.flatMap((count, at) =>
    count > 0 ? [cell(at, barsLeft, Math.max(1.5, (barsWidth * count) / Math.max(...whole)), 0.8)] : [],
  );

  const places = columns.map((_, column) =>
    placeOf(merged(columns.slice(Math.max(0, column + 1 - pollsAveraged), column + 1), bounds), 0.95),
  );
  const steps = places.map((place, column) =>
    place ? `${places[column - 1] ? "L" : "M"}${x(column + 0.5)} ${y(place)}h0` : "",
  );

  return [
    ...grid,
    ...cells,
    ...bars,
    shape("path", { d: steps.join("") }),
    shape("text", { x: left, y: captionY }, `${asTime((pollsShown * pollMs) / 1000)} ago`),
    shape("text", { x: right, y: captionY, "text-anchor": "end" }, "now"),
    shape("text", { x: barsLeft + barsWidth, y: captionY, "text-anchor": "end" }, "all calls"),
  ];
}

// Views

/** @param {{slot: number}} item */
const isChosen = ({ slot }) => slotChoice.value === "" || slotChoice.value === String(slot);

/** @param {string} name @param {Server[]} copies One for each gateway that runs it. */
function showServer(name, copies) {
  const card = cards.get(name) ?? find("#servers").appendChild(copyOf("#server"));
  cards.set(name, card);

  const bounds = gateways[0].bucket_bounds;
  /** @param {(server: Server) => number} figure */
  const total = (figure) => sum(copies.map(figure));
  /** @param {{buckets: number[]}[]} parts */
  const bucketsOf = (parts) =>
    merged(
      parts.map((part) => part.buckets),
      bounds,
    );
  const state = statesWorstFirst.find((state) => copies.some((copy) => copy.state === state)) ?? "";
  const worstFirst = [...copies.filter((copy) => copy.state === state), ...copies];
  const error = worstFirst.find((copy) => copy.last_error)?.last_error ?? "";
  const inFlight = total((copy) => copy.in_flight);
  const whole = bucketsOf(copies);
  const [p50, p95] = [0.5, 0.95].map((share) => asTime(quantile(whole, bounds, share)));

  card.dataset.state = state;
  fill(card, {
    name,
    state,
    activity: inFlight > 0 ? `${asCount(inFlight)} in flight` : "",
    p50,
    p95,
    calls: asCount(total((copy) => copy.calls)),
    failed: asCount(total((copy) => copy.failures)),
    memory: asSize(total((copy) => copy.memory_bytes)),
    cpu: asTime(total((copy) => copy.cpu_seconds) || NaN),
    instances: asCount(total((copy) => copy.instances)),
    restarts: asCount(total((copy) => copy.restarts)),
    error,
  });
  find(".error", card).hidden = !error;
  find(".empty", card).hidden = sum(whole) > 0;
  find(".plot", card).toggleAttribute("hidden", sum(whole) === 0);

  const columns = polls.map(({ rises }) =>
    bucketsOf(rises.filter((rise) => rise.server === name && isChosen(rise))),
  );
  find(".plot", card).setAttribute("aria-label", `Latency of ${name}: p50 ${p50}, p95 ${p95}`);
  if (sum(whole) > 0) find(".plot", card).replaceChildren(...plot(columns, whole, bounds));
}

function showServers() {
  const chosen = gateways.filter(isChosen);
  const servers = chosen.flatMap((gateway) => gateway.servers);
  const byName = Map.groupBy(servers, (server) => server.name);
  for (const [name, card] of cards) {
    if (byName.has(name)) continue;
    card.remove();
    cards.delete(name);
  }
  for (const name of [...byName.keys()].sort()) showServer(name, byName.get(name) ?? []);
  find("#no-servers").hidden = byName.size > 0;

  const failing = new Set(servers.filter(({ state }) => state === "failing").map(({ name }) => name));
  const latest = polls.slice(-pollsAveraged);
  const ended = sum(latest.flatMap(({ rises }) => rises.filter(isChosen).flatMap((rise) => rise.buckets)));
  fill(find("#totals"), {
    up: `${byName.size - failing.size} of ${byName.size}`,
    calls: asCount(sum(servers.map((server) => server.calls))),
    failed: asCount(sum(servers.map((server) => server.failures))),
    rate: latest.length > 0 ? asCount(ended / sum(latest.map((poll) => poll.seconds))) : "–",
    sessions: asCount(sum(chosen.map((gateway) => gateway.sessions))),
    memory: asSize(sum(servers.map((server) => server.memory_bytes))),
  });
  document.title = failing.size > 0 ? `${failing.size} failing · mcp-gateway` : "mcp-gateway";
}

function showGateways() {
  const slots = ["", ...gateways.map(({ slot }) => String(slot))];
  if (slots.join() !== [...slotChoice.options].map((option) => option.value).join()) {
    const chosen = slotChoice.value;
    slotChoice.replaceChildren(
      ...slots.map(
        (slot) => new Option(slot ? `Slot ${slot}` : "All gateways", slot, false, slot === chosen),
      ),
    );
    slotChoice.hidden = gateways.length < 2;
    showTools();
  }

  const table = /** @type {HTMLTableSectionElement} */ (find("#gateways"));
  while (table.rows.length > gateways.length) table.deleteRow(-1);
  gateways.forEach(({ slot, front, config, pid, version, sessions, uptime_seconds }, at) => {
    const row = table.rows[at] ?? table.insertRow();
    const values = [slot, front, config, pid, version, asCount(sessions), asTime(uptime_seconds || NaN)];
    values.forEach((value, column) => setText(row.cells[column] ?? row.insertCell(), value));
  });
}

/** @param {Tool} tool */
function toolRow({ name, description, read_only, hidden_by }) {
  const row = copyOf("#tool");
  const isLong = description.length > longestDescription;
  row.classList.toggle("is-hidden", hidden_by !== null);
  if (isLong) find(".description", row).title = description;
  fill(row, {
    name,
    description: isLong ? `${description.slice(0, longestDescription)}…` : description,
    access: hidden_by !== null ? "hidden" : read_only ? "read-only" : "",
    rule: hidden_by ?? "",
  });
  return row;
}

function showTools() {
  // Gateways on one config list the same tools. One that only some of them hide shows both ways.
  const listed = catalogues.filter(isChosen).flatMap((catalogue) => catalogue.tools);
  const tools = [...new Map(listed.map((tool) => [`${tool.name} ${tool.hidden_by}`, tool])).values()];
  const words = search.value.toLowerCase().split(/\s+/);
  const found = tools.filter(({ name, server, description, hidden_by }) => {
    const text = `${name} ${server} ${description} ${hidden_by ?? ""}`.toLowerCase();
    return (hidden_by !== null || !onlyHidden.checked) && words.every((word) => text.includes(word));
  });
  find("#tools").replaceChildren(...found.slice(0, mostToolsShown).map(toolRow));

  const hidden = tools.filter((tool) => tool.hidden_by !== null).length;
  const counts =
    found.length < tools.length
      ? `${asCount(found.length)} of ${asCount(tools.length)} match`
      : `${asCount(tools.length - hidden)} listed, ${asCount(hidden)} hidden`;
  const rest =
    found.length > mostToolsShown ? `. These are the first ${mostToolsShown}: search for the rest` : "";
  setText(find("#tool-count"), counts + rest);
}

/** @param {string} [trouble] */
function showConnection(trouble) {
  setText(find("#connection"), trouble ?? "Live");
  find("#connection").className = trouble ? "state lost" : "state live";
  find("main").classList.toggle("stale", Boolean(trouble));
}

// Polling

/** @param {string} name @returns {Promise<any[]>} One entry for each gateway, by slot. */
async function load(name) {
  // fetch() refuses an address with a password in it, and the page's own may have one.
  const url = new URL(name, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(10_000) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  /** @type {{gateways: {slot: number}[]}} */
  const { gateways } = await response.json();
  return gateways.sort((one, other) => one.slot - other.slot);
}

/**
 * A slot outlives its gateway, so counts are compared only within one process.
 * @param {Gateway[]} before @param {Gateway[]} after @returns {Rise[]}
 */
function risesBetween(before, after) {
  return after.flatMap(({ slot, pid, servers }) => {
    const earlier = before.find((gateway) => gateway.slot === slot && gateway.pid === pid)?.servers;
    return servers.map(({ name, buckets }) => {
      const from = earlier?.find((server) => server.name === name)?.buckets ?? buckets;
      return { slot, server: name, buckets: buckets.map((count, at) => Math.max(0, count - from[at])) };
    });
  });
}

let polledAt = -Infinity;

async function pollStatus() {
  const latest = await load("status.json");
  const seconds = (performance.now() - polledAt) / 1000;
  polledAt = performance.now();
  // After a long gap, such as in a hidden tab, nothing says when the calls came.
  const follows = seconds * 1000 < pollsAveraged * pollMs;
  polls = follows ? [...polls, { seconds, rises: risesBetween(gateways, latest) }].slice(-pollsShown) : [];
  gateways = latest;
  showGateways();
  showServers();
}

async function pollTools() {
  const latest = await load("tools.json");
  if (JSON.stringify(latest) === JSON.stringify(catalogues)) return;
  catalogues = latest;
  showTools();
}

search.addEventListener("input", showTools);
onlyHidden.addEventListener("change", showTools);
slotChoice.addEventListener("change", showTools);
slotChoice.addEventListener("change", showServers);
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.focus();
});

for (let round = 0; ; round++) {
  if (document.hidden)
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  try {
    await Promise.all([pollStatus(), round % pollsPerToolList === 0 && pollTools()]);
    showConnection();
  } catch (error) {
    showConnection(`No answer: ${error instanceof Error ? error.message : error}`);
  }
  await new Promise((resolve) => setTimeout(resolve, pollMs));
}
