// Peers of earlier revisions get what they can read, and may send batches.
import assert from "node:assert/strict";
import { test } from "node:test";

import { revisions, stateless, text } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { able, form, isAsked, poses, sampling, visit, working } from "./asking.js";
import { cancel, handshake, inPairings, pair, relayed, resource, sent, telling, work } from "./stage.js";

const audio = { type: "audio", data: "AAAA", mimeType: "audio/wav" };
const image = { type: "image", data: "AAAA", mimeType: "image/png" };
const link = { type: "resource_link", uri: "file:///a.txt", name: "a" };

inPairings(
  "content that the client's revision lacks becomes text",
  async (scene, pairing) => {
    const { revision } = pairing;
    const blocks = [image, audio, link];
    const messages = blocks.map((content) => ({ role: "user", content }));
    const { client, child } = await pair(scene, pairing, {
      server: { prompts: [{ name: "p" }], on: { "prompts/get": () => ({ result: { messages } }) } },
    });
    const readable = [
      image,
      revision < "2025-03-26" ? { type: "text", text: /audio\/wav/ } : audio,
      revision < "2025-06-18" ? { type: "text", text: /file:\/\/\/a\.txt/ } : link,
    ];
    assertMatches((await relayed(client, child, { content: blocks })).result.content, readable);
    assertMatches(
      (await client.request("prompts/get", { name: "s__p" })).result.messages,
      readable.map((content) => ({ content })),
    );

    const structuredContent = { sum: 5 };
    const lone = await relayed(client, child, { content: [], structuredContent });
    assert.deepEqual(lone.result.content, revision < "2025-06-18" ? text('{"sum":5}').content : []);
    const both = await relayed(client, child, { ...text("five"), structuredContent });
    assert.deepEqual(both.result.content, text("five").content);
  },
  { clients: revisions, servers: [stateless] },
);

inPairings(
  "structured output that is no object is wrapped, with its schema, for a handshake-era client only",
  async (scene, pairing) => {
    const outputSchema = { type: "array", items: { $ref: "#/$defs/n" }, $defs: { n: { type: "number" } } };
    const { client, child } = await pair(scene, pairing, {
      server: { tools: [tool("work", { outputSchema })] },
    });
    const wraps = pairing.revision !== stateless;
    const rerooted = { ...outputSchema, items: { $ref: "#/properties/result/$defs/n" } };
    assertMatches(
      (await client.request("tools/list")).result.tools[0].outputSchema,
      wraps ? { type: "object", properties: { result: rerooted } } : outputSchema,
    );
    for (const value of [[1, 2], "text", 0, null]) {
      const { result } = await relayed(client, child, { content: [], structuredContent: value });
      assert.deepEqual(result.structuredContent, wraps ? { result: value } : value);
    }
  },
  { servers: [stateless] },
);

test("questions that 2025-06-18 cannot express are refused to the server", async (t) => {
  const { client, child } = await pair(
    new Scene(t),
    { revision: "2025-06-18", behind: handshake },
    { capabilities: able },
  );
  const { call } = await work(client, child);
  const many = {
    type: "object",
    properties: { pick: { type: "array", items: { type: "string", enum: ["a"] } } },
  };
  for (const question of [
    visit,
    { ...form, params: { ...form.params, requestedSchema: many } },
    { ...sampling, params: { ...sampling.params, tools: [tool("t")] } },
  ]) {
    assert.match((await poses(child, call, question).answered()).error.message, /2025-06-18/);
  }
  const [message] = sampling.params.messages;
  poses(child, call, {
    ...sampling,
    params: { ...sampling.params, messages: [{ ...message, content: [message.content] }] },
  });
  client.answers(await client.expects({ params: sampling.params }), sampling.answer);
  child.answers(call, text("done"));
});

for (const [behind, content, readable] of [
  ["2025-06-18", [sampling.answer.content], sampling.answer.content],
  ["2024-11-05", audio, { type: "text" }],
]) {
  test(`a ${behind} server gets a sampled message that it can read`, async (t) => {
    const { client, child } = await pair(
      new Scene(t),
      { revision: stateless, behind },
      { capabilities: able },
    );
    const { id, call } = await work(client, child);
    const posed = poses(child, call, sampling);
    (await isAsked(client, id, working)).answers({ ...sampling.answer, content });
    const { answer } = await posed.answered();
    child.answers(call, text("done"));
    assertMatches(answer.content, readable);
  });
}

const batch = (...members) =>
  JSON.stringify(members.map((each) => (each.method ? { jsonrpc: "2.0", ...each } : each)));
const calling = (id, name) => ({ id, method: "tools/call", params: { name } });
const byId = (replies) => replies.toSorted((a, b) => String(a.id).localeCompare(String(b.id)));
const batching = { clients: ["2025-03-26"] };

inPairings(
  "a batch gets one array, and each member goes through the rules",
  async (scene, pairing) => {
    const { client, child } = await pair(scene, pairing, {
      server: {
        tools: [tool("echo"), tool("work"), tool("secret")],
        resources: [resource("x:secret")],
        on: telling,
      },
      entry: { deny: ["secret"], resources: { deny: ["x:secret"] } },
    });
    client.sends(
      batch(
        calling(1, "s__work"),
        calling(2, "s__secret"),
        { method: "notifications/unheard_of" },
        { id: 3, method: "resources/read", params: { uri: "x:secret" } },
        { id: 4, method: "ping" },
        calling(5, "s__echo"),
        7,
      ),
    );
    child.answers(await child.expects({ params: { name: "work" } }), text("done"));
    assertMatches(byId(await client.expects({})), [
      { id: 1, result: text("done") },
      { id: 2, error: { code: -32602 } },
      { id: 3, error: { code: -32002 } },
      { id: 4, result: {} },
      { id: 5, result: text("{}") },
      { error: { code: -32600 } },
    ]);
    assert.doesNotMatch(JSON.stringify(child.received), /secret/);
  },
  batching,
);

inPairings(
  "a cancelled member is left out, notices alone get no reply, and an empty batch is an error",
  async (scene, pairing) => {
    const { client, child } = await pair(scene, pairing);
    client.sends(batch(calling(1, "s__work"), calling(2, "s__echo")));
    await child.expects({ params: { name: "work" } });
    cancel(client, 1);
    await client.expects([{ id: 2 }]);
    client.sends(batch({ method: "notifications/unheard_of" }));
    await client.expectsNothing();
    client.sends("[]");
    await client.expects({ error: { code: -32600 } });
  },
  batching,
);

test("a batch from a later revision is refused whole", async (t) => {
  const { client, child } = await new Scene(t).simple({ revision: "2025-06-18" });
  client.sends(batch(calling(1, "s__echo")));
  await client.expects({ error: { code: -32600 } });
  assert.deepEqual(sent(child, "tools/call"), []);
});

test("a 2025-03-26 server may answer in a batch", async (t) => {
  const { client, child } = await pair(new Scene(t), { revision: stateless, behind: "2025-03-26" });
  const calls = [await work(client, child), await work(client, child)];
  child.sends(
    JSON.stringify(calls.map(({ id, call }) => ({ jsonrpc: "2.0", id: call.id, result: text(`${id}`) }))),
  );
  for (const { id } of calls) await client.expects({ id, result: text(`${id}`) });
});
