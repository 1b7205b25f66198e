// Each limit is tried at its default, just below it and far above it, with the gateway's memory capped.
// The sanitizers cannot run under such a cap, so these tests take the optimised build.
import { once } from "node:events";
import { readFileSync } from "node:fs";

import { Scene } from "../support/scene.js";

export const MiB = 2 ** 20;

// Twice the default limits.memory, as in deploy/kubernetes/. Past it, an allocation fails and the test with it.
const cap = 2048 * MiB;

export class CappedScene extends Scene {
  launch(args, { limits = [], ...options } = {}) {
    return super.launch(args, { through: ["prlimit", `--data=${cap}`, ...limits], ...options });
  }
}

export const peakOf = ({ process: { pid } }) =>
  readFileSync(`/proc/${pid}/status`, "utf8").match(/VmHWM:\s+(\d+)/)[1] * 1024;

export const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));

// Writes so many MiB of one letter, as fast as they are read.
export async function pour(stream, mebibytes) {
  const piece = Buffer.alloc(MiB, "x");
  for (let count = 0; count < mebibytes && !stream.destroyed; count++) {
    if (!stream.write(piece))
      await Promise.race([once(stream, "drain"), once(stream, "close")]).catch(() => {});
  }
}

// How many of the replies have each kind of text, with numbers and call ids left out.
export function tally(replies) {
  const counts = {};
  for (const { result, error } of replies) {
    const kind =
      error || result.isError ? (error?.message ?? result.content[0].text).replace(/ \(call .*/, "") : "ok";
    counts[kind] = (counts[kind] ?? 0) + 1;
  }
  return counts;
}
