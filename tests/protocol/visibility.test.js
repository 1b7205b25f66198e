// A hidden prompt or resource is hidden on every path, and its server hears nothing of it.
import assert from "node:assert/strict";
import { test } from "node:test";

import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { complete, handshake, hearsNothing, inPairings, notFoundCode, pair, read, relayed } from "./stage.js";
import { resource, sent, several, subscribe, telling, template } from "./stage.js";

const server = {
  prompts: [{ name: "open" }, { name: "secret" }],
  resources: [resource("file:///open/a"), resource("file:///secret/a")],
  templates: [template("file:///open/{name}"), template("file:///secret/{name}")],
  capabilities: { completions: {} },
  on: telling,
};
const rules = {
  deny: { prompts: { deny: ["secret"] }, resources: { deny: ["file:///secret/*"] } },
  allow: { prompts: { allow: ["open"] }, resources: { allow: ["file:///open/*"] } },
};
const old = { revision: handshake, behind: handshake };

for (const [kind, entry] of Object.entries(rules)) {
  inPairings(`what ${kind} hides is not listed, got, read, completed or watched`, async (scene, pairing) => {
    const { client, child } = await pair(scene, pairing, { server, entry });
    assertMatches((await client.request("prompts/list")).result, { prompts: [{ name: "s__open" }] });
    assert.deepEqual((await client.request("resources/list")).result.resources, [server.resources[0]]);
    const { resourceTemplates } = (await client.request("resources/templates/list")).result;
    assert.deepEqual(resourceTemplates, [server.templates[0]]);

    const hidden = await client.request("prompts/get", { name: "s__secret" });
    const unknown = await client.request("prompts/get", { name: "s__absent" });
    assert.deepEqual(hidden.error, {
      code: -32602,
      message: unknown.error.message.replace("absent", "secret"),
    });
    assertMatches(await client.request("resources/read", { uri: "file:///secret/a" }), {
      error: { code: notFoundCode(client) },
    });
    for (const ref of [
      { type: "ref/prompt", name: "s__secret" },
      { type: "ref/resource", uri: "file:///secret/{name}" },
      { type: "ref/resource", uri: "file:///secret/{name}", name: "s__open" },
    ]) {
      assertMatches(await complete(client, ref), { error: { code: -32602 } });
    }
    assert.equal((await subscribe(client, "file:///secret/a")).granted, false);

    assert.equal(await read(client, "file:///open/a"), "s read file:///open/a");
    assert.doesNotMatch(JSON.stringify(child.received), /secret/);
  });

  test(`what ${kind} hides stays hidden however its URI is spelt`, async (t) => {
    const { client, child } = await pair(new Scene(t), old, { server, entry });
    for (const uri of [
      "file:///open/../secret/a",
      "file:///open/%2e%2e/secret/a",
      "file:///open/..%2Fsecret/a",
      "file:///%73ecret/a",
      "FILE:///secret/a",
      "file:////secret/a",
      "file:/secret/a",
      " file:///secret/a",
      "mcp-gateway://s/file:///secret/a",
    ]) {
      assert.equal((await client.request("resources/read", { uri })).error?.code, -32002, uri);
    }
    assert.deepEqual(sent(child, "resources/read"), []);
  });
}

test("a link does not open a hidden resource", async (t) => {
  const { client, child } = await pair(new Scene(t), old, { server, entry: rules.deny });
  await relayed(client, child, { content: [{ type: "resource_link", uri: "file:///secret/b", name: "b" }] });
  assertMatches(await client.request("resources/read", { uri: "file:///secret/b" }), {
    error: { code: -32002 },
  });
  assert.deepEqual(sent(child, "resources/read"), []);
});

test("a subscription to a folder tells nothing of what is hidden in it", async (t) => {
  const { client, child } = await pair(new Scene(t), old, { server, entry: rules.deny });
  assert.ok((await subscribe(client, "file:///")).granted);
  child.announces("notifications/resources/updated", { uri: "file:///secret/a" });
  child.announces("notifications/resources/updated", { uri: "file:///open/a" });
  await client.expects({ params: { uri: "file:///open/a" } });
  await hearsNothing(client);
});

test("one server's rules do not hide another's resource of the same URI", async (t) => {
  const { client, a } = await several(new Scene(t), old, { a: { ...server, entry: rules.deny }, b: server });
  assert.equal(await read(client, "file:///secret/a"), "b read file:///secret/a");
  assert.deepEqual(sent(a, "resources/read"), []);
});
