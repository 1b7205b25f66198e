// oauth.identity = "user": on a shared gateway each person reaches a server as themselves.
import assert from "node:assert/strict";
import { test } from "node:test";

import { eras, stateless } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { tool } from "../support/server.js";
import { Browser } from "./browser.js";
import { realIssuer } from "./real-issuer.js";
import { sdkUser, serveGuarded } from "./sdk-user.js";
import { protectedServer, Stage, whoami } from "./stage.js";

async function shared(t, { era, identity = "user" } = {}) {
  const scene = new Stage(t);
  const issuer = await realIssuer(scene);
  const server = await protectedServer(scene, issuer, { revision: era ?? stateless });
  server.on["tools/list"] = ({ http }) => ({
    result: { tools: [tool("whoami"), tool(`for_${http.grant.sub}`)], ttlMs: 0, cacheScope: "private" },
  });
  const own = { client_id: "gateway", client_secret: "hush-hush-hush" };
  scene.secrets.add(own.client_secret);
  const gateway = await serveGuarded(scene, {
    servers: { s: { ...server.entry, oauth: { identity } } },
    auth: { issuer: issuer.url, ...own },
  });
  issuer.clients = [{ ...own, redirect_uris: [new URL("/connect/-/callback", gateway.url).href] }];
  issuer.restart();

  async function person(name) {
    const token = (await sdkUser(scene, gateway, name)).token();
    const client = scene.visitor(gateway, token);
    await client.open(era);
    return Object.assign(client, { browser: new Browser(name), token });
  }
  return { scene, issuer, server, gateway, alice: await person("alice"), bob: await person("bob") };
}

// A person who has never logged in has no catalogue, yet the call must lead somewhere.
async function linkFor(client) {
  const said = await whoami(client);
  assert.match(said, /\/connect\/s\b/);
  return said.match(/http\S+/)[0];
}

async function connect(client) {
  assertMatches(await client.browser.visit(await linkFor(client)), { status: 200, text: /logged in/ });
}

for (const era of eras) {
  test(`two people reach one ${era} server, each as themselves`, async (t) => {
    const { issuer, server, alice, bob } = await shared(t, { era });
    await connect(alice);
    assert.equal(await whoami(alice), "alice");
    assert.ok(!(await bob.toolNames()).includes("s__for_alice"));
    await connect(bob);
    assert.deepEqual([await whoami(alice), await whoami(bob)], ["alice", "bob"]);
    assert.deepEqual((await alice.toolNames()).sort(), ["s__for_alice", "s__whoami"]);
    assert.deepEqual((await bob.toolNames()).sort(), ["s__for_bob", "s__whoami"]);

    issuer.accessTokens.clear();
    assert.deepEqual(await Promise.all([whoami(alice), whoami(bob)]), ["alice", "bob"]);
    const sent = JSON.stringify(server.requests);
    assert.ok(!sent.includes(alice.token) && !sent.includes(bob.token), "a client's token went upstream");
  });
}

test("one person cannot use another's link, nor finish a login that another began", async (t) => {
  const { scene, issuer, gateway, alice, bob } = await shared(t);
  const forAlice = ["s", "--client", `alice@${issuer.url}`];
  await scene.loginAs("alice", forAlice);
  assert.equal(await whoami(alice), "alice");
  assertMatches(await scene.run(["logout", ...forAlice]), { status: 0 });
  issuer.accessTokens.clear();

  const link = await linkFor(alice);
  assertMatches(await bob.browser.visit(link), { status: 403, text: /another person/ });
  assertMatches(await bob.browser.visit(new URL("/connect/s", gateway.url)), { status: 404 });

  const halfway = await alice.browser.visit(link, (url) => url.searchParams.has("resource"));
  assertMatches(await bob.browser.visit(halfway.url), { status: 403, text: /another browser/ });
  assert.deepEqual(scene.loginFiles(), []);

  await connect(alice);
  assert.equal(await whoami(alice), "alice");
  assert.notEqual(await whoami(bob), "alice");
});

test("with a shared identity, everyone uses the operator's login", async (t) => {
  const { scene, alice, bob } = await shared(t, { identity: "shared" });
  await scene.loginAs("operator");
  assert.deepEqual([await whoami(alice), await whoami(bob)], ["operator", "operator"]);
});
