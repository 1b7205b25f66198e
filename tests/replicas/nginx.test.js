// Three replicas behind real nginx, with the shipped config, under load.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { eras, stateless, text } from "../support/client.js";
import { exchange, httpClient } from "../support/http-client.js";
import { remote } from "../support/http-server.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { build, freePort, root, Scene } from "../support/scene.js";
import { redisIn, replica, secret, stop } from "./stage.js";

async function nginxBefore(scene, gateways, { affinity }) {
  const port = await freePort();
  const ports = {
    8627: port,
    ...Object.fromEntries(gateways.map(({ url }, at) => [8631 + at, new URL(url).port])),
  };
  const shipped = readFileSync(path.join(root, "deploy/nginx.conf"), "utf8").replace(
    /86\d\d/g,
    (usual) => ports[usual],
  );
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (use) => `${use}_temp_path temp;`,
  );
  const config = `daemon off; master_process off; pid nginx.pid; events {}
    http { access_log off; ${temporary.join(" ")} ${affinity ? shipped : shipped.replace(/^ *hash .*/m, "")} }`;
  const nginx = spawn(
    "nginx",
    ["-e", "nginx.log", "-p", scene.folder, "-c", scene.write("nginx.conf", config)],
    {
      env: { PATH: `${process.env.PATH}:/usr/sbin` },
    },
  );
  scene.atEnd(() => nginx.kill() && once(nginx, "close"));
  await eventually(
    "nginx serves",
    async () => (await exchange(`http://127.0.0.1:${port}/readyz`).done).status === 200,
  );
  return { url: `http://127.0.0.1:${port}/mcp` };
}

// Twelve clients of both eras call a server of each era and a child, without a pause.
async function underLoad(t, options) {
  const scene = new Scene(t);
  const redis = await redisIn(scene);
  const runs = new Map();
  const held = [];
  const on = {
    "tools/call": (call, instance) => {
      const { mark, holds } = call.params.arguments;
      runs.set(mark, (runs.get(mark) ?? 0) + 1);
      return holds ? void held.push({ call, instance }) : { result: text(mark) };
    },
  };
  const [old, modern] = await Promise.all(
    eras.map((revision) => remote(scene, "s", { revision, on, allowsOneStream: true })),
  );
  const names = Array.from({ length: 12 }, (_, at) => `client${at}`);
  scene.configure({
    servers: {
      old: old.entry,
      modern: modern.entry,
      math: { command: path.join(build, "add-server"), stateless: true },
    },
    profiles: { p: { rate: "1000000/min" } },
    clients: Object.fromEntries(names.map((name) => [name, { token: `token-of-${name}`, profile: "p" }])),
    cluster: { redis: redis.url, secret },
    metrics: { listen: "127.0.0.1:0" },
  });
  const gateways = await Promise.all([0, 1, 2].map(() => replica(scene)));
  const front = await nginxBefore(scene, gateways, options);

  const load = { done: 0, failures: [], goesOn: true };
  async function call(client, name, args) {
    const started = performance.now();
    const { status, body, events } = await client.post(
      client.message("tools/call", { name, arguments: args }),
    ).done;
    const result = status === 200 && JSON.parse(body || events.at(-1)?.data || "{}").result;
    const isRight = result?.content?.[0].text === (args.mark ?? `${args.a + args.b}`);
    if (!isRight) load.failures.push({ started, name, status, body });
    load.done += 1;
    return isRight;
  }
  const callers = await Promise.all(
    names.map(async (name, at) => {
      const client = httpClient(scene, front, { token: `token-of-${name}` });
      await client.open(eras[at % 2]);
      if (client.revision === stateless)
        client.asks("subscriptions/listen", { notifications: { toolsListChanged: true } });
      return client;
    }),
  );
  const loops = callers.map(async (client) => {
    for (let turn = 0; load.goesOn; turn++) {
      const name = ["old__work", "modern__work", "math__add"][turn % 3];
      await call(client, name, name === "math__add" ? { a: turn, b: 1 } : { mark: crypto.randomUUID() });
      client.received.length = client.inbox.items.length = 0;
    }
  });
  scene.atEnd(() => (load.goesOn = false));
  const flows = (until = load.done + 300) => eventually("calls flow", () => load.done > until);
  async function end() {
    await flows();
    load.goesOn = false;
    await Promise.all(loops);
    assert.deepEqual(
      [...runs].filter(([, count]) => count > 1),
      [],
    );
    t.diagnostic(`${load.done} calls, ${load.failures.length} failed`);
    return load.failures;
  }
  await flows();
  return { scene, gateways, callers, call, held, flows, end };
}

for (const affinity of [true, false]) {
  const how = affinity ? "with affinity" : "going round";

  test(`a rolling restart fails no call, ${how}`, async (t) => {
    const { scene, gateways, flows, end } = await underLoad(t, { affinity });
    for (const gateway of gateways) {
      assert.equal(await stop(gateway), 0);
      await replica(scene, { port: new URL(gateway.url).port });
      await flows();
    }
    assert.deepEqual(await end(), []);
  });

  test(`SIGKILL of one replica fails only its calls in flight, ${how}`, async (t) => {
    const { gateways, callers, call, held, end } = await underLoad(t, { affinity });
    const slow = callers.map((client) =>
      call(client, "modern__work", { mark: crypto.randomUUID(), holds: true }),
    );
    await eventually("the slow calls are in flight", () => held.length === slow.length);
    const counts = await Promise.all(
      gateways.map((each) => each.metric("requests_in_flight", { server: "modern" })),
    );
    await stop(gateways[counts.indexOf(Math.max(...counts))], "SIGKILL");
    const killed = performance.now();

    const isCut = ({ call }) => call.http.socket.destroyed || call.http.socket.readableEnded;
    await Promise.race(slow);
    await eventually("the server has seen the connections end", () => held.some(isCut));
    const failures = await end();
    assert.deepEqual(
      failures.filter(({ started }) => started > killed),
      [],
    );
    const alive = held.filter((each) => !isCut(each));
    for (const { call, instance } of alive) instance.answers(call, text(call.params.arguments.mark));
    assert.equal((await Promise.all(slow)).filter(Boolean).length, alive.length);
    assert.ok(alive.length > 0);
  });
}

test("the config of the Kubernetes manifests is valid", async (t) => {
  const env = { PATH: build, ADMIN_TOKEN: "a token", REDIS_PASSWORD: "password", CLUSTER_SECRET: secret };
  const config = path.join(root, "deploy/kubernetes/gateway.toml");
  assertMatches(await new Scene(t).run(["check", "--config", config], { env }), {
    status: 0,
    stdout: /with 1 server/,
  });
});
