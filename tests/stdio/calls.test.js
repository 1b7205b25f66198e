// Tool calls through the stdio front, in every pairing of revisions.
import assert from "node:assert/strict";
import { test } from "node:test";

import { eras, revisions, stateless, text } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { entriesOf, opened, receivedBy, said, startWork } from "./shorthand.js";

for (const revision of revisions) {
  test(`a ${revision} client lists and calls the tools of servers of every revision`, async (t) => {
    const scene = new Scene(t);
    const servers = revisions.map((each) => scene.child(each, { revision: each }));
    const { client } = scene.serve({ servers: entriesOf(...servers) });
    await client.open(revision);

    assert.deepEqual(
      await client.toolNames(),
      revisions.flatMap((each) => [`${each}__echo`, `${each}__work`]),
    );
    for (const each of revisions) {
      const { result } = await client.call(`${each}__echo`, { to: each });
      assert.deepEqual(result.content, text(`{"to":"${each}"}`).content);
      assert.equal(result.resultType, revision === stateless ? "complete" : undefined);
    }
  });
}

test("a child that dies mid-call fails the call at once, restarts, and is not sent the call again", async (t) => {
  const { client, server, child } = await new Scene(t).simple();
  client.asks("tools/call", { name: "s__work" }, 7);
  await child.expects({ method: "tools/call", params: { name: "work" } });
  child.orders("exit", 1);
  await client.expects({
    id: 7,
    result: { isError: true, content: [{ text: /"s" exited with status 1.*\(call \w+-\d+\)/ }] },
  });

  await client.call("s__echo");
  const successor = await server.started();
  const calls = successor.received.filter(({ method }) => method === "tools/call");
  assert.deepEqual(
    calls.map(({ params }) => params.name),
    ["echo"],
  );
  await client.expectsNothing();
});

for (const [revision, serverRevision] of eras.flatMap((one) => eras.map((other) => [one, other]))) {
  test(`progress and cancellation cross from a ${revision} client to a ${serverRevision} server`, async (t) => {
    const setting = await new Scene(t).simple({ revision, server: { revision: serverRevision } });
    const { client, child } = setting;
    const { id, request } = await startWork(setting, { _meta: { progressToken: "mine", other: 1 } });
    const { progressToken, other } = request.params._meta;
    assert.equal(other, 1);

    const method = "notifications/progress";
    const step = { progress: 1, total: 2, message: "half" };
    child.sends({ method, params: { progressToken, ...step } });
    await client.expects({ method, params: { progressToken: "mine", ...step } });

    client.sends({ method: "notifications/cancelled", params: { requestId: id, reason: "bored" } });
    await child.expects({
      method: "notifications/cancelled",
      params: { requestId: request.id, reason: "bored" },
    });

    // What crosses the cancellation is dropped.
    child.sends({ method, params: { progressToken, progress: 2 } });
    child.answers(request, text("late"));
    await client.call("s__echo");
    await client.expectsNothing();
  });
}

test("a cancellation goes only to the server that has the call", async (t) => {
  const scene = new Scene(t);
  const [a, b] = [scene.child("a"), scene.child("b")];
  const { client } = await opened(scene, { servers: entriesOf(a, b) });
  await client.toolNames();
  const [childA, childB] = [await a.started(), await b.started()];
  client.asks("tools/call", { name: "a__work" }, 101);
  client.asks("tools/call", { name: "b__work" }, "101");
  const [atA, atB] = [await childA.expects({}), await childB.expects({})];

  for (const requestId of [101, 101, 999, atB.id])
    client.sends({ method: "notifications/cancelled", params: { requestId } });
  await childA.expects({ method: "notifications/cancelled", params: { requestId: atA.id } });
  await client.call("a__echo");
  await client.call("b__echo");
  assert.deepEqual([childA.inbox.items, childB.inbox.items], [[], []]);

  childB.answers(atB, text("done"));
  await client.expects({ id: "101", result: text("done") });
});

