// One login lasts: how tokens are renewed, and what happens when that fails.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { eras } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { mocked } from "./mock-issuer.js";
import { answer, whoami } from "./stage.js";

async function loggedIn(t, options) {
  const all = await mocked(t, options);
  await all.scene.login();
  const { gateway, client } = await all.scene.opened();
  assert.equal(await whoami(client), "alice");
  return { ...all, gateway, client };
}

const stored = (scene) => readFileSync(scene.loginFiles()[0], "utf8");

for (const revision of eras) {
  test(`ten calls in each of two gateways share one refresh, toward a ${revision} server`, async (t) => {
    const { scene, issuer, client } = await loggedIn(t, { server: { revision } });
    const { client: other } = await scene.opened();
    await whoami(other);
    issuer.accessTokens.clear();
    const calls = [client, other].flatMap((each) => Array.from({ length: 10 }, () => whoami(each)));
    assert.deepEqual(await Promise.all(calls), Array(20).fill("alice"));
    assert.equal(issuer.refreshes.length, 1);
  });
}

test("a token is renewed ahead of its end, and stored before it is used", async (t) => {
  const { scene, issuer, server, client } = await loggedIn(t);
  const { intercept } = server;
  const unstored = [];
  issuer.lifetime = 4;
  issuer.accessTokens.clear();
  await whoami(client);
  const { refusals } = server;
  const end = Date.now() + 4000;
  issuer.lifetime = 3600;
  server.intercept = (request, response) => {
    const [token, refresh] = [issuer.accessTokens, issuer.refreshTokens].map((table) =>
      [...table.keys()].at(-1),
    );
    if (request.headers.authorization === `Bearer ${token}` && !stored(scene).includes(refresh))
      unstored.push(token);
    return intercept(request, response);
  };

  await eventually("a refresh that no call has caused", () => issuer.refreshes.length === 2);
  assert.ok(Date.now() < end);
  await eventually("the new token is in use", async () => {
    assert.equal(await whoami(client), "alice");
    return (
      server.requests.at(-1).headers.authorization === `Bearer ${[...issuer.accessTokens.keys()].at(-1)}`
    );
  });
  assert.deepEqual([server.refusals, unstored], [refusals, []]);
});

const faults = {
  "answers 503": (_, response) => answer(response, 503, { error: "temporarily_unavailable" }),
  "hangs up": (_, response) => response.destroy(),
  "answers with a web page": ({ form }, response) => response.end(`<html>${form.refresh_token}</html>`),
};
for (const [fault, misbehave] of Object.entries(faults)) {
  test(`the login is kept when the token endpoint ${fault}`, async (t) => {
    const { scene, issuer, client } = await loggedIn(t);
    const before = stored(scene);
    issuer.on["/token"] = misbehave;
    issuer.accessTokens.clear();
    assert.doesNotMatch(await whoami(client), /alice|mcp-gateway login/);
    assert.equal(stored(scene), before);
    issuer.on = {};
    await eventually("calls work again", async () => (await whoami(client)) === "alice");
  });
}

test("a token endpoint that stays silent holds up only the calls that need it", async (t) => {
  const { scene, issuer, client } = await loggedIn(t, { entry: { timeout: "1s" } });
  const release = Promise.withResolvers();
  issuer.on["/token"] = () => release.promise;
  issuer.accessTokens.clear();
  assert.doesNotMatch(await whoami(client), /alice|mcp-gateway login/);
  assert.ok((await client.request("ping")).result);
  assert.ok(stored(scene).includes([...issuer.refreshTokens.keys()][0]));
  release.resolve(false);
  await eventually("calls work again", async () => (await whoami(client)) === "alice");
});

test("a refresh token that is refused is tried once, and the call says how to log in", async (t) => {
  const { scene, issuer, client } = await loggedIn(t);
  issuer.accessTokens.clear();
  issuer.refreshTokens.clear();
  for (let call = 0; call < 3; call++) assert.match(await whoami(client), /Run: mcp-gateway login s/);
  assert.equal(issuer.refreshes.length, 1);
  await scene.login();
  assert.equal(await whoami(client), "alice");
});

test("a provider that has forgotten the registered client calls for a new login", async (t) => {
  const { issuer, client } = await loggedIn(t);
  issuer.on["/token"] = (_, response) => answer(response, 401, { error: "invalid_client" });
  issuer.accessTokens.clear();
  assert.match(await whoami(client), /mcp-gateway login s/);
});

test("a server that refuses a fresh token too gets the call twice and no more", async (t) => {
  const { issuer, server, client } = await loggedIn(t);
  issuer.grantOf = () => undefined;
  server.requests.length = 0;
  assert.match(await whoami(client), /login/);
  assert.equal(server.requests.filter(({ message }) => message?.method === "tools/call").length, 2);
  assert.equal(issuer.refreshes.length, 1);
});

test("a token that a server quotes in an error is hidden", async (t) => {
  const { server, client } = await loggedIn(t);
  server.on["tools/call"] = ({ http }) => ({
    error: { code: -32000, message: `Not ${http.headers.authorization}` },
  });
  assert.match(await whoami(client), /^Not /);
});
