// The way to a server at a URL: the pool, redirects, TLS and proxies.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { test } from "node:test";

import { stateless } from "../support/client.js";
import { remote } from "../support/http-server.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import {
  assertEchoes,
  behind,
  bothTools,
  certificate,
  unanswered,
  isWork,
  reach,
  requestsFor,
} from "./setups.js";

const lastCall = (server) => requestsFor(server, "tools/call").at(-1);
const headers = { Authorization: "Bearer own", "X-Api-Key": "own" };

for (const streams of [false, true]) {
  test(`calls that are answered in ${streams ? "SSE" : "JSON"} reuse their connections`, async (t) => {
    const { server, client } = await behind(t, { server: { streams } });
    for (let count = 0; count < 30; ++count) await assertEchoes(client);
    assert.ok(server.sockets.length <= 4, `${server.sockets.length} connections`);
  });
}

for (const [what, close] of [
  ["closes", (socket) => socket.end()],
  ["answers with 408", (socket) => socket.write("HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n")],
]) {
  test(
    `an idle connection that the server ${what} is let go, and costs no call`,
    { timeout: 20_000 },
    async (t) => {
      const { server, client } = await behind(t);
      await assertEchoes(client);
      const { socket } = lastCall(server);
      close(socket);
      await once(socket, "close");
      await assertEchoes(client);
    },
  );
}

test("an idle connection is retired before the timeout that the server states", async (t) => {
  const intercept = (_, response) => void response.setHeader("keep-alive", "timeout=2");
  const { server, client } = await behind(t, { server: { intercept } });
  await assertEchoes(client);
  await once(lastCall(server).socket, "close", { signal: AbortSignal.timeout(2000) });
});

for (const status of [307, 308]) {
  test(`a ${status} within the origin repeats the POST, with its body and credentials`, async (t) => {
    const intercept = ({ url }, response) =>
      url === "/mcp" && response.writeHead(status, { location: "/mcp/" }).end("Moved");
    const { server, client } = await behind(t, { server: { intercept }, entry: { headers } });
    await assertEchoes(client);
    assertMatches(lastCall(server), {
      method: "POST",
      url: "/mcp/",
      headers: { authorization: "Bearer own" },
    });
  });

  test(`a ${status} to another origin is followed without credentials`, async (t) => {
    const scene = new Scene(t);
    const other = await remote(scene, "other");
    const first = await remote(scene, "s", {
      intercept: (_, response) => response.writeHead(status, { location: other.url }).end(),
    });
    await assertEchoes((await reach(scene, { ...first.entry, headers })).client);
    for (const request of other.requests)
      assertMatches(request.headers, {
        host: new URL(other.url).host,
        authorization: undefined,
        "x-api-key": undefined,
      });
  });
}

test("a loop of redirects fails the call", async (t) => {
  const intercept = (request, response) =>
    isWork(request) && response.writeHead(307, { location: "/mcp" }).end();
  const { server, client } = await behind(t, { server: { intercept } });
  assertMatches(await client.call("s__work"), unanswered(/"s".*redirect/));
  assert.ok(server.requests.filter(isWork).length <= 21);
});

test("a redirect from HTTPS to HTTP is not followed", async (t) => {
  const scene = new Scene(t);
  const { tls, files } = certificate(scene);
  const plain = await remote(scene, "plain");
  const server = await remote(scene, "s", {
    tls,
    intercept: (_, response) => response.writeHead(307, { location: plain.url }).end(),
  });
  await (
    await reach(scene, { ...server.entry, ca_file: files.ca })
  ).gateway.logs(/s: .*redirects from HTTPS/);
  assert.deepEqual(plain.requests, []);
});

for (const [host, servername] of [
  ["localhost", "localhost"],
  ["127.0.0.1", false],
]) {
  test(`https://${host} is verified by ca_file, ${servername ? "with" : "without"} SNI`, async (t) => {
    const scene = new Scene(t);
    const { tls, ca } = certificate(scene);
    scene.write("certs/ca.pem", ca);
    const server = await remote(scene, "s", { tls, host });
    const { client } = await reach(scene, { ...server.entry, ca_file: "certs/ca.pem" });
    const args = { long: "x".repeat(2_000_000) };
    assert.ok((await client.call("s__echo", args)).result.content[0].text === JSON.stringify(args));
    assert.equal(lastCall(server).socket.servername, servername);
  });
}

