// Any replica serves any session.
import assert from "node:assert/strict";
import { test } from "node:test";

import { assertEchoes, ping, requestsFor, startWork } from "../http/setups.js";
import { able, form, poses } from "../protocol/asking.js";
import { resource, telling } from "../protocol/stage.js";
import { stateless, text } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { toml } from "../support/scene.js";
import { tool } from "../support/server.js";
import { clients, cluster, counting, replica, said, stop } from "./stage.js";

const statusOf = async (client) => (await client.post(ping).done).status;
const progress = { method: "notifications/progress" };

test("a session keeps its revision and capabilities at another replica", async (t) => {
  const { server, b, join } = await cluster(t, { entry: { isolation: "session" } });
  const client = await join({ revision: "2025-03-26", capabilities: { sampling: {} } });
  const { instance, call } = await startWork(client.at(b), server);
  assertMatches(requestsFor(server, "initialize")[0].message.params, { capabilities: { sampling: {} } });
  instance.answers(call, { content: [{ type: "resource_link", name: "n", uri: "a:b" }] });
  await client.expects({ id: 7, result: { content: [{ type: "text" }] } });
});

test("to another client, and to a replica with another secret, a session does not exist", async (t) => {
  const { scene, redis, a, b, join } = await cluster(t);
  const [ann, bob] = [await join(), await join({ as: "bob" })];
  bob.session = ann.session;
  assert.deepEqual([await statusOf(bob.at(b)), await statusOf(bob.at(a))], [404, 404]);
  assert.equal(await statusOf(ann.at(b)), 200);

  const file = scene.write(
    "other.toml",
    toml({ cluster: { redis: redis.url, secret: "the secret of another cluster" }, clients }),
  );
  const stranger = await scene.serveHttp(undefined, { env: { MCP_GATEWAY_CONFIG: file } });
  assert.equal(await statusOf(ann.at(stranger)), 404);
});

test("Redis can read nothing of a session", async (t) => {
  const { redis, join } = await cluster(t);
  const client = await join({ capabilities: { experimental: { telltale: {} } } });
  await assertEchoes(client);
  const content = redis.content();
  assert.deepEqual([redis.keys("session").length, redis.keys("upstream").length], [1, 1]);
  const decoded = content.split("\n").map((line) => Buffer.from(line, "base64url").toString("latin1"));
  for (const word of [client.session, "telltale", "token-of-ann", "initialize"])
    assert.ok(![content, ...decoded].some((each) => each.includes(word)), word);
});

test("a DELETE at one replica ends the session and its calls at all, and its upstream session once", async (t) => {
  const { server, redis, a, b, join } = await cluster(t, { entry: { isolation: "session" } });
  const client = await join();
  await startWork(client, server);
  await assertEchoes(client.at(b));
  assert.equal((await client.http("DELETE").done).status, 200);
  assert.deepEqual([await statusOf(client.at(a)), await statusOf(client.at(b))], [404, 404]);
  await eventually("no upstream session is left", () => server.sessions.size === 0);
  assert.deepEqual([redis.keys("session"), redis.keys("upstream")], [[], []]);
});

test("a session lasts while any replica has it in use, and then ends at all", async (t) => {
  const { redis, a, b, join } = await cluster(t, { config: { http: { session_idle: "600ms" } } });
  const client = await join();
  const until = performance.now() + 1500;
  while (performance.now() < until) assert.equal(await statusOf(client.at(b)), 200);
  assert.equal(await a.metric("sessions"), 1);
  await eventually(
    "it has ended",
    async () => (await a.metric("sessions")) + (await b.metric("sessions")) === 0,
  );
  assert.deepEqual(redis.keys("session"), []);
  assert.equal(await statusOf(client.at(a)), 404);
});

test("a cancellation finds its call at another replica", async (t) => {
  const { server, b, join } = await cluster(t);
  const client = await join();
  const { instance, call } = await startWork(client, server);
  client.at(b).sends({ method: "notifications/cancelled", params: { requestId: 7 } });
  await instance.awaits({ method: "notifications/cancelled", params: { requestId: call.id } });
});

test("answers find their own questions, whichever replica they reach", async (t) => {
  const { server, a, b, join } = await cluster(t);
  const client = await join({ capabilities: able });
  const asked = [];
  for (const [id, at] of [
    [7, a],
    [8, b],
  ]) {
    const { instance, call } = await startWork(client.at(at), server, id);
    const posed = poses(instance, call, form);
    asked.push({ posed, question: await client.expects({ method: form.method }) });
  }
  assert.notEqual(asked[0].question.id, asked[1].question.id);
  for (const [index, at] of [b, a].entries()) {
    const answer = { action: "accept", content: { index } };
    client.at(at).answers(asked[index].question, answer);
    assert.deepEqual((await asked[index].posed.answered()).answer, answer);
  }
});

test("a log level set at one replica holds at another", async (t) => {
  const { server, a, b, join } = await cluster(t, { server: { revision: stateless } });
  const client = await join();
  await assertEchoes(client.at(b));
  await client.at(a).request("logging/setLevel", { level: "error" });
  const { call } = await startWork(client.at(b), server);
  assert.equal(call.params._meta["io.modelcontextprotocol/logLevel"], "error");
});

