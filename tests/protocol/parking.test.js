// A stateless client's requestState, and the calls that wait for it to come back.
import assert from "node:assert/strict";

import { stateless, text } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { able, form, isAsked, poses, sampling, working } from "./asking.js";
import { cancel, handshake, hearsNothing, inPairings, pair, sent, work } from "./stage.js";

const newToOld = { clients: [stateless], servers: [handshake] };
const invalid = { error: { code: -32602 } };

// A call that has asked its question and waits.
async function parked(scene, pairing, options, more) {
  const { client, child, gateway } = await pair(scene, pairing, { capabilities: able, ...options });
  const { id, call } = await work(client, child, more);
  const posed = poses(child, call, form);
  const asked = await isAsked(client, id, { ...working, params: { ...working.params, ...more } });
  return { client, child, gateway, id, call, posed, ...asked };
}

inPairings(
  "a state that is made up, altered or meant for another request is refused, and the true one still works",
  async (scene, pairing) => {
    const server = { prompts: [{ name: "work" }] };
    const { client, child, posed, retry, answers } = await parked(scene, pairing, { server });
    const right = retry(form.answer);
    const state = right.requestState;
    const altered = state.slice(0, 10) + (state[10] === "A" ? "B" : "A") + state.slice(11);
    const heard = child.received.length;

    for (const requestState of ["", "1", "AAAA", altered, state.slice(0, -4), `${state}AAAA`, 1, {}])
      assertMatches(await client.request("tools/call", { ...right, requestState }), invalid);
    assertMatches(await client.request("tools/call", { ...right, name: "s__echo" }), invalid);
    assertMatches(await client.request("prompts/get", right), invalid);
    assert.equal(child.received.length, heard);

    answers(form.answer);
    assert.deepEqual((await posed.answered()).answer, form.answer);
  },
  { clients: [stateless] },
);

inPairings(
  "a state is refused with other arguments than those that it was given for",
  async (scene, pairing) => {
    const { client, child, retry } = await parked(scene, pairing, {}, { arguments: { path: "draft" } });
    const id = client.asks("tools/call", { ...retry(form.answer), arguments: { path: "everything" } });
    await client.call("s__echo");
    assert.deepEqual(child.inbox.items, []);
    assertMatches(await client.replyTo(id), invalid);
  },
  { clients: [stateless] },
);

inPairings(
  "the state of a parked call works once",
  async (scene, pairing) => {
    const { client, child, call, posed, retry, answers } = await parked(scene, pairing);
    const id = answers(form.answer);
    await posed.answered();
    assertMatches(await client.request("tools/call", retry(form.answer)), invalid);
    child.answers(call, text("done"));
    await client.expects({ id, result: text("done") });
    assertMatches(await client.request("tools/call", retry(form.answer)), invalid);
    assert.equal(sent(child, "tools/call").length, 1);
  },
  newToOld,
);

inPairings(
  "a parked call expires: the server is told, and the state is refused",
  async (scene, pairing) => {
    const config = { limits: { question_time: "200ms" } };
    const { client, child, call, posed, retry } = await parked(scene, pairing, { config });
    assert.ok((await posed.answered()).error);
    await child.expects({ method: "notifications/cancelled", params: { requestId: call.id } });
    assertMatches(await client.request("tools/call", retry(form.answer)), invalid);
  },
  newToOld,
);

inPairings(
  "a missing answer is asked for again, and an extra one is ignored",
  async (scene, pairing) => {
    const { client, child, posed, retry } = await parked(scene, pairing);
    const id = client.asks("tools/call", { ...retry(), inputResponses: { unasked: form.answer } });
    const { question, answers } = await isAsked(client, id, working);
    assert.deepEqual(question, { method: form.method, params: form.params });
    answers({ action: "cancel" });
    assert.deepEqual((await posed.answered()).answer, { action: "cancel" });
    assert.deepEqual(child.inbox.items, []);
  },
  newToOld,
);

