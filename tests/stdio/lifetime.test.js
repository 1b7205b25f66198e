// However the gateway, a keeper or a child ends, no descendant is left.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { describe, test } from "node:test";

import { eventually } from "../support/inbox.js";
import { root, Scene } from "../support/scene.js";
import { allEnd, descendantsOf, endings, isAlive, keepersOf, readProcess, signal } from "./processes.js";
import { addServer, lostCall, opened, said, startWork } from "./shorthand.js";

const family = { command: path.join(import.meta.dirname, "fixtures/family.sh"), args: [addServer.command] };
const isSleeper = ({ name }) => name === "sleep";
const adds = async (client, server = "s") =>
  assert.equal(said(await client.call(`${server}__add`, { a: 2, b: 3 })), "5");

// Serves these, and returns the tree once the family is whole.
async function serveFamily(scene, servers = { s: family }) {
  const { gateway, client } = await opened(scene, { servers }, { detached: true });
  await client.toolNames();
  const tree = await eventually("five sleepers have started", () => {
    const found = descendantsOf(gateway.process.pid);
    return found.filter(isSleeper).length === 5 && found;
  });
  scene.atEnd(() => tree.forEach((each) => signal(each, "SIGKILL")));
  return { gateway, client, tree };
}

// What the family started while it was being ended.
function lastBorn(scene) {
  const text = existsSync(scene.path("last-born")) ? readFileSync(scene.path("last-born"), "utf8") : "";
  return (text.match(/\d+/g) ?? []).map((pid) => readProcess(Number(pid))).filter(Boolean);
}

// These mostly wait out the keeper's patience, so they overlap.
describe("a stubborn tree", { concurrency: 5 }, () => {
  test("that never answers delays the exit only for a while, and its call gets an error", async (t) => {
    const setting = await new Scene(t).simple();
    const { id } = await startWork(setting);
    setting.gateway.process.stdin.end();
    await setting.client.expects({ id, result: lostCall("s", /stopped/) });
    assert.equal(await setting.gateway.ended, 0);
  });

  for (const [how, end, status] of endings) {
    test(`is gone after a gateway ends by ${how}`, async (t) => {
      const scene = new Scene(t);
      const { gateway, tree } = await serveFamily(scene);
      end(gateway);
      await allEnd(tree);
      assert.equal(await gateway.ended, status);
      assert.deepEqual(lastBorn(scene), []);
    });
  }

  test("is gone when SIGKILL cuts the gateway's own clean-up short", async (t) => {
    const { gateway, tree } = await serveFamily(new Scene(t));
    const itself = readProcess(gateway.process.pid);
    signal(itself, "SIGINT");
    await eventually("the server has ended", () => !tree.every(isAlive));
    signal(itself, "SIGKILL");
    await allEnd(tree);
    await gateway.ended;
  });

  test("is gone though all of it was stopped", async (t) => {
    const { gateway, tree } = await serveFamily(new Scene(t));
    for (const each of tree.slice(1)) signal(each, "SIGSTOP");
    gateway.process.stdin.end();
    await allEnd(tree);
    assert.equal(await gateway.ended, 0);
  });

  for (const [whom, at, name] of [
    ["keeper", 0, "SIGKILL"],
    ["keeper", 0, "SIGTERM"],
    ["child", 1, "SIGKILL"],
  ]) {
    test(`is replaced after ${name} to its ${whom}, and another server is untouched`, async (t) => {
      const { gateway, client, tree } = await serveFamily(new Scene(t), { s: family, other: addServer });
      const trees = keepersOf(gateway).map((keeper) => [keeper, ...descendantsOf(keeper.pid)]);
      const [other, own] = trees.toSorted((a, b) => a.length - b.length);
      assert.equal(own.length + other.length, tree.length);
      signal(own[at], name);
      await allEnd(own);
      await gateway.logs(/Trying again/);
      await adds(client);
      assert.deepEqual(other.filter(isAlive), other);
    });
  }

  test("of another gateway with the same config is untouched", async (t) => {
    const scene = new Scene(t);
    const [doomed, other] = [await serveFamily(scene), await serveFamily(scene)];
    signal(readProcess(doomed.gateway.process.pid), "SIGKILL", { group: true });
    await allEnd(doomed.tree);
    assert.deepEqual(other.tree.filter(isAlive), other.tree);
    await adds(other.client);
  });

  for (const [how, end] of endings.slice(0, 3)) {
    test(`keeps what the server started, but not the server, with keep_descendants and ${how}`, async (t) => {
      const { gateway, tree } = await serveFamily(new Scene(t), { s: { ...family, keep_descendants: true } });
      const [keeper, child] = tree.filter(({ name }) => name !== "sleep" && name !== "sh");
      const server = tree.find(({ name }) => name === "add-server");
      end(gateway);
      await allEnd([keeper, child, readProcess(server.parent), server].filter(Boolean));
      await gateway.ended;
      assert.equal(tree.filter(isSleeper).filter(isAlive).length, 5);
    });
  }

  test("loses its server when the keeper is killed, even with keep_descendants", async (t) => {
    const { gateway, client, tree } = await serveFamily(new Scene(t), {
      s: { ...family, keep_descendants: true },
    });
    const server = tree.find(({ name }) => name === "add-server");
    const wrapper = tree.find(({ pid }) => pid === server.parent);
    signal(tree[0], "SIGKILL");
    await allEnd([wrapper, server]);
    await gateway.logs(/Trying again/);
    await adds(client);
    assert.equal(tree.filter(isSleeper).filter(isAlive).length, 5);
  });
});

