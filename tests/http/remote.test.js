// Servers at a URL: finding out what they speak, and reading their answers.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { brotliCompressSync, gzipSync } from "node:zlib";

import { stateless, text } from "../support/client.js";
import { eventStream, json, remote } from "../support/http-server.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import {
  assertEchoes,
  behind,
  bothTools,
  failure,
  unanswered,
  isWork,
  onWork,
  reach,
  requestsFor,
} from "./setups.js";

const reply = ({ message }, words = "é") =>
  JSON.stringify({ jsonrpc: "2.0", id: message.id, result: text(words) });
const error = (id, code) => JSON.stringify({ jsonrpc: "2.0", id, error: { code, message: "No" } });

for (const [what, status, headers, body] of [
  ["-32601", 200, json, (id) => error(id, -32601)],
  ["-32000", 200, json, (id) => error(id, -32000)],
  ["400 with -32000 and no id", 400, json, () => error(null, -32000)],
  ["400 in plain text", 400, {}, () => "Bad Request"],
  ["404 in HTML", 404, { "content-type": "text/html" }, () => "<h1>Not found</h1>"],
  ["202", 202, {}, () => ""],
  ["a stream that ends empty", 200, eventStream, () => ""],
]) {
  test(`a server that answers the probe with ${what} gets a handshake`, async (t) => {
    const intercept = ({ message }, response) =>
      message?.method === "server/discover" && response.writeHead(status, headers).end(body(message.id));
    assert.deepEqual((await behind(t, { server: { intercept } })).names, bothTools);
  });
}

test("after the handshake, each request names the session and the revision that the server chose", async (t) => {
  const { server, client } = await behind(t, { server: { revision: "2025-06-18" } });
  await assertEchoes(client);
  const start = server.requests.indexOf(requestsFor(server, "initialize")[0]);
  for (const { method, headers } of server.requests.slice(start + 1)) {
    assertMatches(headers, {
      "mcp-session-id": "s-1",
      "mcp-protocol-version": "2025-06-18",
      accept: method === "POST" ? "application/json, text/event-stream" : "text/event-stream",
    });
  }
});

test("a stateless server gets no handshake and no GET", async (t) => {
  const { server, client } = await behind(t, { server: { revision: stateless } });
  await assertEchoes(client);
  assert.deepEqual(requestsFor(server, "initialize"), []);
  assert.ok(server.requests.every(({ method }) => method === "POST"));
});

for (const status of [400, 404, 405]) {
  test(`a server that refuses the POST with ${status} is spoken to by HTTP+SSE`, async (t) => {
    const intercept = ({ method, url }, response) =>
      method === "POST" && url === "/mcp" && response.writeHead(status).end();
    const { server, client } = await behind(t, {
      server: { transport: "sse", intercept },
      entry: { headers: { Authorization: "Bearer own" } },
    });
    await assertEchoes(client);
    assertMatches(requestsFor(server, "tools/call"), [
      { url: "/messages?s=s-1", headers: { authorization: "Bearer own" } },
    ]);
  });
}

test("an HTTP+SSE endpoint of another origin is refused", async (t) => {
  const scene = new Scene(t);
  const other = await remote(scene, "other");
  const server = await remote(scene, "s", { transport: "sse", endpoint: other.url });
  const { gateway } = await reach(scene, server.entry);
  await gateway.logs(/s: .*another origin/);
  assert.deepEqual(other.requests, []);
});

test("a missing command, a refused URL and a web page are each named, and the good server is served", async (t) => {
  const scene = new Scene(t);
  const good = await remote(scene, "s");
  const page = await remote(scene, "page", {
    intercept: (_, response) => response.writeHead(200, { "content-type": "text/html" }).end("<p>"),
  });
  const refused = await remote(scene, "refused");
  await refused.stop();
  const servers = {
    s: good.entry,
    page: page.entry,
    refused: refused.entry,
    missing: { command: "no-such-program" },
  };
  const { gateway, names } = await reach(scene, undefined, { config: { servers } });
  assert.deepEqual(names, bothTools);
  await gateway.logs(/missing: .*no-such-program/);
  await gateway.logs(/refused: .*Connection refused/);
  await gateway.logs(/page: .*text\/html/);
});

const isInitialized = ({ message }) => message?.method === "notifications/initialized";
for (const [what, intercept] of [
  [
    "answers a notification with 200",
    (request, response) => isInitialized(request) && response.writeHead(200, json).end("{}"),
  ],
  [
    "answers a notification with 204",
    (request, response) => isInitialized(request) && response.writeHead(204).end(),
  ],
  ["answers GET with 405", ({ method }, response) => method === "GET" && response.writeHead(405).end()],
  ["answers GET with 404", ({ method }, response) => method === "GET" && response.writeHead(404).end()],
  ["sends no head for GET", ({ method }) => method === "GET"],
  ["sends 103 first", (_, response) => void response.writeEarlyHints({ link: "</a>; rel=preload" })],
  ["closes each connection", (_, response) => void response.setHeader("connection", "close")],
]) {
  test(`a server that ${what} is served, in one session`, async (t) => {
    const { server, client } = await behind(t, { server: { intercept } });
    await assertEchoes(client);
    await assertEchoes(client);
    assert.equal(server.instances.length, 1);
  });
}

