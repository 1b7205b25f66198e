// Both forms of tasks, each between peers of its own era.
import assert from "node:assert/strict";
import { test } from "node:test";

import { mcp, stateless, text } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { able, form, roots } from "./asking.js";
import { handshake, hearsNothing, listen, pair, relayed, sent, several, work } from "./stage.js";
import { related, startTask, task, taskCapabilities, withTasks } from "./tasking.js";

const old = { revision: handshake, behind: handshake };
const fresh = { revision: stateless, behind: stateless };
const unknown = { error: { code: -32602 } };

const start = (t, pairing, more) =>
  pair(new Scene(t), pairing, {
    server: withTasks(pairing.behind),
    capabilities: { ...able, ...taskCapabilities(pairing.revision) },
    ...more,
  });

for (const pairing of [old, fresh]) {
  const { revision } = pairing;

  test(`${revision}: tasks of one id on two servers are each got and cancelled at their own`, async (t) => {
    const server = withTasks(revision);
    const { client, a, b } = await several(new Scene(t), pairing, { a: server, b: server });
    client.capabilities = taskCapabilities(revision);
    const ids = [await startTask(client, a, "t1"), await startTask(client, b, "t1")];

    for (const [at, child] of [a, b].entries()) {
      for (const method of ["tasks/get", "tasks/cancel"]) {
        const id = client.asks(method, { taskId: ids[at] });
        child.answers(await child.expects({ method, params: { taskId: "t1" } }), task(revision, "t1"));
        await client.expects({ id, result: task(revision, ids[at]) });
      }
    }
    for (const taskId of ["absent", 1, undefined])
      assertMatches(await client.request("tasks/get", { taskId }), unknown);
  });

  test(`${revision}: a task from before a restart is not mistaken for a new one of its id`, async (t) => {
    const { client, child, server } = await start(t, pairing);
    const former = await startTask(client, child, "1");
    child.orders("exit", 1);
    const successor = await server.started();
    assert.notEqual(await startTask(client, successor, "1"), former);
    assertMatches(await client.request("tasks/get", { taskId: former }), unknown);
    assert.deepEqual(sent(successor, "tasks/get"), []);
  });
}

test("2025-11-25: a task's status, progress, question, list entry and result name it by one id", async (t) => {
  const { client, child } = await start(t, old);
  const taskId = await startTask(client, child, "own", { _meta: { progressToken: "p" } });
  const [call] = sent(child, "tools/call");
  assert.deepEqual(call.params.task, { ttl: 60_000 });

  child.sends({ method: "notifications/tasks/status", params: task(handshake, "own", "input_required") });
  await client.expects({ params: task(handshake, taskId, "input_required") });
  const { progressToken } = call.params._meta;
  child.sends({
    method: "notifications/progress",
    params: { progressToken, progress: 1, ...related("own") },
  });
  await client.expects({ params: { progressToken: "p", progress: 1, ...related(taskId) } });

  const listing = client.asks("tasks/list");
  child.answers(await child.expects({ method: "tasks/list" }), { tasks: [task(handshake, "own")] });
  await client.expects({ id: listing, result: { tasks: [task(handshake, taskId)] } });

  const id = client.asks("tasks/result", { taskId });
  const waiting = await child.expects({ method: "tasks/result", params: { taskId: "own" } });
  child.sends({ id: 1, method: form.method, params: { ...form.params, ...related("own") } });
  const question = await client.expects({ method: form.method, params: related(taskId) });
  client.answers(question, { ...form.answer, ...related(taskId) });
  await child.expects({ id: 1, result: { ...form.answer, ...related("own") } });
  child.answers(waiting, { ...text("done"), ...related("own") });
  await client.expects({ id, result: { ...text("done"), ...related(taskId) } });
});

test("2025-11-25: a status that is sent just before the task's creation still reaches the client", async (t) => {
  const { client, child } = await start(t, old);
  const { id, call } = await work(client, child, { task: {} });
  child.sends({ method: "notifications/tasks/status", params: task(handshake, "own") });
  child.answers(call, { task: task(handshake, "own") });
  const { taskId } = (await client.replyTo(id)).result.task;
  await client.call("s__echo");
  assertMatches(client.inbox.items, [{ method: "notifications/tasks/status", params: { taskId } }]);
});

