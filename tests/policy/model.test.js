// For random configs and any spelling of a request, a server gets exactly the calls that a simple model
// of the rules allows. SEED picks one other run.
import assert from "node:assert/strict";
import { test } from "node:test";

import { stateless, mcp } from "../support/client.js";
import { httpClient } from "../support/http-client.js";
import { remote } from "../support/http-server.js";
import { Scene } from "../support/scene.js";
import { answering, callsTo, clientEntry, reads, taking, tokenOf } from "./shorthand.js";

const seeds = process.env.SEED ? [Number(process.env.SEED)] : Array.from({ length: 12 }, (_, at) => at + 1);
const callsInRun = 150;

function dice(seed) {
  let state = seed;
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
  const chance = (odds) => next() < odds;
  const pick = (items) => items[Math.floor(next() * items.length)];
  return { chance, pick, maybe: (odds, make) => (chance(odds) ? make() : undefined) };
}

const serverNames = ["a", "b"];
const toolNames = ["read_one", "read_all", "write_one", "wipe"];
const globs = ["*", "read_*", "*_one", "w*", ...toolNames];
const isReadOnly = (name) => name.startsWith("read");

// Each rule, with its meaning and with values on both sides of it.
const argumentRules = [
  { rule: undefined, admits: () => true, values: [1, "x"] },
  { rule: { fixed: "set" }, admits: () => true, values: ["set", "other"] },
  { rule: { one_of: ["x", 1] }, admits: (v) => v === "x" || v === 1, values: ["x", 1, "X", "1"] },
  { rule: { min: 1, max: 5 }, admits: (v) => typeof v === "number" && v >= 1 && v <= 5, values: [1, 5, 6] },
  {
    rule: { matches: "x+" },
    admits: (v) => typeof v === "string" && /^x+$/.test(v),
    values: ["xx", "x", "xy"],
  },
  {
    rule: { under: "/srv/docs" },
    admits: (v) => typeof v === "string" && v.startsWith("/srv/docs/") && !v.includes(".."),
    values: ["/srv/docs/a", "/srv/docs/b/c", "/srv/docs/../a", "/srv/docs2/a"],
  },
];

function randomRules({ chance, pick, maybe }) {
  const filter = (glob) => ({
    allow: maybe(0.3, () => [glob(), glob(), glob()]),
    deny: maybe(0.3, () => [glob()]),
  });
  const each = (names, make) => Object.fromEntries(names.map((name) => [name, make(name)]));
  return {
    servers: each(serverNames, (server) => ({
      ...filter(() => pick(globs)),
      prefix: pick([server, `${server}x`]),
      // Renames pass the names round, so that each shown name is another tool's own.
      shift: pick([0, 1]),
      checks: each(toolNames, () => pick(argumentRules)),
    })),
    profile: {
      ...filter(() => `${pick([...serverNames, "*"])}__${pick(globs)}`),
      read_only: chance(0.2),
      discovery: pick(["list", "search"]),
      servers: { b: { ...filter(() => pick(globs)), enabled: chance(0.85) } },
    },
  };
}

const newName = ({ shift }, tool) => toolNames[(toolNames.indexOf(tool) + shift) % toolNames.length];

function entryFor(rules) {
  const { allow, deny, prefix, checks } = rules;
  const tools = toolNames.map((tool) => [
    tool,
    { name: newName(rules, tool), args: { v: checks[tool].rule } },
  ]);
  return { allow, deny, prefix, tools: Object.fromEntries(tools) };
}

function passes({ allow, deny } = {}, name) {
  const hits = (glob) => new RegExp(`^${glob.replaceAll("*", ".*")}$`).test(name);
  return (allow?.some(hits) ?? true) && !deny?.some(hits);
}

// The model.
function allows({ servers, profile }, { server, tool, value, through, flaw }) {
  const check = servers[server].checks[tool];
  const isVisible =
    passes(servers[server], tool) &&
    passes(profile, `${server}__${tool}`) &&
    passes(profile.servers[server], tool) &&
    profile.servers[server]?.enabled !== false &&
    (isReadOnly(tool) || !profile.read_only);
  const isReachable =
    !through || (profile.discovery === "search" && (through === "call_tool" || isReadOnly(tool)));
  const isClear = !flaw || (flaw === "doubled argument" && !check.rule);
  return isVisible && isReachable && isClear && check.admits(value);
}