test("a call that is cancelled while its server starts is never sent", async (t) => {
  const scene = new Scene(t);
  const server = scene.child("s", { on: { initialize: () => "test" } });
  const { client } = await opened(scene, { servers: entriesOf(server) });
  const requestId = client.asks("tools/call", { name: "s__work" });
  client.sends({ method: "notifications/cancelled", params: { requestId } });
  await client.expectsNothing();

  const child = await server.started();
  child.answers(await child.expects({ method: "initialize" }), server.routine.initialize().result);
  await client.call("s__echo");
  assertMatches(receivedBy(server, "tools/call"), [{ params: { name: "echo" } }]);
});

test("replies in any order find their calls, and each id comes back as it was written", async (t) => {
  const { client, child } = await new Scene(t).simple();
  const ids = [
    "1",
    '"1"',
    "0",
    "-5",
    '""',
    '"\\u00e9\\"é"',
    "9007199254740993",
    "123456789012345678901234567890",
  ];
  const requests = [];
  for (const id of ids) {
    client.sends(`{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":{"name":"s__work"}}`);
    requests.push(await child.expects({ method: "tools/call" }));
  }
  for (const id of ids.toReversed()) {
    child.answers(requests.pop(), text(id));
    const { raw } = await client.expects({ result: text(id) });
    assert.ok(raw.includes(`"id":${id},`), raw);
  }
});

test("a call ends once, whatever else the server sends", async (t) => {
  const setting = await new Scene(t).simple();
  const { client, child } = setting;
  const { id, request } = await startWork(setting);
  child.answers({ id: request.id + 100 }, text("for no call"));
  child.sends({ method: "notifications/progress", params: { progressToken: request.id, progress: 1 } });
  child.answers(request, text("first"));
  child.answers(request, text("second"));
  await client.expects({ id, result: text("first") });
  await client.call("s__echo");
  await client.expectsNothing();
});

test("a server's ping is answered, even when it has the id of a pending call", async (t) => {
  const setting = await new Scene(t).simple();
  const { client, child } = setting;
  const { id, request } = await startWork(setting);
  child.sends({ id: request.id, method: "ping" });
  assert.deepEqual(await child.expects({}), { jsonrpc: "2.0", id: request.id, result: {} });
  await client.expectsNothing();

  child.answers(request, text("done"));
  await client.expects({ id, result: text("done") });
});

test("absent and null params and arguments are answered, and no null goes to the server", async (t) => {
  const { client, server } = await new Scene(t).simple();
  client.sends({ id: 1, method: "tools/list", params: null });
  await client.expects({ id: 1, result: { tools: [{}, {}] } });
  for (const more of [{}, { arguments: null }, { _meta: null }]) {
    assert.equal(said(await client.request("tools/call", { name: "s__echo", ...more })), "{}");
  }
  for (const params of [undefined, null, {}, { name: 5 }]) {
    client.sends({ id: 2, method: "tools/call", params });
    await client.expects({ id: 2, error: { code: -32602 } });
  }
  for (const { raw } of server.received) assert.doesNotMatch(raw, /null/);
});

test("500 calls at once each get their own answer", async (t) => {
  const { client } = await new Scene(t).simple();
  const replies = await Promise.all(Array.from({ length: 500 }, (_, n) => client.call("s__echo", { n })));
  replies.forEach((reply, n) => assert.equal(said(reply), `{"n":${n}}`));
  await client.expectsNothing();
});

test("an unknown method is refused, and an unknown notification ignored", async (t) => {
  const { client, child } = await new Scene(t).simple();
  client.sends({ method: "notifications/made_up" });
  client.sends({ method: "tools/call", params: { name: "s__work" } });
  assertMatches(await client.request("made/up"), { error: { code: -32601 } });
  await client.call("s__echo");
  await client.expectsNothing();
  assert.deepEqual(child.inbox.items, []);
});
