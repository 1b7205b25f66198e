// A container is no descendant, and is removed all the same. No engine runs here: fixtures/docker stands in.
import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { eventually } from "../support/inbox.js";
import { Scene } from "../support/scene.js";
import { allEnd, descendantsOf, endings, keepersOf, signal } from "./processes.js";
import { addServer, opened, said } from "./shorthand.js";

const bystander = "0".repeat(64);

// The server is `command ...words add-server`. Another's container runs beside it.
async function serveContainer(scene, words, command = "docker") {
  for (const folder of ["bin", "tmp"]) mkdirSync(scene.path(folder));
  copyFileSync(path.join(import.meta.dirname, "fixtures/docker"), scene.path(`bin/${command}`));
  scene.write(`containers/${bystander}`, "default\n");
  const env = { PATH: `${scene.path("bin")}:${scene.env.PATH}`, TMPDIR: scene.path("tmp") };
  const s = { command: `bin/${command}`, args: [...words.split(" "), addServer.command] };
  const { gateway, client } = await opened(scene, { servers: { s } }, { env, detached: true });
  await client.toolNames();
  const containers = () => {
    const all = readdirSync(scene.path("containers"));
    assert.ok(all.includes(bystander), "another's container was removed");
    return all.filter((id) => id !== bystander);
  };
  return { gateway, client, containers, tree: descendantsOf(gateway.process.pid) };
}

for (const [how, end, status] of endings.slice(0, 4)) {
  test(`a container is removed after a gateway ends by ${how}`, async (t) => {
    const scene = new Scene(t);
    const { gateway, containers, tree } = await serveContainer(scene, "run -i --rm image");
    assert.equal(containers().length, 1);
    end(gateway);
    await allEnd(tree);
    assert.equal(await gateway.ended, status);
    assert.deepEqual(containers(), []);
    assert.deepEqual(readdirSync(scene.path("tmp")), []);
  });
}

for (const [words, command] of [
  ["run -i image", "podman"],
  ["container run -i image"],
  ["--context run run -i image"],
  ["run --cidfile=own.cid -i image"],
]) {
  test(`the container of "${command ?? "docker"} ${words}" is removed`, async (t) => {
    const { gateway, containers } = await serveContainer(new Scene(t), words, command);
    assert.equal(containers().length, 1);
    gateway.process.stdin.end();
    assert.equal(await gateway.ended, 0);
    assert.deepEqual(containers(), []);
  });
}

for (const [whom, at, words] of [
  ["keeper", 0, "run -i image"],
  ["docker command", 1, "run -i image"],
  ["keeper", 0, "run -i --cidfile own.cid image"],
  ["docker command", 1, "run -i --cidfile own.cid image"],
]) {
  test(`the container of "${words}" is replaced when its ${whom} is killed`, async (t) => {
    const { gateway, client, containers, tree } = await serveContainer(new Scene(t), words);
    const [first] = containers();
    signal(tree[at], "SIGKILL");
    await eventually("it is removed", () => !containers().includes(first));
    await eventually("another serves", async () => said(await client.call("s__add", { a: 2, b: 3 })) === "5");
    assert.equal(containers().length, 1);
    await eventually("one keeper is left", () => keepersOf(gateway).length === 1);
    gateway.process.stdin.end();
    assert.equal(await gateway.ended, 0);
    assert.deepEqual(containers(), []);
  });
}

test("a container that an existing --cidfile names is not the gateway's to remove", async (t) => {
  const scene = new Scene(t);
  scene.write("own.cid", bystander);
  const { gateway, containers } = await serveContainer(scene, "run -i --cidfile own.cid image");
  await gateway.logs(/container ID file found/);
  gateway.process.stdin.end();
  assert.equal(await gateway.ended, 0);
  assert.deepEqual(containers(), []);
});

test("docker exec starts no container, and is left as it is", async (t) => {
  const scene = new Scene(t);
  const { gateway } = await serveContainer(scene, "exec -i run");
  gateway.process.stdin.end();
  assert.equal(await gateway.ended, 0);
  assert.equal(readFileSync(scene.path("docker.log"), "utf8"), `exec -i run ${addServer.command}\n`);
});
