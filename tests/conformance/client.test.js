// The suite's client-mode scenarios, with the gateway as the client under test. driver.js speaks each era
// to the gateway, whatever the scenario's server speaks. A login is the same in both, so it runs in one.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { inScratchFolder } from "./processes.js";
import { describeFault, eras, isFault, revisions, runSuite, scoredScenarios } from "./suite.js";

// The suite hands this to a shell, so the paths travel in variables. `exec` lets its time-out reach the driver.
const command = 'exec "$DRIVER_NODE" "$DRIVER_SCRIPT" "$DRIVER_ERA" "$DRIVER_FOLDER"';

// The suite is content with a client that gives up, so what the user is left with is checked here.
const refusedLogins =
  /resource-mismatch|issuer-mismatch|iss-(supported-missing|wrong-issuer|unexpected|normalized)/;

function expectedEnd(scenario) {
  if (refusedLogins.test(scenario)) return /The login was refused|Giving up/;
  return scenario === "auth/scope-retry-limit" ? /Giving up: .*needs more scope/ : /The call has worked/;
}

function driverOutput(folder) {
  const files = readdirSync(folder, { recursive: true }).filter((name) => /std(out|err)\.txt$/.test(name));
  return files.map((name) => readFileSync(path.join(folder, name), "utf8")).join("");
}

async function runScenario(t, folder, revision, scenario, era) {
  const { status, output, checksOf } = await runSuite(
    t,
    folder,
    "client",
    ["--command", command, "--scenario", scenario, "--spec-version", revision],
    {
      DRIVER_NODE: process.execPath,
      DRIVER_SCRIPT: path.join(import.meta.dirname, "driver.js"),
      DRIVER_ERA: era,
      DRIVER_FOLDER: folder,
    },
  );
  // Some scenarios forgive a client that fails. None of them gives the driver a reason to.
  assert.doesNotMatch(output, /Client exited with code/, output);

  const checks = checksOf(scenario);
  assert.deepEqual(
    checks.filter(isFault).map((check) => describeFault(scenario, check)),
    [],
  );
  assert.ok(
    checks.some((check) => check.status === "SUCCESS"),
    "the gateway never reached the scenario's server",
  );
  assert.equal(status, 0, output);
  if (scenario.startsWith("auth/")) assert.match(driverOutput(folder), expectedEnd(scenario));
}

const loginScenarios = { "2025-11-25": 14, "2026-07-28": 25 };

for (const { revision, era: ownEra, clientScenarios } of revisions) {
  const all = scoredScenarios(revision, "client");
  assert.equal(all.length, clientScenarios + loginScenarios[revision]);

  for (const era of eras) {
    const scenarios = all.filter((name) => era === ownEra || !name.startsWith("auth/"));
    test(`${revision} suite, ${era} driver`, { concurrency: 2 }, async (run) => {
      let passed = 0;
      const score = (scenario) =>
        run.test(scenario, { timeout: 120_000 }, async (t) => {
          await inScratchFolder(t, (folder) => runScenario(t, folder, revision, scenario, era));
          passed += 1;
        });
      await Promise.all(scenarios.map(score));
      run.diagnostic(`${run.name}: ${passed} of ${scenarios.length}`);
    });
  }
}
