// Prompts, resources and templates: merged, paged and routed. And the servers' instructions.
import assert from "node:assert/strict";
import { test } from "node:test";

import { eras, mcp, stateless } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { cacheHints, complete, handshake, inPairings, pair, read } from "./stage.js";
import { resource, sent, several, telling, template } from "./stage.js";

const lists = [
  ["tools/list", "tools", "name", (name) => tool(name), (server, name) => `${server}__${name}`],
  ["prompts/list", "prompts", "name", (name) => ({ name }), (server, name) => `${server}__${name}`],
  ["resources/list", "resources", "uri", (name) => resource(`x:${name}`), (_, name) => `x:${name}`],
  [
    "resources/templates/list",
    "resourceTemplates",
    "uriTemplate",
    (name) => template(`x:${name}/{id}`),
    (_, name) => `x:${name}/{id}`,
  ],
];

inPairings("lists of three pages from two servers come as one page", async (scene, pairing) => {
  const on = {};
  for (const [method, key, , make] of lists) {
    on[method] = ({ params }, child) => {
      const page = Number(params?.cursor ?? 1);
      const nextCursor = page < 3 ? String(page + 1) : undefined;
      return { result: { [key]: [make(child.server.name + page)], nextCursor, ...cacheHints(child) } };
    };
  }
  const paged = { prompts: [], resources: [], on };
  const { client } = await several(scene, pairing, { a: paged, b: paged });

  for (const [method, key, field, , shown] of lists) {
    const { result } = await client.request(method);
    assert.deepEqual(
      result[key].map((item) => item[field]),
      ["a", "b"].flatMap((server) => [1, 2, 3].map((page) => shown(server, server + page))),
    );
    assert.ok(!("nextCursor" in result));
    assertMatches(await client.request(method, { cursor: "2" }), { error: { code: -32602 } });
  }
});

inPairings("prompts and completions reach their owner under its own name", async (scene, pairing) => {
  const prompts = [{ name: "plan", title: "Plan", arguments: [{ name: "x", required: true }] }];
  const { client, a, b } = await several(scene, pairing, {
    a: { prompts, on: telling },
    b: { prompts, on: telling, capabilities: { completions: {} } },
  });
  assert.deepEqual((await client.request("prompts/list")).result.prompts, [
    { ...prompts[0], name: "a__plan" },
    { ...prompts[0], name: "b__plan" },
  ]);

  const { result } = await client.request("prompts/get", { name: "b__plan", arguments: { x: "1" } });
  assert.equal(result.messages[0].content.text, "b got plan");
  assert.deepEqual(sent(b, "prompts/get")[0].params.arguments, { x: "1" });
  assertMatches(await client.request("prompts/get", { name: "plan" }), { error: { code: -32602 } });

  const values = async (name) =>
    (await complete(client, { type: "ref/prompt", name })).result.completion.values;
  assert.deepEqual(await values("b__plan"), ["b completed plan"]);
  assert.deepEqual(await values("a__plan"), []);
  assert.deepEqual([...sent(a, "prompts/get"), ...sent(a, "completion/complete")], []);
});

inPairings("a template's owner gets its completions and expanded reads, unlisted", async (scene, pairing) => {
  const owner = (uri) => ({ templates: [template(uri)], capabilities: { completions: {} }, on: telling });
  const { client } = await several(scene, pairing, {
    a: owner("file:///{+path}"),
    b: owner("file:///logs/{date}.txt"),
  });
  const { result } = await complete(client, { type: "ref/resource", uri: "file:///logs/{date}.txt" });
  assert.deepEqual(result.completion.values, ["b completed file:///logs/{date}.txt"]);
  assert.equal(await read(client, "file:///logs/05-01.txt"), "b read file:///logs/05-01.txt");
  assert.equal(await read(client, "file:///docs/a.txt"), "a read file:///docs/a.txt");
});

inPairings("results have the fields of the client's era, and no others", async (scene, pairing) => {
  const { client } = await pair(scene, pairing, {
    server: { prompts: [{ name: "p" }], resources: [resource("x:1")], on: telling },
  });
  const isNew = pairing.revision === stateless;
  for (const [method, params, isCacheable] of [
    ...lists.map(([method]) => [method, {}, true]),
    ["resources/read", { uri: "x:1" }, true],
    ["prompts/get", { name: "s__p" }, false],
    ["tools/call", { name: "s__echo" }, false],
  ]) {
    assertMatches((await client.request(method, params)).result, {
      resultType: isNew ? "complete" : undefined,
      ttlMs: isNew && isCacheable ? 0 : undefined,
      cacheScope: isNew && isCacheable ? "private" : undefined,
      _meta: isNew ? { [mcp("serverInfo")]: { name: /./ } } : undefined,
    });
  }
});

test("a server whose resource list fails leaves the others' listed", async (t) => {
  const broken = { "resources/list": () => ({ error: { code: -32603, message: "No disk" } }) };
  const { client } = await several(
    new Scene(t),
    { revision: handshake, behind: handshake },
    { a: { resources: [], on: broken }, b: { resources: [resource("x:1")] } },
  );
  assert.deepEqual((await client.request("resources/list")).result.resources, [resource("x:1")]);
});

for (const revision of eras) {
  test(`a ${revision} client gets an index of the servers, then each one's instructions`, async (t) => {
    const scene = new Scene(t);
    const { gateway } = await several(
      scene,
      { revision, behind: handshake },
      {
        alpha: { instructions: "Long. ".repeat(500) },
        beta: { instructions: 'Say "please".', revision: stateless },
        gamma: { instructions: "Its own.", entry: { instructions: "The config's." } },
        delta: {},
      },
    );
    // The greeting waits for no server, so it has what an earlier run has learnt.
    gateway.process.stdin.end();
    await gateway.ended;
    const { instructions } = await scene.serve().client.open(revision);

    const [index, ...sections] = instructions.split("\n");
    for (const name of ["alpha", "beta", "gamma", "delta"]) assert.ok(index.includes(name), index);
    assert.match(sections.join("\n"), /alpha\s+(Long\. ){500}/);
    assert.match(sections.join("\n"), /beta\s+Say "please"\./);
    assert.match(sections.join("\n"), /gamma\s+The config's\./);
    assert.doesNotMatch(instructions, /Its own/);
  });
}