for (const revision of ["2025-11-25", stateless]) {
  test(`updates from a ${revision} server reach a stream at another replica than the subscription`, async (t) => {
    const options = { revision, resources: [resource("memo:a"), resource("memo:b")], on: telling };
    const { server, a, b, join } = await cluster(t, { server: options });
    const client = await join();
    await client.request("resources/subscribe", { uri: "memo:a" });
    await client.at(b).listen().head;
    await client.at(a).request("resources/subscribe", { uri: "memo:b" });
    const [instance] = server.instances;
    const announce = (uri) => {
      const listens = instance.outlet.open.filter(({ message }) => message.method === "subscriptions/listen");
      if (revision !== stateless) instance.announces("notifications/resources/updated", { uri });
      for (const { message } of listens)
        instance.sends({
          method: "notifications/resources/updated",
          params: { uri, _meta: { "io.modelcontextprotocol/subscriptionId": message.id } },
        });
      return client.received.some(({ params }) => params?.uri === uri);
    };
    for (const uri of ["memo:a", "memo:b"])
      await eventually(`an update of ${uri} has come`, () => announce(uri));
  });
}

test("a change of tools that one replica hears of reaches a stream at another", async (t) => {
  const { server, a, b, join } = await cluster(t);
  const client = await join();
  await client.toolNames();
  await client.at(b).listen().head;
  await assertEchoes(client);
  client.inbox.items.length = 0;
  server.tools.push(tool("new"));
  server.instances[0].announces("notifications/tools/list_changed");
  await eventually(
    "both list it",
    async () => (await client.at(a).toolNames()).length + (await client.at(b).toolNames()).length === 6,
  );
  await client.awaits({ method: "notifications/tools/list_changed" });
});

test("an event id of one replica resumes none of another's streams", async (t) => {
  const { server, b, join } = await cluster(t);
  const client = await join();
  (await startWork(client, server, 7)).reports(1);
  const { eventId } = await client.expects(progress);
  for (const id of [8, 9, 10]) {
    (await startWork(client.at(b), server, id)).reports(1);
    await client.expects(progress);
  }
  assert.equal((await client.listen({ "last-event-id": eventId }).head).status, 410);
});

for (const isolation of ["client", "session", "shared"]) {
  test(`a remote server's session goes on from replica to replica, with isolation = ${isolation}`, async (t) => {
    const { scene, server, a, b, join } = await cluster(t, { server: counting(), entry: { isolation } });
    const [ann, bob] = [await join(), await join({ as: "bob" })];
    const counts = [];
    for (const at of [a, b, a, b]) counts.push(await said(ann.at(at)));
    await Promise.all([stop(a), stop(b, "SIGKILL")]);
    const next = await replica(scene);
    counts.push(await said(ann.at(next)), await said(bob.at(next)));
    assert.deepEqual(counts, ["1", "2", "3", "4", "5", isolation === "shared" ? "6" : "1"]);
    await eventually(
      "spare sessions are ended",
      () => server.sessions.size === (isolation === "shared" ? 1 : 2),
    );
  });
}

test("replicas that share an upstream session use different ids in it", async (t) => {
  const { server, a, b, join } = await cluster(t);
  const client = await join();
  const works = [];
  for (let id = 0; id < 6; id++) works.push(await startWork(client.at(id % 2 ? a : b), server, id));
  assert.equal(new Set(works.map(({ instance }) => instance)).size, 1);
  assert.equal(new Set(works.map(({ call }) => call.id)).size, 6);
  works.forEach(({ instance, call }, id) => instance.answers(call, text(`${id}`)));
  for (const id of works.keys()) assertMatches(await client.replyTo(id), { result: text(`${id}`) });
});

test("when the server forgets the shared session, the replicas meet in a new one", async (t) => {
  const { server, a, b, join } = await cluster(t, { server: counting() });
  const client = await join();
  assert.deepEqual([await said(client.at(a)), await said(client.at(b))], ["1", "2"]);
  server.sessions.clear();
  assert.deepEqual(
    [await said(client.at(b)), await said(client.at(a)), await said(client.at(b))],
    ["1", "2", "3"],
  );
});

test("a question on a shared session's own stream is given to nobody, since it may be another replica's", async (t) => {
  const { server, a, b, join } = await cluster(t, { entry: { isolation: "shared" } });
  const [ann, bob] = [
    await join({ capabilities: able }),
    await join({ capabilities: able, as: "bob", at: b }),
  ];
  const { instance } = await startWork(ann.at(a), server);
  await startWork(bob, server);
  await eventually("a replica has the stream", () => instance.outlet.isHeard);
  const calls = instance.outlet.open.splice(0);
  instance.sends({ id: "q", method: form.method, params: form.params });
  await instance.awaits({ id: "q", error: { message: /cannot tell which client.*one replica/ } });
  assert.deepEqual([calls.length, ann.inbox.items, bob.inbox.items], [2, [], []]);
});

test("a shared session that the server has spoilt is given up, though another replica still holds it", async (t) => {
  const { server, a, b, join } = await cluster(t, { server: counting() });
  const client = await join();
  assert.deepEqual([await said(client.at(a)), await said(client.at(b))], ["1", "2"]);
  server.intercept = ({ headers }, response) =>
    headers["mcp-session-id"] === "s-1" && response.writeHead(500).end();
  await eventually("a call gets through", async () => (await said(client.at(a))) === "1");
  await eventually("the other has come along", async () => (await said(client.at(b))) === "2");
});

test("large answers to no question are refused before they can fill Redis", async (t) => {
  const { a, b, join } = await cluster(t);
  const client = await join();
  const answers = await Promise.all(
    Array.from({ length: 24 }, () => client.post({ id: 5, result: text("x".repeat(3_000_000)) }).done),
  );
  assert.deepEqual(new Set(answers.map(({ status }) => status)), new Set([202, 503]));
  await assertEchoes(client.at(b));
  assert.doesNotMatch(a.stderr + b.stderr, /cannot be used/);
});
