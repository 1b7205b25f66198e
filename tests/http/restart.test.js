// A restarted gateway still knows its sessions.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { resource, telling } from "../protocol/stage.js";
import { httpClient } from "../support/http-client.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { anyPort } from "../support/scene.js";
import { tool } from "../support/server.js";
import { assertEchoes, front, ping, twoClients } from "./setups.js";

async function restart({ scene, gateway }, signal = "SIGTERM", config = undefined) {
  gateway.process.kill(signal);
  await gateway.ended;
  return scene.serveHttp(config, { port: new URL(gateway.url).port });
}

const statusOf = async (client) => (await client.post(ping).done).status;
const folder = (scene) => scene.path(".local/state/mcp-gateway/sessions/v1");
const fresh = { agent: false };

for (const signal of ["SIGTERM", "SIGKILL"]) {
  test(`after ${signal} a session goes on, with its revision, log level and subscriptions`, async (t) => {
    const on = { ...telling, "logging/setLevel": () => ({ result: {} }) };
    const server = { resources: [resource("memo:a"), resource("memo:b")], capabilities: { logging: {} }, on };
    const all = await front(t, { server });
    const client = await all.join({ revision: "2025-03-26", ...fresh });
    await client.request("logging/setLevel", { level: "error" });
    for (const uri of ["memo:a", "memo:b"]) await client.request("resources/subscribe", { uri });
    await client.request("resources/unsubscribe", { uri: "memo:b" });
    await restart(all, signal);

    await assertEchoes(client);
    assertMatches(await client.post(`[${JSON.stringify({ jsonrpc: "2.0", ...ping })}]`).done, {
      status: 200,
    });
    const instance = all.server.instances.at(-1);
    const asked = (method) => instance.received.filter((each) => each.method === method);
    await eventually("it has subscribed again", () => asked("resources/subscribe").length > 0);
    assertMatches(asked("logging/setLevel"), [{ params: { level: "error" } }]);
    await client.listen().head;
    for (const uri of ["memo:b", "memo:a"]) instance.announces("notifications/resources/updated", { uri });
    await client.awaits({ params: { uri: "memo:a" } });
    assert.deepEqual(client.received.filter(({ method }) => method).length, 1);
  });
}

test("a client hears that the tools have changed over a restart", async (t) => {
  const all = await front(t, { server: { tools: [tool("echo"), tool("work")] } });
  const client = await all.join(fresh);
  await restart(all, "SIGTERM", { servers: { s: { ...all.server.entry, deny: ["work"] } } });
  client.listen();
  await client.expects({ method: "notifications/tools/list_changed" });
  assert.deepEqual(await client.toolNames(), ["s__echo"]);
});

test("a session that was deleted, is another's, or whose token has changed stays unknown", async (t) => {
  const all = await front(t, { config: { clients: twoClients } });
  const [deleted, ann, bob] = await Promise.all(
    ["ann", "ann", "bob"].map((name) => all.join({ token: `token-of-${name}`, ...fresh })),
  );
  await deleted.http("DELETE").done;
  const clients = { ...twoClients, bob: { token: "a new token" } };
  await restart(all, "SIGKILL", { servers: { s: all.server.entry }, clients });
  bob.headers.authorization = "Bearer a new token";
  assert.deepEqual([await statusOf(deleted), await statusOf(bob)], [404, 404]);
  bob.session = ann.session;
  assert.deepEqual([await statusOf(bob), await statusOf(ann)], [404, 200]);
});

test("a session in use outlasts http.session_idle on disk too, and an unused one leaves nothing", async (t) => {
  const all = await front(t, { config: { http: { session_idle: "1500ms" }, metrics: anyPort } });
  const [used, unused] = [await all.join(fresh), await all.join({ listen: false, ...fresh })];
  await eventually("one has expired", () => readdirSync(folder(all.scene)).length === 1);
  await restart(all, "SIGKILL");
  assert.deepEqual([await statusOf(used), await statusOf(unused)], [200, 404]);
});

test("what is stored is for the owner only, and has neither the session's id nor the token", async (t) => {
  const { scene, join } = await front(t, { config: { clients: twoClients } });
  const { session } = await join({ token: "token-of-ann", list: false });
  const names = readdirSync(folder(scene), { recursive: true });
  assert.equal(names.length, 2);
  for (const file of names.map((name) => path.join(folder(scene), name))) {
    assert.equal(statSync(file).mode & 0o077, 0);
    assert.doesNotMatch(
      file + (statSync(file).isFile() ? readFileSync(file) : ""),
      new RegExp(`${session}|token-of`),
    );
  }
});

test("where nothing can be stored, sessions work all the same, and the log says what is lost", async (t) => {
  const { gateway, join } = await front(t, { launch: { env: { XDG_STATE_HOME: "/dev/null/state" } } });
  await assertEchoes(await join());
  await gateway.logs(/Sessions will not outlast a restart: cannot make/);
});

test("sessions that hold much count against their client's memory", async (t) => {
  const config = { clients: twoClients, limits: { message: "1MiB", memory: "16MiB" } };
  const { scene, gateway, join } = await front(t, { config });
  const params = {
    protocolVersion: "2025-11-25",
    capabilities: {},
    clientInfo: { name: "x".repeat(900_000) },
  };
  const greedy = httpClient(scene, gateway, { token: "token-of-ann" });
  const statuses = [];
  for (let count = 0; count < 6; count++)
    statuses.push((await greedy.post({ id: 1, method: "initialize", params }).done).status);
  assert.deepEqual([statuses[0], statuses.at(-1)], [200, 503]);
  await assertEchoes(await join({ token: "token-of-bob" }));
});

const memos = (count) => Array.from({ length: count }, (_, at) => `memo:${at}`);
const subscribed = ({ instances }) =>
  instances.at(-1).received.filter(({ method }) => method === "resources/subscribe");

async function subscriber(t, count, config) {
  const all = await front(t, { server: { resources: memos(count).map(resource), on: telling }, config });
  const client = await all.join({ token: "token-of-ann", ...fresh });
  for (const uri of memos(count)) await client.request("resources/subscribe", { uri });
  return { ...all, client };
}

test("subscriptions come back when their server does, and take no room from calls", async (t) => {
  const all = await subscriber(t, 10, { clients: twoClients, limits: { client_calls: 2 } });
  await all.server.stop();
  const gateway = await restart(all, "SIGKILL");
  assert.equal(await statusOf(all.client), 200);
  await gateway.logs(/resources\/subscribe.*cannot be reached/);
  await all.server.start();
  await eventually(
    "all are there again",
    () => all.server.instances.length > 1 && subscribed(all.server).length === 10,
  );

  await restart({ ...all, gateway }, "SIGKILL");
  await assertEchoes(all.client);
});

test("an unsubscribe is not overtaken by the subscription that is being restored", async (t) => {
  const all = await subscriber(t, 2);
  all.gateway.process.kill("SIGTERM");
  await all.gateway.ended;
  rmSync(all.scene.path(".local/state/mcp-gateway/catalogues"), { recursive: true });
  await restart(all);
  await all.client.request("resources/unsubscribe", { uri: "memo:0" });
  await eventually(
    "the other is there again",
    () => all.server.instances.length > 1 && subscribed(all.server).length > 0,
  );
  await assertEchoes(all.client);
  assertMatches(subscribed(all.server), [{ params: { uri: "memo:1" } }]);
});