for (const [what, names, caFile, cause] of [
  ["a private authority and no ca_file", undefined, () => undefined, /certificate.*ca_file/],
  ["another authority", undefined, (_, scene) => certificate(scene).files.ca, /certificate/],
  ["a certificate for another name", "DNS:other.test", (files) => files.ca, /mismatch/],
  ["a ca_file that is missing", undefined, () => "missing.pem", /missing\.pem/],
]) {
  test(`with ${what}, the server gets no request and the log says why`, async (t) => {
    const scene = new Scene(t);
    const { tls, files } = certificate(scene, names);
    const server = await remote(scene, "s", { tls });
    await (await reach(scene, { ...server.entry, ca_file: caFile(files, scene) })).gateway.logs(cause);
    assert.deepEqual(server.requests, []);
  });
}

// A proxy that takes every name to mean `server`, and so resolves none.
async function proxyTo(scene, server, { refuses = false } = {}) {
  const asked = [];
  const note = ({ method, url, headers }) => asked.push({ method, url, headers });
  const proxy = http.createServer((request, response) => {
    note(request);
    const { method, headers } = request;
    const onward = http.request(server.url, { method, headers, agent: false }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.on("error", () => {}).pipe(response);
    });
    request.pipe(onward.on("error", () => response.destroy()));
  });
  proxy.on("connect", (request, socket) => {
    note(request);
    socket.on("error", () => {});
    if (refuses)
      return socket.end("HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 2\r\n\r\nno");
    const onward = net.connect(server.port, server.host).on("error", () => socket.destroy());
    socket.write("HTTP/1.1 200 Connection established\r\n\r\n");
    socket.pipe(onward).pipe(socket);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  scene.atEnd(() => proxy.close().closeAllConnections());
  return { asked, url: `http://ann:p%40ss@127.0.0.1:${proxy.address().port}` };
}

const proxyLogin = `Basic ${btoa("ann:p@ss")}`;

for (const variable of ["HTTPS_PROXY", "https_proxy"]) {
  test(`${variable} tunnels to the server, which is still verified by its name`, async (t) => {
    const scene = new Scene(t);
    const { tls, files } = certificate(scene, "DNS:mcp.test");
    const server = await remote(scene, "s", { tls });
    const proxy = await proxyTo(scene, server);
    const entry = { url: "https://mcp.test/mcp", ca_file: files.ca, headers };
    await assertEchoes((await reach(scene, entry, { env: { [variable]: proxy.url } })).client);
    assertMatches(proxy.asked[0], {
      method: "CONNECT",
      url: "mcp.test:443",
      headers: { "proxy-authorization": proxyLogin, authorization: undefined },
    });
    assertMatches(lastCall(server).headers, { host: "mcp.test", "proxy-authorization": undefined });
    assert.equal(lastCall(server).socket.servername, "mcp.test");
  });
}

test("HTTP_PROXY is asked for the whole URL, and a NO_PROXY for other hosts changes nothing", async (t) => {
  const scene = new Scene(t);
  const proxy = await proxyTo(scene, await remote(scene, "s", { revision: stateless }));
  const env = { HTTP_PROXY: proxy.url, NO_PROXY: "cp.test, other.test,mcp.test:1" };
  await assertEchoes((await reach(scene, { url: "http://mcp.test:8000/mcp?a=1" }, { env })).client);
  assertMatches(proxy.asked[0], {
    url: "http://mcp.test:8000/mcp?a=1",
    headers: { host: "mcp.test:8000", "proxy-authorization": proxyLogin },
  });
});

test("a proxy's refusal is logged with its status, and without its password", async (t) => {
  const scene = new Scene(t);
  const proxy = await proxyTo(scene, await remote(scene, "s"), { refuses: true });
  const { gateway } = await reach(
    scene,
    { url: "https://mcp.test/mcp" },
    { env: { HTTPS_PROXY: proxy.url } },
  );
  await gateway.logs(/s: .*proxy.*407/);
  assert.doesNotMatch(gateway.stderr, /p(%40|@)ss/);
});

// Linux takes 0.0.0.0 to this machine, though it is no loopback address, and no name needs resolving.
for (const [host, NO_PROXY, direct] of [
  ["127.0.0.1", "", true],
  ["localhost", "", true],
  ["0.0.0.0", "", false],
  ["0.0.0.0", "other.test, 0.0.0.0", true],
  ["0.0.0.0", "0.0.0.0/8", true],
  ["0.0.0.0", "*", true],
]) {
  test(`with NO_PROXY="${NO_PROXY}", ${host} is reached ${direct ? "directly" : "by the proxy"}`, async (t) => {
    const scene = new Scene(t);
    const server = await remote(scene, "s", { host: host === "localhost" ? host : "127.0.0.1" });
    const proxy = await proxyTo(scene, server);
    const env = { HTTP_PROXY: proxy.url, NO_PROXY };
    assert.deepEqual(
      (await reach(scene, { url: `http://${host}:${server.port}/mcp` }, { env })).names,
      bothTools,
    );
    assert.equal(proxy.asked.length === 0, direct);
  });
}
