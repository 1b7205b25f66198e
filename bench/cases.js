// What is measured, beside what, and to which targets.
import assert from "node:assert/strict";
import { cachedList, knownToken, micro, withJsonServer } from "./extras.js";
import { growthCases } from "./growth.js";
import { direct, gateway, gatewayConfig, nginx, npmGateway, socat } from "./relays.js";

/**
 * @import { Relay, Setup } from "./relays.js"
 * @import { Rig } from "./rig.js"
 *
 * @typedef {Record<string, number>} Figures Named as in report.js.
 * @typedef {(rig: Rig, timing: Figures) => Promise<Figures>} Contender Takes one measurement.
 *
 * @typedef {object} Case
 * @property {string} name
 * @property {Record<string, Contender>} contenders Ratios compare "gateway" with the best of the other relays.
 * @property {Figures} [ratios] Targets: the highest ratio for each figure.
 * @property {Figures} [limits] Targets: the highest value for each figure.
 * @property {number} [rounds] At most this many.
 *
 * @typedef {{ title: string, columns: string[], cases: Case[] }} Table
 */

/** @type {Setup} */
const stdio = { front: "stdio", back: "stdio" };
/** @type {Setup} */
const http = { front: "http", back: "http" };
/** @type {Setup} */
const httpToStdio = { front: "http", back: "stdio" };

/** @typedef {Record<string, string | number | boolean>} Load Options of bench-load. */

/** @param {Relay} relay @param {Setup} setup @param {Load} load @returns {Contender} */
const through = (relay, setup, load) => async (rig, timing) => {
  const options = Object.entries({ ...timing, ...load }).map(([name, value]) => `--${name}=${value}`);
  const figures = JSON.parse(await rig.run(["bench-load", ...options, ...(await relay(rig, setup))]));
  // Without a relay, CPU and memory are the echo server's, which no other row counts.
  return relay === direct ? { ...figures, cpuUs: undefined, peakMB: undefined } : figures;
};

/** @param {Record<string, Relay>} relays @param {Setup} setup @param {Load} load */
const each = (relays, setup, load) =>
  Object.fromEntries(Object.entries(relays).map(([name, relay]) => [name, through(relay, setup, load)]));

const busy = { "in-flight": 32 };
const idle = { "in-flight": 0, "warm-up": 1, seconds: 3 };

/**
 * The cases that make sense on either transport.
 * @param {Setup} setup @param {Record<string, Relay>} baseline
 * @param {{ one: Figures, busy: Figures, large: Figures }} targets @returns {Case[]}
 */
function payloadCases(setup, baseline, targets) {
  const relays = { direct, ...baseline, gateway };
  const stateless = { ...setup, echo: ["--stateless"] };
  const busyStateless = { ...busy, stateless: true };
  // A baseline cannot translate, so it carries the client's era all the way.
  const toOld = { ...each(baseline, stateless, busyStateless), ...each({ gateway }, setup, busyStateless) };
  const toNew = { ...each(baseline, setup, busy), ...each({ gateway }, stateless, busy) };
  /** @param {string} workload */
  const carrying = (workload) => each(relays, setup, { workload });
  return [
    { name: "100 B", contenders: carrying("small"), ratios: targets.one },
    { name: "100 B x32", contenders: each(relays, setup, busy), ratios: targets.busy },
    {
      name: "100 B x32, 2026-07-28",
      contenders: each(relays, stateless, busyStateless),
      ratios: targets.busy,
    },
    { name: "100 B x32, 2026 client, 2025 server", contenders: toOld },
    { name: "100 B x32, 2025 client, 2026 server", contenders: toNew },
    { name: "1 MB", contenders: carrying("large"), ratios: targets.large },
    { name: "1 MB of escapes and non-ASCII", contenders: carrying("escapes") },
    { name: "1 MB of numbers", contenders: carrying("numbers") },
    { name: "resources/read of 10 MB", contenders: carrying("resource") },
    { name: "1,000 progress notices", contenders: carrying("progress") },
  ];
}