function randomCall({ pick, maybe }, rules, revision) {
  const [server, tool] = [pick(serverNames), pick(toolNames)];
  const flaws = ["name in capitals", "doubled name", "doubled argument"];
  return {
    server,
    tool,
    value: pick([...rules.servers[server].checks[tool].values, pick([undefined, null, true, ["x"]])]),
    through: maybe(0.25, () => pick(["call_tool", "call_read_only_tool"])),
    flaw: maybe(0.2, () => pick(revision === stateless ? [...flaws, "other header"] : flaws)),
  };
}

// The call as JSON text, with random escapes, spaces and key order, and the header that goes with it.
function spelt({ chance, pick }, rules, { server, tool, value, through, flaw }, id, revision) {
  const escape = (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const string = (text) => `"${[...text].map((letter) => (chance(0.1) ? escape(letter) : letter)).join("")}"`;
  const object = (...members) => {
    const texts = members
      .filter((member) => member && member[1] !== undefined)
      .map(([key, json]) => `${string(key)}${pick([":", " :\n"])}${json}`);
    return `{${(chance(0.5) ? texts : texts.reverse()).join(",")}}`;
  };
  const shown = `${rules.servers[server].prefix}__${newName(rules.servers[server], tool)}`;
  const name = flaw === "name in capitals" ? shown.toUpperCase() : shown;
  const json = typeof value === "string" ? string(value) : JSON.stringify(value);
  const twice =
    flaw === "doubled argument"
      ? [
          ["v", json ?? "0"],
          [pick(["v", "V"]), "9"],
        ]
      : [["v", json]];
  const inner = [
    ["name", string(name)],
    ["arguments", object(["id", id], ...twice)],
  ];
  const meta = { [mcp("protocolVersion")]: stateless, [mcp("clientCapabilities")]: {} };
  const params = object(
    ...(through
      ? [
          ["name", string(through)],
          ["arguments", object(...inner)],
        ]
      : inner),
    flaw === "doubled name" && [pick(["name", "Name"]), string("a__wipe")],
    revision === stateless && ["_meta", JSON.stringify(meta)],
  );
  return {
    body: object(["jsonrpc", '"2.0"'], ["id", id], ["method", string("tools/call")], ["params", params]),
    headers:
      revision === stateless ? { "mcp-name": flaw === "other header" ? "other" : (through ?? name) } : {},
  };
}

for (const seed of seeds) {
  test(`servers get exactly the calls that the model allows, with seed ${seed}`, async (t) => {
    const random = dice(Math.imul(seed, 2654435761));
    const rules = randomRules(random);
    const scene = new Scene(t);
    const tools = toolNames.map((name) => ({ ...taking(name, { v: {} }), ...(isReadOnly(name) && reads) }));
    const servers = [
      scene.child("a", { tools, on: answering }),
      await remote(scene, "b", { tools, on: answering, revision: random.pick(["2025-11-25", stateless]) }),
    ];
    const gateway = await scene.serveHttp({
      servers: Object.fromEntries(
        servers.map(({ name, entry }) => [name, { ...entry, ...entryFor(rules.servers[name]) }]),
      ),
      profiles: { p: rules.profile },
      clients: { ann: clientEntry("ann", { profile: "p" }) },
    });
    // Only the first of these has batches.
    const revision = ["2025-03-26", "2025-11-25", stateless][seed % 3];
    const client = httpClient(scene, gateway, { token: tokenOf("ann") });
    await client.open(revision);

    const calls = Array.from({ length: callsInRun }, (_, id) => {
      const call = randomCall(random, rules, revision);
      return { ...call, id, ...spelt(random, rules, call, id, revision) };
    });
    for (const waiting = [...calls]; waiting.length > 0;) {
      if (revision === "2025-03-26" && random.chance(0.5)) {
        await client.post(`[${waiting.splice(0, 3).map(({ body }) => body)}]`).done;
      } else {
        const { body, headers } = waiting.shift();
        await client.post(body, headers).done;
      }
    }

    const arrivals = servers.flatMap((server) => callsTo(server).map((params) => ({ server, params })));
    for (const call of calls) {
      const got = arrivals.filter(({ params }) => params.arguments.id === call.id);
      const context = `${call.body}\nunder ${JSON.stringify(rules)}`;
      const expected = allows(rules, call) ? [[call.server, call.tool]] : [];
      assert.deepEqual(
        got.map(({ server, params }) => [server.name, params.name]),
        expected,
        context,
      );
      const fixed = rules.servers[call.server].checks[call.tool].rule?.fixed;
      if (got.length > 0 && !call.flaw)
        assert.deepEqual(got[0].params.arguments.v, fixed ?? call.value, context);
    }
    t.diagnostic(`${arrivals.length} of ${calls.length} calls were allowed`);
  });
}
