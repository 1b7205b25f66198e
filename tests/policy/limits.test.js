// Rate limits and caps on calls in flight.
import assert from "node:assert/strict";
import { test } from "node:test";

import { entriesOf, said, startWork } from "../stdio/shorthand.js";
import { eras, text } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { answering, callsTo, clientEntry, refused, reload, signedIn, taking } from "./shorthand.js";

const clients = (more) => ({ ann: clientEntry("ann", more), bob: clientEntry("bob", more) });

test("a tool's rate may be used at once, and then the refusal says when to try again", async (t) => {
  const { client, server } = await new Scene(t).simple({
    server: { on: answering },
    entry: { tools: { work: { rate: "3/h" } } },
  });
  const replies = await Promise.all([1, 2, 3, 4].map(() => client.call("s__work")));
  assertMatches(replies.map(said), ["work", "work", "work", /3\/h.*again in (1200|11\d\d) s/]);
  assert.equal(callsTo(server).length, 3);
  assert.equal(said(await client.call("s__echo")), "echo");
});

test("the allowance returns with time, however often the client has asked", async (t) => {
  const { client } = await new Scene(t).simple({ entry: { tools: { echo: { rate: "2/s" } } } });
  await eventually("it is refused", async () => (await client.call("s__echo")).result.isError);
  await eventually("it is served", async () => !(await client.call("s__echo")).result.isError);
});

test("a call that another rule refuses uses none of the rate, and a reload gives none back", async (t) => {
  const scene = new Scene(t);
  const entry = { tools: { echo: { rate: "1/h", args: { v: { max: 1 } } } } };
  const { gateway, client, server } = await scene.simple({
    server: { tools: [taking("echo", { v: {} })] },
    entry,
  });
  assertMatches(await client.call("s__echo", { v: 2 }), refused(/at most/));
  assert.equal(said(await client.call("s__echo", { v: 1 })), '{"v":1}');
  await reload(scene, gateway, { servers: { s: { ...server.entry, ...entry, env: { NEW: "1" } } } });
  assertMatches(await client.call("s__echo", { v: 1 }), refused(/1\/h/));
});

for (const revision of eras) {
  test(`a profile's rate covers all tools and sessions of one ${revision} client, and no other's`, async (t) => {
    const scene = new Scene(t);
    const gateway = await scene.serveHttp({
      servers: entriesOf(scene.child("s", { tools: [tool("a"), tool("b")], on: answering })),
      profiles: { p: { rate: "2/h" } },
      clients: clients({ profile: "p" }),
    });
    const callAs = async (name, what) => (await signedIn(scene, gateway, name, revision)).call(what);
    assert.equal(said(await callAs("ann", "s__a")), "a");
    assert.equal(said(await callAs("ann", "s__b")), "b");
    assertMatches(await callAs("ann", "s__a"), refused(/2\/h.*again in \d+ s/));
    assert.equal(said(await callAs("bob", "s__a")), "a");
  });
}

for (const [key, config] of [
  ["a profile's in_flight", { profiles: { p: { in_flight: 2 } }, clients: clients({ profile: "p" }) }],
  ["limits.client_calls", { limits: { client_calls: 2 }, clients: clients() }],
]) {
  test(`${key} caps one client, until a call ends or is cancelled`, async (t) => {
    const scene = new Scene(t);
    const server = scene.child("s");
    const gateway = await scene.serveHttp({
      servers: { s: { ...server.entry, isolation: "shared" } },
      ...config,
    });
    const setting = { client: await signedIn(scene, gateway, "ann"), child: await server.started() };
    const { client, child } = setting;
    const [first, second] = [await startWork(setting), await startWork(setting)];
    const again = await signedIn(scene, gateway, "ann");
    assertMatches(await again.call("s__echo"), refused(/2 calls in flight.*again/));
    assertMatches(await client.request("ping"), { result: {} });
    assert.equal(said(await (await signedIn(scene, gateway, "bob")).call("s__echo")), "{}");

    child.answers(first.request, text("done"));
    await client.replyTo(first.id);
    await startWork(setting);
    client.sends({ method: "notifications/cancelled", params: { requestId: second.id } });
    await child.awaits({ method: "notifications/cancelled" });
    assert.equal(said(await client.call("s__echo")), "{}");
  });
}
