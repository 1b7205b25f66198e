// Sampling, elicitation and roots, in every pairing of eras.
import assert from "node:assert/strict";

import { mcp, stateless, text } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { able, form, isAsked, poses, roots, sampling, visit, working } from "./asking.js";
import {
  cancel,
  handshake,
  hearsNothing,
  inPairings,
  isStateless,
  pair,
  resource,
  sent,
  work,
} from "./stage.js";

const asking = { capabilities: able, entry: { roots: true } };
const oldToOld = { clients: [handshake], servers: [handshake] };
const oldToNew = { clients: [handshake], servers: [stateless] };
const newToOld = { clients: [stateless], servers: [handshake] };
const offered = (child, call) =>
  isStateless(child)
    ? call.params._meta[mcp("clientCapabilities")]
    : sent(child, "initialize")[0].params.capabilities;

inPairings("a call asks for a form, a visit, a sample and roots in turn", async (scene, pairing) => {
  const { client, child } = await pair(scene, pairing, asking);
  let { id, call } = await work(client, child);
  assert.deepEqual(offered(child, call), able);

  for (const each of [form, visit, sampling, roots]) {
    const posed = poses(child, call, each);
    const { question, answers } = await isAsked(client, id, working);
    assertMatches(question, { method: each.method, params: each.params });
    if (each === visit)
      assertMatches(question.params, { elicitationId: isStateless(client) ? undefined : /./ });
    id = answers(each.answer);
    const next = await posed.answered();
    assert.deepEqual(next.answer, each.answer);
    call = next.call;
  }
  child.answers(call, text("done"));
  await client.expects({ id, result: text("done") });
  const ids = sent(child, "tools/call").map(({ id }) => id);
  assert.equal(new Set(ids).size, isStateless(child) ? 5 : 1);
  assert.equal(ids.length, new Set(ids).size);
  await hearsNothing(client);
});

inPairings("prompts and reads ask too", async (scene, pairing) => {
  const server = { prompts: [{ name: "p" }], resources: [resource("x:1")] };
  const { client, child } = await pair(scene, pairing, { ...asking, server });
  for (const [method, params, result] of [
    ["prompts/get", { name: "s__p", arguments: { a: "1" } }, { messages: [] }],
    ["resources/read", { uri: "x:1" }, { contents: [{ uri: "x:1", text: "one" }] }],
  ]) {
    const first = client.asks(method, params);
    const posed = poses(child, await child.awaits({ method }), form);
    const id = (await isAsked(client, first, { method, params })).answers({ action: "decline" });
    const { answer, call } = await posed.answered();
    assert.deepEqual(answer, { action: "decline" });
    child.answers(call, result);
    await client.expects({ id, result });
  }
});

inPairings("roots are neither offered nor passed on without roots = true", async (scene, pairing) => {
  const { client, child } = await pair(scene, pairing, { capabilities: able });
  if (!isStateless(client)) client.sends({ method: "notifications/roots/list_changed" });
  const { id, call } = await work(client, child);
  assert.deepEqual(Object.keys(offered(child, call)), ["sampling", "elicitation"]);
  const posed = poses(child, call, roots);
  if (isStateless(child)) {
    await client.expects({ id, result: { isError: true, content: [{ text: /servers\.s\.roots/ }] } });
  } else {
    assert.match((await posed.answered()).error.message, /servers\.s\.roots/);
  }
  await hearsNothing(client);
  assert.deepEqual(sent(child, "notifications/roots/list_changed"), []);
});

inPairings(
  "a change of roots reaches only a server whose era has the notice",
  async (scene, pairing) => {
    const { client, child } = await pair(scene, pairing, {
      ...asking,
      capabilities: { roots: { listChanged: true } },
    });
    client.sends({ method: "notifications/roots/list_changed" });
    await hearsNothing(client);
    assert.equal(sent(child, "notifications/roots/list_changed").length, isStateless(child) ? 0 : 1);
    if (isStateless(child)) return;
    const posed = poses(child, undefined, roots);
    client.answers(await client.expects({ method: "roots/list" }), roots.answer);
    assert.deepEqual((await posed.answered()).answer, roots.answer);
  },
  { clients: [handshake] },
);

const beyondForms = [
  [sampling, { sampling: {} }],
  [visit, { elicitation: { url: {} } }],
  [roots, { roots: {} }],
];

inPairings(
  "a question that the client has not declared gets an error at once",
  async (scene, pairing) => {
    const { client, child } = await pair(scene, pairing, { ...asking, capabilities: { elicitation: {} } });
    for (const [question, requiredCapabilities] of beyondForms) {
      const { id, call } = await work(client, child);
      const { error } = await poses(child, call, question).answered();
      assert.match(error.message, /capability/);
      child.sends({ id: call.id, error });
      await client.expects({
        id,
        error: isStateless(client) ? { code: -32021, data: { requiredCapabilities } } : error,
      });
    }
  },
  { servers: [handshake] },
);

