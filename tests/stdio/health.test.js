// Crashes, time-outs, and the difference between a child that hangs and one that is busy.
import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { eras, stateless, text } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { anyPort, Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import {
  addServer,
  entriesOf,
  lostCall,
  opened,
  receivedBy,
  said,
  startWork,
  toolsChanged,
} from "./shorthand.js";

const watchful = { health_interval: "100ms", health_timeout: "500ms" };
const freeze = (child) => (child.handles = () => false);
const thaw = (child) => delete child.handles;

// A call that nobody answers is a clock that runs in the gateway.
async function withClock(t, entry, timeout) {
  const scene = new Scene(t);
  const [server, clock] = [scene.child("s"), scene.child("clock")];
  const { client } = await opened(scene, {
    servers: { s: { ...server.entry, ...entry }, clock: { ...clock.entry, timeout } },
  });
  await client.toolNames();
  return { client, server, child: await server.started(), letTimePass: () => client.call("clock__work") };
}

// These mostly wait for timers, so they overlap.
describe("supervision", { concurrency: 3 }, () => {
  test("a crash ends every call in flight, under ids that the log shows, and leaves the tools listed", async (t) => {
    const setting = await new Scene(t).simple();
    const { gateway, client, child } = setting;
    const calls = [await startWork(setting), await startWork(setting)];
    child.orders("exit", 0);
    for (const { id } of calls) {
      const reply = await client.expects({ id, result: lostCall("s", /exited with status 0/) });
      await gateway.logs(new RegExp(said(reply).match(/call \S+(?=\))/)[0]));
    }
    assert.deepEqual(await client.toolNames(), ["s__echo", "s__work"]);
    assert.equal(said(await client.call("s__echo")), "{}");
    await client.expectsNothing();
  });

  test("a reply that a child writes just before it exits is delivered", async (t) => {
    const setting = await new Scene(t).simple();
    const { id, request } = await startWork(setting);
    setting.child.answers(request, text("x".repeat(500_000)));
    setting.child.orders("exit", 1);
    assert.equal(said(await setting.client.replyTo(id)).length, 500_000);
  });

  test("a child that closes its stdin fails its calls at once, and is replaced", async (t) => {
    const setting = await new Scene(t).simple();
    const { gateway, client, child } = setting;
    const first = await startWork(setting);
    child.orders("closeStdin");
    await gateway.logs(/stdin is closed/);
    const second = client.asks("tools/call", { name: "s__work" });
    for (const id of [first.id, second]) await client.expects({ id, result: lostCall("s", /stdin/) });
    await child.ended;
    assert.equal(said(await client.call("s__echo")), "{}");
  });

  test("a child's death is noticed though its own child keeps the pipes open", async (t) => {
    const scene = new Scene(t);
    const server = scene.child("s");
    const args = ["-c", 'sleep 60 & exec "$@"', "sh", server.entry.command, ...server.entry.args];
    const { client } = await opened(scene, { servers: { s: { command: "sh", args } } });
    await client.toolNames();
    const child = await server.started();
    const { id } = await startWork({ client, child });
    child.orders("exit", 4);
    await client.expects({ id, result: lostCall("s", /status 4/) });
  });

  test("a child that comes back with other tools has them announced", async (t) => {
    const { client, server, child } = await new Scene(t).simple();
    server.tools = [tool("fresh")];
    child.orders("exit", 1);
    await client.expects({ method: toolsChanged });
    assert.deepEqual(await client.toolNames(), ["s__fresh"]);
  });

  test("a child that fails six starts is tried ever more slowly, and comes back unaided", async (t) => {
    const scene = new Scene(t);
    const script = 'echo >> starts; n=$(wc -l < starts); [ $n -gt 6 ] && exec "$0"; exit 1';
    const { gateway, client } = await opened(scene, {
      servers: { math: { command: "sh", args: ["-c", script, addServer.command] } },
      log: { level: "debug" },
    });
    assert.deepEqual(await client.toolNames(), []);
    await client.expects({ method: toolsChanged });
    assert.equal(said(await client.call("math__add", { a: 2, b: 3 })), "5");

    const delays = [...gateway.stderr.matchAll(/again in (\d+)(m?s)/g)].map(
      ([, count, unit]) => count * (unit === "s" ? 1000 : 1),
    );
    assert.ok(
      delays.length >= 5 && delays.every((delay, at) => at === 0 || delay > delays[at - 1]),
      `${delays}`,
    );
  });

  test("a call to a server that cannot come back fails with the cause", async (t) => {
    const { gateway, client, server, child } = await new Scene(t).simple();
    server.on = { initialize: (request, successor) => void successor.orders("exit", 7) };
    child.orders("exit", 1);
    await gateway.logs(/status 1/);
    assertMatches(await client.call("s__echo"), { result: lostCall("s", /status 7/) });
  });

  for (const revision of eras) {
    test(`an idle ${revision} child that hangs is replaced`, async (t) => {
      const { gateway, client, server, child } = await new Scene(t).simple({
        server: { revision },
        entry: watchful,
        config: { metrics: anyPort },
      });
      freeze(child);
      await child.expects({ method: revision === stateless ? "server/discover" : "ping" });
      await child.ended;
      await server.started();
      assert.equal(said(await client.call("s__echo")), "{}");
      assert.equal(await gateway.metric("upstream_restarts_total", { reason: "hang" }), 1);
    });
  }

  test("a child that answers no ping while it works on a long call is left alone", async (t) => {
    const setting = await withClock(t, watchful, "1500ms");
    const { client, server, child } = setting;
    const { id, request } = await startWork(setting);
    freeze(child);
    const ping = await child.expects({ method: "ping" });
    await setting.letTimePass();

    thaw(child);
    child.answers(request, text("done"));
    child.answers(ping, {});
    await client.expects({ id, result: text("done") });
    await client.call("s__echo");
    assert.equal(server.instances.length, 1);
  });

  test("a child that is still busy with a cancelled call is left alone", async (t) => {
    const setting = await withClock(t, watchful, "1500ms");
    const { client, server, child } = setting;
    const { id } = await startWork(setting);
    freeze(child);
    client.sends({ method: "notifications/cancelled", params: { requestId: id } });
    await setting.letTimePass();
    thaw(child);
    await client.call("s__echo");
    assert.equal(server.instances.length, 1);
  });

  test("a child that hangs in a call is replaced once the call has timed out", async (t) => {
    const setting = await new Scene(t).simple({ entry: { timeout: "700ms", health_timeout: "300ms" } });
    const { client, child } = setting;
    const { id } = await startWork(setting);
    freeze(child);
    await client.expects({ id, result: lostCall("s", /servers\.s\.timeout/) });
    await child.ended;
    await eventually("a successor answers", async () => said(await client.call("s__echo")) === "{}");
  });

  test("steady calls do not keep a hung child alive", async (t) => {
    const { client, server, child } = await new Scene(t).simple({ entry: { ...watchful, timeout: "700ms" } });
    freeze(child);
    await eventually("it is replaced", () => {
      client.asks("tools/call", { name: "s__echo" });
      return server.instances.length > 1;
    });
  });

  test("an error in answer to a ping is a sign of life", async (t) => {
    const ping = () => ({ error: { code: -32601, message: "Method not found" } });
    const { server, child } = await new Scene(t).simple({ server: { on: { ping } }, entry: watchful });
    await eventually("it was pinged six times", () => receivedBy(child, "ping").length >= 6);
    assert.equal(server.instances.length, 1);
  });

  test("progress renews a call's time-out up to limits.call_time, and a silent call times out", async (t) => {
    const setting = await new Scene(t).simple({
      entry: { timeout: "700ms" },
      config: { limits: { call_time: "2s" } },
    });
    const { client, server, child } = setting;
    const finite = await startWork(setting, { _meta: { progressToken: 1 } });
    const endless = await startWork(setting, { _meta: { progressToken: 2 } });
    const silent = await startWork(setting);
    let progress = 0;
    const reporter = setInterval(() => {
      for (const { request } of [finite, endless])
        child.sends({
          method: "notifications/progress",
          params: { ...request.params._meta, progress: ++progress },
        });
    }, 50);
    t.after(() => clearInterval(reporter));

    assertMatches(await client.replyTo(silent.id), { result: lostCall("s", /servers\.s\.timeout/) });
    await child.expects({ method: "notifications/cancelled", params: { requestId: silent.request.id } });
    child.answers(finite.request, text("done"));
    assertMatches(await client.replyTo(finite.id), { result: text("done") });
    assertMatches(await client.replyTo(endless.id), { result: lostCall("s", /limits\.call_time/) });
    await client.call("s__echo");
    assert.equal(server.instances.length, 1);
  });

  test("a child that stops reading holds up no other, and its queue has a bound", async (t) => {
    const scene = new Scene(t);
    const server = scene.child("s");
    const { client } = await opened(scene, {
      servers: { ...entriesOf(server), math: addServer },
      limits: { message: "256KiB", memory: "4MiB" },
    });
    await client.toolNames();
    (await server.started()).orders("stopReading");
    for (let count = 0; count < 40; ++count)
      client.asks("tools/call", { name: "s__work", arguments: { v: "x".repeat(100_000) } });
    await client.awaits({ result: { isError: true, content: [{ text: /limits\.memory/ }] } });
    assert.equal(said(await client.call("math__add", { a: 2, b: 3 })), "5");
  });
});
