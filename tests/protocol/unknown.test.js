// What the gateway does not know passes through it, except for methods.
import assert from "node:assert/strict";

import { mcp } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { tool } from "../support/server.js";
import { able, form, isAsked, poses, working } from "./asking.js";
import { hearsNothing, inPairings, isStateless, pair, resource, template, work } from "./stage.js";

const novel = {
  novel: [1, { deep: null }],
  _meta: { "example.com/key": "value", traceparent: "00-ab-cd-01" },
};

inPairings("unknown fields and _meta keys pass in lists, requests and results", async (scene, pairing) => {
  const server = {
    tools: [tool("work", novel)],
    prompts: [{ name: "p", ...novel }],
    resources: [{ ...resource("x:1"), ...novel }],
    templates: [{ ...template("x:{id}"), ...novel }],
    capabilities: { completions: {} },
  };
  const { client, child } = await pair(scene, pairing, { server });
  for (const [list, key] of [
    ["tools"],
    ["prompts"],
    ["resources"],
    ["resources/templates", "resourceTemplates"],
  ])
    assertMatches((await client.request(`${list}/list`)).result[key ?? list], [novel]);

  for (const [method, params] of [
    ["tools/call", { name: "s__work" }],
    ["prompts/get", { name: "s__p" }],
    ["resources/read", { uri: "x:1" }],
    [
      "completion/complete",
      { ref: { type: "ref/prompt", name: "s__p" }, context: { arguments: { a: "1" } } },
    ],
  ]) {
    const id = client.asks(method, { ...params, ...novel });
    const request = await child.expects({ method, params: { ...novel, context: params.context } });
    const own = Object.keys(request.params._meta).filter((key) => key.startsWith(mcp("")));
    assert.equal(own.length > 0, isStateless(child), own.join());

    const exact = '"z":1.10,"a":123456789012345678901234567890,"e":"\\u00e9"';
    const type = isStateless(child) ? '"resultType":"complete",' : "";
    child.sends(
      `{"jsonrpc":"2.0","id":${request.id},"result":{${type}${exact},${JSON.stringify(novel).slice(1)}}`,
    );
    assert.ok((await client.expects({ id, result: novel })).raw.includes(exact));
  }
});

inPairings("unknown fields pass in progress, questions, answers and errors", async (scene, pairing) => {
  const { client, child } = await pair(scene, pairing, { capabilities: able });
  const { id, call } = await work(client, child, { _meta: { progressToken: "p" } });
  const { progressToken } = call.params._meta;
  child.sends({ method: "notifications/progress", params: { progressToken, progress: 1, ...novel } });
  await client.expects({ params: { progressToken: "p", ...novel } });

  const posed = poses(child, call, { ...form, params: { ...form.params, ...novel } });
  const { question, answers } = await isAsked(client, id, working);
  assertMatches(question.params, novel);
  const last = answers({ ...form.answer, ...novel });
  const next = await posed.answered();
  assertMatches(next.answer, novel);

  const error = { code: 1234, message: "Its own", data: novel, novel: 1 };
  child.sends({ id: next.call.id, error });
  assert.deepEqual((await client.replyTo(last)).error, error);
});

inPairings("an unknown method, or one of the other era, gets -32601", async (scene, pairing) => {
  const { client, child } = await pair(scene, pairing);
  const foreign = isStateless(client)
    ? [
        "ping",
        "logging/setLevel",
        "resources/subscribe",
        "resources/unsubscribe",
        "tasks/list",
        "tasks/result",
      ]
    : ["subscriptions/listen", "tasks/update"];
  const heard = child.received.length;
  for (const method of ["acme/unheard_of", "Tools/List", "roots/list", "notifications/progress", ...foreign])
    assert.equal((await client.request(method)).error?.code, -32601, method);
  assert.equal(child.received.length, heard);

  client.sends({ method: "notifications/unheard_of" });
  child.sends({ id: "own", method: "acme/unheard_of" });
  await child.awaits({ id: "own", error: { code: -32601 } });
  await hearsNothing(client);
});
