// Limits on how many there may be of a thing.
import assert from "node:assert/strict";
import { test } from "node:test";

import { assertEchoes, connect, failure, head, initialize, statusesIn } from "../http/setups.js";
import { able, form } from "../protocol/asking.js";
import { resource, telling } from "../protocol/stage.js";
import { task, taskCapabilities, withTasks } from "../protocol/tasking.js";
import { stateless, text } from "../support/client.js";
import { httpClient } from "../support/http-client.js";
import { remote } from "../support/http-server.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { CappedScene, MiB, peakOf, tally, times } from "./stage.js";

const simple = (t, options) => new CappedScene(t).simple(options);
const has = (peer, count) =>
  eventually(`${count} messages have come`, () => peer.inbox.items.length >= count, 60_000);

// All replies to so many requests at once, of which `held` get none.
async function repliesTo(client, count, request, held = 0) {
  times(count, (at) => client.asks(...request(at)));
  await has(client, count - held);
  return client.inbox.items.splice(0);
}

const work = () => ["tools/call", { name: "s__work" }];

test("10,000 calls may be in flight, and 190,000 more are refused", async (t) => {
  const { client, child } = await simple(t);
  const refusals = await repliesTo(client, 200_000, work, 10_000);
  assertMatches(Object.entries(tally(refusals)), [[/has 10000 calls in flight/, 190_000]]);
  await has(child, 10_000);
  for (const call of child.inbox.items.splice(0)) child.answers(call, text("done"));
  await has(client, 10_000);
  assert.deepEqual(tally(client.inbox.items), { ok: 10_000 });
});

test("a client with a token may have 2,000 calls in flight, and 18,000 more are refused", async (t) => {
  const scene = new CappedScene(t);
  const server = scene.child("s");
  const gateway = await scene.serveHttp({
    servers: { s: server.entry },
    clients: { ann: { token: "token-of-ann" } },
  });
  const client = httpClient(scene, gateway, { token: "token-of-ann" });
  await client.open("2025-03-26");
  await client.toolNames();
  const child = await server.started();
  const batch = () =>
    client.post(JSON.stringify(times(1000, () => ({ jsonrpc: "2.0", ...client.message(...work()) })))).done;
  times(2, batch);
  await has(child, 2000);
  const refusals = (await Promise.all(times(18, batch))).flatMap(({ body }) => JSON.parse(body));
  assertMatches(Object.entries(tally(refusals)), [[/has 2000 calls in flight/, 18_000]]);
});

test("there may be 100,000 sessions, and 200,000 more are refused", async (t) => {
  const scene = new CappedScene(t);
  const gateway = await scene.serveHttp({});
  const body = JSON.stringify({ jsonrpc: "2.0", ...initialize });
  const request = (...more) => head(`Content-Length: ${body.length}`, ...more) + body;
  const sockets = await Promise.all(times(100, () => connect(scene, gateway)));
  for (const socket of sockets) socket.write(request().repeat(2999) + request("Connection: close"));
  const statuses = (await Promise.all(sockets.map(({ ended }) => ended))).flatMap(statusesIn);
  assert.deepEqual(
    [200, 503].map((status) => statuses.filter((each) => each === status).length),
    [100_000, 200_000],
  );
  assert.ok(peakOf(gateway) < 600 * MiB);
});

test("256 instances may run, and 2,000 more sessions get none", async (t) => {
  const scene = new CappedScene(t);
  const server = await remote(scene, "s");
  const gateway = await scene.serveHttp({ servers: { s: { ...server.entry, isolation: "session" } } });
  const client = httpClient(scene, gateway);
  const replies = [];
  for (let count = 0; count < 2256; count++) {
    await client.open(undefined, {}, { listen: false });
    replies.push(await client.call("s__echo"));
  }
  assertMatches(Object.entries(tally(replies)), [
    ["ok", 256],
    [/limits.instances/, 2000],
  ]);
});

