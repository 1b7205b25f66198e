// A client's own credentials for a server.
import assert from "node:assert/strict";
import { test } from "node:test";

import { receivedBy } from "../stdio/shorthand.js";
import { eras, text } from "../support/client.js";
import { remote } from "../support/http-server.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { callsTo, clientEntry, reload, signedIn } from "./shorthand.js";

const owning = (name, own) => clientEntry(name, { servers: { s: own } });

// Its tools are named for its key, as those of a server with scoped tokens differ.
const keyed = (scene) =>
  scene.child("s", {
    on: {
      "tools/list": (_, { about }) => ({ result: { tools: [tool("key"), tool(about.env.KEY)] } }),
      "tools/call": (_, { about }) => ({ result: text(about.env.KEY) }),
    },
  });

for (const isolation of ["client", "shared"]) {
  test(`with ${isolation} isolation a client's env reaches its own child and list only`, async (t) => {
    const scene = new Scene(t);
    const gateway = await scene.serveHttp({
      servers: { s: { ...keyed(scene).entry, isolation, env: { KEY: "common" } } },
      clients: {
        ann: owning("ann", { env: { KEY: "anns" } }),
        bob: owning("bob", { env: { KEY: "bobs" } }),
        cat: clientEntry("cat"),
      },
    });
    for (const [name, key] of Object.entries({ ann: "anns", cat: "common", bob: "bobs" })) {
      const client = await signedIn(scene, gateway, name);
      assert.deepEqual(await client.toolNames(), ["s__key", `s__${key}`]);
      assertMatches(await client.call("s__key"), { result: text(key) });
    }
  });
}

for (const revision of eras) {
  test(`a client's headers reach a ${revision} server on connections of their own`, async (t) => {
    const scene = new Scene(t);
    const server = await remote(scene, "s", { revision });
    const headers = { Authorization: "Bearer common", "X-Team": "all" };
    const gateway = await scene.serveHttp({
      servers: { s: { ...server.entry, isolation: "shared", headers } },
      clients: { ann: owning("ann", { headers: { authorization: "Bearer anns" } }), bob: clientEntry("bob") },
    });
    for (const name of ["ann", "bob", "ann"]) await (await signedIn(scene, gateway, name)).call("s__echo");
    assertMatches(
      receivedBy(server, "tools/call")
        .map(({ http }) => http.headers)
        .sort((one, other) => one.authorization.localeCompare(other.authorization)),
      ["anns", "anns", "common"].map((key) => ({ authorization: `Bearer ${key}`, "x-team": "all" })),
    );
    for (const socket of server.sockets) {
      const carried = server.requests.filter((request) => request.socket === socket);
      assert.ok(new Set(carried.map((request) => request.headers.authorization)).size <= 1);
    }
  });
}

test("a client whose own key is unset does not get the common one", async (t) => {
  const scene = new Scene(t);
  const server = keyed(scene);
  const gateway = await scene.serveHttp({
    servers: { s: { ...server.entry, env: { KEY: "common" } } },
    clients: { ann: owning("ann", { env: { KEY: "${ANNS_KEY}" } }), bob: clientEntry("bob") },
  });
  assertMatches(await (await signedIn(scene, gateway, "bob")).call("s__key"), { result: text("common") });
  await (await signedIn(scene, gateway, "ann")).call("s__key");
  await gateway.logs(/ANNS_KEY/);
  assert.equal(callsTo(server).length, 1);
});

test("a reload with a client's new key replaces its child, and no other", async (t) => {
  const scene = new Scene(t);
  const server = keyed(scene);
  const config = (KEY) => ({
    servers: { s: server.entry },
    clients: { ann: owning("ann", { env: { KEY } }), bob: owning("bob", { env: { KEY: "bobs" } }) },
  });
  const gateway = await scene.serveHttp(config("old"));
  const [ann, bob] = [await signedIn(scene, gateway, "ann"), await signedIn(scene, gateway, "bob")];
  for (const client of [ann, bob]) await client.call("s__key");
  await reload(scene, gateway, config("new"));
  assertMatches(await ann.call("s__key"), { result: text("new") });
  assertMatches(await bob.call("s__key"), { result: text("bobs") });
  await server.instances.find(({ about }) => about.env.KEY === "old").ended;
  assert.equal(server.instances.length, 3);
});
