// What moves between replicas beside sessions, and what lives in one process and says so.
import assert from "node:assert/strict";
import { test } from "node:test";

import { failure, startWork } from "../http/setups.js";
import { able, form, isAsked, poses, working } from "../protocol/asking.js";
import { task, taskCapabilities, withTasks } from "../protocol/tasking.js";
import { eras, stateless, text } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { cluster, counting, replica, said, stop } from "./stage.js";

async function asked(t, revision) {
  const all = await cluster(t, { server: { revision } });
  const client = await all.join({ revision: stateless, capabilities: able });
  const id = client.asks(working.method, working.params);
  const { message: call } = await all.server.requested({ message: { method: "tools/call" } });
  const [instance] = all.server.instances;
  await instance.awaits({ method: "tools/call" });
  return {
    ...all,
    client,
    instance,
    posed: poses(instance, call, form),
    ...(await isAsked(client, id, working)),
  };
}

test("a stateless server's requestState holds at any replica, and for its own client only", async (t) => {
  const { a, b, join, client, instance, posed, answers, retry } = await asked(t, stateless);
  await stop(a, "SIGKILL");
  const bob = await join({ revision: stateless, capabilities: able, as: "bob", at: b });
  assertMatches(await bob.request("tools/call", retry(form.answer)), { error: { message: /not valid/ } });

  client.at(b);
  const id = answers(form.answer);
  instance.answers((await posed.answered()).call, text("done"));
  assertMatches(await client.replyTo(id), { result: text("done") });
});

test("a parked call is refused at another replica, unrun, and goes on at its own", async (t) => {
  const { server, a, b, client, instance, posed, answers } = await asked(t, "2025-11-25");
  client.at(b);
  assertMatches(await client.replyTo(answers(form.answer)), {
    error: { message: /parked on another replica/ },
  });

  client.at(a);
  const id = answers(form.answer);
  instance.answers((await posed.answered()).call, text("done"));
  assertMatches(await client.replyTo(id), { result: text("done") });
  assert.equal(server.received.filter(({ method }) => method === "tools/call").length, 1);
});

for (const revision of eras) {
  test(`a ${revision} task can be read at any replica, by its own client only`, async (t) => {
    const created = task(revision, "own-id");
    const on = {
      "tools/call": () => ({
        result: revision === stateless ? { resultType: "task", ...created } : { task: created },
      }),
      "tasks/get": ({ params }, { session }) => ({
        result: { ...task(revision, params.taskId), statusMessage: session },
      }),
    };
    const { server, a, b, join } = await cluster(t, { server: { revision, ...withTasks(revision), on } });
    const capabilities = taskCapabilities(revision);
    const [ann, bob] = [
      await join({ revision, capabilities }),
      await join({ revision, capabilities, as: "bob", at: b }),
    ];
    const { result } = await ann.call("s__work", {}, revision === stateless ? {} : { task: {} });
    const { taskId } = result.task ?? result;
    await stop(a, "SIGKILL");

    assertMatches(await ann.at(b).request("tasks/get", { taskId }), {
      result: { taskId, statusMessage: "s-1" },
    });
    assertMatches(await bob.request("tasks/get", { taskId }), { error: { message: "Unknown task." } });
    const asks = server.received.filter(({ method }) => method === "tasks/get");
    assertMatches(asks, [{ params: { taskId: "own-id" } }]);
  });
}

test("a task is not taken for another that has the same id at this replica's child", async (t) => {
  const on = { "tools/call": () => ({ result: { resultType: "task", ...task(stateless, "1") } }) };
  const server = { revision: stateless, ...withTasks(stateless), on };
  const { b, join } = await cluster(t, { child: true, server, entry: { isolation: "shared" } });
  const options = { revision: stateless, capabilities: taskCapabilities(stateless) };
  const [ann, bob] = [await join(options), await join({ ...options, as: "bob", at: b })];
  const { taskId } = (await ann.call("s__work")).result;
  await bob.call("s__work");
  assertMatches(await ann.at(b).request("tasks/get", { taskId }), { error: { message: "Unknown task." } });
});

for (const isolation of ["client", "session"]) {
  test(`a child with isolation = ${isolation} is reached at its own replica, and nowhere wrongly`, async (t) => {
    const { a, b, join } = await cluster(t, { child: true, server: counting(), entry: { isolation } });
    const [ann, bob] = [await join(), await join({ as: "bob", at: b })];
    await ann.at(b).toolNames();
    assert.equal(await said(ann.at(a)), "1");
    assert.match(await said(ann.at(b)), /runs on another replica.*servers\.s\.stateless/);
    assert.deepEqual([await said(ann.at(a)), await said(bob)], ["2", "1"]);
    assert.equal(await b.metric("errors_total", { cause: "other_replica" }), 1);

    await stop(a);
    assert.match(await said(ann.at(b)), /what it kept there is lost/);
    assert.deepEqual([await said(ann), await said(ann)], ["1", "2"]);
  });
}

