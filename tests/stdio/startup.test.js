// Servers start side by side, and one that is slow, odd or broken holds up no other.
import assert from "node:assert/strict";
import { test } from "node:test";

import { revisions, stateless } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { anyPort, Scene } from "../support/scene.js";
import { addServer, entriesOf, opened, receivedBy, said, toolsChanged } from "./shorthand.js";

const refusal = (code) => () => ({ error: { code, message: "refused" } });
const leftToTest = () => "test";
const both = ["s__echo", "s__work"];

test("a good server is served beside broken ones, and each failure is named with its cause", async (t) => {
  const scene = new Scene(t);
  const initialize = () => ({ result: { protocolVersion: "1999-01-01", capabilities: {} } });
  const broken = {
    missing: [{ command: "no-such-command" }, /no-such-command.*not on PATH/],
    plain: [{ command: scene.write("plain", "") }, /not executable/],
    orphan: [{ command: scene.write("orphan", "#!/no/such/shell\n", { mode: 0o755 }) }, /could not be run/],
    lost: [{ ...addServer, cwd: "no-such-folder" }, /no-such-folder is not a folder/],
    quits: [{ command: "sh", args: ["-c", "echo no licence >&2; exit 3"] }, /exited with status 3/],
    refuses: [scene.child("refuses", { on: { initialize: refusal(-32603) } }).entry, /initialize.*refused/],
    ancient: [scene.child("ancient", { on: { initialize } }).entry, /1999-01-01/],
    mute: [{ command: "sleep", args: ["60"], start_timeout: "200ms" }, /servers\.mute\.start_timeout/],
  };
  const servers = Object.fromEntries(Object.entries(broken).map(([name, [entry]]) => [name, entry]));
  const { gateway, client } = await opened(scene, {
    servers: { ...servers, math: addServer },
    limits: { first_list_wait: "1h" },
  });
  assert.deepEqual(await client.toolNames(), ["math__add"]);
  assert.equal(said(await client.call("math__add", { a: 2, b: 3 })), "5");
  for (const [name, [, cause]] of Object.entries(broken))
    await gateway.logs(new RegExp(`${name}: .*${cause.source}`));
  await gateway.logs(/\[quits\] no licence/);

  // The client may know the tool from an earlier run, and "unknown" would be untrue.
  for (const [name, [, cause]] of Object.entries(broken))
    assert.match(said(await client.call(`${name}__work`)), new RegExp(`^Server "${name}" .*${cause.source}`));
  assertMatches(await client.call("math__work"), { error: { code: -32602 } });
});

test("a command that is installed later is found without a restart", async (t) => {
  const scene = new Scene(t);
  const { client } = await opened(scene, { servers: { math: { command: "./later" } } });
  assert.deepEqual(await client.toolNames(), []);
  scene.write("later", `#!/bin/sh\nexec "${addServer.command}"\n`, { mode: 0o755 });
  await client.expects({ method: toolsChanged });
  assert.deepEqual(await client.toolNames(), ["math__add"]);
});

test("a list goes out at its deadline without a silent server, which arrives by list_changed", async (t) => {
  const scene = new Scene(t);
  const late = scene.child("late", { on: { initialize: leftToTest } });
  const servers = { late: late.entry, math: addServer };
  const { client } = await opened(scene, { servers, limits: { first_list_wait: "300ms" } });
  await client.toolNames();
  const child = await late.started();
  const initialize = await child.expects({ method: "initialize" });
  assert.equal(said(await client.call("math__add", { a: 2, b: 3 })), "5");
  assert.deepEqual(await client.toolNames(), ["math__add"]);
  assert.match(said(await client.call("late__echo")), /^Server "late" has not listed its tools yet/);

  child.answers(initialize, late.routine.initialize().result);
  await client.expects({ method: toolsChanged });
  assert.deepEqual(await client.toolNames(), ["late__echo", "late__work", "math__add"]);
});

test("the first list waits for a slow server, while pings and other servers' calls do not", async (t) => {
  const scene = new Scene(t);
  const slow = scene.child("s", { on: { initialize: leftToTest } });
  const { client } = await opened(scene, { servers: { s: slow.entry, math: addServer } });
  const id = client.asks("tools/list");
  const child = await slow.started();
  const initialize = await child.expects({ method: "initialize" });
  assert.equal(said(await client.call("math__add", { a: 2, b: 3 })), "5");
  await client.expectsNothing();

  child.answers(initialize, slow.routine.initialize().result);
  assertMatches(await client.replyTo(id), {
    result: { tools: ["math__add", ...both].map((name) => ({ name })) },
  });
});

test("a first list that fails is asked for again", async (t) => {
  let failures = 2;
  const list = (request, child) =>
    failures-- > 0 ? refusal(-32603)() : child.server.routine["tools/list"]();
  const { client, server } = await new Scene(t).simple({ server: { on: { "tools/list": list } } });
  assert.deepEqual(await client.toolNames(), both);
  assert.equal(server.instances.length, 1);
});

