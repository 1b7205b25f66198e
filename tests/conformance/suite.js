// Runs the official conformance suite and reads its verdicts.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

import { startFor } from "./processes.js";

const suiteFile = (name) => fileURLToPath(import.meta.resolve(`@modelcontextprotocol/conformance/${name}`));

export const eras = ["handshake", "stateless"];

// The revisions that the suite scores. The counts catch a list that was misread or has changed.
export const revisions = [
  { revision: "2025-11-25", era: "handshake", serverScenarios: 30, clientScenarios: 4 },
  { revision: "2026-07-28", era: "stateless", serverScenarios: 37, clientScenarios: 7 },
];

// The names of the scenarios that `revision` scores for `role`, "server" or "client".
export function scoredScenarios(revision, role) {
  const requirements = readFileSync(suiteFile(`requirements/${revision}.yaml`), "utf8");
  const [, list] = new RegExp(`^${role}:\\n((?:  - .+\\n)+)`, "m").exec(requirements);
  return list.match(/(?<=- ).+/g);
}

// Resolves to the suite's exit status, what it printed, and a look-up of each scenario's checks.
export async function runSuite(test, folder, role, args, env = {}) {
  const results = path.join(folder, "results");
  const suite = startFor(
    test,
    process.execPath,
    [suiteFile("dist/index.js"), role, ...args, "--output-dir", results],
    { cwd: folder, env: { ...process.env, ...env } },
  );
  const status = await suite.ended;

  function checksOf(scenario) {
    const named = new RegExp(`^${role === "server" ? "server-" : ""}${scenario}-\\d{4}-[^/]*/checks\\.json$`);
    const file = readdirSync(results, { recursive: true }).find((name) => named.test(name));
    assert.ok(file, `the suite left no verdict on ${scenario}:\n${suite.output}`);
    return JSON.parse(readFileSync(path.join(results, file), "utf8"));
  }
  return { status, output: suite.output, checksOf };
}

// The suite's score ignores warnings, but a lost change notice is only a warning. These tests allow neither.
export const isFault = (check) => check.status === "FAILURE" || check.status === "WARNING";

export const describeFault = (scenario, check) =>
  `${scenario}: ${check.id}: ${check.status}: ${check.errorMessage ?? check.description}`;

// Runs the server-mode scenarios against `url` and prints the score as the suite counts it.
// Resolves to the faults, one line each, less those in `excused` (scenario -> ids of its checks).
export async function scoreServer(test, folder, { revision, serverScenarios }, url, excused = {}) {
  const scenarios = scoredScenarios(revision, "server");
  assert.equal(scenarios.length, serverScenarios);
  const { checksOf } = await runSuite(test, folder, "server", ["--url", url, "--requirements", revision]);

  const failed = [];
  const faults = [];
  for (const scenario of scenarios) {
    const checks = checksOf(scenario);
    assert.notEqual(checks.length, 0, `the suite skipped ${scenario}`);
    if (checks.some((check) => check.status === "FAILURE")) failed.push(scenario);
    for (const check of checks.filter(isFault)) {
      if (!excused[scenario]?.includes(check.id)) faults.push(describeFault(scenario, check));
    }
  }
  const score = `${test.name}: ${scenarios.length - failed.length} of ${scenarios.length}`;
  test.diagnostic(failed.length === 0 ? score : `${score}; failed: ${failed.join(", ")}`);
  return faults;
}
