// The soak's faults. Each takes the world and `pick`, which chooses from a list by the seed.
import { readFileSync } from "node:fs";
import { setTimeout as after } from "node:timers/promises";

import { descendantsOf, readProcess, signal } from "../stdio/processes.js";

const victims = (world, isRemote) =>
  world.servers.filter((server) => !server.isSpared && server.isRemote === isRemote);

function isRunning(server, { pid }) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(`\0${server.name}\0`);
  } catch {
    return false;
  }
}

// A call that has run and is not yet answered is the one that could be run twice, so each fault meets some.
async function amidSlowCalls(world, server, harm) {
  const slow = world.callers.slice(0, 3).map((caller) => world.call(caller, server, { delay: 300 }));
  await after(100);
  await Promise.all([harm(), ...slow]);
}

// The fault does not happen, and is not counted, if the child is down already.
const toChild = (harm) => async (world, pick) => {
  const [gateway, server, duration] = [
    pick(world.gateways),
    pick(victims(world, false)),
    pick([50, 500, 2500]),
  ];
  const child = descendantsOf(gateway.process.pid).find((each) => isRunning(server, each));
  if (!child) return false;
  await amidSlowCalls(world, server, () => harm(child, duration));
};

const toRemote = (harm) => async (world, pick) => {
  const server = pick(victims(world, true));
  if (server.isBeingHarmed) return false;
  server.isBeingHarmed = true;
  await amidSlowCalls(world, server, () => harm(server, pick([50, 500, 2500])));
  server.isBeingHarmed = false;
};

async function suspend(target, duration) {
  signal(target, "SIGSTOP");
  await after(duration);
  signal(target, "SIGCONT");
}

export const faults = {
  "a child is killed": toChild((child) => signal(child, "SIGKILL")),
  "a keeper is killed": toChild(({ parent }) => {
    const keeper = readProcess(parent);
    if (keeper?.name === "mcp-keeper") signal(keeper, "SIGKILL");
  }),
  "a child is stopped for a while": toChild(suspend),
  "a child is stopped for good": toChild((child) => signal(child, "SIGSTOP")),
  "a child floods": async (world, pick) =>
    void (await world.call(pick(world.callers), pick(victims(world, false)), { floods: true })),
  "a server's connections are cut": toRemote((server) => server.process.stdin.write("cut\n")),
  "a server forgets its sessions": toRemote((server) => server.process.stdin.write("forget\n")),
  "a server is stopped for a while": toRemote((server, duration) =>
    suspend(readProcess(server.process.pid), duration),
  ),
  "a server is killed and comes back": toRemote(async (server, duration) => {
    await server.kill();
    await after(duration);
    await server.start();
  }),
  "a client's connections are cut": async (world, pick) => {
    const caller = pick(world.callers.slice(1));
    const slow = world.call(caller, pick(world.servers), { delay: 300 });
    await after(50);
    caller.cutConnections();
    await slow;
  },
  "a client ends its session in mid-call": (world, pick) =>
    pick(world.callers.filter((_, at) => at % 2)).open(),
  "a reader stalls": async (world, pick) => {
    const caller = pick([world.callers[0], pick(world.callers), pick(world.callers)]);
    await world.call(
      caller,
      pick(world.servers),
      { bytes: 6_000_000, notices: pick([0, 300]) },
      { stallsFor: 1500 },
    );
  },
  "a server's settings are reloaded": (world, pick) => {
    pick(victims(world, pick([true, false]))).edition += 1;
    world.configure();
  },
  "a broken config is saved": (world) => world.configure("[broken"),
};