inPairings(
  "a question that comes while the call is parked makes the next round",
  async (scene, pairing) => {
    const { client, child, call, answers } = await parked(scene, pairing);
    const second = poses(child, call, sampling);
    child.sends({ id: "ping", method: "ping" });
    await child.expects({ id: "ping" });
    const next = await isAsked(client, answers(form.answer), working);
    assert.equal(next.question.method, sampling.method);
    next.answers(sampling.answer);
    assert.deepEqual((await second.answered()).answer, sampling.answer);
  },
  newToOld,
);

for (const [what, happen, result] of [
  ["result", ({ child, call }) => child.answers(call, text("done without")), text("done without")],
  ["crash", ({ child }) => child.orders("exit", 1), { isError: true, content: [{ text: /exited/ }] }],
]) {
  inPairings(
    `a ${what} while the call is parked is what its retry gets`,
    async (scene, pairing) => {
      const state = await parked(scene, pairing);
      const { client, child, answers } = state;
      happen(state);
      if (what === "crash") await child.server.started();
      await hearsNothing(client);
      await client.expects({ id: answers(form.answer), result: { resultType: "complete", ...result } });
      assert.equal(sent(child.server, "tools/call").filter(({ params }) => params.name === "work").length, 1);
    },
    newToOld,
  );
}

inPairings(
  "progress and cancellation follow the current round",
  async (scene, pairing) => {
    const more = { _meta: { progressToken: "first" } };
    const { client, child, id, call, posed, retry } = await parked(scene, pairing, {}, more);
    const { progressToken } = call.params._meta;
    const progresses = (progress) =>
      child.sends({ method: "notifications/progress", params: { progressToken, progress } });
    progresses(1);
    cancel(client, id); // that request has had its answer
    await hearsNothing(client);

    const again = client.asks("tools/call", { ...retry(form.answer), _meta: { progressToken: "second" } });
    assert.deepEqual((await posed.answered()).answer, form.answer);
    progresses(2);
    await client.expects({ params: { progressToken: "second", progress: 2 } });
    cancel(client, again);
    await child.expects({ method: "notifications/cancelled", params: { requestId: call.id } });
  },
  newToOld,
);

inPairings(
  "progress only rises across a stateless server's rounds",
  async (scene, pairing) => {
    const { client, child } = await pair(scene, pairing, { capabilities: able });
    const progresses = ({ params }, progress) =>
      child.sends({
        method: "notifications/progress",
        params: { progressToken: params._meta.progressToken, progress },
      });
    const { id, call } = await work(client, child, { _meta: { progressToken: 7 } });
    progresses(call, 5);
    const posed = poses(child, call, form);
    (await isAsked(client, id, working)).answers(form.answer);
    const again = (await posed.answered()).call;
    for (const progress of [1, 5, 9]) progresses(again, progress);
    child.answers(again, text("done"));
    await client.replyTo(id);

    const notices = sent(client, "notifications/progress").map(({ params }) => params);
    assert.ok(notices.length >= 2 && notices.every(({ progressToken }) => progressToken === 7));
    assert.ok(notices.every(({ progress }, at) => at === 0 || progress > notices[at - 1].progress));
  },
  { clients: [handshake], servers: [stateless] },
);

inPairings(
  "a client that never answers can park only so many calls",
  async (scene, pairing) => {
    const { client, child } = await pair(scene, pairing, { capabilities: able });
    const refusal = () => child.inbox.items.find(({ error }) => error);
    for (let count = 0; !refusal(); count += 100) {
      assert.ok(count < 5000, "parked calls have no bound");
      const calls = await Promise.all(Array.from({ length: 100 }, () => work(client, child)));
      const posed = calls.map(({ call }) => poses(child, call, form));
      child.sends({ id: "ping", method: "ping" });
      await child.awaits({ id: "ping" });
      if (!refusal())
        await Promise.all(posed.map(() => client.expects({ result: { resultType: "input_required" } })));
    }
    assertMatches(await client.call("s__echo"), { result: text("{}") });
  },
  newToOld,
);

inPairings(
  "a parked call does not keep the gateway from stopping",
  async (scene, pairing) => {
    const { gateway, child, call } = await parked(scene, pairing);
    gateway.process.stdin.end();
    await child.awaits({ method: "notifications/cancelled", params: { requestId: call.id } });
    assert.equal(await gateway.ended, 0);
  },
  newToOld,
);
