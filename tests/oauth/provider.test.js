// Both sides against a real OpenID provider.
import assert from "node:assert/strict";
import { test } from "node:test";

import { addServer } from "../stdio/shorthand.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { anyPort } from "../support/scene.js";
import { claimsOf, Key, now } from "./jwt.js";
import { realIssuer } from "./real-issuer.js";
import { sdkUser, serveGuarded } from "./sdk-user.js";
import { knock, protectedServer, Stage, whoami } from "./stage.js";

const namesFor = async ({ client }) => (await client.listTools()).tools.map(({ name }) => name);
const adds = async ({ client }) =>
  assertMatches(await client.callTool({ name: "s__add", arguments: { a: 2, b: 3 } }), {
    content: [{ text: /5/ }],
  });

async function guarded(t) {
  const scene = new Stage(t);
  const issuer = await realIssuer(scene);
  const rules = [
    { claim: "groups", value: "staff" },
    { claim: "groups", value: "support", profile: "narrow" },
  ];
  const gateway = await serveGuarded(scene, {
    servers: { s: addServer, t: addServer },
    profiles: { narrow: { allow: ["s__*"] } },
    auth: { issuer: issuer.url, rules },
    metrics: anyPort,
  });
  return { scene, issuer, gateway };
}

async function loggedIn(t) {
  const scene = new Stage(t);
  const issuer = await realIssuer(scene);
  const server = await protectedServer(scene, issuer);
  scene.configure({ servers: { s: server.entry }, metrics: anyPort });
  await scene.login();
  return { scene, issuer, server };
}

test("the SDK's client logs in to the gateway, and gets what its groups give", async (t) => {
  const { scene, gateway } = await guarded(t);
  const alice = await sdkUser(scene, gateway, "alice");
  assert.deepEqual(await namesFor(alice), ["s__add", "t__add"]);
  await adds(alice);
  assert.deepEqual(await namesFor(await sdkUser(scene, gateway, "bob")), ["s__add"]);
  scene.assertNoSecretIn(JSON.stringify(await gateway.metrics()));
});

test("the SDK's client keeps its session through expiry, a key roll-over and an outage", async (t) => {
  const { scene, issuer, gateway } = await guarded(t);
  issuer.lifetime = 3;
  const alice = await sdkUser(scene, gateway, "alice");
  const first = alice.token();
  issuer.lifetime = 3600;
  const withOldKey = (await sdkUser(scene, gateway, "bob")).token();
  assertMatches(await knock(scene, gateway, withOldKey), { status: 200 });

  issuer.keys = [new Key()];
  issuer.restart();
  await eventually("the first token has expired", () => now() >= claimsOf(first).exp);
  assertMatches(await knock(scene, gateway, first), { status: 401 });
  await adds(alice);
  assert.ok(issuer.keys[0].hasSigned(alice.token()));
  assertMatches(await knock(scene, gateway, withOldKey), { status: 401 });

  issuer.isDown = true;
  const claims = claimsOf(alice.token());
  assertMatches(await knock(scene, gateway, new Key().sign(claims)), { status: 503 });
  assertMatches(await knock(scene, gateway, issuer.keys[0].sign({ ...claims, sub: "carol" })), {
    status: 200,
  });
  await adds(alice);
});

test("the gateway's login lasts through expiry, rotation, a key roll-over and an outage", async (t) => {
  const { scene, issuer } = await loggedIn(t);
  const { gateway, client } = await scene.opened();
  assert.equal(await whoami(client), "alice");

  issuer.lifetime = 2;
  issuer.keys = [new Key()];
  issuer.restart();
  assert.equal(await whoami(client), "alice");
  await eventually("two more refreshes", () => issuer.refreshes >= 3);
  assert.equal(await whoami(client), "alice");

  issuer.isDown = true;
  const failure = await eventually("the token has run out", async () =>
    (await whoami(client)).replace("alice", ""),
  );
  assert.doesNotMatch(failure, /mcp-gateway login/);
  Object.assign(issuer, { isDown: false, lifetime: 3600 });
  await eventually("calls work again", async () => (await whoami(client)) === "alice");
  assert.deepEqual(issuer.refusals, []);

  scene.assertNoSecretIn(JSON.stringify(await gateway.metrics()));
  assertMatches(await scene.run(["status", "--json"]), { status: 0 });
  assertMatches(await scene.run(["logout", "s"]), { status: 0, stderr: "" });
});

test("eight gateways that refresh at once keep the login", async (t) => {
  const { scene, issuer, server } = await loggedIn(t);
  scene.configure({ servers: { s: server.entry } });
  const all = await Promise.all(Array.from({ length: 8 }, () => scene.opened()));
  for (let round = 0; round < 4; round++) {
    assert.deepEqual(await Promise.all(all.map(({ client }) => whoami(client))), Array(8).fill("alice"));
    assert.deepEqual([issuer.refreshes, issuer.refusals], [round, []]);
    issuer.accessTokens.clear();
  }
});