for (const code of [-32601, -32603]) {
  test(`tools are served though the other lists that the server declares answer ${code}`, async (t) => {
    const others = ["prompts/list", "resources/list", "resources/templates/list"];
    const on = Object.fromEntries(others.map((method) => [method, refusal(code)]));
    const { client } = await new Scene(t).simple({ server: { prompts: [], resources: [], on } });
    assert.deepEqual(await client.toolNames(), both);
    for (const method of others) assert.deepEqual(Object.values((await client.request(method)).result), [[]]);
  });
}

test("tools are served though the server never answers for its prompts", async (t) => {
  const { client } = await new Scene(t).simple({
    server: { prompts: [], on: { "prompts/list": () => {} } },
    config: { limits: { first_list_wait: "2s" } },
  });
  assert.deepEqual(await client.toolNames(), both);
});

test("ping and setLevel are answered before the handshake has ended", async (t) => {
  const { client } = new Scene(t).serve({ servers: { math: addServer } });
  assert.deepEqual((await client.request("ping")).result, {});
  await client.request("initialize", { protocolVersion: "2025-11-25", capabilities: {} });
  assert.deepEqual((await client.request("logging/setLevel", { level: "debug" })).result, {});
  assert.deepEqual((await client.request("ping")).result, {});
  client.sends({ method: "notifications/initialized" });
  assert.deepEqual(await client.toolNames(), ["math__add"]);
});

test("initialize echoes a revision that it knows, and otherwise names the newest with a handshake", async (t) => {
  const scene = new Scene(t);
  for (const protocolVersion of [...revisions, "2099-01-01"]) {
    const { result } = await scene
      .serve({})
      .client.request("initialize", { protocolVersion, capabilities: {} });
    assert.equal(result.protocolVersion, protocolVersion < stateless ? protocolVersion : "2025-11-25");
    assert.equal(result.capabilities.tools.listChanged, true);
  }
});

test("a client may probe first and then initialize", async (t) => {
  const { client } = new Scene(t).serve({ servers: { math: addServer } });
  await client.open(stateless);
  await client.open("2025-11-25");
  assert.deepEqual((await client.call("math__add", { a: 2, b: 3 })).result, {
    content: [{ type: "text", text: "5" }],
  });
});

test("a child gets its handshake in order, and a call only after it", async (t) => {
  const scene = new Scene(t);
  const server = scene.child("s");
  const { client } = await opened(scene, { servers: entriesOf(server) });
  await client.call("s__echo");
  assert.deepEqual(
    server.received.map(({ method }) => method),
    ["server/discover", "initialize", "notifications/initialized", "tools/list", "tools/call"],
  );
});

const deaf = (request, child) => void (child.handles = () => true);
test("an older child is initialized when, at the probe, it", { concurrency: true }, async (t) => {
  const cases = [
    ["answers -32601", refusal(-32601), 1],
    ["answers -32000", refusal(-32000), 1],
    ["answers -32602", refusal(-32602), 1],
    ["answers with an empty result", () => ({ result: {} }), 1],
    [
      "answers with an error that has no id",
      (request, child) => child.sends({ id: null, ...refusal(-32600)() }),
      1,
    ],
    ["stays silent", () => {}, 1],
    ["exits", (request, child) => void child.orders("exit", 1), 2],
    ["stops answering for good", deaf, 2],
  ];
  const run = ([name, probe, starts]) =>
    t.test(name, async (t) => {
      const { gateway, client, server } = await new Scene(t).simple({
        server: { on: { "server/discover": probe } },
        config: { metrics: anyPort, limits: { first_list_wait: "1m" } },
      });
      assert.deepEqual(await client.toolNames(), both);
      assert.equal(server.instances.length, starts);
      assert.equal(receivedBy(server, "server/discover").length, 1);
      assert.equal(await gateway.metric("upstream_restarts_total"), 0);
      assert.equal(await gateway.metric("upstream_up"), 1);
    });
  await Promise.all(cases.map(run));
});

test("a stateless child that once died at its start is still reached", async (t) => {
  const discover = (request, child) =>
    child.server.instances.length === 1
      ? void child.orders("exit", 1)
      : child.server.routine["server/discover"]();
  const { client } = await new Scene(t).simple({
    server: { revision: stateless, on: { "server/discover": discover } },
  });
  assert.deepEqual(await client.toolNames(), both);
});

test("servers that are disabled, or meant for other projects, are neither started nor listed", async (t) => {
  const scene = new Scene(t);
  const idle = scene.child("idle");
  const { client } = await opened(scene, {
    servers: {
      off: { ...idle.entry, enabled: false },
      elsewhere: { ...idle.entry, projects: ["~/shop", scene.folder.slice(0, -1)] },
      here: { ...addServer, projects: ["~"] },
    },
  });
  assert.deepEqual(await client.toolNames(), ["here__add"]);
  assert.deepEqual(idle.instances, []);
});
