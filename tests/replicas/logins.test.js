// Replicas share their logins.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { Browser } from "../oauth/browser.js";
import { mocked } from "../oauth/mock-issuer.js";
import { realIssuer } from "../oauth/real-issuer.js";
import { sdkUser, serveGuarded } from "../oauth/sdk-user.js";
import { protectedServer, Stage, whoami } from "../oauth/stage.js";
import { stateless } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { redisIn, replica, secret, stop } from "./stage.js";

// `before` runs while the config has no cluster yet.
async function replicas(t, { count = 3, before } = {}) {
  const { scene, issuer, server } = await mocked(t, { server: { revision: stateless } });
  await before?.(scene);
  const redis = await redisIn(scene);
  scene.configure({ servers: { s: server.entry }, cluster: { redis: redis.url, secret } });
  async function another() {
    const gateway = await replica(scene);
    const client = Object.assign(scene.visitor(gateway), { gateway });
    await client.open(stateless);
    return client;
  }
  return {
    scene,
    issuer,
    redis,
    another,
    callers: await Promise.all(Array.from({ length: count }, another)),
  };
}

const allAre = (callers, pattern) =>
  eventually(`all say ${pattern}`, async () =>
    (await Promise.all(callers.map(whoami))).every((each) => pattern.test(each)),
  );

test("one login serves all replicas, only one refreshes it, and one logout ends it", async (t) => {
  const { scene, issuer, redis, callers } = await replicas(t);
  await scene.login();
  await allAre(callers, /^alice$/);
  for (const round of [1, 2]) {
    issuer.accessTokens.clear();
    const calls = callers.flatMap((each) => Array.from({ length: 10 }, () => whoami(each)));
    assert.deepEqual(await Promise.all(calls), Array(30).fill("alice"));
    assert.equal(issuer.refreshes.length, round);
  }

  const content = redis.content();
  assert.ok(redis.keys("login").length > 0 && scene.secrets.size > 0);
  scene.assertNoSecretIn(
    [content, ...content.split("\n").map((line) => Buffer.from(line, "base64url"))].join("\n"),
  );

  assertMatches(await scene.run(["logout", "s"]), { status: 0 });
  await allAre(callers, /mcp-gateway login s/);
});

test("a login that was stored before there was a cluster moves into it", async (t) => {
  const { scene, issuer, callers } = await replicas(t, { count: 1, before: (scene) => scene.login() });
  const stored = readFileSync(scene.loginFiles()[0], "utf8");
  assertMatches(await scene.run(["call", "s__whoami"]), { status: 0, stdout: /alice/ });
  issuer.accessTokens.clear();
  await allAre(callers, /^alice$/);
  assertMatches(await scene.run(["call", "s__whoami"]), { status: 0, stdout: /alice/ });
  assert.deepEqual([issuer.refreshes.length, readFileSync(scene.loginFiles()[0], "utf8")], [1, stored]);
});

test("a token that is refreshed just as Redis loses all is not lost", async (t) => {
  const { scene, issuer, redis, another, callers } = await replicas(t, { count: 1 });
  await scene.login();
  await allAre(callers, /^alice$/);
  issuer.on["/token"] = () => (redis.process.kill("SIGKILL"), false);
  issuer.accessTokens.clear();
  assert.equal(await whoami(callers[0]), "alice");

  delete issuer.on["/token"];
  await redis.stop();
  await redis.start();
  await eventually("it is stored again", () => redis.keys("login").length > 0);
  await stop(callers[0].gateway, "SIGKILL");
  issuer.accessTokens.clear();
  await allAre([await another()], /^alice$/);
  assert.equal(issuer.refreshes.length, 2);
});

test("without Redis a token goes on serving, and none is refreshed", async (t) => {
  const { scene, issuer, redis, callers } = await replicas(t, { count: 1 });
  await scene.login();
  await allAre(callers, /^alice$/);
  await redis.stop();
  assert.equal(await whoami(callers[0]), "alice");
  issuer.accessTokens.clear();
  assert.match(await whoami(callers[0]), /Redis at \S+ cannot be used/);
  assert.equal(issuer.refreshes.length, 0);
  assertMatches(await scene.tryLogin(), { status: 1, stderr: /Redis at \S+ cannot be used/ });
});

test("a person's login may begin at one replica and end at another", async (t) => {
  const scene = new Stage(t);
  const [issuer, redis] = [await realIssuer(scene), await redisIn(scene)];
  const server = await protectedServer(scene, issuer, { revision: stateless });
  const own = { client_id: "gateway", client_secret: "hush-hush-hush" };
  const front = await serveGuarded(scene, {
    servers: { s: { ...server.entry, oauth: { identity: "user" } } },
    auth: { issuer: issuer.url, ...own },
    cluster: { redis: redis.url, secret },
  });
  const [linker, starter] = [await replica(scene), await replica(scene)];
  issuer.clients = [{ ...own, redirect_uris: [new URL("/connect/-/callback", starter.url).href] }];
  issuer.restart();
  const client = scene.visitor(linker, (await sdkUser(scene, front, "alice")).token());
  await client.open(stateless);

  const link = new URL((await whoami(client)).match(/http\S+/)[0]);
  link.port = new URL(starter.url).port;
  const browser = new Browser("alice");
  const back = new URL((await browser.visit(link, (url) => url.pathname === "/connect/-/callback")).url);
  back.port = new URL(front.url).port;
  assertMatches(await browser.visit(back), { status: 200, text: /logged in/ });
  await allAre([client], /^alice$/);
});