/** @type {Case[]} */
const stdioCases = [
  ...payloadCases(stdio, { socat }, { one: { p50Us: 1.25 }, busy: { cpuUs: 3 }, large: { cpuUs: 2 } }),
  {
    name: "100 B x32, 50 servers, 5,000 tools",
    contenders: {
      "gateway, 10 tools": through(gateway, stdio, busy),
      gateway: through(gateway, { ...stdio, servers: 50, echo: ["--tools=100"] }, { ...busy, tools: 5000 }),
    },
    ratios: { cpuUs: 1.1 }, // No growth, give or take the noise.
  },
];

/** @type {Case[]} */
const httpCases = [
  ...payloadCases(http, { nginx }, { one: { p50Us: 1.1 }, busy: { cpuUs: 1.1 }, large: { cpuUs: 1.75 } }),
  {
    name: "100 B x32, SSE replies",
    contenders: each({ direct, nginx, gateway }, { ...http, echo: ["--sse"] }, busy),
  },
  { name: "100 B x32, TLS", contenders: each({ nginx, gateway }, { ...http, front: "https" }, busy) },
  {
    name: "tools/list of 1,000 tools",
    contenders: each(
      { direct, nginx, gateway },
      { ...http, echo: ["--tools=1000"] },
      { workload: "list", tools: 1000 },
    ),
    ratios: { p50Us: 1 },
  },
];

/**
 * No plain relay changes transport, so nginx gives the scale.
 * @param {string} name
 * @param {Setup} setup
 * @returns {Case}
 */
const mixed = (name, setup) => ({
  name: `${name}, 100 B x32`,
  contenders: { "nginx, HTTP to HTTP": through(nginx, http, busy), gateway: through(gateway, setup, busy) },
});

/** @param {string} modules @returns {Case} */
function npmCase(modules) {
  const stateful = "--stateful --outputTransport streamableHttp --logLevel none --stdio bench-echo";
  const relays = {
    supergateway: npmGateway(modules, "supergateway", stateful),
    "mcp-proxy": npmGateway(modules, "mcp-proxy", "--host 127.0.0.1 --server stream -- bench-echo"),
    gateway,
  };
  return {
    name: "HTTP to stdio, 100 B x32, beside npm gateways",
    // The long warm-up lets V8 compile their hot paths.
    contenders: each(relays, httpToStdio, { ...busy, "warm-up": 3, seconds: 2 }),
    ratios: { cpuUs: 0.1, peakMB: 0.1 },
    rounds: 3,
  };
}

/**
 * What a feature adds to a small call.
 * @param {Setup} setup @param {Load} load @param {Partial<Setup>} feature @returns {Contender}
 */
const costOf = (setup, load, feature) => async (rig, timing) => {
  const without = await through(gateway, setup, load)(rig, timing);
  const { cpuUs } = await through(gateway, { ...setup, ...feature }, load)(rig, timing);
  return { cpuUs, moreUs: cpuUs - without.cpuUs };
};

const control = `[servers.bench.tools.echo]
args.text.matches = "[^!]*"
rate = "100000000/s"
[profiles.p]
allow = ["bench__*"]
[audit]
file = "audit.jsonl"`;

/** @param {string} way @param {Setup} setup @param {Load} load @returns {Case[]} */
const featuresThrough = (way, setup, load) => [
  {
    name: `a profile, an argument rule, a rate limit and audit, ${way}`,
    contenders: { gateway: costOf(setup, load, { more: control, profile: "p" }) },
    limits: { moreUs: 2 },
  },
  {
    name: `tracing of every call, ${way}`,
    contenders: {
      gateway: (rig, timing) =>
        withJsonServer(
          () => ({}),
          (url) => costOf(setup, load, { more: `[tracing]\notlp_url = "${url}"` })(rig, timing),
        ),
    },
  },
  {
    name: `a cluster with a rate limit, ${way}`,
    contenders: {
      gateway: costOf(setup, load, {
        isReplica: true,
        more: `[profiles.p]\nrate = "100000000/s"`,
        profile: "p",
      }),
    },
  },
];

