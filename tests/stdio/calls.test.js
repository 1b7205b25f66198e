// Tool calls through the stdio front, in every pairing of revisions.
import assert from "node:assert/strict";
import { test } from "node:test";

import { revisions, stateless, text } from "../support/client.js";
import { Scene } from "../support/scene.js";

for (const revision of revisions) {
  test(`a ${revision} client lists and calls the tools of servers of every revision`, async (t) => {
    const scene = new Scene(t);
    const servers = revisions.map((each) => scene.child(each, { revision: each }));
    const { client } = scene.serve({
      servers: Object.fromEntries(servers.map(({ name, entry }) => [name, entry])),
    });
    await client.open(revision);

    assert.deepEqual(
      await client.toolNames(),
      revisions.flatMap((each) => [`${each}__echo`, `${each}__work`]),
    );
    for (const each of revisions) {
      const { result } = await client.call(`${each}__echo`, { to: each });
      assert.deepEqual(result.content, text(`{"to":"${each}"}`).content);
      assert.equal(result.resultType, revision === stateless ? "complete" : undefined);
    }
  });
}

test("a child that dies mid-call fails the call at once, restarts, and is not sent the call again", async (t) => {
  const { client, server, child } = await new Scene(t).simple();
  client.asks("tools/call", { name: "s__work" }, 7);
  await child.expects({ method: "tools/call", params: { name: "work" } });
  child.orders("exit", 1);
  await client.expects({
    id: 7,
    result: { isError: true, content: [{ text: /"s" exited with status 1.*\(call \w+-\d+\)/ }] },
  });

  await client.call("s__echo");
  const successor = await server.started();
  const calls = successor.received.filter(({ method }) => method === "tools/call");
  assert.deepEqual(
    calls.map(({ params }) => params.name),
    ["echo"],
  );
  await client.expectsNothing();
});
