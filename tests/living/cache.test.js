// The catalogue on disk, and servers that run only while they are used.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { addServer, opened, said, startWork, toolsChanged } from "../stdio/shorthand.js";
import { text } from "../support/client.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";

const usual = ["s__echo", "s__work"];

function stateFiles(scene) {
  const entries = readdirSync(scene.path(".local/state/mcp-gateway"), {
    recursive: true,
    withFileTypes: true,
  });
  return entries.filter((each) => each.isFile()).map((each) => path.join(each.parentPath, each.name));
}

// A gateway has run once, and has ended.
async function afterFirstRun(t, entry) {
  const scene = new Scene(t);
  const { gateway, server } = await scene.simple({ entry });
  gateway.process.stdin.end();
  await gateway.ended;
  return { scene, server };
}

test("the second start lists before the server is up, and corrects the list once it is", async (t) => {
  const { scene, server } = await afterFirstRun(t);
  server.on.initialize = () => "test";
  server.tools = [tool("new")];
  const { client } = await opened(scene);
  assert.deepEqual(await client.toolNames(), usual);
  const child = await server.started();
  child.answers(await child.awaits({ method: "initialize" }), server.routine.initialize().result);
  await client.expects({ method: toolsChanged });
  assert.deepEqual(await client.toolNames(), ["s__new"]);
});

test("other settings have another catalogue, and the files hold no secret", async (t) => {
  const { scene, server } = await afterFirstRun(t, { env: { KEY: "the-first-secret" } });
  server.tools = [tool("new")];
  const { client } = await opened(scene, { servers: { s: { ...server.entry, env: { KEY: "another" } } } });
  assert.deepEqual(await client.toolNames(), ["s__new"]);
  for (const file of stateFiles(scene).filter((name) => name.endsWith(".json"))) {
    assert.doesNotMatch(readFileSync(file, "utf8"), /the-first-secret/);
    assert.equal(statSync(file).mode & 0o077, 0);
  }
});

test("a lazy server is listed from the cache, and starts at its first call", async (t) => {
  const { scene, server } = await afterFirstRun(t, { start: "lazy" });
  const { client } = await opened(scene);
  assert.deepEqual(await client.toolNames(), usual);
  for (const list of ["prompts", "resources", "resources/templates"]) await client.request(`${list}/list`);
  const [{ servers }] = JSON.parse((await scene.run(["status", "--json"])).stdout).gateways;
  assert.equal(servers[0].state, "stopped");
  assert.equal(said(await client.call("s__echo")), "{}");
  assert.equal(server.instances.length, 2);
  await client.expectsNothing();
});

test("idle_stop waits for calls, keeps the tools listed, and the next call starts the server", async (t) => {
  const scene = new Scene(t);
  const [server, clock] = [scene.child("s"), scene.child("clock")];
  const { client } = await opened(scene, {
    servers: {
      s: { ...server.entry, idle_stop: "500ms" },
      clock: { ...clock.entry, idle_stop: "1s", allow: [] },
    },
  });
  await client.toolNames();
  const child = await server.started();
  const { id, request } = await startWork({ client, child });
  await (
    await clock.started()
  ).ended;
  child.answers(request, text("done"));
  assert.equal(said(await client.replyTo(id)), "done");
  await child.ended;
  assert.deepEqual(await client.toolNames(), usual);
  assert.equal(server.instances.length, 1);
  assert.equal(said(await client.call("s__echo")), "{}");
  await client.expectsNothing();
});

for (const [what, spoil] of Object.entries({
  empty: () => "",
  "cut short": (bytes) => bytes.subarray(0, bytes.length / 2),
  "not UTF-8": () => Buffer.alloc(999, 0xff),
  "other JSON": () => '{"tools":7}',
})) {
  test(`a cache that is ${what} is passed over`, async (t) => {
    const { scene } = await afterFirstRun(t, { start: "lazy" });
    for (const file of stateFiles(scene)) writeFileSync(file, spoil(readFileSync(file)));
    assert.deepEqual(await (await opened(scene)).client.toolNames(), usual);
  });
}

// Permissions do not stop root, but nobody can make a folder inside a file.
for (const [what, home] of [
  ["that cannot be written", (scene) => scene.write("a-file", "")],
  ["that is not set", () => undefined],
]) {
  test(`a home ${what} does no harm`, async (t) => {
    const scene = new Scene(t);
    const env = { HOME: home(scene), XDG_STATE_HOME: home(scene) ?? scene.path("state") };
    const { client } = await opened(scene, { servers: { s: addServer } }, { env });
    assert.match(said(await client.call("s__add", { a: 2, b: 3 })), /^5/);
    for (const command of ["tools", "doctor", "status"])
      assert.equal((await scene.run([command], { env })).status, 0, command);
  });
}

test("ten gateways that start at once all serve, each in its own slot, and leave a good cache", async (t) => {
  const scene = new Scene(t);
  scene.configure({ servers: { s: { ...addServer, start: "lazy" } } });
  const all = await Promise.all(Array.from({ length: 10 }, () => opened(scene)));
  for (const { client } of all) assert.deepEqual(await client.toolNames(), ["s__add"]);
  const running = async () => JSON.parse((await scene.run(["status", "--json"])).stdout).gateways;
  assert.equal(new Set((await running()).map(({ slot }) => slot)).size, 10);
  for (const { gateway } of all) gateway.process.stdin.end();
  for (const { gateway } of all) assert.equal(await gateway.ended, 0);

  assert.deepEqual(await (await opened(scene)).client.toolNames(), ["s__add"]);
  assert.equal((await running())[0].servers[0].state, "stopped");
});