describe("a real npx tree", { concurrency: 2 }, () => {
  // With logging on, this server has a timer running, and so outlives its input.
  const everything = {
    command: "npx",
    args: ["--offline", "--yes=false", "mcp-server-everything"],
    cwd: root,
    env: { npm_config_update_notifier: "false" },
  };
  const killKeeper = ["SIGKILL to its keeper", (gateway) => signal(keepersOf(gateway)[0], "SIGKILL")];
  for (const [how, end] of [...endings.slice(0, 4), killKeeper]) {
    test(`is gone after ${how}`, async (t) => {
      const config = { servers: { s: everything }, limits: { first_list_wait: "1m" } };
      const { gateway, client } = await opened(new Scene(t), config, { detached: true });
      assert.match(said(await client.call("s__toggle-simulated-logging")), /Started/);
      const tree = descendantsOf(gateway.process.pid);
      assert.ok(tree.length >= 3, "a keeper, npx and the server");
      end(gateway);
      await allEnd(tree);
      gateway.process.stdin.end();
      await gateway.ended;
    });
  }
});

test("a child is asked politely first: the end of its input, then SIGTERM", async (t) => {
  const scene = new Scene(t);
  const script = 'trap "echo TERM >>told; exit" TERM; "$0"; echo EOF >>told; sleep 60 & wait';
  const { gateway, client } = await opened(scene, {
    servers: { s: { command: "sh", args: ["-c", script, addServer.command] } },
  });
  await adds(client);
  signal(readProcess(gateway.process.pid), "SIGTERM");
  assert.equal(await gateway.ended, 0);
  assert.equal(readFileSync(scene.path("told"), "utf8"), "EOF\nTERM\n");
});

test("SIGTERM ends the calls in flight with an error", async (t) => {
  const setting = await new Scene(t).simple();
  const { id } = await startWork(setting);
  signal(readProcess(setting.gateway.process.pid), "SIGTERM");
  await setting.client.expects({ id, result: lostCall("s", /stopped/) });
  assert.equal(await setting.gateway.ended, 0);
});

test("a child gets three descriptors, and no signal blocked or ignored", async (t) => {
  const stdio = Array(9).fill("pipe");
  const { gateway, client } = await opened(
    new Scene(t),
    { servers: { math: addServer, s: { command: "sleep", args: ["60"] } } },
    { stdio },
  );
  await adds(client, "math");
  const { pid } = await eventually("it runs", () => descendantsOf(gateway.process.pid).find(isSleeper));
  assert.deepEqual(readdirSync(`/proc/${pid}/fd`), ["0", "1", "2"]);
  // The C library keeps two real-time signals for itself, so only the 31 standard ones count.
  const masks = [...readFileSync(`/proc/${pid}/status`, "utf8").matchAll(/Sig(?:Blk|Ign):\s*(\w+)/g)];
  assert.deepEqual(
    masks.map(([, mask]) => BigInt(`0x${mask}`) & 0x7fffffffn),
    [0n, 0n],
  );
});

test("restarts leave no descriptors and no zombies behind", async (t) => {
  const { gateway, client } = await opened(new Scene(t), { servers: { s: addServer } });
  const { pid } = gateway.process;
  const holdings = () => readdirSync(`/proc/${pid}/fd`).length + descendantsOf(pid).length;
  const restart = async () => {
    signal(descendantsOf(pid).at(-1), "SIGKILL");
    await gateway.logs(/killed by signal 9/);
    await adds(client);
  };
  await adds(client);
  await restart();
  const before = holdings();
  await restart();
  await restart();
  await eventually(`it holds as much as before (${before})`, () => holdings() <= before);
});

const ownPids = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child"];
const skip = spawnSync(ownPids[0], [...ownPids.slice(1), "true"]).status !== 0 && "needs a PID namespace";
test("as process 1, the gateway reaps orphans and heeds SIGTERM", { skip }, async (t) => {
  const scene = new Scene(t);
  // One orphan is the gateway's from the start, and three are the keeper's.
  const through = [...ownPids, "sh", "-c", 'sleep 60 & exec "$0"'];
  const args = ["-c", 'for n in 1 2 3; do (sleep 60 &); done; exec "$0"', addServer.command];
  const { gateway, client } = await opened(scene, { servers: { s: { command: "sh", args } } }, { through });
  await adds(client);
  const [first] = descendantsOf(gateway.process.pid);
  const orphans = await eventually("four orphans run", () => {
    const found = descendantsOf(first.pid).filter(isSleeper);
    return found.length === 4 && found;
  });
  for (const orphan of orphans) signal(orphan, "SIGKILL");
  await eventually("all are reaped", () => !descendantsOf(first.pid).some(isSleeper));
  await adds(client);
  signal(first, "SIGTERM");
  assert.equal(await gateway.ended, 0);
});
