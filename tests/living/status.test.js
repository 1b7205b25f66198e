// `status` shows each of the user's running gateways.
import assert from "node:assert/strict";
import { test } from "node:test";

import { addServer, opened } from "../stdio/shorthand.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";

const gatewaysIn = async (scene) => JSON.parse((await scene.run(["status", "--json"])).stdout).gateways;

test("with no gateway and no config it says so", async (t) => {
  const scene = new Scene(t);
  assertMatches(await scene.run(["status"]), { status: 0, stdout: /No gateway/ });
  assert.deepEqual(await gatewaysIn(scene), []);
});

test("each server has its state, restarts, latency, memory and last error", async (t) => {
  const scene = new Scene(t);
  const server = scene.child("s");
  const { gateway, client } = await opened(scene, { servers: { s: server.entry, t: { command: "false" } } });
  await client.call("s__echo");
  (await server.started()).orders("exit", 7);
  await server.started();
  await client.call("s__echo");

  const [shown] = await gatewaysIn(scene);
  assertMatches(shown, {
    pid: gateway.process.pid,
    config: scene.configFile,
    servers: [
      { name: "s", state: "running", restarts: 1, calls: 2, last_error: /status 7/ },
      { name: "t", state: "failing", last_error: /status 1/ },
    ],
  });
  assert.ok(shown.servers[0].p50_seconds > 0 && shown.servers[0].memory_bytes > 1e6);
  const { stdout } = await scene.run(["status"]);
  assert.match(stdout, /^s\trunning\t1\t2\t.*s\t\d+ MB$/m);
  assert.match(stdout, /^Last error of s: .*status 7/m);
});

test("all gateways are shown, but for one that was killed", async (t) => {
  const scene = new Scene(t);
  const { gateway: first } = await opened(scene, { servers: { s: addServer } });
  const second = await scene.serveHttp();
  assertMatches(await gatewaysIn(scene), [{ front: "stdio" }, { front: second.url }]);
  first.process.kill("SIGKILL");
  await first.ended;
  assertMatches(await gatewaysIn(scene), [{ pid: second.process.pid }]);
});

test("a gateway that is stuck is named, and does not hide the others", async (t) => {
  const scene = new Scene(t);
  const { gateway: stuck } = await opened(scene, { servers: { s: addServer } });
  const { gateway: well } = await opened(scene);
  stuck.process.kill("SIGSTOP");
  const { stdout, stderr } = await scene.run(["status"]);
  stuck.process.kill("SIGCONT");
  assert.match(stdout, new RegExp(`process ${well.process.pid}`));
  assert.match(stdout + stderr, /slot 0/);
});
