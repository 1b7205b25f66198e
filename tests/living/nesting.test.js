// A gateway as another's server.
import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { test } from "node:test";

import { addServer, opened } from "../stdio/shorthand.js";
import { program, Scene, toml } from "../support/scene.js";

const gatewayOn = (file) => ({ command: program, args: ["--config", file] });

test("a gateway may serve one that has another config", async (t) => {
  const scene = new Scene(t);
  const inner = gatewayOn(scene.write("inner.toml", toml({ servers: { s: addServer } })));
  const { client } = await opened(scene, { servers: { inner } });
  assert.deepEqual(await client.toolNames(), ["inner__s__add"]);
});

for (const [how, entryIn] of Object.entries({
  "by a link to its config": (scene) => {
    symlinkSync("gateway.toml", scene.path("link.toml"));
    return gatewayOn(scene.path("link.toml"));
  },
  "through another gateway": (scene) =>
    gatewayOn(scene.write("inner.toml", toml({ servers: { outer: gatewayOn(scene.configFile) } }))),
})) {
  test(`a gateway that would start itself ${how} says so, and serves the rest`, async (t) => {
    const scene = new Scene(t);
    const { gateway, client } = await opened(scene, { servers: { again: entryIn(scene), s: addServer } });
    await gateway.logs(/would start itself/);
    assert.deepEqual(await client.toolNames(), ["s__add"]);
  });
}
