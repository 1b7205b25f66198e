// Sessions of the handshake era on the HTTP front.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";

import { text } from "../support/client.js";
import { httpClient } from "../support/http-client.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { anyPort, Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { assertEchoes, front, initialize, ping, startWork } from "./setups.js";

test("each initialize makes a session with an id of its own", async (t) => {
  const { join } = await front(t);
  const [first, second] = [await join(), await join()];
  assert.match(first.session, /^[\x21-\x7e]{22,}$/);
  assert.notEqual(first.session, second.session);
});

test("a reply is plain JSON when there is nothing to stream, and a notification gets a bare 202", async (t) => {
  const client = await (await front(t, { server: { streams: true } })).join();
  assertMatches(await client.post({ id: 1, method: "tools/call", params: { name: "s__echo" } }).done, {
    status: 200,
    headers: { "content-type": /^application\/json/ },
  });
  assertMatches(await client.post({ method: "notifications/roots/list_changed" }).done, {
    status: 202,
    body: "",
  });
  assertMatches(await client.post({ id: "never asked", result: {} }).done, { status: 202, body: "" });
});

test("requests that are out of order get the status that says why", async (t) => {
  const client = await (await front(t)).join();
  const unknown = { "mcp-session-id": "unknown" };
  for (const [what, status, send] of [
    ["POST with no session", 400, () => client.post(ping, { "mcp-session-id": undefined })],
    ["POST to an unknown session", 404, () => client.post(ping, unknown)],
    ["GET of an unknown session", 404, () => client.listen(unknown)],
    ["DELETE of an unknown session", 404, () => client.http("DELETE", { headers: unknown })],
    ["an unknown revision", 400, () => client.post(ping, { "mcp-protocol-version": "1999-01-01" })],
    ["no revision", 200, () => client.post(ping, { "mcp-protocol-version": undefined })],
    ["another media type", 415, () => client.post(ping, { "content-type": "text/plain" })],
    ["a charset", 200, () => client.post(ping, { "content-type": "application/json; charset=utf-8" })],
    ["POST that accepts only HTML", 406, () => client.post(ping, { accept: "text/html" })],
    ["GET that accepts only JSON", 406, () => client.listen({ accept: "application/json" })],
    ["PUT", 405, () => client.http("PUT")],
    ["a body that is not JSON", 400, () => client.post("{oops")],
    ["an empty body", 400, () => client.post("")],
    ["JSON that is no message", 400, () => client.post("42")],
  ]) {
    assert.equal((await send().head).status, status, what);
  }
});

test("an initialize that fails leaves no session", async (t) => {
  const { scene, gateway } = await front(t);
  const client = httpClient(scene, gateway);
  const { headers } = await client.post({ id: 1, method: "initialize", params: {} }).done;
  const reply = await client.replyTo(1);
  assert.equal("mcp-session-id" in headers, "result" in reply);
});

test("a change of tools comes on the GET stream", async (t) => {
  const { server, join } = await front(t);
  const client = await join();
  server.tools = [tool("fresh")];
  (await server.started()).announces("notifications/tools/list_changed");
  await client.stream.events.take(({ data }) => data?.includes("notifications/tools/list_changed"));
  assert.deepEqual(await client.toolNames(), ["s__fresh"]);
});

test("a question comes on its call's stream, and the answer goes back by POST", async (t) => {
  const { server, join } = await front(t);
  const client = await join({ capabilities: { elicitation: {} }, listen: false });
  const { instance, call } = await startWork(client, server);
  const params = { message: "Sure?", requestedSchema: { type: "object", properties: {} } };
  instance.sends({ id: "q", method: "elicitation/create", params });
  client.answers(await client.expects({ method: "elicitation/create", params }), { action: "decline" });
  await instance.awaits({ id: "q", result: { action: "decline" } });
  instance.answers(call, text("done"));
  await client.expects({ id: 7, result: text("done") });
});

test("two POSTs in flight with one id each get their own answer", async (t) => {
  const { server, join } = await front(t);
  const client = await join();
  const posts = ["a", "b"].map((n) =>
    client.post({ id: 1, method: "tools/call", params: { name: "s__work", arguments: { n } } }),
  );
  const instance = await server.started();
  const calls = await Promise.all(["b", "a"].map((n) => instance.awaits({ params: { arguments: { n } } })));
  for (const call of calls) instance.answers(call, text(call.params.arguments.n));
  assertMatches(JSON.parse((await posts[0].done).body), { id: 1, result: text("a") });
  assertMatches(JSON.parse((await posts[1].done).body), { id: 1, result: text("b") });
});

