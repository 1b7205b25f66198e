// Runs the benchmark. A wrong reply fails it; a missed target is only reported.
import { spawnSync } from "node:child_process";
import os from "node:os";
import path from "node:path";
import { parseArgs } from "node:util";
import { tables } from "./cases.js";
import { caseRows, tableHead, targetRows, targetsHead } from "./report.js";
import { Rig } from "./rig.js";

/** @import { Contender, Figures } from "./cases.js" */

const usage = `Usage: node bench/run.js [options] [FILTER]

  FILTER         a regular expression for the cases to run, such as "^stdio: 1 MB$"
  --list         name the cases
  --quick        one short round: checks the replies, but the figures mean little
  --only REGEX   run only these contenders, such as "^gateway$" to profile it
  --rounds N     measurements behind each median (5)
  --seconds S    length of each (0.3)
  --build DIR    where the programs are (build)
  --npm DIR      a node_modules folder with supergateway and mcp-proxy, to measure them too`;

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    help: { type: "boolean" },
    list: { type: "boolean" },
    quick: { type: "boolean" },
    only: { type: "string", default: "" },
    rounds: { type: "string" },
    seconds: { type: "string" },
    build: { type: "string", default: path.join(import.meta.dirname, "../build") },
    npm: { type: "string" },
  },
});
const filter = new RegExp(positionals.join(" "), "i");
const only = new RegExp(options.only, "i");
const rounds = Number(options.rounds ?? (options.quick ? 1 : 5));
const timing = {
  "warm-up": options.quick ? 0 : 0.1,
  seconds: Number(options.seconds ?? (options.quick ? 0.1 : 0.3)),
};

/** @param {string} name @param {Contender} contender */
async function measureOnce(name, contender) {
  const rig = new Rig(path.resolve(options.build));
  const patience = 60 + timing.seconds;
  /** @type {Promise<never>} */
  const stuck = new Promise((_, reject) =>
    setTimeout(reject, patience * 1000, `stuck for ${patience} s`).unref(),
  );
  try {
    return await Promise.race([contender(rig, timing), stuck]);
  } catch (cause) {
    throw new Error(`${name}: ${cause}\n${rig.logTail()}`, { cause });
  } finally {
    await rig.close();
  }
}

/** @param {Figures[]} samples @returns {Figures} */
function medians(samples) {
  /** @param {string} figure */
  const median = (figure) =>
    samples.map((sample) => sample[figure]).sort((a, b) => a - b)[samples.length >> 1];
  return Object.fromEntries(Object.keys(samples[0]).map((figure) => [figure, median(figure)]));
}

/** @param {string} caseName @param {[string, Contender][]} contenders @param {number} count */
async function measure(caseName, contenders, count) {
  /** @type {Figures[][]} */
  const samples = contenders.map(() => []);
  // They take turns, so that a slow spell of the machine falls on all alike.
  for (let round = 0; round < count; round++) {
    for (const [index, [name, contender]] of contenders.entries()) {
      samples[index].push(await measureOnce(`${caseName}, through ${name}`, contender));
    }
  }
  return Object.fromEntries(contenders.map(([name], index) => [name, medians(samples[index])]));
}

async function main() {
  const chosen = tables(options.npm && path.resolve(options.npm)).flatMap((table) =>
    table.cases
      .map((each) => {
        const contenders = Object.entries(each.contenders).filter(([name]) => only.test(name));
        return { table, each, contenders, name: `${table.title}: ${each.name}` };
      })
      .filter(({ name, contenders }) => filter.test(name) && contenders.length > 0),
  );
  if (chosen.length === 0) throw new Error("No case matches; --list names them.");
  if (options.list) return console.log(chosen.map(({ name }) => name).join("\n"));

  console.log(`${os.availableParallelism()} cores of ${os.cpus()[0].model}, Linux ${os.release()}.`);
  console.log(
    `Medians of ${rounds} x ${timing.seconds} s. "x32" is 32 calls in flight, otherwise there is one.`,
  );
  console.log("CPU and memory are those of the relay's own process: no server, no keeper.");
  const targets = [];
  for (const [index, { table, each, contenders, name }] of chosen.entries()) {
    if (table !== chosen[index - 1]?.table) console.log(tableHead(table));
    const results = await measure(name, contenders, Math.min(rounds, each.rounds ?? rounds));
    console.log(caseRows(table, each, results).join("\n"));
    targets.push(...targetRows(name, each, results));
  }
  if (targets.length > 0) console.log([targetsHead, ...targets].join("\n"));
}

/** Runs this command again with loopback as its only network: the npm gateways are other people's code. */
function rerunOffline() {
  const unshare = [
    "--net",
    "--map-user=1000", // as root, nginx would want a second user
    "--keep-caps",
    "sh",
    "-c",
    'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"',
    "sh",
  ];
  const env = { ...process.env, BENCH_OFFLINE: "1" };
  const { status, error } = spawnSync("unshare", [...unshare, ...process.argv], { stdio: "inherit", env });
  if (error) throw error;
  process.exitCode = status ?? 1;
}

try {
  if (options.help) console.log(usage);
  else if (options.npm && !process.env.BENCH_OFFLINE) rerunOffline();
  else await main();
} catch (error) {
  console.error(`\n${error instanceof Error ? error.message : error}`);
  process.exitCode = 1;
}
