// Which callers of the HTTP front share an instance, and when one starts and stops.
import assert from "node:assert/strict";
import { test } from "node:test";

import { stateless, text } from "../support/client.js";
import { httpClient } from "../support/http-client.js";
import { remote } from "../support/http-server.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { assertEchoes, failure, front, startWork, twoClients } from "./setups.js";

const { ann, bob } = twoClients;
const counting = {
  on: {
    "tools/call": (_, instance) => ({ result: text(String((instance.count = (instance.count ?? 0) + 1))) }),
  },
};
const kinds = {
  child: (scene) => scene.child("s", counting),
  "upstream session": (scene) => remote(scene, "s", counting),
};

async function counter(t, kind, entry, config = { clients: twoClients }) {
  const scene = new Scene(t);
  const server = await kinds[kind](scene);
  const gateway = await scene.serveHttp({ servers: { s: { ...server.entry, ...entry } }, ...config });
  async function join({ token, revision }) {
    const client = httpClient(scene, gateway, { token });
    await client.open(revision);
    return client;
  }
  return { server, join };
}

const count = async (client) => (await client.call("s__work")).result.content[0].text;

for (const kind of Object.keys(kinds)) {
  for (const [isolation, expected] of [
    [undefined, "1 2 1 3 4 5"],
    ["session", "1 1 1 2 1 2"],
    ["shared", "1 2 3 4 5 6"],
  ]) {
    test(`${isolation ?? "the default"} isolation decides who shares a ${kind}`, async (t) => {
      const { join } = await counter(t, kind, { isolation });
      const sessionless = { ...ann, revision: stateless };
      const first = await join(ann);
      const callers = [
        first,
        await join(ann),
        await join(bob),
        first,
        await join(sessionless),
        await join(sessionless),
      ];
      const counts = [];
      for (const caller of callers) counts.push(await count(caller));
      assert.equal(counts.join(" "), expected);
    });
  }
}

test("callers without a token are one client", async (t) => {
  const { join } = await counter(t, "upstream session", {}, {});
  assert.equal(await count(await join({})), "1");
  assert.equal(await count(await join({ revision: stateless })), "2");
});

test("a client's child starts at first use, stops when idle, and returns at the next call", async (t) => {
  const { server, join } = await counter(t, "child", { idle_stop: "300ms" });
  await join(bob);
  const client = await join(ann);
  assert.equal(await count(client), "1");
  assert.equal(server.instances.length, 1);
  await server.instances[0].ended;
  assert.equal(await count(client), "1");
});

test("by default a client's child stops once its client has been gone a while", async (t) => {
  const { server, join } = await counter(
    t,
    "child",
    {},
    { clients: twoClients, http: { session_idle: "500ms" } },
  );
  for (const client of [await join(ann), await join({ ...bob, revision: stateless })]) {
    await count(client);
    client.vanish();
  }
  await Promise.all(server.instances.map(({ ended }) => ended));
});

test("a session's child stops with its session", async (t) => {
  const { server, join } = await counter(t, "child", { isolation: "session" });
  const client = await join(ann);
  await count(client);
  await client.http("DELETE").done;
  await server.instances[0].ended;
});

test("at limits.instances another client is told so, and is served once there is room", async (t) => {
  const { server, join } = await front(t, {
    entry: { isolation: "session" },
    config: { limits: { instances: 1 } },
  });
  const [first, second] = [await join(), await join({ list: false })];
  await startWork(first, server);
  assertMatches(await second.call("s__echo"), failure(/limits\.instances/));
  await first.http("DELETE").done;
  await server.requested({ method: "DELETE" });
  await assertEchoes(second);
});

test("two clients on a shared instance keep their own ids and progress", async (t) => {
  const { server, join } = await front(t, {
    entry: { isolation: "shared" },
    config: { clients: twoClients },
  });
  const clients = [await join(ann), await join({ ...bob, revision: stateless })];
  const works = [await startWork(clients[0], server), await startWork(clients[1], server)];
  for (const at of [1, 0]) {
    const { instance, call, reports } = works[at];
    reports(at + 1);
    instance.answers(call, text(`for ${at}`));
    await clients[at].expects({ params: { progressToken: "p", progress: at + 1 } });
    await clients[at].expects({ id: 7, result: text(`for ${at}`) });
  }
  for (const client of clients) await client.expectsNothing();
});