test("a child that is no longer called moves, and its old state is never met again", async (t) => {
  const { server, a, b, join } = await cluster(t, { child: true, server: counting() });
  const client = await join();
  assert.deepEqual([await said(client), await said(client)], ["1", "2"]);
  const first = await server.started();
  await eventually("it has moved", async () => /is lost/.test(await said(client.at(b))));
  assert.equal(await said(client), "1");
  await first.ended;
  assert.match(await said(client.at(a)), /runs on another replica/);
});

test("a child that has stopped for being idle starts anywhere, as it would on one gateway", async (t) => {
  const { redis, b, join } = await cluster(t, {
    child: true,
    server: counting(),
    entry: { idle_stop: "200ms" },
  });
  const client = await join();
  assert.equal(await said(client), "1");
  await eventually("it has no home", () => redis.keys("child").length === 0);
  assert.equal(await said(client.at(b)), "1");
});

for (const [what, options] of Object.entries({
  "of 2026-07-28": { server: { revision: stateless } },
  "that is declared stateless": { entry: { stateless: true } },
  "that all share": { entry: { isolation: "shared" } },
})) {
  test(`a child ${what} is served by every replica`, async (t) => {
    const { a, b, join } = await cluster(t, { child: true, ...options });
    const client = await join();
    for (const at of [a, b, a, b]) assert.equal(await said(client.at(at), "s__echo"), "{}");
  });
}

test("a session of HTTP+SSE lives in one replica too", async (t) => {
  const { b, join } = await cluster(t, {
    server: { transport: "sse", revision: "2024-11-05", ...counting() },
  });
  const client = await join();
  assert.equal(await said(client), "1");
  assertMatches(await client.at(b).call("s__work"), failure(/runs on another replica/));
});

test("a stopping replica refuses connections, serves those that it has, and hears answers through others", async (t) => {
  const { scene, server, a, b, join } = await cluster(t);
  const client = await join({ capabilities: able, listen: true });
  const { instance, call } = await startWork(client, server);
  await said(client, "s__echo");
  a.process.kill("SIGTERM");
  assert.ok((await client.stream.done).complete);
  await assert.rejects(fetch(a.url), (error) => error.cause.code === "ECONNREFUSED");
  assert.equal(await said(client, "s__echo"), "{}");

  const posed = poses(instance, call, form);
  client.at(b).answers(await client.awaits({ method: form.method }), form.answer);
  assert.deepEqual((await posed.answered()).answer, form.answer);
  instance.answers(call, text("done"));
  await client.awaits({ id: 7, result: text("done") });
  assert.equal(await a.ended, 0);
  assert.equal(await said(client.at(await replica(scene)), "s__echo"), "{}");
});

test("a task is not taken for another that has the same id in another upstream session", async (t) => {
  const revision = "2025-11-25";
  const on = {
    "tools/call": () => ({ result: { task: task(revision, "1") } }),
    "tasks/get": ({ params }, { session }) => ({
      result: { ...task(revision, params.taskId), statusMessage: session },
    }),
  };
  const { server, a, b, c, join } = await cluster(t, {
    server: { ...withTasks(revision), on },
    entry: { isolation: "shared" },
    count: 3,
  });
  const [ann, bob] = [await join(), await join({ as: "bob", at: b })];
  const start = async (client) => (await client.call("s__work", {}, { task: {} })).result.task.taskId;
  const anns = await start(ann);
  // A replica that is late to hear must not bring the forgotten session back.
  a.process.kill("SIGSTOP");
  server.sessions.clear();
  const bobs = await start(bob);
  a.process.kill("SIGCONT");

  assertMatches(await ann.at(a).request("tasks/get", { taskId: anns }), {
    error: { message: /no longer has the session|^Unknown task/ },
  });
  for (const at of [a, b, c]) {
    assertMatches(await ann.at(at).request("tasks/get", { taskId: anns }), {
      error: { message: "Unknown task." },
    });
    assertMatches(await bob.at(at).request("tasks/get", { taskId: bobs }), { result: { taskId: bobs } });
  }
});

test("a child keeps its place through a call that takes long", async (t) => {
  const { redis, server, join } = await cluster(t, { child: true });
  (await join()).asks("tools/call", { name: "s__work" });
  await (await server.started()).awaits({ method: "tools/call" });
  const [key] = redis.keys("child");
  for (let round = 0; round < 2; round++) {
    redis.ask("PEXPIRE", key, "60000");
    await eventually("it has claimed it again", () => Number(redis.ask("PTTL", key)) > 60_000);
  }
});
