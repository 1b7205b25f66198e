// Each era of client, on the HTTP front, with each kind of server.
import assert from "node:assert/strict";
import { test } from "node:test";

import { eras, revisions, stateless, text } from "../support/client.js";
import { httpClient } from "../support/http-client.js";
import { remote } from "../support/http-server.js";
import { Scene } from "../support/scene.js";

const kinds = {
  "a handshake-era child": (scene) => scene.child("s"),
  "a stateless child": (scene) => scene.child("s", { revision: stateless }),
  "a handshake-era URL": (scene) => remote(scene, "s"),
  "a handshake-era URL that always streams": (scene) => remote(scene, "s", { streams: true }),
  "a stateless URL": (scene) => remote(scene, "s", { revision: stateless }),
  "an HTTP+SSE URL": (scene) => remote(scene, "s", { transport: "sse", revision: "2024-11-05" }),
};

for (const revision of revisions) {
  test(`a ${revision} client lists and calls the tools of every kind of server`, async (t) => {
    const scene = new Scene(t);
    const servers = await Promise.all([
      scene.child("child"),
      remote(scene, "handshake"),
      remote(scene, "sse", { transport: "sse", revision: "2024-11-05" }),
      remote(scene, "stateless", { revision: stateless }),
    ]);
    const gateway = await scene.serveHttp({
      servers: Object.fromEntries(servers.map(({ name, entry }) => [name, entry])),
    });
    const client = httpClient(scene, gateway);
    await client.open(revision);

    assert.deepEqual(
      await client.toolNames(),
      servers.flatMap(({ name }) => [`${name}__echo`, `${name}__work`]),
    );
    for (const { name } of servers)
      assert.deepEqual(
        (await client.call(`${name}__echo`, { a: "é" })).result.content,
        text('{"a":"é"}').content,
      );
  });
}

for (const revision of eras) {
  for (const [kind, make] of Object.entries(kinds)) {
    test(`a ${revision} client gets progress at once, then the result, from ${kind}`, async (t) => {
      const scene = new Scene(t);
      const server = await make(scene);
      const client = httpClient(scene, await scene.serveHttp({ servers: { s: server.entry } }));
      await client.open(revision);
      client.asks("tools/call", { name: "s__work", _meta: { progressToken: "p" } }, 7);
      const instance = await server.started();
      const call = await instance.awaits({ method: "tools/call" });
      const { progressToken } = call.params._meta;
      instance.sends({ method: "notifications/progress", params: { progressToken, progress: 1 } });
      await client.awaits({ method: "notifications/progress", params: { progressToken: "p", progress: 1 } });
      instance.answers(call, text("done"));
      await client.awaits({ id: 7, result: text("done") });

      const { headers, events, complete } = await client.posts.get(7).done;
      assert.match(headers["content-type"], /^text\/event-stream/);
      assert.equal(headers["x-accel-buffering"], "no");
      assert.equal(events.filter(({ data }) => data).length, 2);
      assert.ok(complete);
    });
  }
}
