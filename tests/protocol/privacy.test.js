// On a shared child, no client can see or answer another's questions, state or tasks.
import assert from "node:assert/strict";
import { test } from "node:test";

import { eras, mcp, stateless, text } from "../support/client.js";
import { httpClient } from "../support/http-client.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { able, form, isAsked, poses, roots, sampling, working } from "./asking.js";
import { sharing } from "./sharing.js";
import { cancel, handshake, hearsNothing, inPairings, isStateless, listen, sent, work } from "./stage.js";
import { related, startTask, task, taskCapabilities, withTasks } from "./tasking.js";

const two = (scene, { revision, behind }, options) =>
  sharing(scene, [revision, revision], behind, { capabilities: able, ...options });
const invalid = { error: { code: -32602 } };

inPairings(
  "a question goes to the caller alone, and only the caller can answer it",
  async (scene, pairing) => {
    const { clients, child, server } = await two(scene, pairing, { entry: { roots: true } });
    const [other, caller] = clients;
    let { id, call } = await work(caller, child);
    for (const each of [form, sampling, roots]) {
      const posed = poses(child, call, each);
      const { question, retry, answers } = await isAsked(caller, id, working);
      if (isStateless(other))
        assertMatches(await other.request("tools/call", retry({ stolen: true })), invalid);
      else other.answers(question, { stolen: true });
      await hearsNothing(other);

      id = answers(each.answer);
      const next = await posed.answered();
      assert.deepEqual(next.answer, each.answer);
      call = next.call;
    }
    child.answers(call, text("done"));
    await caller.expects({ id, result: text("done") });
    assert.equal(server.instances.length, 1);
  },
);

inPairings(
  "a question that could be either client's is refused, also while a cancelled call may still run",
  async (scene, pairing) => {
    const { clients, child } = await two(scene, pairing);
    const [a, b] = clients;
    const isRefused = async () =>
      assert.match((await poses(child, undefined, form).answered()).error.message, /isolation/);
    await isRefused();
    const [ofA, ofB] = [await work(a, child), await work(b, child)];
    await isRefused();
    cancel(b, ofB.id);
    await child.expects({ method: "notifications/cancelled" });
    await isRefused();

    child.answers(ofB.call, text("too late"));
    const posed = poses(child, ofA.call, form);
    const id = (await isAsked(a, ofA.id, working)).answers(form.answer);
    await posed.answered();
    child.answers(ofA.call, text("done"));
    await a.expects({ id });
    for (const client of clients) await hearsNothing(client);
  },
  { servers: [handshake] },
);

inPairings(
  "a stateless server's questions reach their callers, however many calls are running",
  async (scene, pairing) => {
    const { clients, child } = await two(scene, pairing);
    const calls = [await work(clients[0], child), await work(clients[1], child)];
    const posed = calls.map(({ call }, at) =>
      poses(child, call, { ...form, params: { ...form.params, message: `for ${at}` } }),
    );
    for (const at of [1, 0]) {
      const { question, answers } = await isAsked(clients[at], calls[at].id, working);
      assert.equal(question.params.message, `for ${at}`);
      const id = answers({ action: "accept", content: { at } });
      const { answer, call } = await posed[at].answered();
      assert.equal(answer.content.at, at);
      child.answers(call, text("done"));
      await clients[at].expects({ id });
    }
  },
  { servers: [stateless] },
);

test("two sessions of one client are as separate as two clients", async (t) => {
  const scene = new Scene(t);
  const { gateway, clients, tokens, child } = await sharing(scene, [handshake], handshake, {
    capabilities: able,
    entry: { isolation: "client" },
  });
  const second = httpClient(scene, gateway, { token: tokens[0] });
  await second.open(handshake, able);
  const calls = [await work(clients[0], child), await work(second, child)];
  assert.match((await poses(child, undefined, form).answered()).error.message, /isolation/);
  for (const { call } of calls) child.answers(call, text("done"));
});

test("a shared child is offered sampling and elicitation, and a caller without them is never asked", async (t) => {
  const { clients, child } = await sharing(new Scene(t), [handshake], handshake, { capabilities: {} });
  const { capabilities } = sent(child, "initialize")[0].params;
  assertMatches(capabilities, { sampling: {}, elicitation: {}, roots: undefined });
  const { id, call } = await work(clients[0], child);
  assert.ok((await poses(child, call, sampling).answered()).error);
  child.answers(call, text("done"));
  await clients[0].expects({ id });
});

for (const revision of eras) {
  test(`${revision}: another client can neither see, cancel nor watch a task`, async (t) => {
    const { clients, child } = await two(
      new Scene(t),
      { revision, behind: revision },
      {
        server: withTasks(revision),
        capabilities: { ...able, ...taskCapabilities(revision) },
      },
    );
    const [other, owner] = clients;
    const taskId = await startTask(owner, child, "own");
    for (const method of [
      "tasks/get",
      "tasks/cancel",
      revision === stateless ? "tasks/update" : "tasks/result",
    ]) {
      for (const each of [taskId, "own"])
        assertMatches(await other.request(method, { taskId: each }), invalid);
    }
    assert.deepEqual(child.inbox.items, []);

    if (revision === stateless) {
      assert.deepEqual((await listen(other, { taskIds: [taskId, "own"] })).granted.taskIds ?? [], []);
      const { id } = await listen(owner, { taskIds: [taskId] });
      child.announces("notifications/tasks", task(revision, "own"));
      await owner.expects({ params: { taskId, _meta: { [mcp("subscriptionId")]: id } } });
    } else {
      child.server.on = { "tasks/list": () => ({ result: { tasks: [task(revision, "own")] } }) };
      assert.deepEqual((await other.request("tasks/list")).result.tasks, []);
      child.sends({ method: "notifications/tasks/status", params: task(revision, "own") });
      await owner.expects({ params: { taskId } });

      // The other's call is the only one in flight, but the question says whose it is.
      const { id, call } = await work(other, child);
      poses(child, undefined, { ...form, params: { ...form.params, ...related("own") } });
      await owner.expects({ method: form.method, params: related(taskId) });
      child.answers(call, text("done"));
      await other.expects({ id });
    }
    await hearsNothing(other);
  });
}

test("a question about a task whose session has ended does not go to another client", async (t) => {
  const { clients, child } = await two(
    new Scene(t),
    { revision: handshake, behind: handshake },
    { server: withTasks(handshake) },
  );
  const [other, owner] = clients;
  await startTask(owner, child, "own");
  await owner.http("DELETE").done;
  const { id, call } = await work(other, child);
  const posed = poses(child, undefined, { ...form, params: { ...form.params, ...related("own") } });
  child.answers(call, text("done"));
  await other.expects({ id });
  assert.ok((await posed.answered()).error);
});

test("a question about a task of no known owner is not put to whoever happens to be calling", async (t) => {
  const { clients, child } = await two(
    new Scene(t),
    { revision: handshake, behind: handshake },
    { server: withTasks(handshake) },
  );
  const { id, call } = await work(clients[0], child);
  const posed = poses(child, undefined, {
    ...form,
    params: { ...form.params, ...related("long forgotten") },
  });
  child.answers(call, text("done"));
  await clients[0].expects({ id });
  assert.ok((await posed.answered()).error);
});
