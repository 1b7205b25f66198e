// Servers at a URL that forget a session, restart, or break a stream.
import assert from "node:assert/strict";
import { test } from "node:test";

import { stateless, text } from "../support/client.js";
import { eventStream, json, remote } from "../support/http-server.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import {
  assertEchoes,
  behind,
  bothTools,
  unanswered,
  isWork,
  reach,
  requestsFor,
  startWork,
} from "./setups.js";

const changed = { method: "notifications/tools/list_changed" };

test("when the session is forgotten, ten calls share one new handshake and each runs once", async (t) => {
  const { server, client } = await behind(t);
  server.sessions.clear();
  const numbers = [...Array(10).keys()];
  const replies = await Promise.all(numbers.map((n) => client.call("s__echo", { n })));
  assertMatches(
    replies,
    numbers.map((n) => ({ result: text(`{"n":${n}}`) })),
  );
  assert.equal(requestsFor(server, "initialize").length, 2);
  assert.equal(server.received.filter(({ method }) => method === "tools/call").length, 10);
  await client.expectsNothing();
});

test("a forgotten session that is reported with 400 is rejoined too", async (t) => {
  const { server, client } = await behind(t);
  const body =
    '{"jsonrpc":"2.0","error":{"code":-32000,"message":"Bad Request: No valid session ID provided"}}';
  server.intercept = ({ headers }, response) =>
    headers["mcp-session-id"] === "s-1" && response.writeHead(400, json).end(body);
  await assertEchoes(client);
});

test("a call's own error that mentions a session is passed on, and the call is not sent again", async (t) => {
  const { server, client } = await behind(t);
  const error = { code: -32602, message: "Invalid expression" };
  server.intercept = (request, response) =>
    isWork(request) &&
    response.writeHead(400, json).end(JSON.stringify({ jsonrpc: "2.0", id: request.message.id, error }));
  assertMatches(await client.call("s__work"), { raw: /Invalid expression/ });
  assert.equal(server.requests.filter(isWork).length, 1);
  assert.equal(server.instances.length, 1);
});

test("a call in flight in the forgotten session still gets its reply", async (t) => {
  const { server, client } = await behind(t);
  const { instance, call } = await startWork(client, server);
  server.sessions.clear();
  await assertEchoes(client);
  instance.answers(call, text("done"));
  await client.expects({ id: 7, result: text("done") });
});

test("a server that answers a call with 404 in every session gets it twice at most", async (t) => {
  const intercept = (request, response) => isWork(request) && response.writeHead(404).end();
  const { server, client } = await behind(t, { server: { intercept } });
  assertMatches(await client.call("s__work"), unanswered(/"s".*404/));
  assert.equal(server.requests.filter(isWork).length, 2);
});

test("the new session gets the subscriptions and the log level of the old", async (t) => {
  const { server, client } = await behind(t, {
    server: {
      resources: [{ uri: "memo:a", name: "a" }],
      capabilities: { logging: {} },
      on: { "resources/subscribe": () => ({ result: {} }), "logging/setLevel": () => ({ result: {} }) },
    },
  });
  await client.request("resources/subscribe", { uri: "memo:a" });
  await client.request("logging/setLevel", { level: "debug" });
  server.sessions.clear();
  await assertEchoes(client);
  for (const params of [{ uri: "memo:a" }, { level: "debug" }])
    await server.requested({ headers: { "mcp-session-id": "s-2" }, message: { params } });
});

for (const [kind, options] of [
  ["handshake-era", {}],
  ["stateless", { revision: stateless }],
  ["HTTP+SSE", { transport: "sse" }],
]) {
  test(`a restart of a ${kind} server fails the call in flight, once, and the next call works`, async (t) => {
    const { server, client } = await behind(t, { server: options });
    await startWork(client, server);
    await server.stop();
    await client.expects({ id: 7, ...unanswered(/"s"/) });
    const echoed = assertEchoes(client);
    await server.start();
    await echoed;
    assert.equal(server.requests.filter(isWork).length, 1);
  });

  test(`a ${kind} server that restarts with other tools is listed again unasked`, async (t) => {
    const { server, client } = await behind(t, { server: options });
    await server.stop();
    server.tools = [tool("fresh")];
    await server.start();
    await client.awaits(changed);
    assert.deepEqual(await client.toolNames(), ["s__fresh"]);
  });
}

for (const [from, to] of [
  [{ revision: "2025-11-25" }, { revision: stateless }],
  [{ revision: stateless }, { revision: "2025-11-25" }],
  [{ transport: "sse" }, { transport: "streamable" }],
]) {
  test(`a server that restarts from ${Object.values(from)} to ${Object.values(to)} is found again`, async (t) => {
    const { server, client } = await behind(t, { server: from, entry: { health_interval: "300ms" } });
    await server.stop();
    Object.assign(server, to, { tools: [tool("echo")] });
    await server.start();
    await client.awaits(changed);
    await assertEchoes(client);
  });
}

test("a server that is down at the start is served once it is up", async (t) => {
  const scene = new Scene(t);
  const server = await remote(scene, "s");
  await server.stop();
  const { client, names } = await reach(scene, server.entry);
  assert.deepEqual(names, []);
  await server.start();
  await client.awaits(changed);
  assert.deepEqual(await client.toolNames(), bothTools);
});

test("a call's stream that the server ends early is resumed by its last id, not sent again", async (t) => {
  const { server, client } = await behind(t);
  server.intercept = (request) => isWork(request) || "last-event-id" in request.headers;
  client.asks("tools/call", { name: "s__work" }, 7);
  const { message, response } = await server.requested({ message: { params: { name: "work" } } });
  response.writeHead(200, eventStream).end("id: e1\nretry: 20\ndata:\n\n");
  const resumed = await server.requested({
    method: "GET",
    headers: { "last-event-id": "e1", "mcp-session-id": "s-1" },
  });
  const reply = JSON.stringify({ jsonrpc: "2.0", id: message.id, result: text("done") });
  resumed.response.writeHead(200, eventStream).end(`id: e2\ndata: ${reply}\n\n`);
  await client.expects({ id: 7, result: text("done") });
  assert.equal(server.requests.filter(isWork).length, 1);
});

test("a call whose resumption gets 404 has run, so it fails and is not sent again", async (t) => {
  const { server, client } = await behind(t);
  server.intercept = (request, response) => {
    if (!isWork(request)) return false;
    server.sessions.clear();
    return response.writeHead(200, eventStream).end("id: e1\nretry: 20\ndata:\n\n");
  };
  assertMatches(await client.call("s__work"), unanswered(/"s"/));
  await assertEchoes(client);
  assert.equal(server.requests.filter(isWork).length, 1);
});

test("the GET stream is opened again when it ends, from its last id", async (t) => {
  const { server, client } = await behind(t);
  (await server.requested({ method: "GET" })).response.end("id: g1\nretry: 20\ndata:\n\n");
  await server.requested({ method: "GET", headers: { "last-event-id": "g1" } });
  server.tools = [tool("fresh")];
  server.instances[0].announces(changed.method);
  await client.expects(changed);
});

test("a GET stream that first meets a 503 is tried again", async (t) => {
  let gets = 0;
  const intercept = ({ method }, response) =>
    method === "GET" && ++gets === 1 && response.writeHead(503).end();
  const { server, client } = await behind(t, { server: { intercept } });
  server.tools = [tool("fresh")];
  server.instances[0].announces(changed.method);
  await client.expects(changed);
});