test("a 2025-03-26 batch is answered whole, and one of notifications gets 202", async (t) => {
  const client = await (await front(t)).join({ revision: "2025-03-26" });
  const batch = (...members) => JSON.stringify(members.map((each) => ({ jsonrpc: "2.0", ...each })));
  const { body } = await client.post(
    batch(ping, { id: 2, method: "tools/call", params: { name: "s__echo" } }),
  ).done;
  assertMatches(
    JSON.parse(body).sort((a, b) => a.id - b.id),
    [
      { id: 1, result: {} },
      { id: 2, result: text("{}") },
    ],
  );
  assert.equal((await client.post(batch({ method: "notifications/roots/list_changed" })).done).status, 202);
});

test("indented JSON reaches a child as one line", async (t) => {
  const scene = new Scene(t);
  const server = scene.child("s");
  const client = httpClient(scene, await scene.serveHttp({ servers: { s: server.entry } }));
  await client.open();
  await client.toolNames();
  const params = { name: "s__echo", arguments: { a: ["x\ny", { b: 1 }] } };
  const indented = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }, null, 2);
  for (const ending of ["\n", "\r\n", "\r"]) {
    client.post(indented.replaceAll("\n", ending));
    await client.expects({ id: 1, result: text(JSON.stringify(params.arguments)) });
  }
  for (const { raw } of server.received) assert.doesNotMatch(raw, /\r/);
});

test("notifications/cancelled reaches the server, and ends the call's response with no reply", async (t) => {
  const { server, join } = await front(t);
  const client = await join();
  const { instance, call } = await startWork(client, server);
  client.sends({ method: "notifications/cancelled", params: { requestId: 7 } });
  await instance.awaits({ method: "notifications/cancelled", params: { requestId: call.id } });
  assert.ok((await client.posts.get(7).done).complete);
  await client.expectsNothing();
});

test("DELETE cancels the session's calls, ends its streams and forgets it", async (t) => {
  const { server, join } = await front(t);
  const [client, other] = [await join(), await join()];
  const { instance, call } = await startWork(client, server);
  assert.match(String((await client.http("DELETE").done).status), /^20[04]$/);
  await instance.awaits({ method: "notifications/cancelled", params: { requestId: call.id } });
  assert.ok((await client.stream.done).complete);
  assert.ok((await client.posts.get(7).done).complete);
  assert.equal((await client.post(ping).done).status, 404);
  await assertEchoes(other);
});

test("an idle session expires, but not one with an open stream or a call in flight", async (t) => {
  const { server, join } = await front(t, {
    entry: { isolation: "session" },
    config: { http: { session_idle: "500ms" } },
  });
  const listening = await join();
  const calling = await join({ listen: false });
  const { instance, call } = await startWork(calling, server);
  const idle = await join({ listen: false });
  await assertEchoes(idle);

  await server.requested({ method: "DELETE" });
  assert.equal((await idle.post(ping).done).status, 404);
  await listening.expectsNothing();
  instance.answers(call, text("done"));
  await calling.expects({ id: 7, result: text("done") });
});

test("clients that vanish leave no session, instance or descriptor", async (t) => {
  const { server, gateway, join } = await front(t, {
    entry: { isolation: "session" },
    config: { http: { session_idle: "500ms" }, metrics: anyPort },
  });
  const descriptors = () => readdirSync(`/proc/${gateway.process.pid}/fd`).length;
  await gateway.metrics();
  const base = descriptors();
  let client;
  for (let count = 0; count < 100; ++count) {
    await assertEchoes((client = await join()));
    client.vanish();
  }
  await eventually("no upstream session is left", () => server.sessions.size === 0);
  await eventually("no instance is left", async () => (await gateway.metric("upstream_instances")) === 0);
  await eventually("the descriptors are closed", () => descriptors() <= base + 1);
  assert.equal((await client.post(ping).done).status, 404);
});

test("past limits.sessions, initialize gets 503 until a session ends", async (t) => {
  const { scene, gateway, join } = await front(t, { config: { limits: { sessions: 2 } } });
  const [first] = [await join(), await join()];
  const late = httpClient(scene, gateway);
  assertMatches(await late.post(initialize).done, { status: 503, body: /limits\.sessions/ });
  await first.http("DELETE").done;
  assert.equal((await late.post(initialize).done).status, 200);
});