test("a server at an IPv6 address is reached", async (t) => {
  const { server, client } = await behind(t, { server: { host: "::1" } });
  await assertEchoes(client);
  assert.equal(server.requests[0].headers.host, `[::1]:${server.port}`);
});

test("every spelling of an event stream gives the same reply, whole or byte by byte", async (t) => {
  const { server, client } = await behind(t);
  for (const spell of [
    (line) => `data:${line}\n\n`,
    (line) => `event: message\r\ndata: ${line}\r\n\r\n`,
    (line) => `event: message\rdata: ${line}\r\r`,
    (line) => `data: ${line.replace(",", ",\r\ndata:")}\r\n\r\n`,
    (line) => `id: 1\ndata:\n\n: hi\n\nretry: 10\n\ndata: ${line}\n\n`,
    (line) => `event: ping\ndata: now\n\ndata: ${line}\nevent: message\n\n`,
    (line) => `\uFEFFdata: ${line}\n\n`,
  ]) {
    for (const size of [1000, 1]) {
      server.intercept = onWork(async (request, response) => {
        const bytes = Buffer.from(spell(reply(request)));
        response.writeHead(200, eventStream);
        for (let at = 0; at < bytes.length; at += size) {
          response.write(bytes.subarray(at, at + size));
          await nextTurn();
        }
        response.end();
      });
      assert.deepEqual((await client.call("s__work")).result, text("é"), `${spell} in pieces of ${size}`);
    }
  }
});

const gzip = { "content-encoding": "gzip" };
const sse = (request) => `data: ${reply(request)}\n\n`;
const raw = (request, bytes) =>
  request.socket.end(`HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n${bytes}`);

for (const [what, serve] of [
  [
    "gzipped JSON",
    (request, response) => response.writeHead(200, { ...json, ...gzip }).end(gzipSync(reply(request))),
  ],
  [
    "a gzipped stream",
    (request, response) => response.writeHead(200, { ...eventStream, ...gzip }).end(gzipSync(sse(request))),
  ],
  [
    "indented JSON",
    (request, response) =>
      response.writeHead(200, json).end(JSON.stringify(JSON.parse(reply(request)), null, 2)),
  ],
  [
    "a stream that stays open",
    (request, response) => response.writeHead(200, eventStream).write(sse(request)),
  ],
  ["a body that ends with its connection", (request) => raw(request, `\r\n${reply(request)}`)],
]) {
  test(`a reply in ${what} is delivered`, async (t) => {
    const { server, client } = await behind(t, { server: { intercept: onWork(serve) } });
    assert.deepEqual((await client.call("s__work")).result, text("é"));
    assert.equal(server.requests[0].headers["accept-encoding"], "gzip");
    await assertEchoes(client);
  });
}

const answer = (status, headers, body) => (request, response) =>
  response.writeHead(status, headers).end(body?.(request));

for (const [what, cause, serve, outcome = unanswered] of [
  ["429", /429.*Retry-After: 30/, answer(429, { "retry-after": "30" }), failure],
  ["500 with a reason", /500.*No/, answer(500, json, () => error(null, -32603))],
  ["502 in HTML", /502/, answer(502, { "content-type": "text/html" }, () => "<h1>Bad Gateway</h1>")],
  ["503", /503/, answer(503)],
  ["401", /401/, answer(401), failure],
  ["202", /202/, answer(202)],
  ["302", /302/, answer(302, { location: "/mcp" })],
  ["a stream with no reply", /without the reply/, answer(200, eventStream, () => ": bye\n\n")],
  ["another id", /reply/, answer(200, json, () => reply({ message: { id: "other" } }))],
  ["broken JSON", /JSON/, answer(200, json, () => "{oops"), failure],
  [
    "brotli",
    /"br"/,
    answer(200, { ...json, "content-encoding": "br" }, (request) => brotliCompressSync(reply(request))),
  ],
  ["corrupt gzip", /gzip/, answer(200, { ...json, ...gzip }, () => "not gzip")],
  [
    "a gzip bomb",
    /limits\.message/,
    answer(200, { ...json, ...gzip }, (request) => gzipSync(reply(request, "x".repeat(30_000_000)))),
    failure,
  ],
  [
    "an event with no end",
    /limits\.message/,
    (_, response) => response.writeHead(200, eventStream).write(`data: {"a":"${"x".repeat(2_000_000)}`),
    failure,
  ],
  ["a huge head", /headers/, answer(200, { ...json, "x-long": "x".repeat(100_000) }, reply)],
  ["two lengths", /HTTP/, (request) => raw(request, `Content-Length: 2\r\nContent-Length: 3\r\n\r\n{} `)],
  ["half a body", /closed/, (request) => raw(request, `Content-Length: 100\r\n\r\n{"id":`)],
  ["a close", /closed/, ({ socket }) => socket.destroy()],
  ["a reset", /reset/, ({ socket }) => socket.resetAndDestroy()],
  ["silence", /timeout/, () => {}, failure],
]) {
  test(`a call that is answered by ${what} fails with its cause, is not sent again, and the next works`, async (t) => {
    const { server, client } = await behind(t, {
      server: { intercept: onWork(serve) },
      entry: { timeout: what === "silence" ? "300ms" : undefined },
      config: { limits: { message: "1MiB" } },
    });
    assertMatches(await client.call("s__work"), outcome(new RegExp(`"s".*${cause.source}`)));
    await assertEchoes(client);
    assert.equal(server.requests.filter(isWork).length, 1);
  });
}
