// The suite's server-mode scenarios against the gateway's HTTP front, with the fixture behind it on each
// transport and in each era.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { fixtureScript, gatewayCommand, inScratchFolder, startFor, startHttpFixture } from "./processes.js";
import { eras, revisions, scoreServer } from "./suite.js";

// The checks that a handshake-era server cannot express to a 2026-07-28 client. They still count against
// the printed score, and the other checks of their scenarios must pass. No other pairing has exceptions.
const beyondHandshakeServers = {
  // It wants the question under the key "user_name". A server request has no key, so the gateway makes one up.
  "input-required-result-basic-elicitation": ["sep-2322-elicitation-incomplete"],
  // It answers under that key before it has been asked. The scenario passes, with this warning.
  "input-required-result-ignore-extra-params": ["sep-2322-ignore-unexpected-params"],

  // It wants three questions in one round. They are three server requests and nothing marks the last, so
  // they share a round only if they arrive within 10 ms.
  "input-required-result-multiple-input-requests": ["sep-2322-multiple-inputs-incomplete"],
};

async function fixtureEntry(t, transport, era) {
  if (transport === "http") return { url: await startHttpFixture(t, era).url() };
  return { command: process.execPath, args: [fixtureScript, "stdio", era] };
}

async function scoreGateway(t, folder, suite, transport, era) {
  const server = await fixtureEntry(t, transport, era);
  const gateway = startFor(t, ...gatewayCommand(folder, server, ["--http", "127.0.0.1:0"]));
  const excused = suite.era === "stateless" && era === "handshake" ? beyondHandshakeServers : {};

  const faults = await scoreServer(t, folder, suite, await gateway.url(), excused);
  const exitStatus = await gateway.stop();

  writeFileSync(path.join(folder, "gateway.log"), gateway.output);
  assert.equal(exitStatus, 0, `the gateway ended with ${exitStatus}:\n${gateway.output}`);
  assert.deepEqual(faults, []);
}

for (const suite of revisions) {
  for (const transport of ["stdio", "http"]) {
    for (const era of eras) {
      test(`${suite.revision} suite, ${era} fixture on ${transport}`, { timeout: 300_000 }, (t) =>
        inScratchFolder(t, (folder) => scoreGateway(t, folder, suite, transport, era)),
      );
    }
  }
}
