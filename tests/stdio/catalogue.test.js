// The merged tool list: pages, changes, faulty definitions and the cache.
import assert from "node:assert/strict";
import { readdirSync, statSync, writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { eras, stateless } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { addServer, entriesOf, opened, receivedBy, said, toolsChanged } from "./shorthand.js";

// Each table maps a cursor to [names, next cursor]. The first page has the key "first".
for (const [name, pages, expected] of [
  ["three pages", { first: ["a", "2"], 2: ["b", "3"], 3: ["c"] }, "abc"],
  ["a null cursor", { first: ["a", null] }, "a"],
  ["an empty page in the middle", { first: ["a", 'é"'], 'é"': ["", "3"], 3: ["b"] }, "ab"],
  ["one page and one cursor for ever", { first: ["ab", "c1"], c1: ["ab", "c1"] }, "ab"],
  ["cursors that run in a circle", { first: ["a", "x"], x: ["b", "y"], y: ["ac", "x"] }, "abc"],
  ["an empty cursor that leads to a second page", { first: ["a", ""], "": ["b"] }, "ab"],
  ["an empty cursor that leads to the same page", { first: ["ab", ""], "": ["ab", ""] }, "ab"],
]) {
  test(`a list with ${name} comes whole, on one page`, async (t) => {
    const list = ({ params }) => {
      const [names, nextCursor] = pages[params?.cursor ?? "first"];
      return { result: { tools: [...names].map((each) => tool(each)), nextCursor } };
    };
    const { client } = await new Scene(t).simple({ server: { on: { "tools/list": list } } });
    const { result } = await client.request("tools/list");
    assert.deepEqual(result, { tools: [...expected].map((each) => tool(`s__${each}`)) });
  });
}

test("a list that never ends is given up, and other servers are listed", async (t) => {
  const scene = new Scene(t);
  const page = ({ id }) => ({ result: { tools: [tool(`t${id}`)], nextCursor: `after ${id}` } });
  const endless = scene.child("endless", { on: { "tools/list": page } });
  const servers = { endless: endless.entry, math: addServer };
  const { gateway, client } = await opened(scene, { servers, limits: { message: "8KiB" } });
  assert.deepEqual(await client.toolNames(), ["math__add"]);
  await gateway.logs(/endless.*tools\/list.*limits\.message/);
});

test("5,000 tools come on one page, in their server's order", async (t) => {
  const tools = Array.from({ length: 5000 }, (_, n) => tool(`t${n}`));
  const { client } = await new Scene(t).simple({ server: { tools } });
  assert.deepEqual(
    await client.toolNames(),
    tools.map(({ name }) => `s__${name}`),
  );
});

for (const [revision, serverRevision] of eras.flatMap((one) => eras.map((other) => [one, other]))) {
  test(`a ${revision} client is told once a ${serverRevision} server's new tools are listed and filtered`, async (t) => {
    const { client, server, child } = await new Scene(t).simple({
      revision,
      server: { revision: serverRevision },
      entry: { deny: ["secret"] },
    });
    if (revision === stateless) {
      client.asks("subscriptions/listen", { notifications: { toolsListChanged: true } });
      await client.expects({ method: "notifications/subscriptions/acknowledged" });
    }
    server.tools = [tool("echo"), tool("secret"), tool("fresh")];
    child.announces(toolsChanged);
    await client.expects({ method: toolsChanged });
    assert.deepEqual(await client.toolNames(), ["s__echo", "s__fresh"]);
    for (const gone of ["s__work", "s__secret"])
      assertMatches(await client.call(gone), { error: { code: -32602 } });
    await client.expectsNothing();
  });
}

test("a refresh that changes nothing visible is not announced, and a new description is", async (t) => {
  const { client, server, child } = await new Scene(t).simple({ entry: { deny: ["secret"] } });
  const refresh = async (tools) => {
    const before = receivedBy(child, "tools/list").length;
    server.tools = tools;
    child.announces(toolsChanged);
    await eventually("it is listed again", () => receivedBy(child, "tools/list").length > before);
    await client.call("s__echo");
  };
  await refresh(server.tools);
  await refresh([...server.tools, tool("secret")]);
  await client.expectsNothing();

  await refresh([tool("echo", { description: "new" }), tool("work")]);
  await client.expects({ method: toolsChanged });
});

test("a change that is announced while the list is being read is not lost", async (t) => {
  const { client, server, child } = await new Scene(t).simple();
  server.on = { "tools/list": () => "test" };
  child.announces(toolsChanged);
  const request = await child.expects({ method: "tools/list" });
  const stale = server.tools;
  Object.assign(server, { on: {}, tools: [tool("fresh")] });
  child.announces(toolsChanged);
  child.answers(request, { tools: stale });
  await client.expects({ method: toolsChanged });
  assert.deepEqual(await client.toolNames(), ["s__fresh"]);
});

test("a refresh that fails keeps the tools", async (t) => {
  const { gateway, client, server, child } = await new Scene(t).simple();
  server.on = { "tools/list": () => ({ error: { code: -32603, message: "not now" } }) };
  child.announces(toolsChanged);
  await gateway.logs(/not now/);
  assert.deepEqual(await client.toolNames(), ["s__echo", "s__work"]);
  await client.expectsNothing();
});

test("a faulty definition is mended or left out with a log line, and the rest stay", async (t) => {
  const anyOf = [{ required: ["a"] }];
  const tools = [
    { name: "missing" },
    { name: "null", inputSchema: null },
    { name: "empty", inputSchema: {} },
    { name: "union", inputSchema: { anyOf } },
    { inputSchema: { type: "object" } },
    { name: 5 },
    null,
    "words",
    tool("good"),
    tool("good", { description: "again" }),
  ];
  const { gateway, client } = await new Scene(t).simple({ server: { tools } });
  assert.deepEqual((await client.request("tools/list")).result.tools, [
    tool("s__missing"),
    tool("s__null"),
    tool("s__empty"),
    tool("s__union", { inputSchema: { type: "object", anyOf } }),
    tool("s__good"),
  ]);
  for (const name of ["missing", "null", "empty", "union"])
    await gateway.logs(new RegExp(`inputSchema.*"${name}"`));
  await gateway.logs(/without a name/);
});

test("the list has the same bytes in whichever order the servers come up", async (t) => {
  const lists = [];
  for (const order of ["abc", "cba"]) {
    const scene = new Scene(t);
    const servers = [..."abc"].map((name) => scene.child(name, { on: { "tools/list": () => "test" } }));
    const { client } = await opened(scene, { servers: entriesOf(...servers) });
    for (const name of order) {
      const server = servers.find((each) => each.name === name);
      const child = await server.started();
      child.answers(await child.expects({ method: "tools/list" }), { tools: server.tools });
      await client.call(`${name}__echo`);
    }
    lists.push((await client.request("tools/list")).raw);
  }
  assert.equal(lists[0], lists[1]);
});

// One whole run, which leaves the catalogues in the cache.
async function runOnce(scene, config) {
  const { gateway, client } = await opened(scene, config);
  const names = await client.toolNames();
  gateway.process.stdin.end();
  assert.equal(await gateway.ended, 0);
  return names;
}

test("instructions are merged under their servers' names, and the config's replace a server's own", async (t) => {
  const scene = new Scene(t);
  const servers = entriesOf(
    ...["alpha", "beta", "gamma"].map((name) => scene.child(name, { instructions: `Use ${name[0]}.` })),
  );
  servers.gamma.instructions = "Company documents.";
  // The greeting waits for no server, so it has their words from the second run on.
  await runOnce(scene, { servers });
  const { greeting } = await opened(scene);
  assert.match(greeting.instructions, /alpha\s+Use a\.[^]*beta\s+Use b\.[^]*gamma\s+Company documents\./);
  assert.doesNotMatch(greeting.instructions, /Use g/);
});

test("a cached catalogue is listed at once, and corrected when the server has started", async (t) => {
  const scene = new Scene(t);
  const server = scene.child("s");
  await runOnce(scene, { servers: entriesOf(server), limits: { first_list_wait: "1h" } });
  await server.started();

  server.on = { "tools/list": () => "test" };
  const { client } = await opened(scene);
  assert.deepEqual(await client.toolNames(), ["s__echo", "s__work"]);
  const child = await server.started();
  child.answers(await child.expects({ method: "tools/list" }), { tools: [tool("echo")] });
  await client.expects({ method: toolsChanged });
  assert.deepEqual(await client.toolNames(), ["s__echo"]);
});

test("the cache is for the owner only, and a damaged one is ignored", async (t) => {
  const scene = new Scene(t);
  await runOnce(scene, { servers: { math: addServer } });
  const state = scene.path(".local/state/mcp-gateway");
  const paths = readdirSync(state, { recursive: true }).map((name) => path.join(state, name));
  for (const each of [state, ...paths]) assert.equal(statSync(each).mode & 0o077, 0, each);

  const files = paths.filter((each) => statSync(each).isFile());
  assert.notDeepEqual(files, []);
  for (const file of files) writeFileSync(file, '{"jsonrpc":"2.0","id":0,"result":{"tools":[{"na');
  assert.deepEqual(await runOnce(scene), ["math__add"]);
});

test("a state folder that cannot be made stops nothing", async (t) => {
  const scene = new Scene(t);
  const env = { XDG_STATE_HOME: scene.write("a-file", "") };
  const { client } = await opened(scene, { servers: { math: addServer } }, { env });
  assert.equal(said(await client.call("math__add", { a: 2, b: 3 })), "5");
});