const featureCases = Object.entries({ stdio, HTTP: http }).flatMap(([name, setup]) => [
  ...featuresThrough(name, setup, busy),
  ...featuresThrough(`${name}, 2026`, { ...setup, echo: ["--stateless"] }, { ...busy, stateless: true }),
]);

/** @type {Case[]} */
const microCases = [
  {
    name: "metrics for one call",
    contenders: { gateway: micro("metrics") },
    limits: { stepUs: 0.2 },
    rounds: 1,
  },
  { name: "a JWT that is known", contenders: { gateway: knownToken }, limits: { stepUs: 1 }, rounds: 1 },
  {
    name: "a search of 5,000 tools",
    contenders: { gateway: micro("search") },
    limits: { stepUs: 1000 },
    rounds: 1,
  },
];

/** @type {Case[]} */
const restCases = [
  {
    name: "idle for 3 s",
    contenders: each({ socat, gateway }, stdio, idle),
    limits: { residentMB: 12, wakeUps: 0 },
    rounds: 1,
  },
  {
    name: "10,000 sessions with open streams",
    contenders: each({ gateway }, httpToStdio, { ...idle, sessions: 10_000 }),
    limits: { sessionKB: 10 },
    rounds: 1,
  },
];

/**
 * One command from exec to exit with no cached state, beside the same request piped into bench-echo.
 * @param {string[]} words @param {object} request @param {(result: any) => void} check @returns {Case}
 */
function commandCase(words, request, check) {
  /** @param {Rig} rig @param {string[]} command @param {string} [input] */
  const time = async (rig, command, input) => {
    const started = performance.now();
    const output = await rig.run(command, input);
    const wallMs = performance.now() - started;
    const json = JSON.parse(output);
    check(json.result ?? json);
    return { wallMs };
  };
  return {
    name: `mcp-gateway ${words[0]}`,
    contenders: {
      direct: (rig) =>
        time(rig, ["bench-echo"], `${JSON.stringify({ jsonrpc: "2.0", id: 1, ...request })}\n`),
      gateway: async (rig) =>
        time(rig, ["mcp-gateway", ...words, "--json", "--config", await gatewayConfig(rig, stdio)]),
    },
  };
}

/** @type {Case[]} */
const startCases = [
  {
    name: "exec to initialize",
    contenders: each({ direct, socat, gateway }, stdio, { "warm-up": 0, seconds: 0 }),
    limits: { startMs: 20 },
  },
  {
    name: "exec to tools/list, 20 npx servers, cached",
    contenders: { gateway: cachedList },
    limits: { startMs: 50 },
    rounds: 1,
  },
  commandCase(["tools"], { method: "tools/list" }, ({ tools }) => assert.equal(tools.length, 10)),
  commandCase(
    ["call", "bench__echo", '{"text":"hello"}'],
    { method: "tools/call", params: { name: "echo", arguments: { text: "hello" } } },
    ({ content }) => assert.equal(content[0].text, "hello"),
  ),
];

/** @param {string} [npmModules] The node_modules folder that has the npm gateways. @returns {Table[]} */
export function tables(npmModules) {
  const columns = ["calls", "cpuUs", "p50Us", "p99Us", "peakMB"];
  const mixedCases = [
    mixed("HTTP to stdio", httpToStdio),
    mixed("stdio to HTTP", { front: "stdio", back: "http" }),
  ];
  if (npmModules) mixedCases.push(npmCase(npmModules));
  return [
    { title: "stdio", columns, cases: stdioCases },
    { title: "HTTP", columns, cases: httpCases },
    { title: "Mixed", columns, cases: mixedCases },
    { title: "Features", columns: ["cpuUs", "moreUs"], cases: featureCases },
    { title: "Pieces", columns: ["stepUs"], cases: microCases },
    { title: "At rest", columns: ["residentMB", "wakeUps", "sessionKB"], cases: restCases },
    { title: "Growth", columns: ["cpuMs", "peakMB"], cases: growthCases },
    { title: "Start-up", columns: ["startMs", "wallMs"], cases: startCases },
  ];
}
