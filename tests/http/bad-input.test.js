// Clients that break HTTP's rules or the gateway's limits, or that stall.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { gzipSync } from "node:zlib";

import { stateless, text } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import {
  assertEchoes,
  connect,
  front,
  head,
  initialize,
  startWork,
  statusesIn,
  twoClients,
} from "./setups.js";

const body = JSON.stringify({ jsonrpc: "2.0", ...initialize });
const length = `Content-Length: ${body.length}`;
const chunked = "Transfer-Encoding: chunked";
const chunk = (data) => `${data.length.toString(16)}\r\n${data}\r\n`;
const small = { limits: { message: "64KiB", memory: "1MiB" } };

// The first two take as long as the gateway's fixed timers, so the rest run meanwhile.
describe("bad input", { concurrency: 4, timeout: 90_000 }, () => {
  test("silent streams and slow calls are kept alive with comments", async (t) => {
    const { server, join } = await front(t);
    const [old, modern] = [await join(), await join({ revision: stateless })];
    const id = modern.asks("subscriptions/listen", { notifications: { toolsListChanged: true } });
    await startWork(old, server);
    for (const { events } of [old.stream, old.posts.get(7), modern.posts.get(id)])
      await events.take((event) => "" in event, "a comment");
    assert.equal(server.requests.filter(({ method }) => method === "GET").length, 1);
  });

  test("a head that never ends gets 408, a silent connection is closed, and others are served", async (t) => {
    const { scene, gateway, join } = await front(t);
    const [silent, dripping] = [await connect(scene, gateway), await connect(scene, gateway)];
    dripping.write("POST /mcp HTTP/1.1\r\nX-Slow: ");
    const drip = setInterval(() => dripping.write("x"), 200);
    t.after(() => clearInterval(drip));
    await assertEchoes(await join());
    assert.deepEqual(statusesIn(await dripping.ended), [408]);
    assert.equal(await silent.ended, "");
  });

  test("a malformed or oversize request gets one refusal, and its connection is closed", async (t) => {
    const { scene, gateway, join } = await front(t, { config: small });
    const next = head(length) + body;
    for (const [what, status, bytes] of [
      ["no HTTP", 400, "hello\r\n\r\n"],
      ["two lengths", 400, head(length, "Content-Length: 2") + body],
      ["a list of lengths", 400, head(`${length}, 2`) + body],
      ["a length, then chunks", 400, head(length, chunked) + chunk(body) + chunk("")],
      ["chunks, then a length", 400, head(chunked, length) + chunk(body) + chunk("")],
      ["a negative length", 400, head("Content-Length: -1")],
      ["a length past 64 bits", 400, head(`Content-Length: ${"9".repeat(30)}`)],
      ["an unknown transfer coding", 400, head("Transfer-Encoding: gzip") + body],
      ["a space before a colon", 400, head(`Content-Length : ${body.length}`) + body],
      ["a bad chunk size", 400, `${head(chunked)}zz\r\n`],
      ["one huge header", 431, head(`X-Long: ${"x".repeat(100_000)}`, length) + body],
      ["many headers", 431, head(...Array(10_000).fill("X-Many: 1"), length) + body],
      ["a huge length", 413, head("Content-Length: 10000000000")],
      ["a huge length that waits to continue", 413, head("Content-Length: 10000000", "Expect: 100-continue")],
      ["chunks past the limit", 413, head(chunked) + chunk(`{"a":"${"x".repeat(200_000)}`)],
    ]) {
      const socket = await connect(scene, gateway);
      socket.write(bytes + next);
      assert.deepEqual(statusesIn(await socket.ended), [status], what);
    }
    await assertEchoes(await join());
  });

  test("unusual but valid requests are served", async (t) => {
    const { scene, gateway } = await front(t);
    const close = "Connection: close";
    for (const [what, statuses, bytes] of [
      ["chunks of one byte", [200], head(chunked, close) + [...body, ""].map(chunk).join("")],
      ["a trailer", [200], `${head(chunked, close)}${chunk(body)}0\r\nX-Sum: 1\r\n\r\n`],
      ["pipelining", [200, 200, 200], (head(length) + body).repeat(2) + head(length, close) + body],
      [
        "a request after a refusal",
        [415, 200],
        head(length, "Content-Encoding: br") + body + head(length, close) + body,
      ],
      ["Expect", [100, 200], head(length, close, "Expect: 100-continue") + body],
      ["HTTP/1.0", [200], head(length).replace("HTTP/1.1", "HTTP/1.0") + body],
    ]) {
      const socket = await connect(scene, gateway);
      socket.write(bytes);
      assert.deepEqual(statusesIn(await socket.ended), statuses, what);
    }
  });

  test("a client that shuts its side after a request gets the answer, and one that does so mid-body is dropped", async (t) => {
    const { scene, gateway } = await front(t);
    const [whole, cut] = [await connect(scene, gateway), await connect(scene, gateway)];
    whole.end(head(length) + body);
    cut.end(head(length) + body.slice(0, 20));
    assert.deepEqual(statusesIn(await whole.ended), [200]);
    assert.ok(!statusesIn(await cut.ended).includes(200));
  });

  test("a compressed body is refused unread, and an oversize one leaves the session usable", async (t) => {
    const client = await (await front(t, { config: small })).join();
    const bomb = gzipSync(Buffer.alloc(20_000_000, " "));
    assert.equal((await client.post(bomb, { "content-encoding": "gzip" }).done).status, 415);
    const params = { name: "s__echo", arguments: { long: "x".repeat(100_000) } };
    assertMatches(await client.post({ id: 1, method: "tools/call", params }).done, {
      status: 413,
      body: /limits\.message/,
    });
    await assertEchoes(client);
  });

  for (const [size, limits] of [
    [59_000, small.limits],
    [200_000, { message: "256KiB", memory: "4MiB" }],
  ]) {
    test(`stalled bodies of ${size} bytes use up their own client's share of memory, and no other's`, async (t) => {
      const { scene, gateway, join } = await front(t, { config: { limits, clients: twoClients } });
      const bob = await join(twoClients.bob);
      const sockets = [];
      for (let count = 0; count < 30; ++count) {
        sockets.push(await connect(scene, gateway));
        sockets
          .at(-1)
          .write(
            head(`Content-Length: ${size + 1}`, "Authorization: Bearer token-of-ann") + " ".repeat(size),
          );
      }
      await eventually("a body is refused", () => sockets.some(({ text }) => statusesIn(text)[0] === 503));
      await assertEchoes(bob);
      sockets.forEach((socket) => socket.end());
      await Promise.all(sockets.map(({ ended }) => ended));
      await assertEchoes(await join(twoClients.ann));
    });
  }

  test("a client that stops reading loses progress, and holds up no other", async (t) => {
    const { server, join } = await front(t, {
      entry: { isolation: "shared" },
      config: { clients: twoClients },
    });
    const [ann, bob] = [await join({ ...twoClients.ann, revision: stateless }), await join(twoClients.bob)];
    const { instance, call, reports } = await startWork(ann, server);
    reports(1);
    const { response } = await ann.posts.get(7).head;
    response.pause();
    const steps = 300;
    for (let step = 2; step <= steps; ++step) reports(step, "x".repeat(100_000));
    instance.answers(call, text("done"));
    await assertEchoes(bob);
    await call.http.closed;

    response.resume();
    await ann.awaits({ id: 7, result: text("done") });
    assert.ok(ann.inbox.items.length < steps, "all progress was buffered");
  });

  test("out of descriptors, newcomers get 503, clients go on, and it recovers", async (t) => {
    const { scene, gateway, join } = await front(t, { launch: { through: ["prlimit", "--nofile=96:96"] } });
    const client = await join();
    await assertEchoes(client);
    const sockets = [];
    for (let count = 0; count < 150; ++count) sockets.push(await connect(scene, gateway));
    await sockets.at(-1).ended;
    const call = { id: 1, method: "tools/call", params: { name: "s__echo" } };
    assertMatches(await client.post(call).done, { status: 200 });

    for (const socket of sockets) socket.write(head(length, "Connection: close") + body);
    const answers = await Promise.all(sockets.map(({ ended }) => ended));
    assert.ok(answers.flatMap(statusesIn).includes(503));
    await assertEchoes(await join());
  });
});
