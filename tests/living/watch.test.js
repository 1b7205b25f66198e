// `watch` restarts a server when its files change.
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { test } from "node:test";

import { opened, said, startWork, toolsChanged } from "../stdio/shorthand.js";
import { text } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";

function watching(t) {
  const scene = new Scene(t);
  scene.write("dist/lib/index.js", "");
  return scene.simple({ entry: { watch: ["dist"] } }).then((setting) => ({ ...setting, scene }));
}

test("many changes at once are one restart, and clients hear of the new tools", async (t) => {
  const { scene, client, server } = await watching(t);
  server.tools = [tool("echo"), tool("new")];
  for (let count = 0; count < 20; ++count) scene.write(`dist/lib/${count}.js`, "");
  await client.expects({ method: toolsChanged });
  assert.deepEqual(await client.toolNames(), ["s__echo", "s__new"]);
  assert.equal(server.instances.length, 2);
});

test("a call in flight is finished first", async (t) => {
  const setting = await watching(t);
  const { scene, gateway, client, server, child } = setting;
  const { id, request } = await startWork(setting);
  scene.write("dist/lib/index.js", "new");
  await gateway.logs(/files have changed/);
  child.answers(request, text("done"));
  assert.equal(said(await client.replyTo(id)), "done");
  await child.ended;
  assert.equal(said(await client.call("s__echo")), "{}");
  assert.equal(server.instances.length, 2);
});

test("a folder that a build removes and makes anew is still watched", async (t) => {
  const { scene, client, server } = await watching(t);
  for (const content of ["one", "two"]) {
    rmSync(scene.path("dist"), { recursive: true });
    scene.write("dist/lib/index.js", content);
    await server.started();
    assert.equal(said(await client.call("s__echo")), "{}");
  }
});

test("a server that was not built yet comes up once it is", async (t) => {
  const scene = new Scene(t);
  const { command, args } = scene.child("s").entry;
  const entry = { command: scene.path("dist/server"), args, watch: ["dist"] };
  const { client } = await opened(scene, { servers: { s: entry } });
  assert.deepEqual(await client.toolNames(), []);
  scene.write("dist/server", `#!/bin/sh\nexec "${command}" "$@"\n`, { mode: 0o755 });
  await client.expects({ method: toolsChanged });
  assert.deepEqual(await client.toolNames(), ["s__echo", "s__work"]);
});

test("a change while the gateway is stopping starts nothing", async (t) => {
  const scene = new Scene(t);
  const server = scene.child("s");
  // The shell outlives the server, and so makes the stop last.
  const args = ["-c", 'trap "" TERM; "$@"; sleep 1', "sh", server.entry.command, ...server.entry.args];
  const { gateway, client } = await opened(scene, {
    servers: { s: { command: "sh", args, watch: ["dist"] } },
  });
  await client.toolNames();
  gateway.process.kill("SIGTERM");
  await (
    await server.started()
  ).ended;
  scene.write("dist/index.js", "");
  await eventually("it has ended", () => gateway.process.exitCode === 0 || server.instances.length > 1);
  assert.equal(server.instances.length, 1);
});
