// How a resident gateway starts and stops.
import assert from "node:assert/strict";
import { test } from "node:test";

import { eras, mcp, stateless, text } from "../support/client.js";
import { exchange, httpClient } from "../support/http-client.js";
import { assertMatches } from "../support/peer.js";
import { anyPort, Scene } from "../support/scene.js";
import { assertEchoes, failure, front, requestsFor, startWork } from "./setups.js";

async function drain(gateway) {
  gateway.process.kill("SIGTERM");
  await gateway.logs(/Stopping/);
}

for (const revision of eras) {
  test(`SIGTERM turns readiness off, lets a ${revision} call finish, then stops the child`, async (t) => {
    const scene = new Scene(t);
    const server = scene.child("s");
    const gateway = await scene.serveHttp({ servers: { s: server.entry }, metrics: anyPort });
    await gateway.metrics();
    const probe = async (path) => (await exchange(new URL(path, gateway.metricsUrl).href).done).status;
    const client = httpClient(scene, gateway);
    await client.open(revision);
    await client.toolNames();
    client.asks("tools/call", { name: "s__work" }, 7);
    const child = await server.started();
    const call = await child.awaits({ method: "tools/call" });
    assert.equal(await probe("/readyz"), 200);

    await drain(gateway);
    assert.deepEqual([await probe("/readyz"), await probe("/healthz")], [503, 200]);
    const long = text("x".repeat(3_000_000));
    child.answers(call, long);
    await client.expects({ id: 7, result: long });
    assert.equal(await gateway.ended, 0);
    await child.ended;
  });

  test(`a ${revision} call that outlasts http.drain ends with an error`, async (t) => {
    const { server, gateway, join } = await front(t, { config: { http: { drain: "200ms" } } });
    const client = await join({ revision });
    await startWork(client, server);
    await drain(gateway);
    await client.expects({ id: 7, ...failure(/"s"/) });
    assert.equal(await gateway.ended, 0);
  });
}

test("while it drains, a new call gets 503 unrun, and a question can still be answered", async (t) => {
  const { server, gateway, join } = await front(t);
  const client = await join({ capabilities: { sampling: {} } });
  const { instance, call } = await startWork(client, server);
  await drain(gateway);
  assertMatches(await client.call("s__echo"), { status: 503 });
  assert.equal(requestsFor(server, "tools/call").length, 1);

  instance.sends({ id: "q", method: "sampling/createMessage", params: { messages: [], maxTokens: 1 } });
  const sample = { role: "assistant", model: "m", content: { type: "text", text: "hi" } };
  client.answers(await client.expects({ method: "sampling/createMessage" }), sample);
  await instance.awaits({ id: "q", result: sample });
  instance.answers(call, text("done"));
  await client.expects({ id: 7, result: text("done") });
  assert.equal(await gateway.ended, 0);
});

test("open streams do not hold up a drain, and end in good order", { timeout: 15_000 }, async (t) => {
  const { gateway, join } = await front(t);
  const [old, modern] = [await join(), await join({ revision: stateless })];
  const id = modern.asks("subscriptions/listen", { notifications: { toolsListChanged: true } });
  await modern.expects({ method: "notifications/subscriptions/acknowledged" });
  await drain(gateway);
  assert.equal(await gateway.ended, 0);
  assert.ok((await old.stream.done).complete);
  await modern.awaits({ id, result: { _meta: { [mcp("subscriptionId")]: id } } });
});

for (const [what, intercept] of [
  ["accepts", undefined],
  ["refuses with 405", ({ method }, response) => method === "DELETE" && response.writeHead(405).end()],
  ["never answers", ({ method }) => method === "DELETE"],
]) {
  test(`on the way out an upstream session gets a DELETE, which the server ${what}`, async (t) => {
    const { server, gateway, join } = await front(t, { server: { intercept } });
    await assertEchoes(await join());
    await drain(gateway);
    await server.requested({ method: "DELETE", headers: { "mcp-session-id": "s-1" } });
    assert.equal(await gateway.ended, 0);
  });
}

test("a port in use is reported with its holder, and can be taken as soon as that has gone", async (t) => {
  const { scene, gateway, join } = await front(t);
  await assertEchoes(await join());
  const args = ["serve", "--http", new URL(gateway.url).host];
  assertMatches(await scene.run(args), {
    status: 1,
    stderr: new RegExp(`${gateway.process.pid} \\(\\S*mcp-gateway serve`),
  });
  await drain(gateway);
  await gateway.ended;
  await scene.launch(args).logs(/listening on/);
});