test("2025-11-25: a server that is offered the client's tasks can poll one", async (t) => {
  const tasks = { requests: { elicitation: { create: {} } } };
  const { client, child } = await start(t, old, { capabilities: { ...able, tasks } });
  assert.deepEqual(sent(child, "initialize")[0].params.capabilities.tasks, tasks);
  await work(client, child);
  child.sends({ id: 1, method: form.method, params: { ...form.params, task: {} } });
  client.answers(await client.expects({ params: { task: {} } }), { task: task(handshake, "the client's") });
  const { taskId } = (await child.expects({ id: 1 })).result.task;

  child.sends({ id: 2, method: "tasks/get", params: { taskId } });
  child.sends({ id: 3, method: "ping" });
  await child.expects({ id: 3 });
  const poll = await client.expects({ method: "tasks/get", params: { taskId: "the client's" } });
  client.answers(poll, task(handshake, "the client's", "completed"));
  await child.expects({ id: 2, result: { taskId, status: "completed" } });
});

test("2026-07-28: a task is watched, asked about, updated and finished", async (t) => {
  const { client, child } = await start(t, fresh);
  const taskId = await startTask(client, child, "own");
  assertMatches(
    sent(child, "tools/call")[0].params._meta[mcp("clientCapabilities")],
    taskCapabilities(stateless),
  );

  const watch = await listen(client, { taskIds: [taskId, "absent"] });
  assert.deepEqual(watch.granted, { taskIds: [taskId] });
  await eventually(
    "the server is listened to",
    () => child.listen.params.notifications.taskIds?.join() === "own",
  );
  const inputRequests = { q: { method: form.method, params: form.params } };
  child.announces("notifications/tasks", task(stateless, "another"));
  child.announces("notifications/tasks", { ...task(stateless, "own", "input_required"), inputRequests });
  await client.expects({ params: { taskId, inputRequests, _meta: { [mcp("subscriptionId")]: watch.id } } });

  const inputResponses = { q: form.answer };
  const update = client.asks("tasks/update", { taskId, inputResponses });
  child.answers(
    await child.awaits({ method: "tasks/update", params: { taskId: "own", inputResponses } }),
    {},
  );
  await client.expects({ id: update, result: { resultType: "complete" } });

  const id = client.asks("tasks/get", { taskId });
  const get = await child.awaits({ method: "tasks/get" });
  child.answers(get, { ...task(stateless, "own", "completed"), result: text("done") });
  await client.expects({ id, result: { taskId, status: "completed", result: text("done") } });

  client.capabilities = {};
  assertMatches(await client.request("tasks/get", { taskId }), {
    error: { code: -32021, data: { requiredCapabilities: taskCapabilities(stateless) } },
  });
});

test("2026-07-28: a task cannot ask for roots without roots = true", async (t) => {
  const { client, child } = await start(t, fresh);
  const taskId = await startTask(client, child, "own");
  await listen(client, { taskIds: [taskId] });
  const asking = {
    ...task(stateless, "own", "input_required"),
    inputRequests: { q: { method: roots.method } },
  };
  const id = client.asks("tasks/get", { taskId });
  child.answers(await child.awaits({ method: "tasks/get" }), asking);
  await client.replyTo(id);
  child.announces("notifications/tasks", asking);
  await client.call("s__echo");
  assert.deepEqual(
    client.received.filter(({ raw }) => raw.includes(roots.method)),
    [],
  );
});

test("a stateless client starts no 2025-11-25 task, and is shown no tool that needs one", async (t) => {
  const tools = [
    tool("work", { execution: { taskSupport: "optional" } }),
    tool("slow", { execution: { taskSupport: "required" } }),
  ];
  const { client, child } = await start(
    t,
    { revision: stateless, behind: handshake },
    {
      server: { ...withTasks(handshake), tools },
    },
  );
  assert.deepEqual((await client.request("tools/list")).result.tools, [tool("s__work")]);
  const { call } = await work(client, child, { task: {} });
  assert.equal(call.params.task, undefined);
  child.answers(call, text("done"));
});

test("a handshake-era client's call never becomes a task of a stateless server", async (t) => {
  const capabilities = { tasks: { list: {} }, ...taskCapabilities(stateless) };
  const { client, child } = await start(t, { revision: handshake, behind: stateless }, { capabilities });
  assertMatches(await relayed(client, child, text("done"), { task: {} }), { result: text("done") });
  const { task: asked, _meta } = sent(child, "tools/call")[0].params;
  assert.equal(asked, undefined);
  assert.doesNotMatch(JSON.stringify(_meta), /tasks/);
  await hearsNothing(client);
});
