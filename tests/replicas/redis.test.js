// Rate limits across replicas, life without Redis, and the ways to reach it.
import assert from "node:assert/strict";
import { test } from "node:test";

import { certificate, ping } from "../http/setups.js";
import { stateless } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { freePort, Scene } from "../support/scene.js";
import { cluster, counting, redisIn, replica, said, secret } from "./stage.js";

const limitedTo = (rate, more) => ({ entry: { tools: { echo: { rate } } }, ...more });

// How many of so many calls at once are let through, when they go round the replicas.
async function admitted(callers, count) {
  const texts = await Promise.all(
    Array.from({ length: count }, (_, at) => said(callers[at % callers.length], "s__echo")),
  );
  for (const each of texts) assert.match(each, /^\{\}$|limit of .* Try again in \d+ s/);
  return texts.filter((each) => each === "{}").length;
}

const everywhere = ({ a, b, c, join }, as) =>
  Promise.all([a, b, c].filter(Boolean).map((at) => join({ revision: stateless, at, as })));

test("a small limit holds exactly across replicas, for each client", async (t) => {
  const all = await cluster(t, limitedTo("10/h", { count: 3 }));
  assert.equal(await admitted(await everywhere(all), 45), 10);
  assert.equal(await admitted(await everywhere(all, "bob"), 45), 10);
});

test("a large limit is out by no more than a twentieth for each replica, and never over", async (t) => {
  const all = await cluster(t, limitedTo("400/d", { count: 3 }));
  const callers = await everywhere(all);
  const early = await admitted(callers, 3);
  const atOne = await admitted(callers.slice(0, 1), 500);
  assert.ok(early + atOne >= 400 - 2 * 20 && early + atOne < 400, `${atOne}`);
  assert.equal(early + atOne + (await admitted(callers, 150)), 400);
});

test("a profile's limit holds across replicas too", async (t) => {
  const config = {
    profiles: { p: { rate: "6/h" } },
    clients: { ann: { token: "token-of-ann", profile: "p" } },
  };
  assert.equal(await admitted(await everywhere(await cluster(t, { config })), 20), 6);
});

test("an ordinary call asks Redis nothing, and a limited one seldom", async (t) => {
  const { redis, a, b, join } = await cluster(t, { server: counting(), ...limitedTo("2000/d") });
  const client = await join();
  for (const at of [a, b, a]) await said(client.at(at));
  const before = redis.scriptsRun;
  for (let call = 0; call < 100; call++) await said(client.at(call % 2 ? a : b));
  assert.ok(redis.scriptsRun - before <= 2, `${redis.scriptsRun - before}`);
  for (let call = 0; call < 300; call++) await said(client, "s__echo");
  assert.ok(redis.scriptsRun - before <= 8, `${redis.scriptsRun - before}`);
});

for (const [fault, cause, mend] of [
  ["is killed, and comes back empty", (redis) => redis.stop(), (redis) => redis.start()],
  ["hangs", (redis) => redis.process.kill("SIGSTOP"), (redis) => redis.process.kill("SIGCONT")],
  [
    "is read-only",
    (redis) => redis.ask("CONFIG", "SET", "min-replicas-to-write", "1"),
    (redis) => redis.ask("CONFIG", "SET", "min-replicas-to-write", "0"),
  ],
]) {
  test(`when Redis ${fault}, known sessions go on and each replica counts by itself, visibly`, async (t) => {
    const all = await cluster(t, { entry: { tools: { echo: { rate: "5/h" } } } });
    const { scene, redis, a, b, join } = all;
    const [known, elsewhere] = [await join(), await join()];
    const callers = await everywhere(all, "bob");
    assert.equal(await said(known, "s__echo"), "{}");
    assert.equal(await a.metric("redis_up"), 1);

    await cause(redis);
    assert.equal(await said(known, "s__echo"), "{}");
    assert.equal(await admitted(callers, 20), 10);
    await a.logs(/Redis at \S+ cannot be used: .*counts rate limits by itself/);
    assert.deepEqual([await a.metric("redis_up"), await b.metric("redis_up")], [0, 0]);
    assertMatches(await elsewhere.at(b).post(ping).done, { status: 503, body: /Redis is down/ });
    const late = await join();

    await mend(redis);
    await Promise.all([a, b].map((each) => each.logs(/Redis at \S+ is up/)));
    await eventually("all sessions are stored", () => redis.keys("session").length === 3);
    const next = await replica(scene);
    for (const client of [known, elsewhere, late])
      assert.equal((await client.at(next).post(ping).done).status, 200);
  });
}

