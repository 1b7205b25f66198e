// allow and deny hold for the call as well as the list.
import assert from "node:assert/strict";
import { test } from "node:test";

import { eras } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { opened, receivedBy } from "./shorthand.js";

const names = ["read_file", "read_media", "list_files", "rm"];
const server = {
  tools: names.map((name) => tool(name)),
  on: { "tools/call": () => ({ result: { content: [] } }) },
};
const calledNames = (peer) => receivedBy(peer, "tools/call").map(({ params }) => params.name);

for (const [rules, shown] of [
  [{ allow: [] }, []],
  [{ allow: ["read_*", "list_*"], deny: ["read_media"] }, ["read_file", "list_files"]],
  [{ deny: ["r?", "*_file"] }, ["read_media", "list_files"]],
  [{ allow: ["rm"], deny: ["rm"] }, []],
  [{ allow: ["read", "RM", "s__list_files"] }, []],
]) {
  test(`${JSON.stringify(rules)} leaves ${shown.join(" and ") || "nothing"} to list and to call`, async (t) => {
    const { client, child } = await new Scene(t).simple({ server, entry: rules });
    assert.deepEqual(
      await client.toolNames(),
      shown.map((name) => `s__${name}`),
    );
    for (const name of names) {
      assert.equal((await client.call(`s__${name}`)).error?.code, shown.includes(name) ? undefined : -32602);
    }
    assert.deepEqual(calledNames(child), shown);
  });
}

for (const revision of eras) {
  test(`to a ${revision} client, a hidden tool is an unknown one by whatever name`, async (t) => {
    const { client, child } = await new Scene(t).simple({ server, revision, entry: { deny: ["rm"] } });
    const refusal = async (name) => JSON.stringify((await client.call(name)).error).replace(name, "NAME");
    const unknown = await refusal("s__xx");
    assert.match(unknown, /"code":-32602/);
    for (const name of ["s__rm", "rm", "s__RM", "S__rm", "s__rm ", "s__s__rm"])
      assert.equal(await refusal(name), unknown);
    assertMatches(await client.call("s__read_file\0rm"), { error: { code: -32602 } });
    await client.call("s__read_file");
    assert.deepEqual(calledNames(child), ["read_file"]);
  });
}

test("a request that a server could read in another way is refused", async (t) => {
  const { client, child } = await new Scene(t).simple({ server, entry: { deny: ["rm"] } });
  const call = '"method":"tools/call"';
  for (const members of [
    `${call},"params":{"name":"s__read_file","Name":"rm"}`,
    `${call},"params":{"NAME":"rm","name":"s__read_file"}`,
    `${call},"params":{"name":"s__read_file","name":"rm"}`,
    `${call},"params":{"name":"rm","name":"s__read_file"}`,
    `${call},"params":{"name":"s__read_file","n\\u0061me":"rm"}`,
    `${call},"params":{"name":"s__read_file"},"params":{"name":"rm"}`,
    `${call},"params":{"name":"s__read_file"},"Params":{"name":"rm"}`,
    // Go's decoder folds the long s to an s.
    `${call},"params":{"name":"s__read_file"},"paramſ":{"name":"rm"}`,
    `${call},"Method":"prompts/get","params":{"name":"s__read_file"}`,
    `${call},"params":{"name":"s__r\\u006d"}`,
  ]) {
    client.sends(`{"jsonrpc":"2.0","id":1,${members}}`);
    assert.ok((await client.expects({ id: 1 })).error, members);
  }
  client.sends(`{"jsonrpc":"2.0","id":2,${call},"params":{"n\\u0061me":"s__re\\u0061d_file"}}`);
  await client.expects({ id: 2, result: {} });
  assert.deepEqual(calledNames(child), ["read_file"]);
});

test("each member of a batch goes through the rules", async (t) => {
  const { client, child } = await new Scene(t).simple({
    server,
    revision: "2025-03-26",
    entry: { deny: ["rm"] },
  });
  const member = (id, name) => ({ jsonrpc: "2.0", id, method: "tools/call", params: { name } });
  client.sends(JSON.stringify([member(1, "s__read_file"), member(2, "s__rm"), member(undefined, "s__rm")]));
  const replies = (await client.expects({})).toSorted((one, other) => one.id - other.id);
  assertMatches(replies, [
    { id: 1, result: {} },
    { id: 2, error: { code: -32602 } },
  ]);
  assert.deepEqual(calledNames(child), ["read_file"]);
});

test("a rule holds for a call before any list, and over a catalogue cached without it", async (t) => {
  const scene = new Scene(t);
  const s = scene.child("s", server);
  for (const [deny, code] of [
    [["rm"], -32602],
    [[], undefined],
    [["rm"], -32602],
  ]) {
    const { gateway, client } = await opened(scene, { servers: { s: { ...s.entry, deny } } });
    assert.equal((await client.call("s__rm")).error?.code, code);
    gateway.process.stdin.end();
    assert.equal(await gateway.ended, 0);
  }
  assert.deepEqual(calledNames(s), ["rm"]);
});
