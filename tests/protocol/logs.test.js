// Log messages and their levels, for one client.
import assert from "node:assert/strict";

import { mcp, stateless, text } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { handshake, hearsNothing, inPairings, isStateless, listen, pair, sent, work } from "./stage.js";

const server = { capabilities: { logging: {} }, on: { "logging/setLevel": () => ({ result: {} }) } };
const log = (level) => ({ method: "notifications/message", params: { level, logger: "l", data: { level } } });
const levelAsked = (child, call) =>
  isStateless(child)
    ? call.params._meta[mcp("logLevel")]
    : sent(child, "logging/setLevel").at(-1)?.params.level;

async function workAt(level, client, child) {
  if (isStateless(client)) return work(client, child, { _meta: { [mcp("logLevel")]: level } });
  assertMatches(await client.request("logging/setLevel", { level }), { result: {} });
  return work(client, child);
}

inPairings("the server learns the level, and the client gets messages from it up", async (scene, pairing) => {
  const { client, child } = await pair(scene, pairing, { server });
  for (const [level, wanted] of [
    ["warning", ["warning", "emergency"]],
    ["debug", ["debug", "notice", "warning", "emergency"]],
    ["alert", ["emergency"]],
  ]) {
    const { id, call } = await workAt(level, client, child);
    // A session that has once been asked for more may go on sending it.
    if (level !== "alert") assert.equal(levelAsked(child, call), level);
    for (const each of ["debug", "notice", "warning", "emergency"]) child.sends(log(each));
    child.answers(call, text("done"));
    for (const each of wanted) await client.expects(log(each));
    await client.expects({ id });
  }
  const refusal = isStateless(client)
    ? client.call("s__echo", {}, { _meta: { [mcp("logLevel")]: "loud" } })
    : client.request("logging/setLevel", { level: "loud" });
  assertMatches(await refusal, { error: { code: -32602 } });
});

inPairings(
  "a request without a level gets no messages, and nor does a listen",
  async (scene, pairing) => {
    const { client, child } = await pair(scene, pairing, { server });
    await listen(client, { toolsListChanged: true });
    await client.call("s__echo", {}, { _meta: { [mcp("logLevel")]: "debug" } });
    child.sends(log("emergency"));
    const { id, call } = await work(client, child);
    child.sends(log("emergency"));
    child.answers(call, text("done"));
    await client.expects({ id });
    await hearsNothing(client);
  },
  { clients: [stateless] },
);

inPairings(
  "the level is set again when the server restarts",
  async (scene, pairing) => {
    const { client, child } = await pair(scene, pairing, { server });
    await client.request("logging/setLevel", { level: "error" });
    child.orders("exit", 1);
    const successor = await child.server.started();
    assert.equal(levelAsked(successor, (await work(client, successor)).call), "error");
  },
  { clients: [handshake] },
);

inPairings(
  "messages outside a call pass, and a server without logging is not sent a level",
  async (scene, pairing) => {
    const { client, child } = await pair(scene, pairing);
    child.sends(log("debug"));
    await client.expects(log("debug"));
    assertMatches(await client.request("logging/setLevel", { level: "error" }), { result: {} });
    await hearsNothing(client);
    assert.deepEqual(sent(child, "logging/setLevel"), []);
  },
  { clients: [handshake], servers: [handshake] },
);
