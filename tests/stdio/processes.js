// The processes under one that a test started. They are found by parentage, never by name.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";

import { eventually } from "../support/inbox.js";

// Nothing if it has gone. `started` tells a process from a later one with the same id.
export function readProcess(pid) {
  try {
    const [, name, rest] = readFileSync(`/proc/${pid}/stat`, "utf8").match(/\((.*)\) (.*)/s);
    const fields = rest.split(" ");
    return { pid, name, state: fields[0], parent: Number(fields[1]), started: fields[19] };
  } catch {
    return undefined;
  }
}

export function descendantsOf(pid) {
  const ids = readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  const all = ids.map((id) => readProcess(Number(id))).filter(Boolean);
  const under = (parent) =>
    all.filter((each) => each.parent === parent).flatMap((each) => [each, ...under(each.pid)]);
  return under(pid);
}

export const keepersOf = ({ process: { pid } }) => descendantsOf(pid).filter(({ parent }) => parent === pid);

// A zombie has ended. Reaping it is its new parent's job.
export function isAlive({ pid, started }) {
  const now = readProcess(pid);
  return now !== undefined && now.started === started && now.state !== "Z";
}

export function signal(target, name, { group = false } = {}) {
  assert.ok(Number.isInteger(target.pid) && target.pid > 1);
  if (isAlive(target)) process.kill(group ? -target.pid : target.pid, name);
}

// The promise is three seconds.
export async function allEnd(processes) {
  await eventually("all have ended", () => !processes.some(isAlive), 3000).catch(() => {});
  assert.deepEqual(processes.filter(isAlive), []);
}

// Each way for a gateway to end, with its exit status. It must have been launched `detached`.
const by = (name, options) => (gateway) => signal(readProcess(gateway.process.pid), name, options);
export const endings = [
  ["the end of its input", (gateway) => gateway.process.stdin.end(), 0],
  ["SIGTERM", by("SIGTERM"), 0],
  ["SIGKILL", by("SIGKILL"), "SIGKILL"],
  ["SIGKILL to its process group", by("SIGKILL", { group: true }), "SIGKILL"],
  ["SIGINT to its process group", by("SIGINT", { group: true }), 0],
];
