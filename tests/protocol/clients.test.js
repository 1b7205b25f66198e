// Two clients on one child: ids, progress, subscriptions and logs stay with their own.
import assert from "node:assert/strict";

import { mcp, stateless, text } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { tool } from "../support/server.js";
import { sharing } from "./sharing.js";
import { cancel, handshake, hearsNothing, inPairings, isStateless, listen, pair, resource } from "./stage.js";
import { sent, subscribe, telling, watched, work } from "./stage.js";

const two = (scene, { revision, behind }, options) => sharing(scene, [revision, revision], behind, options);
const updated = "notifications/resources/updated";

inPairings("calls with one id and one progress token each get their own", async (scene, pairing) => {
  const { clients, child } = await two(scene, pairing);
  const _meta = { progressToken: 7, "example.com/key": "kept" };
  const calls = [];
  for (const client of clients) calls.push({ client, ...(await work(client, child, { _meta }, 1)) });
  calls.push({
    client: clients[0],
    ...(await work(clients[0], child, { _meta: { ..._meta, progressToken: "7" } }, "1")),
  });

  for (const [at, { client, id, call }] of [...calls.entries()].reverse()) {
    const { progressToken, "example.com/key": kept } = call.params._meta;
    assert.equal(kept, "kept");
    child.sends({ method: "notifications/progress", params: { progressToken, progress: at } });
    child.answers(call, text(`for ${at}`));
    await client.expects({ params: { progressToken: id === 1 ? 7 : "7", progress: at } });
    await client.expects({ id, result: text(`for ${at}`) });
  }
  for (const client of clients) await hearsNothing(client);
});

inPairings("two POSTs of one client with one id each get their own answer", async (scene, pairing) => {
  const { clients, child } = await two(scene, pairing);
  const calls = [];
  for (const name of ["first", "second"])
    calls.push({ name, ...(await work(clients[0], child, {}, 1)), post: clients[0].posts.get(1) });
  for (const { name, call, post } of calls.reverse()) {
    child.answers(call, text(name));
    const { body, events } = await post.done;
    assertMatches(JSON.parse(body || events.at(-1).data), { id: 1, result: text(name) });
  }
});

inPairings("a cancellation ends only its sender's call, under the server's id", async (scene, pairing) => {
  const { clients, child } = await two(scene, pairing);
  const [a, b] = clients;
  const [ofA, ofB] = [await work(a, child, {}, 101), await work(b, child, {}, 101)];
  cancel(b, 101);
  await child.expects({ method: "notifications/cancelled", params: { requestId: ofB.call.id } });
  child.answers(ofB.call, text("too late"));
  child.answers(ofA.call, text("done"));
  await a.expects({ id: 101, result: text("done") });
  await hearsNothing(b);
  assert.deepEqual(child.inbox.items, []);
});

inPairings('on stdio, the cancellation of 1 leaves the call of "1" alone', async (scene, pairing) => {
  const { client, child } = await pair(scene, pairing);
  const [quoted, plain] = [await work(client, child, {}, "1"), await work(client, child, {}, 1)];
  cancel(client, 1);
  await child.expects({ method: "notifications/cancelled", params: { requestId: plain.call.id } });
  child.answers(quoted.call, text("done"));
  await client.expects({ id: "1", result: text("done") });
});

inPairings(
  "only subscribers get updates, and the server's subscription lasts until the last has left",
  async (scene, pairing) => {
    const { clients, child } = await two(scene, pairing, {
      server: { resources: [resource("x:1")], on: telling },
    });
    const [a, b] = clients;
    const ofA = await subscribe(a, "x:1");
    if (!isStateless(b)) await b.request("resources/unsubscribe", { uri: "x:1" });
    child.announces(updated, { uri: "x:1", round: 1 });
    await a.expects({ method: updated, params: { uri: "x:1", round: 1, _meta: ofA._meta } });

    const ofB = await subscribe(b, "x:1");
    await ofA.end();
    await hearsNothing(a);
    assert.deepEqual(watched(child), ["x:1"]);
    child.announces(updated, { uri: "x:1", round: 2 });
    await b.expects({ method: updated, params: { round: 2, _meta: ofB._meta } });
    await hearsNothing(a);

    if (isStateless(b)) b.vanish();
    else await b.http("DELETE").done;
    await eventually("the server's subscription has ended", () => watched(child).length === 0);
  },
);

inPairings(
  "a client that subscribes while the server is refusing another is refused too",
  async (scene, pairing) => {
    const { clients, child } = await two(scene, pairing, { server: { resources: [resource("x:1")] } });
    const error = { code: -32602, message: "Not that one" };
    const first = subscribe(clients[0], "x:1");
    const request = await child.expects({ method: "resources/subscribe" });
    child.server.on = { "resources/subscribe": () => ({ error }) };
    const second = subscribe(clients[1], "x:1");
    await clients[1].call("s__echo");
    child.sends({ id: request.id, error });
    assert.deepEqual([(await first).granted, (await second).granted], [false, false]);
  },
  { servers: [handshake] },
);

inPairings("every client hears of a changed list", async (scene, pairing) => {
  const { clients, child } = await two(scene, pairing);
  for (const client of clients.filter(isStateless)) await listen(client, { toolsListChanged: true });
  child.server.tools = [tool("more")];
  child.announces("notifications/tools/list_changed");
  for (const client of clients) {
    await client.expects({ method: "notifications/tools/list_changed" });
    assert.deepEqual(await client.toolNames(), ["s__more"]);
  }
});

inPairings(
  "each client has its own log level, and a message of no sure owner reaches nobody",
  async (scene, pairing) => {
    const server = { capabilities: { logging: {} }, on: { "logging/setLevel": () => ({ result: {} }) } };
    const { clients, child } = await two(scene, pairing, { server });
    const [chatty, quiet] = clients;
    const levels = new Map([
      [chatty, "debug"],
      [quiet, "error"],
    ]);
    if (pairing.revision !== stateless)
      for (const [client, level] of levels) await client.request("logging/setLevel", { level });
    const starts = (client) =>
      work(client, child, isStateless(client) ? { _meta: { [mcp("logLevel")]: levels.get(client) } } : {});
    const logs = (level) =>
      child.sends({ method: "notifications/message", params: { level, data: "private" } });

    for (const [client, wanted] of [
      [chatty, ["debug", "error"]],
      [quiet, ["error"]],
    ]) {
      const { id, call } = await starts(client);
      ["debug", "error"].forEach(logs);
      child.answers(call, text("done"));
      for (const level of wanted) await client.expects({ params: { level } });
      await client.expects({ id });
    }
    if (!isStateless(child)) assert.equal(sent(child, "logging/setLevel").at(-1).params.level, "debug");

    logs("alert");
    // The answer shows that the gateway has read the message before the next call begins.
    child.sends({ id: "read", method: "ping" });
    await child.awaits({ id: "read" });
    await hearsNothing(chatty);
    const calls = [await starts(chatty), await starts(quiet)];
    logs("alert");
    for (const [at, { id, call }] of calls.entries()) {
      child.answers(call, text("done"));
      await clients[at].expects({ id });
    }
    for (const client of clients) await hearsNothing(client);
  },
);
