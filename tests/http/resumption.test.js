// Streams of the handshake era, resumed by Last-Event-ID.
import assert from "node:assert/strict";
import { test } from "node:test";

import { text } from "../support/client.js";
import { tool } from "../support/server.js";
import { assertEchoes, front, startWork } from "./setups.js";

const progress = (progress) => ({ method: "notifications/progress", params: { progress } });

// The gateway has read all that the server has sent before, once a later call has come back.
const settled = assertEchoes;

async function interruptedCall(t) {
  const { server, join } = await front(t);
  const client = await join();
  const work = await startWork(client, server);
  work.reports(1);
  const { eventId } = await client.expects(progress(1));
  client.posts.get(7).hangUp();
  await settled(client);
  return { server, join, client, eventId, ...work };
}

test("a hang-up cancels nothing, and the resumed stream goes on where it broke", async (t) => {
  const { server, client, eventId, instance, call, reports } = await interruptedCall(t);
  reports(2);
  const resumed = client.listen({ "last-event-id": eventId });
  await client.expects(progress(2));
  reports(3);
  await client.expects(progress(3));
  instance.answers(call, text("done"));
  await client.expects({ id: 7, result: text("done") });
  assert.ok((await resumed.done).complete);
  assert.ok(!server.received.some(({ method }) => method === "notifications/cancelled"));
});

test("a reply that came while the client was away is replayed, with nothing of other streams", async (t) => {
  const { server, client, eventId, instance, call } = await interruptedCall(t);
  const other = await startWork(client, server, 8);
  other.reports(50);
  await client.expects(progress(50));
  instance.answers(call, text("done"));
  await settled(client);

  assert.ok((await client.listen({ "last-event-id": eventId }).done).complete);
  await client.expects({ id: 7, result: text("done") });
  await client.expectsNothing();
  const ids = client.received.map(({ eventId }) => eventId).filter(Boolean);
  assert.equal(new Set(ids).size, ids.length);
});

test("an event id replays nothing in another session", async (t) => {
  const { join, client, eventId, instance, call } = await interruptedCall(t);
  instance.answers(call, text("private"));
  await settled(client);
  const other = await join({ listen: false });
  await other.listen({ "last-event-id": eventId }).head;
  await settled(other);
  for (const { raw } of other.received) assert.doesNotMatch(raw, /private/);
});

test("the replay buffer is bounded, and keeps the reply", async (t) => {
  const { client, eventId, instance, call, reports } = await interruptedCall(t);
  for (let step = 2; step <= 100; ++step) reports(step, "x".repeat(50_000));
  instance.answers(call, text("done"));
  for (let count = 0; count < 100; ++count) await settled(client);

  const { events } = await client.listen({ "last-event-id": eventId }).done;
  await client.awaits({ id: 7, result: text("done") });
  assert.ok(events.length < 90, `${events.length} events were kept`);
});

test("a notice that the GET stream missed is replayed, and only once", async (t) => {
  const { server, join } = await front(t);
  const [client, witness] = [await join(), await join()];
  const instance = await server.started();
  const changed = { method: "notifications/tools/list_changed" };
  const change = (name) => {
    server.tools = [tool(name)];
    instance.announces(changed.method);
    return witness.expects(changed);
  };
  await change("first");
  const { eventId } = await client.expects(changed);
  client.stream.hangUp();
  await change("second");

  client.listen({ "last-event-id": eventId });
  assert.notEqual((await client.expects(changed)).eventId, eventId);
  await client.expectsNothing();
});

test("a Last-Event-ID that makes no sense harms nothing", async (t) => {
  const client = await (await front(t)).join();
  for (const id of [
    "",
    "-",
    "x",
    "0--1",
    "-1-1",
    "1e3-1",
    `${"9".repeat(30)}-${"9".repeat(30)}`,
    '"',
    "{-[",
  ]) {
    const { status } = await client.listen({ "last-event-id": id }).head;
    assert.ok(status < 500, `${id} got ${status}`);
  }
  await assertEchoes(client);
});

for (const [revision, primed] of [
  ["2025-11-25", true],
  ["2025-06-18", false],
]) {
  test(`a ${revision} stream ${primed ? "starts with an id and empty data" : "has no empty event"}`, async (t) => {
    const { server, join } = await front(t);
    const client = await join({ revision });
    (await startWork(client, server)).reports(1);
    const first = await client.posts.get(7).events.take();
    assert.ok(first.id);
    assert.equal(first.data === "", primed);
  });
}
