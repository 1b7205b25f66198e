// New names and descriptions, and that no name gets past a rule.
import assert from "node:assert/strict";
import { test } from "node:test";

import { opened, said } from "../stdio/shorthand.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { answering, callsTo, unknown } from "./shorthand.js";

const serving = (...names) => ({
  tools: names.map((name) => tool(name, { description: "Its own." })),
  on: answering,
});

test("a tool has its new name and description, and its old name is gone", async (t) => {
  const { client } = await new Scene(t).simple({
    server: serving("read_file"),
    entry: { tools: { read_file: { name: "read", description: 'A "new" one.' } } },
  });
  assert.deepEqual((await client.request("tools/list")).result.tools, [
    tool("s__read", { description: 'A "new" one.' }),
  ]);
  assert.equal(said(await client.call("s__read")), "read_file");
  assertMatches(await client.call("s__read_file"), unknown);
});

test("a new name that another tool has leaves both callable", async (t) => {
  const { client } = await new Scene(t).simple({
    server: serving("a", "b"),
    entry: { tools: { a: { name: "b" } } },
  });
  const replies = await Promise.all((await client.toolNames()).map((name) => client.call(name)));
  assert.deepEqual(replies.map(said), ["a", "b"]);
});

test("a profile goes by a tool's own name, however it is renamed, prefixed or shortened", async (t) => {
  const scene = new Scene(t);
  const server = scene.child("s", serving("read", "wipe", `wipe.${"x".repeat(60)}`));
  const tools = { read: { name: "wipe" }, wipe: { name: "read" } };
  scene.configure({
    servers: { s: { ...server.entry, prefix: "other", tools } },
    profiles: { p: { deny: ["s__wipe*"] } },
  });
  const [, ...hidden] = await (await opened(scene)).client.toolNames();
  const { client } = await opened(scene, undefined, { args: ["--profile", "p"] });
  assert.deepEqual(await client.toolNames(), ["other__wipe"]);
  for (const name of [...hidden, "s__wipe", "wipe"]) assertMatches(await client.call(name), unknown);
  await client.call("other__wipe");
  assertMatches(callsTo(server), [{ name: "read" }]);
});

test("rules for a tool that does not exist stop the server's tools", async (t) => {
  const { gateway, client } = await new Scene(t).simple({
    server: serving("read"),
    entry: { tools: { raed: { rate: "1/h" } } },
  });
  assert.deepEqual(await client.toolNames(), []);
  assertMatches(await client.call("s__read"), unknown);
  await gateway.logs(/tools\.raed matches no tool/);
});
