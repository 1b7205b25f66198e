// Subscriptions and change notices, for one client.
import assert from "node:assert/strict";

import { mcp, stateless } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { tool } from "../support/server.js";
import { cancel, handshake, hearsNothing, inPairings, isStateless, listen, pair } from "./stage.js";
import { resource, sent, subscribe, telling, watched } from "./stage.js";

const updated = "notifications/resources/updated";
const changed = (list) => `notifications/${list}/list_changed`;
const server = { prompts: [], resources: [resource("x:1"), resource("x:2")], on: telling };
const everyList = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };

// The _meta that notices of changes must carry.
async function watchLists(client) {
  return isStateless(client) ? { [mcp("subscriptionId")]: (await listen(client, everyList)).id } : undefined;
}

inPairings("updates come for what is subscribed to, until that ends", async (scene, pairing) => {
  const { client, child } = await pair(scene, pairing, { server });
  const first = await subscribe(client, "x:1");
  assert.deepEqual(watched(child), ["x:1"]);
  for (const uri of ["x:2", "x:10", "x:1"]) child.announces(updated, { uri });
  await client.expects({ method: updated, params: { uri: "x:1", _meta: first._meta } });

  const second = await subscribe(client, "x:2");
  assert.deepEqual(watched(child), ["x:1", "x:2"]);
  await first.end();
  await eventually("the server watches only x:2", () => watched(child).join() === "x:2");
  for (const uri of ["x:1", "x:2"]) child.announces(updated, { uri });
  await client.expects({ method: updated, params: { uri: "x:2", _meta: second._meta } });
  await hearsNothing(client);

  if (!isStateless(child)) return;
  const ended = sent(child, "notifications/cancelled").map(({ params }) => params.requestId);
  const open = sent(child, "subscriptions/listen").filter(({ id }) => !ended.includes(id));
  assert.deepEqual(open, [child.listen]);
});

inPairings("a subscription is restored when its server restarts", async (scene, pairing) => {
  const { client, child } = await pair(scene, pairing, { server });
  const { _meta } = await subscribe(client, "x:1");
  child.orders("exit", 1);
  const successor = await child.server.started();
  await eventually("the successor watches x:1", () => watched(successor).join() === "x:1");
  successor.announces(updated, { uri: "x:1" });
  await client.awaits({ method: updated, params: { uri: "x:1", _meta } });
});

inPairings("a server without subscriptions grants none", async (scene, pairing) => {
  const { client, child } = await pair(scene, pairing, {
    server: { ...server, capabilities: { resources: {} } },
  });
  assert.equal((await subscribe(client, "x:1")).granted, false);
  assert.deepEqual(watched(child), []);
});

inPairings("a subscription that the server refuses is not granted", async (scene, pairing) => {
  const on = {
    "resources/subscribe": () => ({ error: { code: -32602, message: "Not that one" } }),
    "subscriptions/listen": ({ params }, child) =>
      child.announces("notifications/subscriptions/acknowledged", {
        notifications: { ...params.notifications, resourceSubscriptions: undefined },
      }),
  };
  const { client } = await pair(scene, pairing, { server: { ...server, on } });
  assert.equal((await subscribe(client, "x:1")).granted, false);
});

inPairings("each list's change is announced, and bursts are coalesced", async (scene, pairing) => {
  const { client, child } = await pair(scene, pairing, { server });
  const _meta = await watchLists(client);
  child.server.tools = [...child.server.tools, tool("more")];
  child.server.prompts = [{ name: "more" }];
  child.server.resources = [resource("x:more")];

  for (const [list, item] of [
    ["tools", { name: "s__more" }],
    ["prompts", { name: "s__more" }],
    ["resources", { uri: "x:more" }],
  ]) {
    const notice = { jsonrpc: "2.0", method: changed(list) };
    if (isStateless(child)) notice.params = { _meta: { [mcp("subscriptionId")]: child.listen.id } };
    child.sends(Array(100).fill(JSON.stringify(notice)).join("\n"));
    assert.deepEqual((await client.awaits({ method: changed(list) })).params?._meta, _meta);
    const items = (await client.request(`${list}/list`)).result[list];
    assert.ok(items.some(({ name, uri }) => (item.uri ? uri === item.uri : name === item.name)));
    assert.ok(sent(client, changed(list)).length < 5);
    assert.ok(sent(child, `${list}/list`).length < 10);
  }
});

inPairings(
  "each listen gets only what it asked for, under its own id",
  async (scene, pairing) => {
    const { client, child } = await pair(scene, pairing, { server });
    const tools = await listen(client, { toolsListChanged: true, promptsListChanged: false });
    assert.deepEqual(tools.granted, { toolsListChanged: true });
    const [first, second] = [await subscribe(client, "x:1"), await subscribe(client, "x:1")];

    child.announces(updated, { uri: "x:1" });
    for (const { _meta } of [first, second]) await client.awaits({ method: updated, params: { _meta } });
    await first.end();
    await hearsNothing(client);
    assert.deepEqual(watched(child), ["x:1"]);
    child.announces(updated, { uri: "x:1" });
    await client.expects({ method: updated, params: { _meta: second._meta } });

    Object.assign(child.server, { tools: [tool("echo")], prompts: [{ name: "more" }] });
    for (const list of ["prompts", "tools"]) child.announces(changed(list));
    await client.expects({
      method: changed("tools"),
      params: { _meta: { [mcp("subscriptionId")]: tools.id } },
    });

    cancel(client, tools.id);
    await hearsNothing(client);
    child.server.tools = [tool("echo"), tool("more")];
    child.announces(changed("tools"));
    await eventually("the new tool is listed", async () => (await client.toolNames()).includes("s__more"));
    await hearsNothing(client);
  },
  { clients: [stateless] },
);

inPairings(
  "a listen gets its result when the gateway stops",
  async (scene, pairing) => {
    const { client, gateway } = await pair(scene, pairing);
    const { id } = await listen(client, everyList);
    gateway.process.stdin.end();
    await client.expects({ id, result: { resultType: "complete", _meta: { [mcp("subscriptionId")]: id } } });
    assert.equal(await gateway.ended, 0);
  },
  { clients: [stateless], servers: [handshake] },
);

for (const [how, end] of Object.entries({
  "a result": (child) => child.answers(child.listen, { _meta: { [mcp("subscriptionId")]: child.listen.id } }),
  "a cancellation": (child) => cancel(child, child.listen.id),
})) {
  inPairings(
    `a listen that the server ends with ${how} is opened again, and what changed meanwhile is found`,
    async (scene, pairing) => {
      const { client, child } = await pair(scene, pairing, { server });
      await subscribe(client, "x:1");
      const former = child.listen;
      child.server.tools = [tool("more")];
      end(child);
      await client.awaits({ method: changed("tools") });
      assert.notEqual(child.listen.id, former.id);
      assertMatches(child.listen.params.notifications, { ...everyList, resourceSubscriptions: ["x:1"] });
    },
    { clients: [handshake], servers: [stateless] },
  );
}
