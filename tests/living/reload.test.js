// A saved config applies whole or not at all, and disturbs only what it changes.
import assert from "node:assert/strict";
import { renameSync, rmSync, symlinkSync } from "node:fs";
import { test } from "node:test";

import { addServer, entriesOf, opened, said, startWork, toolsChanged } from "../stdio/shorthand.js";
import { text } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { Scene, toml } from "../support/scene.js";

const configWith = (name) => toml({ servers: { [name]: addServer } });

function link(scene, name, target) {
  symlinkSync(target, scene.path("new-link"));
  renameSync(scene.path("new-link"), scene.path(name));
}

for (const [how, save] of Object.entries({
  "a write in place": (scene, content) => scene.configure(content),
  "a rename": (scene, content) => renameSync(scene.write(".swap", content), scene.configFile),
  "removal and a new file": (scene, content) => {
    rmSync(scene.configFile, { force: true });
    scene.configure(content);
  },
  "a symlink swap": (scene, content, name) =>
    link(scene, "gateway.toml", scene.write(`${name}/file`, content)),
  "a write to a symlink's target": (scene, content, name) => {
    scene.write("dotfiles/file", content);
    if (name === "first") link(scene, "gateway.toml", "dotfiles/file");
  },
  "a swap of a linked folder, as for a ConfigMap": (scene, content, name) => {
    scene.write(`${name}/gateway.toml`, content);
    link(scene, "..data", name);
    if (name === "first") link(scene, "gateway.toml", "..data/gateway.toml");
  },
})) {
  test(`saving by ${how} reloads, time after time`, async (t) => {
    const scene = new Scene(t);
    save(scene, configWith("first"), "first");
    const { gateway, client } = await opened(scene);
    assert.deepEqual(await client.toolNames(), ["first__add"]);
    for (const name of ["second", "third"]) {
      save(scene, configWith(name), name);
      await gateway.logs(/Reloaded/);
      await client.awaits({ method: toolsChanged });
      assert.deepEqual(await client.toolNames(), [`${name}__add`]);
    }
  });
}

test("SIGHUP reloads, and the same config changes nothing", async (t) => {
  const { gateway, client, server } = await new Scene(t).simple();
  gateway.process.kill("SIGHUP");
  await gateway.logs(/Reloaded/);
  await client.call("s__echo");
  await client.expectsNothing();
  assert.equal(server.instances.length, 1);
});

for (const [what, spoil] of Object.entries({
  "half written": (scene) => scene.configure('[servers.s]\ncommand = "no'),
  empty: (scene) => scene.configure(""),
  gone: (scene) => rmSync(scene.configFile),
  "good but for its last key": (scene) => scene.configure(`${configWith("new")}[log]\nlevl = "debug"\n`),
})) {
  test(`a config that is ${what} leaves the last good one, until the next`, async (t) => {
    const scene = new Scene(t);
    const { gateway, client, server } = await scene.simple();
    spoil(scene);
    await gateway.logs(/stays as it was.*gateway\.toml/);
    assert.deepEqual(await client.toolNames(), ["s__echo", "s__work"]);
    await client.expectsNothing();

    scene.configure({ servers: { ...entriesOf(server), t: addServer } });
    await gateway.logs(/Reloaded/);
    assert.deepEqual(await client.toolNames(), ["s__echo", "s__work", "t__add"]);
    assert.equal(server.instances.length, 1);
  });
}

test("a config that is mended by writing the env file that it lacks is reloaded", async (t) => {
  const scene = new Scene(t);
  const { gateway, client, server } = await scene.simple();
  scene.configure({ env_file: "new.env", servers: { s: { ...server.entry, env: { KEY: "${KEY}" } } } });
  await gateway.logs(/new\.env/);
  scene.write("new.env", "KEY=set\n");
  assert.equal((await server.started()).about.env.KEY, "set");
  assert.equal(said(await client.call("s__echo")), "{}");
});

test("a change to one server, or a backup file, leaves another its process and its call", async (t) => {
  const scene = new Scene(t);
  const [kept, changed, dropped] = ["s", "changed", "dropped"].map((name) => scene.child(name));
  const { client } = await opened(scene, { servers: entriesOf(kept, changed, dropped) });
  await client.toolNames();
  const child = await kept.started();
  const { id, request } = await startWork({ client, child });

  scene.write("gateway.toml~", "not a config");
  scene.configure({
    servers: { s: { ...kept.entry, deny: ["echo"] }, changed: { ...changed.entry, env: { NEW: "1" } } },
  });
  for (const server of [changed, dropped]) await (await server.started()).ended;
  assert.equal((await changed.started()).about.env.NEW, "1");
  child.answers(request, text("done"));
  assert.equal(said(await client.replyTo(id)), "done");
  assert.equal(kept.instances.length, 1);
});

test("a call to a server that a reload replaces is finished by the old process", async (t) => {
  const scene = new Scene(t);
  const setting = await scene.simple();
  const { gateway, client, server, child } = setting;
  const { id, request } = await startWork(setting);
  scene.configure({ servers: { s: { ...server.entry, env: { NEW: "1" } } } });
  await gateway.logs(/Reloaded/);
  child.answers(request, text("done"));
  assert.equal(said(await client.replyTo(id)), "done");
  await child.ended;
  assert.equal(said(await client.call("s__echo")), "{}");
});

for (const [what, content, top, entry] of [
  ["the env_file", (key) => `KEY=${key}\n`, { env_file: "key" }, { env: { KEY: "${KEY}" } }],
  ["a server's env_file", (key) => `KEY=${key}\n`, {}, { env_file: "key" }],
  ["a ${file:...}", (key) => key, {}, { env: { KEY: "${file:key}" } }],
]) {
  test(`a change to ${what} restarts the server that uses it`, async (t) => {
    const scene = new Scene(t);
    scene.write("key", content("old"));
    const [server, other] = [scene.child("s"), scene.child("other")];
    const servers = { s: { ...server.entry, ...entry }, other: other.entry };
    const { client } = await opened(scene, { ...top, servers });
    await client.toolNames();
    scene.write("key", content("new"));
    assertMatches(
      [await server.started(), await server.started()].map(({ about }) => about.env.KEY),
      ["old", "new"],
    );
    await client.call("other__echo");
    assert.equal(other.instances.length, 1);
  });
}

test("a config without the profile that is being served is refused", async (t) => {
  const scene = new Scene(t);
  const servers = { s: addServer };
  const config = { servers, profiles: { p: { allow: [] } } };
  const { gateway, client } = await opened(scene, config, { args: ["--profile", "p"] });
  scene.configure({ servers });
  await gateway.logs(/stays as it was.*profiles\.p/);
  assert.deepEqual(await client.toolNames(), []);
});