test("a replica starts without Redis, and takes it up when it comes", async (t) => {
  const scene = new Scene(t);
  const port = await freePort();
  scene.configure({ cluster: { redis: `redis://127.0.0.1:${port}`, secret } });
  const gateway = await replica(scene, { awaits: /cannot be used: Connection refused/ });
  assertMatches(await scene.run(["doctor"]), { status: 1, stdout: /FAIL +Redis at .*Connection refused/ });
  assertMatches(await scene.run(["status"], { env: gateway.env }), { stdout: /cannot use Redis/ });
  await redisIn(scene, { port });
  await gateway.logs(/Redis at \S+ is up/);
  assertMatches(await scene.run(["doctor"]), { status: 0, stdout: /ok +Redis at/ });
});

test("Redis may have a user, a password, a database and TLS, and the password stays out of the log", async (t) => {
  const scene = new Scene(t);
  const { files } = certificate(scene);
  const [port, password] = [await freePort(), "p@ss/word of redis"];
  const tls = [
    "--tls-port",
    `${port}`,
    "--tls-cert-file",
    files.cert,
    "--tls-key-file",
    files.key,
    "--tls-auth-clients",
    "no",
  ];
  const redis = await redisIn(scene, { options: tls });
  redis.ask("ACL", "SETUSER", "gateway", "on", `>${password}`, "~mcp-gateway:*", "&mcp-gateway:*", "+@all");
  const url = (word) => `rediss://gateway:${encodeURIComponent(word)}@localhost:${port}/3`;

  scene.configure({ cluster: { redis: url(password), secret } });
  await replica(scene, { awaits: /certificate is not trusted/ });
  scene.configure({ cluster: { redis: url("the wrong password"), secret, ca_file: files.ca } });
  assert.doesNotMatch((await replica(scene, { awaits: /WRONGPASS/ })).stderr, /the wrong password/);
  scene.configure({ cluster: { redis: url(password), secret, ca_file: files.ca } });
  await replica(scene);
  assert.match(redis.ask("CLIENT", "LIST"), /db=3 .*user=gateway/);
});

for (const [settings, complaint] of [
  [{ secret }, /cluster needs Redis's URL/],
  [{ redis: "127.0.0.1:6379", secret }, /cluster\.redis needs Redis's URL/],
  [{ redis: "redis://:hunter2hunter2@host/db", secret }, /cluster\.redis needs Redis's URL/],
  [{ redis: "redis://host" }, /cluster needs a secret of 16 characters/],
  [{ redis: "redis://host", secret: "hunter2" }, /cluster\.secret needs a secret of 16 characters/],
  [{ redis: "redis://host", secret: "${UNSET}" }, /UNSET/],
  [{ redis: "redis://host", secrte: secret }, /secrte.*secret/],
]) {
  test(`the config is refused for cluster = ${JSON.stringify(settings)}`, async (t) => {
    const scene = new Scene(t);
    scene.configure({ cluster: settings });
    const { status, stderr } = await scene.run(["check"]);
    assertMatches({ status, stderr }, { status: 2, stderr: complaint });
    assert.doesNotMatch(stderr, /hunter2/);
  });
}

test("a reload cannot change the cluster", async (t) => {
  const { scene, redis, a } = await cluster(t, { count: 1 });
  scene.configure({ cluster: { redis: redis.url, secret: `${secret}, changed` } });
  await a.logs(/stays as it was: \[cluster\] can change only by a restart/);
});

test("after Redis has lost all, the older upstream session is the one that goes on", async (t) => {
  const { redis, server, a, b, join } = await cluster(t, { server: counting() });
  const client = await join();
  assert.deepEqual([await said(client), await said(client)], ["1", "2"]);
  await client.at(b).post(ping).done;
  await redis.stop();
  assert.equal(await said(client.at(b)), "1");

  a.process.kill("SIGSTOP");
  await redis.start();
  await eventually("the newer has been noted", () => redis.keys("upstream").length === 1);
  a.process.kill("SIGCONT");
  await eventually("it has been ended", () => !server.sessions.has("s-2"));
  assert.deepEqual([await said(client.at(a)), await said(client.at(b))], ["3", "4"]);
});

test("a session that is deleted while Redis is down stays so", async (t) => {
  const { redis, a, join } = await cluster(t, { count: 1 });
  const client = await join();
  redis.ask("CONFIG", "SET", "min-replicas-to-write", "1");
  assert.equal((await client.http("DELETE").done).status, 200);
  redis.ask("CONFIG", "SET", "min-replicas-to-write", "0");
  await a.logs(/Redis at \S+ is up/);
  assert.equal((await client.post(ping).done).status, 404);
  await eventually("its record has gone", () => redis.keys("session").length === 0);
});