inPairings(
  "an input request that the client has not declared, or refuses, fails the call readably",
  async (scene, pairing) => {
    const { client, child } = await pair(scene, pairing, { ...asking, capabilities: { elicitation: {} } });
    for (const [question] of beyondForms) {
      const { id, call } = await work(client, child);
      poses(child, call, question);
      await client.expects({ id, result: { isError: true, content: [{ text: /"s".*capability/ }] } });
    }
    const { id, call } = await work(client, child);
    poses(child, call, form);
    const question = await client.expects({ method: form.method });
    client.sends({ id: question.id, error: { code: -1, message: "The user said no" } });
    await client.expects({ id, result: { isError: true, content: [{ text: /The user said no/ }] } });

    const last = await work(client, child);
    const data = { requiredCapabilities: { sampling: {} } };
    child.sends({ id: last.call.id, error: { code: -32021, message: "Needs sampling", data } });
    const { error } = await client.expects({ id: last.id, error: { message: /sampling/ } });
    assert.notEqual(error.code, -32021);
  },
  oldToNew,
);

inPairings(
  "several input requests are answered in one retry, and one without state gets none back",
  async (scene, pairing) => {
    const { client, child } = await pair(scene, pairing, asking);
    const { call } = await work(client, child);
    const inputRequests = {
      'a "key"': { method: form.method, params: form.params },
      b: { method: roots.method },
    };
    child.answers(call, { resultType: "input_required", inputRequests });
    const questions = [
      await client.expects({ method: form.method }),
      await client.expects({ method: roots.method }),
    ];
    client.answers(questions[1], roots.answer);
    client.answers(questions[0], form.answer);
    const again = await child.expects({ params: { name: "work", requestState: undefined } });
    assert.deepEqual(again.params.inputResponses, { 'a "key"': form.answer, b: roots.answer });

    child.answers(again, { resultType: "input_required", requestState: "only state" });
    await child.expects({ params: { name: "work", requestState: "only state", inputResponses: undefined } });
  },
  oldToNew,
);

inPairings(
  "a server that asks without end fails the call",
  async (scene, pairing) => {
    const inputRequests = { q: { method: roots.method } };
    const on = { "tools/call": () => ({ result: { resultType: "input_required", inputRequests } }) };
    const { client } = await pair(scene, pairing, { ...asking, server: { on } });
    const id = client.asks(working.method, working.params);
    let next;
    for (let round = 0; (next = await client.expects({})).method; round++) {
      assert.ok(round < 100, "the rounds have no bound");
      client.answers(next, roots.answer);
    }
    assertMatches(next, { id, result: { isError: true } });
  },
  oldToNew,
);

inPairings(
  "a question is withdrawn when its server gives it up or dies",
  async (scene, pairing) => {
    const { client, child } = await pair(scene, pairing, asking);
    for (const dies of [false, true]) {
      const { id, call } = await work(client, child);
      const { key } = poses(child, call, form);
      const question = await client.expects({ method: form.method });
      if (dies) child.orders("exit", 1);
      else if (isStateless(child)) cancel(client, id);
      else cancel(child, key);
      await client.awaits({ method: "notifications/cancelled", params: { requestId: question.id } });
      if (dies) assertMatches(await client.replyTo(id), { result: { isError: true } });
      client.answers(question, form.answer);
      if (!dies) await hearsNothing(client);
      assert.deepEqual(child.inbox.items, []);
    }
  },
  { clients: [handshake] },
);

const urlRequired = {
  code: -32042,
  message: "Log in first",
  data: { elicitations: [{ ...visit.params, elicitationId: "e1" }] },
};
const completion = { method: "notifications/elicitation/complete", params: { elicitationId: "e1" } };

inPairings(
  "error -32042, a client's refusal and the notice of a finished visit pass as they are",
  async (scene, pairing) => {
    const { client, child } = await pair(scene, pairing, asking);
    const { id, call } = await work(client, child);
    const posed = poses(child, call, sampling);
    const refusal = { code: -1, message: "The user said no", data: { why: "cost" } };
    client.sends({ id: (await client.expects({ method: sampling.method })).id, error: refusal });
    assert.deepEqual((await posed.answered()).error, refusal);

    child.sends({ id: call.id, error: urlRequired });
    assert.deepEqual((await client.replyTo(id)).error, urlRequired);
    child.sends(completion);
    await client.expects(completion);
  },
  oldToOld,
);

inPairings(
  "error -32042 becomes a round after which the call is sent again, or -32021",
  async (scene, pairing) => {
    const { client, child } = await pair(scene, pairing, asking);
    const first = await work(client, child);
    child.sends({ id: first.call.id, error: urlRequired });
    const { question, answers } = await isAsked(client, first.id, working);
    assert.deepEqual(question, { method: visit.method, params: visit.params });
    child.sends(completion);

    const id = answers(visit.answer);
    const again = await child.expects({
      params: { name: "work", requestState: undefined, inputResponses: undefined },
    });
    child.answers(again, text("done"));
    await client.expects({ id, result: text("done") });

    client.capabilities = { elicitation: {} };
    const unable = await work(client, child);
    child.sends({ id: unable.call.id, error: urlRequired });
    const requiredCapabilities = { elicitation: { url: {} } };
    await client.expects({ id: unable.id, error: { code: -32021, data: { requiredCapabilities } } });
  },
  newToOld,
);
