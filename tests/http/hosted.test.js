// A server with both `command` and `url`: a local program that owns a port.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { httpClient } from "../support/http-client.js";
import { remote } from "../support/http-server.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { failure, reach, twoClients } from "./setups.js";

// `squatter` is a stopped server that can take the program's port.
async function hosted(t, env = {}) {
  const scene = new Scene(t);
  const squatter = await remote(scene, "squatter");
  await squatter.stop();
  const STARTS = scene.write("starts", "");
  const entry = {
    command: process.execPath,
    args: [path.join(import.meta.dirname, "hosted-program.js")],
    env: { PORT: String(squatter.port), STARTS, ...env },
    url: squatter.url,
  };
  return { scene, entry, squatter, starts: () => readFileSync(STARTS, "utf8").split("\n").filter(Boolean) };
}

async function pidAt(client) {
  const reply = await client.call("s__pid");
  assertMatches(reply, { result: { content: [{ text: /^\d+$/ }] } });
  return reply.result.content[0].text;
}

const gone = (pid) => eventually(`process ${pid} has ended`, () => !existsSync(`/proc/${pid}`));

test("the program is started and waited for, and ends with the gateway", async (t) => {
  const { scene, entry, starts } = await hosted(t, { DELAY: "500" });
  const { gateway, client, names } = await reach(scene, entry);
  assert.deepEqual(names, ["s__crash", "s__pid"]);
  const pid = await pidAt(client);
  gateway.process.stdin.end();
  assert.equal(await gateway.ended, 0);
  assert.deepEqual(starts(), [pid]);
  assert.ok(!existsSync(`/proc/${pid}`));
});

test("a crash fails the call, which is not sent again, and the program returns", async (t) => {
  const { scene, entry, starts } = await hosted(t);
  const { gateway, client } = await reach(scene, entry);
  const first = await pidAt(client);
  assertMatches(await client.call("s__crash"), failure(/"s"/));
  await gateway.logs(/s: exited with status 3/);
  const second = await pidAt(client);
  assert.deepEqual(starts(), [first, second]);
});

test("the clients of one gateway share the program", async (t) => {
  const { scene, entry, starts } = await hosted(t);
  const gateway = await scene.serveHttp({ servers: { s: entry }, clients: twoClients });
  for (const options of Object.values(twoClients)) {
    const client = httpClient(scene, gateway, options);
    await client.open();
    assert.deepEqual([await pidAt(client)], starts());
  }
});

test("gateways that start together share one program", async (t) => {
  const { scene, entry, starts } = await hosted(t);
  scene.configure({ servers: { s: entry } });
  const clients = [1, 2, 3].map(() => scene.serve().client);
  await Promise.all(clients.map((client) => client.open()));
  for (const client of clients) assert.deepEqual([await pidAt(client)], starts());
});

for (const signal of ["SIGTERM", "SIGKILL"]) {
  test(`after the owner's ${signal} another gateway takes over, and after the last the port is free`, async (t) => {
    const { scene, entry, squatter, starts } = await hosted(t, { STUBBORN: signal === "SIGKILL" ? "1" : "" });
    const owner = await reach(scene, entry);
    const heir = await reach(scene, entry);
    const first = await pidAt(heir.client);
    owner.gateway.process.kill(signal);
    await gone(first);
    const second = await pidAt(heir.client);
    assert.deepEqual(starts(), [first, second]);

    heir.gateway.process.kill(signal);
    await heir.gateway.ended;
    await gone(second);
    await squatter.start();
    assert.doesNotMatch(owner.gateway.stderr + heir.gateway.stderr, /EADDRINUSE|is held by/);
  });
}

test("a gateway that only uses the program leaves it running", async (t) => {
  const { scene, entry } = await hosted(t);
  const owner = await reach(scene, entry);
  const guest = await reach(scene, entry);
  const pid = await pidAt(guest.client);
  guest.gateway.process.stdin.end();
  await guest.gateway.ended;
  assert.equal(await pidAt(owner.client), pid);
});

test("a stranger on the port is named and sent nothing, and the program starts once it has gone", async (t) => {
  const { scene, entry, squatter, starts } = await hosted(t);
  await squatter.start();
  const { gateway, client } = await reach(scene, entry);
  await gateway.logs(new RegExp(`s: .*${squatter.port}.*process ${process.pid}`));
  assert.deepEqual([squatter.requests, starts()], [[], []]);
  await squatter.stop();
  await client.awaits({ method: "notifications/tools/list_changed" });
  await pidAt(client);
});

test("a program that never listens is ended at start_timeout", async (t) => {
  const { scene, entry, starts } = await hosted(t, { DELAY: "600000" });
  const { gateway } = await reach(scene, { ...entry, start_timeout: "1s" });
  await gateway.logs(/s: .*(start_timeout|cannot be reached)/);
  await gone(await eventually("it has started", () => starts()[0]));
});

test("an idle program is stopped, and returns at the next call", async (t) => {
  const { scene, entry } = await hosted(t);
  const { client } = await reach(scene, { ...entry, idle_stop: "300ms" });
  const first = await pidAt(client);
  await gone(first);
  assert.notEqual(await pidAt(client), first);
});
