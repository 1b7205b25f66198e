// 2026-07-28 on HTTP: no sessions, headers that repeat the body, and hanging up to cancel.
import assert from "node:assert/strict";
import { test } from "node:test";

import { eras, mcp, stateless, text } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { tool } from "../support/server.js";
import { assertEchoes, behind, front, requestsFor, startWork } from "./setups.js";

const _meta = { [mcp("protocolVersion")]: stateless, [mcp("clientCapabilities")]: {} };
const request = (method, params) => ({ id: 1, method, params: { _meta, ...params } });
const call = (args) => request("tools/call", { name: "s__echo", arguments: args });

const mirroring = tool("echo", {
  inputSchema: {
    type: "object",
    properties: {
      owner: { type: "string", "x-mcp-header": "owner" },
      page: { type: "object", properties: { size: { type: "integer", "x-mcp-header": "Size" } } },
    },
  },
});

async function assertRefused(sent, status, code, what) {
  const reply = await sent.done;
  assert.deepEqual([reply.status, JSON.parse(reply.body).error?.code], [status, code], what);
}

test("no session is made or asked for, and GET and DELETE get 405", async (t) => {
  const client = await (await front(t)).join({ revision: stateless });
  const ignored = { "mcp-session-id": "stale", "last-event-id": "1-1" };
  assertMatches(await client.post(call({}), ignored).done, {
    status: 200,
    headers: { "content-type": /^application\/json/, "mcp-session-id": undefined },
  });
  const headers = { "mcp-protocol-version": stateless, accept: "text/event-stream" };
  for (const method of ["GET", "DELETE"])
    assert.equal((await client.http(method, { headers }).done).status, 405);
});

test("a header that is missing or differs from the body gets 400 with -32020", async (t) => {
  const { server, join } = await front(t, { server: { tools: [mirroring] } });
  const client = await join({ revision: stateless });
  for (const headers of [
    { "mcp-protocol-version": undefined },
    { "mcp-protocol-version": "2025-11-25" },
    { "mcp-method": undefined },
    { "mcp-method": "tools/list" },
    { "mcp-method": "TOOLS/CALL" },
    { "mcp-name": undefined },
    { "mcp-name": "echo" },
    { "mcp-name": ["s__echo", "s__work"] },
    { "mcp-name": "=?base64?!!!?=" },
    { "mcp-param-owner": undefined },
    { "mcp-param-owner": "Ann" },
    { "mcp-param-size": "5" },
  ]) {
    const sent = client.post(call({ owner: "ann" }), { "mcp-param-owner": "ann", ...headers });
    await assertRefused(sent, 400, -32020, String(Object.entries(headers)));
  }
  assert.deepEqual(requestsFor(server, "tools/call"), []);
});

test("headers are compared after decoding", async (t) => {
  const client = await (await front(t, { server: { tools: [mirroring] } })).join({ revision: stateless });
  client.post(call({ owner: "é", page: { size: 5 } }), {
    "mcp-name": `=?base64?${btoa("s__echo")}?=`,
    "mcp-param-owner": "=?base64?w6k=?=",
    "mcp-param-size": "5",
  });
  await client.expects({ id: 1, result: text('{"owner":"é","page":{"size":5}}') });
});

test("each error has its HTTP status", async (t) => {
  const client = await (await front(t)).join({ revision: stateless });
  const listWith = (_meta) => request("tools/list", { _meta });
  for (const [what, message, status, code] of [
    ["an unknown method", request("no/such"), 404, -32601],
    ["a method of the other era", request("ping"), 404, -32601],
    ["an unknown tool", request("tools/call", { name: "nothing" }), 200, -32602],
    ["no _meta", listWith(undefined), 400, -32602],
    ["no capabilities", listWith({ [mcp("protocolVersion")]: stateless }), 400, -32602],
    ["an unknown revision", listWith({ ..._meta, [mcp("protocolVersion")]: "2099-01-01" }), 400, -32022],
    ["no JSON", "{oops", 400, -32700],
    ["a batch", JSON.stringify([{ jsonrpc: "2.0", ...call({}) }]), 400, -32600],
  ]) {
    await assertRefused(client.post(message), status, code, what);
  }
});

