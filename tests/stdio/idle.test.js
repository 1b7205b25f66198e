// Servers that run only while they are needed.
import assert from "node:assert/strict";
import { test } from "node:test";

import { text } from "../support/client.js";
import { anyPort, Scene } from "../support/scene.js";
import { opened, said, startWork } from "./shorthand.js";

test("a lazy server is listed from the cache, counts as up, and starts at its first call", async (t) => {
  const scene = new Scene(t);
  const server = scene.child("s");
  scene.configure({ servers: { s: { ...server.entry, start: "lazy" } }, metrics: anyPort });
  const earlier = await opened(scene);
  assert.deepEqual(await earlier.client.toolNames(), ["s__echo", "s__work"]);
  earlier.gateway.process.stdin.end();
  await earlier.gateway.ended;

  const { gateway, client } = await opened(scene);
  assert.deepEqual(await client.toolNames(), ["s__echo", "s__work"]);
  assert.equal(await gateway.metric("upstream_instances", { state: "stopped" }), 1);
  assert.equal(await gateway.metric("upstream_up"), 1);
  assert.equal(said(await client.call("s__echo")), "{}");
  assert.equal(server.instances.length, 2);
});

test("an idle server is stopped, but not during a call, and returns for the next", async (t) => {
  const setting = await new Scene(t).simple({
    entry: { idle_stop: "500ms", health_interval: "300ms" },
    config: { metrics: anyPort },
  });
  const { gateway, client, server, child } = setting;
  const { id, request } = await startWork(setting);
  server.on = { ping: () => "test" };
  for (let pings = 0; pings < 3; ++pings) child.answers(await child.expects({ method: "ping" }), {});
  server.on = {};
  child.answers(request, text("done"));
  await client.expects({ id, result: text("done") });

  await child.ended;
  assert.equal(await gateway.metric("upstream_up"), 1);
  assert.deepEqual(await client.toolNames(), ["s__echo", "s__work"]);
  assert.equal(said(await client.call("s__echo")), "{}");
  assert.equal(await gateway.metric("upstream_restarts_total"), 0);
  await client.expectsNothing();
});
