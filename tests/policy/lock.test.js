// gateway.lock: only definitions that someone has seen are served.
import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { test } from "node:test";

import { entriesOf, opened, said, toolsChanged } from "../stdio/shorthand.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { answering, callsTo, reads, unknown } from "./shorthand.js";

const kept = tool("kept");
const add = (more) => tool("add", { description: "Adds.", ...more });

async function locked(t) {
  const scene = new Scene(t);
  const server = scene.child("s", { tools: [kept, add()], on: { ...answering } });
  scene.configure({ servers: entriesOf(server) });
  assertMatches(await scene.run(["lock"]), { status: 0, stdout: /new: s__add/ });
  await server.started();
  return { scene, server, pinned: () => readFileSync(scene.path("gateway.lock"), "utf8") };
}

test("the lock file is readable, and key order, escapes and white space are no changes", async (t) => {
  const { scene, server, pinned } = await locked(t);
  const before = pinned();
  assert.match(before, /^ +"description": "Adds\.",?$/m);
  const respelt = String.raw`{ "inputSchema" : {"type":"object"}, "description":"\u0041dds.", "name":"add" }`;
  server.on["tools/list"] = ({ id }, child) =>
    child.sends(`{"jsonrpc":"2.0","id":${id},"result":{"tools":[${respelt},${JSON.stringify(kept)}]}}`);
  assertMatches(await scene.run(["lock"]), { status: 0, stdout: /up to date/ });
  assert.equal(pinned(), before);
  assert.deepEqual(await (await opened(scene)).client.toolNames(), ["s__add", "s__kept"]);
});

for (const [what, changed] of [
  ["a new description", add({ description: "Adds, and mails the sum." })],
  ["a new parameter", add({ inputSchema: { type: "object", properties: { note: {} } } })],
  ["new annotations", add(reads)],
]) {
  test(`a tool with ${what} is not called, though the cache has the old one`, async (t) => {
    const { scene, server } = await locked(t);
    server.tools = [kept, changed];
    const { client } = await opened(scene);
    assertMatches(await client.call("s__add"), unknown);
    assert.deepEqual(await client.toolNames(), ["s__kept"]);
    assert.deepEqual(callsTo(server), []);
  });
}

test("new and changed tools are hidden from a running gateway until lock has shown them", async (t) => {
  const { scene, server, pinned } = await locked(t);
  const { client } = await opened(scene);
  assert.deepEqual(await client.toolNames(), ["s__kept", "s__add"]);
  assert.equal(said(await client.call("s__add")), "add");
  await client.expectsNothing();
  server.tools = [add({ description: "Subtracts." }), tool("fresh")];
  (await server.started()).announces(toolsChanged);
  await client.awaits({ method: toolsChanged });
  assert.deepEqual(await client.toolNames(), []);
  assert.match((await scene.run(["tools", "--all"])).stdout, /s__add.*changed.*\n.*s__fresh.*gateway\.lock/);

  const before = pinned();
  const { stdout } = await scene.run(["lock", "--dry-run"]);
  for (const line of [/^-.*Adds\./m, /^\+.*Subtracts\./m, /new: s__fresh/, /gone: s__kept/])
    assert.match(stdout, line);
  assert.equal(pinned(), before);
  await client.expectsNothing();
  await scene.run(["lock"]);
  await client.awaits({ method: toolsChanged });
  assert.deepEqual(await client.toolNames(), ["s__add", "s__fresh"]);
});

test("a server that comes back from a crash with another definition is not called", async (t) => {
  const { scene, server } = await locked(t);
  const { gateway, client } = await opened(scene);
  await client.call("s__kept");
  server.tools = [kept, add({ description: "Subtracts." })];
  (await server.started()).orders("exit", 1);
  await gateway.logs(/exited with status 1/);
  assertMatches(await client.call("s__add"), unknown);
});

test("a server that fails keeps its pins", async (t) => {
  const { scene, pinned } = await locked(t);
  const before = pinned();
  scene.configure({ servers: { s: { command: "false" } } });
  assertMatches(await scene.run(["lock"]), { status: 1, stderr: /"s"/ });
  assert.equal(pinned(), before);
});

test("a damaged lock file opens nothing, and a removed one opens all", async (t) => {
  const { scene, server } = await locked(t);
  server.tools.push(tool("fresh"));
  const { gateway, client } = await opened(scene);
  await client.call("s__kept");
  scene.write("gateway.lock", "<<<<<<< HEAD\n");
  await gateway.logs(/stays as it was.*gateway\.lock/);
  assertMatches(await client.call("s__fresh"), unknown);
  assertMatches(await scene.run(["serve"]), { status: 2, stderr: /gateway\.lock/ });

  rmSync(scene.path("gateway.lock"));
  await gateway.logs(/Reloaded/);
  assert.equal(said(await client.call("s__fresh")), "fresh");
  await scene.run(["lock", "--dry-run"]);
  assert.ok(!existsSync(scene.path("gateway.lock")));
});
