// The suite's client-mode scenarios, OAuth aside, with the gateway as the client under test.
// Each runs twice: driver.js speaks each era to the gateway, whatever the scenario's server speaks.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { inScratchFolder } from "./processes.js";
import { describeFault, eras, isFault, revisions, runSuite, scoredScenarios } from "./suite.js";

// The suite hands this to a shell, so the paths travel in variables. `exec` lets its time-out reach the driver.
const command = 'exec "$DRIVER_NODE" "$DRIVER_SCRIPT" "$DRIVER_ERA" "$DRIVER_FOLDER"';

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
}

for (const { revision, clientScenarios } of revisions) {
  const scenarios = scoredScenarios(revision, "client").filter((name) => !name.startsWith("auth/"));
  assert.equal(scenarios.length, clientScenarios);

  for (const era of eras) {
    test(`${revision} suite, ${era} driver`, async (run) => {
      let passed = 0;
      for (const scenario of scenarios) {
        await run.test(scenario, { timeout: 120_000 }, async (t) => {
          await inScratchFolder(t, (folder) => runScenario(t, folder, revision, scenario, era));
          passed += 1;
        });
      }
      run.diagnostic(`${run.name}: ${passed} of ${scenarios.length}`);
    });
  }
}
