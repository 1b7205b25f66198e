// Merged names are safe for every client, the same on every run, and lead to their own tool.
import assert from "node:assert/strict";
import { test } from "node:test";

import { text } from "../support/client.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { opened, said } from "./shorthand.js";

// Serves { server: { tools, ...keys } }, and returns each shown name with the "server/tool" that it reaches.
async function routes(t, servers, limits) {
  const scene = new Scene(t);
  const entries = Object.entries(servers).map(([server, { tools, ...keys }], at) => {
    const on = { "tools/call": ({ params }) => ({ result: text(`${server}/${params.name}`) }) };
    return [
      server,
      { ...scene.child(`s${at}`, { tools: tools.map((name) => tool(name)), on }).entry, ...keys },
    ];
  });
  const { client } = await opened(scene, { servers: Object.fromEntries(entries), limits });
  const found = new Map();
  for (const name of await client.toolNames()) {
    assert.match(name, new RegExp(`^[A-Za-z0-9_-]{1,${limits?.name_length ?? 46}}$`));
    assert.ok(!found.has(name), `${name} is listed twice`);
    found.set(name, said(await client.call(name)));
  }
  return found;
}

const long = "x".repeat(62);
const awkward = [
  "read.file",
  "read_file",
  "read/file",
  "read file",
  "足し算",
  "引き算",
  'a"b\\c\n',
  `${long}1`,
  `${long}2`,
];

test("awkward names become safe ones, each callable, and the same on every run in any order", async (t) => {
  const found = await routes(t, { s: { tools: awkward } });
  assert.deepEqual(
    [...found.values()],
    awkward.map((name) => `s/${name}`),
  );
  assert.equal(found.get("s__read_file"), "s/read_file");
  assert.match([...found.keys()][0], /^s__read_file_\w+$/);
  assert.deepEqual(await routes(t, { s: { tools: awkward.toReversed() } }), found);
});

for (const limits of [undefined, { name_length: 64 }, { name_length: 16 }]) {
  const most = limits?.name_length ?? 46;
  test(`a name of ${most} characters stays, and a longer one is cut, with ${limits ? "that limit" : "no limit"} set`, async (t) => {
    const [fits, over] = ["x".repeat(most - 3), "x".repeat(most - 2)];
    const found = await routes(t, { s: { tools: [fits, over] } }, limits);
    assert.equal(found.get(`s__${fits}`), `s/${fits}`);
    assert.equal(found.size, 2);
  });
}

test("a long server name leaves room for the tool's", async (t) => {
  const found = await routes(t, { [long]: { tools: ["search", "fetch"] } });
  assert.match([...found.keys()].join(), /search.*,.*fetch/);
  assert.deepEqual([...found.values()], [`${long}/search`, `${long}/fetch`]);
});

test("a prefix replaces the server's name, and an empty one keeps names as they are", async (t) => {
  const found = await routes(t, { a: { tools: ["one"], prefix: "p" }, b: { tools: ["two"], prefix: "" } });
  assert.deepEqual(Object.fromEntries(found), { p__one: "a/one", two: "b/two" });
});

test("tools whose merged names collide each stay callable", async (t) => {
  const found = await routes(t, {
    a: { tools: ["b__c", "_d", "same"] },
    b: { tools: ["c"], prefix: "a__b" },
    c: { tools: ["d"], prefix: "a_" },
    d: { tools: ["a__same", "own"], prefix: "" },
  });
  assert.deepEqual([...found.values()], ["a/b__c", "a/_d", "a/same", "b/c", "c/d", "d/a__same", "d/own"]);
  assert.equal(found.get("own"), "d/own");
});

test("a hidden tool does not show through a collision", async (t) => {
  const found = await routes(t, {
    a: { tools: ["same"], prefix: "", deny: ["same"] },
    b: { tools: ["same"], prefix: "" },
  });
  assert.deepEqual(Object.fromEntries(found), { same: "b/same" });
});

test("a tool that takes the name made for another leaves both callable", async (t) => {
  const [made] = (await routes(t, { s: { tools: ["a.b"] } })).keys();
  const twin = made.replace("s__", "");
  const found = await routes(t, { s: { tools: ["a.b", twin] } });
  assert.deepEqual([...found.values()], ["s/a.b", `s/${twin}`]);
});