for (const [revision, status] of [
  [stateless, 400],
  ["2025-11-25", 200],
]) {
  test(`a server's -32021 reaches a ${revision} client under HTTP ${status}`, async (t) => {
    const { server, join } = await front(t, { server: { revision: stateless } });
    const client = await join({ revision });
    const { instance, call } = await startWork(client, server);
    const data = { requiredCapabilities: { sampling: {} } };
    instance.sends({ id: call.id, error: { code: -32021, message: "Needs sampling", data } });
    await client.expects({ id: 7, status, raw: /sampling/ });
  });
}

for (const revision of eras) {
  for (const streaming of [false, true]) {
    test(`hanging up ${streaming ? "on a stream" : "before any answer"} cancels the call at a ${revision} server`, async (t) => {
      const { server, join } = await front(t, { server: { revision } });
      const client = await join({ revision: stateless });
      const { instance, call, reports } = await startWork(client, server);
      if (streaming) {
        reports(1);
        await client.expects({ method: "notifications/progress" });
      }
      client.posts.get(7).hangUp();
      if (revision === stateless) await call.http.closed;
      else await instance.awaits({ method: "notifications/cancelled", params: { requestId: call.id } });
      await assertEchoes(client);
    });
  }

  test(`subscriptions/listen is acknowledged, then carries the changes of a ${revision} server`, async (t) => {
    const { server, join } = await front(t, { server: { revision } });
    const client = await join({ revision: stateless });
    const notifications = { toolsListChanged: true };
    const _meta = { [mcp("subscriptionId")]: client.asks("subscriptions/listen", { notifications }) };
    await client.expects({
      method: "notifications/subscriptions/acknowledged",
      params: { notifications, _meta },
    });
    if (revision === stateless) await server.requested({ message: { method: "subscriptions/listen" } });
    server.tools = [tool("fresh")];
    (await server.started()).announces("notifications/tools/list_changed");
    await client.expects({ method: "notifications/tools/list_changed", params: { _meta } });
  });

  test(`the server gets its own Mcp-Name and the Mcp-Param headers from a ${revision} client on stdio`, async (t) => {
    const { server, client, names } = await behind(t, {
      server: { revision: stateless, tools: [mirroring, tool("é")] },
      revision,
    });
    await client.call("s__echo", { owner: " a\r\nb", page: { size: 5 } });
    await client.call("s__echo", { owner: null });
    client.asks("tools/call", { name: names.find((name) => name !== "s__echo") });
    await server.requested({ headers: { "mcp-name": "=?base64?w6k=?=" } });
    const [full, bare] = requestsFor(server, "tools/call");
    assertMatches(full.headers, {
      "mcp-name": "echo",
      "mcp-param-owner": `=?base64?${btoa(" a\r\nb")}?=`,
      "mcp-param-size": "5",
    });
    assertMatches(bare.headers, { "mcp-param-owner": undefined, "mcp-param-size": undefined });
  });
}

test("the Mcp-Name of a renamed tool is rebuilt between two HTTP hops", async (t) => {
  const { server, join } = await front(t, { server: { revision: stateless, tools: [mirroring] } });
  const client = await join({ revision: stateless });
  await client.post(call({ owner: "ann" }), { "mcp-param-owner": "ann" }).done;
  assertMatches(requestsFor(server, "tools/call"), [
    { headers: { "mcp-name": "echo", "mcp-param-owner": "ann" } },
  ]);
});

test("a tool with an invalid x-mcp-header is left out", async (t) => {
  const properties = { n: { type: "string", "x-mcp-header": "no token" } };
  const tools = [tool("bad", { inputSchema: { type: "object", properties } }), mirroring];
  assert.deepEqual((await behind(t, { server: { revision: stateless, tools } })).names, ["s__echo"]);
});

test("after a server's -32020 the tools are read again, and the call is repeated with the new header", async (t) => {
  const { server, client } = await behind(t, { server: { revision: stateless } });
  server.tools = [mirroring];
  server.on["tools/call"] = ({ http }) =>
    http.headers["mcp-param-owner"]
      ? { result: text("ran") }
      : { error: { code: -32020, message: "Mismatch" } };
  assertMatches(await client.call("s__echo", { owner: "ann" }), { result: text("ran") });
});