test("two thirds of the open files may be connections, and ten times as many harm none of those", async (t) => {
  const scene = new CappedScene(t);
  const gateway = await scene.serveHttp({}, { limits: ["--nofile=300"] });
  const sockets = [];
  while (sockets.length < 2000) sockets.push(await connect(scene, gateway));
  for (const socket of sockets) socket.write("GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n");
  const statuses = (await Promise.all(sockets.map(({ ended }) => ended))).map((said) => statusesIn(said)[0]);
  assert.deepEqual(statuses.slice(0, 201), [...times(200, () => 200), 503]);
});

test("a stream may have 10,000 subscriptions, and 40,000 more are refused", async (t) => {
  const { client } = await simple(t, { server: { resources: [resource("memo:a")], on: telling } });
  const replies = [];
  for (let round = 0; round < 10; round++)
    replies.push(
      ...(await repliesTo(client, 5000, (at) => ["resources/subscribe", { uri: `memo:${round}/${at}` }])),
    );
  assertMatches(Object.entries(tally(replies)), [
    ["ok", 10_000],
    [/10,000 subscriptions/, 40_000],
  ]);
});

test("of a client's 100,000 tasks, the last 10,000 are remembered", async (t) => {
  const on = {
    "tools/call": ({ id }) => ({ result: { resultType: "task", ...task(stateless, `t${id}`) } }),
    "tasks/get": ({ params }) => ({ result: task(stateless, params.taskId) }),
  };
  const server = { revision: stateless, ...withTasks(stateless), on };
  const { client } = await simple(t, {
    server,
    revision: stateless,
    capabilities: taskCapabilities(stateless),
  });
  const ids = [];
  for (let round = 0; round < 20; round++)
    ids.push(...(await repliesTo(client, 5000, work)).map(({ result }) => result.taskId));
  assertMatches(await client.request("tasks/get", { taskId: ids.at(-10_000) }), {
    result: { status: "working" },
  });
  assertMatches(await client.request("tasks/get", { taskId: ids.at(-10_001) }), {
    error: { message: "Unknown task." },
  });
});

const asks = (child, id) => child.sends({ id, method: form.method, params: form.params });

test("a server may have 1,000 questions open, and 99,000 more are refused", async (t) => {
  const { client, child } = await simple(t, { capabilities: able });
  client.asks(...work());
  await child.awaits({ method: "tools/call" });
  times(100_000, (at) => asks(child, `q${at}`));
  await Promise.all([has(child, 99_000), has(client, 1000)]);
  assertMatches(Object.entries(tally(child.inbox.items)), [[/1,000 questions are open/, 99_000]]);
});

test("a client may leave 1,000 calls parked, and the questions of 4,000 more are refused", async (t) => {
  const scene = new CappedScene(t);
  // One instance allows only as many questions, so there are two.
  const on = { "tools/call": ({ id }, child) => void asks(child, `q${id}`) };
  const servers = [scene.child("s", { on }), scene.child("t", { on })];
  const { client } = scene.serve({ servers: { s: servers[0].entry, t: servers[1].entry } });
  await client.open(stateless, able);
  await client.toolNames();
  const parked = await repliesTo(client, 1000, work);
  assert.ok(parked.every(({ result }) => result.resultType === "input_required"));
  times(4000, () => client.asks("tools/call", { name: "t__work" }));
  const other = await servers[1].started();
  await has(other, 4000);
  assertMatches(Object.entries(tally(other.inbox.items)), [[/has left 1,000 questions unanswered/, 4000]]);
});

test("a server may ask 32 times in one call, and not without end", async (t) => {
  const on = {
    "tools/call": ({ params: { name, arguments: args, requestState = 0 } }) => ({
      result:
        name === "echo" || requestState >= args.rounds
          ? text(JSON.stringify(args))
          : {
              resultType: "input_required",
              inputRequests: { q: form },
              requestState: `${Number(requestState) + 1}`,
            },
    }),
  };
  const { client } = await simple(t, { server: { revision: stateless, on }, capabilities: able });
  client.handles = (message) =>
    message.method === form.method && (client.answers(message, form.answer), true);
  assertMatches(await client.call("s__work", { rounds: 32 }), { result: text('{"rounds":32}') });
  assertMatches(await client.call("s__work", { rounds: 1e9 }), failure(/over 32 times/));
  await assertEchoes(client);
});
