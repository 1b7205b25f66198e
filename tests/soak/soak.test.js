// The five promises under faults. SOAK_SECONDS and SOAK_SEED choose the run; scripts/soak makes a long one.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as after } from "node:timers/promises";

import { allEnd, descendantsOf } from "../stdio/processes.js";
import { eventually } from "../support/inbox.js";
import { Scene } from "../support/scene.js";
import { faults } from "./faults.js";
import { World } from "./world.js";

const seconds = Number(process.env.SOAK_SECONDS ?? 15);
const seed = Number(process.env.SOAK_SEED ?? 1);
// A slow machine takes longer, and does no less.
const isLong = seconds >= 600;
const least = isLong
  ? { calls: 5_000_000, faults: 1000 }
  : { calls: 5000, faults: 2 * Object.keys(faults).length };

// The seed fixes which fault strikes whom, and in what order. Timing is the machine's.
function picker(state) {
  return (list) => list[Math.floor(((state = (state * 48271) % 2147483647) / 2147483647) * list.length)];
}

const residentMB = ({ process: { pid } }) =>
  readFileSync(`/proc/${pid}/status`, "utf8").match(/VmRSS:\s+(\d+)/)[1] / 1024;
const descriptors = ({ process: { pid } }) => readdirSync(`/proc/${pid}/fd`).length;
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

// Every server answers, and with the clients gone the gateways come to rest.
async function rest(world) {
  world.configure();
  for (const caller of world.callers.slice(0, 3)) {
    for (const server of world.servers)
      await eventually(`${server.name} answers`, () => world.call(caller, server), 60_000);
  }
  for (const caller of world.callers.slice(1)) caller.cutConnections();
  // Other clients' connections to servers are kept for a minute, unless the server cuts them.
  for (const server of world.servers.filter(({ isRemote }) => isRemote)) server.process.stdin.write("cut\n");
}

test(`no call is lost, doubled or misdelivered, and nothing is left behind (${seconds} s, seed ${seed})`, async (t) => {
  const world = new World();
  await world.start(new Scene(t));
  const { gateways } = world;
  const processes = () => gateways.map(({ process }) => descendantsOf(process.pid));
  for (const server of world.servers)
    await Promise.all(world.callers.slice(0, 3).map((caller) => world.call(caller, server)));
  const before = {
    processes: processes().map(({ length }) => length),
    descriptors: gateways.map(descriptors),
  };

  const struck = {};
  const count = () => Object.values(struck).reduce((sum, each) => sum + each, 0);
  const started = performance.now();
  const goesOn = () =>
    world.wrongs.length === 0 &&
    (performance.now() - started < seconds * 1000 || world.calls < least.calls || count() < least.faults);

  const pickServer = picker(seed);
  async function keepCalling(caller) {
    while (goesOn()) {
      // Otherwise all would soon be waiting for the one server that is stopped.
      const server = pickServer(world.servers);
      const isBusy = !server.isSpared && server.inFlight >= 8;
      if (!isBusy && !(await world.call(caller, server))) await after(5);
    }
  }
  const running = new Set([...world.callers, ...Array(20).fill(world.callers[0])].map(keepCalling));

  const seen = new Map();
  const memory = [];
  for (let turn = 0, names = Object.keys(faults); goesOn(); turn++) {
    const name = names[turn % names.length];
    const pick = picker(seed * 7919 + turn * 104_729);
    pick([]);
    running.add(
      Promise.resolve(faults[name](world, pick)).then(
        (happened) => (struck[name] = (struck[name] ?? 0) + (happened === false ? 0 : 1)),
      ),
    );
    if (turn % 4 === 0) {
      for (const each of processes().flat()) seen.set(`${each.pid} ${each.started}`, each);
      memory.push(gateways.map(residentMB));
    }
    await after(400);
  }
  assert.deepEqual(world.wrongs, []);
  await Promise.race([
    Promise.all(running),
    eventually("a call is lost", () => world.wrongs.length > 0 || running.size === 0, 120_000),
  ]);
  running.clear();
  const took = (performance.now() - started) / 1000;
  await rest(world);
  world.checkLedger();

  const quarter = (which, gateway) =>
    median(
      memory
        .slice((memory.length * which) >> 2, (memory.length * (which + 1)) >> 2)
        .map((each) => each[gateway]),
    );
  const quarters = gateways.map((_, gateway) =>
    [0, 1, 2, 3].map((which) => Number(quarter(which, gateway).toFixed(1))),
  );
  t.diagnostic(`${world.calls} calls in ${took.toFixed(0)} s: ${JSON.stringify(world.outcomes)}`);
  t.diagnostic(`${count()} faults: ${JSON.stringify(struck)}`);
  t.diagnostic(`Median resident MB in each quarter, HTTP and stdio: ${JSON.stringify(quarters)}`);
  assert.deepEqual(world.wrongs, []);
  // A short run is still filling its tables. There, LeakSanitizer speaks when the gateways exit.
  for (const [, second, , last] of isLong ? quarters : [])
    assert.ok(last <= second * 1.1 + 2, "memory has grown");

  const isAsBefore = () =>
    processes().every(({ length }, at) => length === before.processes[at]) &&
    gateways.every((each, at) => descriptors(each) <= before.descriptors[at]);
  await eventually("no more processes and descriptors than at the start", isAsBefore);
  for (const each of processes().flat()) seen.set(`${each.pid} ${each.started}`, each);
  for (const gateway of gateways) gateway.process.kill("SIGTERM");
  assert.deepEqual(await Promise.all(gateways.map(({ ended }) => ended)), [0, 0]);
  await allEnd([...seen.values()]);
});
