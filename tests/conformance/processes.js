// Starts and stops the programs that the conformance tests run.
import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";

// From the project's root, since the driver runs in a scratch folder.
const build = path.resolve(import.meta.dirname, "../..", process.env.MCP_GATEWAY_BUILD ?? "build");
const gatewayProgram = path.resolve(build, "mcp-gateway");

export const fixtureScript = path.join(import.meta.dirname, "fixture/main.js");

// Longer than the gateway may take to drain.
const patienceMs = 30_000;

// A child process, with all that it has printed.
export class Program {
  output = "";

  constructor(command, args, options) {
    this.child = spawn(command, args, options);
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.on("data", (chunk) => (this.output += chunk));
    }
    this.child.on("error", (error) => (this.output += `${error.message}\n`));
    // The exit status, or the name of the signal that ended it.
    this.ended = new Promise((resolve) => this.child.on("close", (code, signal) => resolve(code ?? signal)));
  }

  // The URL in its "listening on" line.
  url() {
    return new Promise((resolve, reject) => {
      const fail = (why) => reject(new Error(`${this.child.spawnfile} ${why}:\n${this.output}`));
      const look = () => {
        const found = /listening on (http:\/\/127\.0\.0\.1:\d+\/mcp)/.exec(this.output);
        if (found) resolve(found[1]);
      };
      look();
      this.child.stdout.on("data", look);
      this.child.stderr.on("data", look);
      this.ended.then((status) => fail(`ended with ${status} before it listened`));
      setTimeout(fail, patienceMs, "did not listen in time").unref();
    });
  }

  // Waits for an end that has been asked for, and forces one that does not come.
  async exitStatus() {
    const deadline = setTimeout(() => this.#signal("SIGKILL"), patienceMs);
    const status = await this.ended;
    clearTimeout(deadline);
    return status;
  }

  stop() {
    this.#signal("SIGTERM");
    return this.exitStatus();
  }

  #signal(name) {
    // A failed spawn has no id, and Node sends nothing to a child that it has reaped.
    if (this.child.pid > 1) this.child.kill(name);
  }
}

// Starts a program that ends with the test at the latest.
export function startFor(test, command, args, options) {
  const program = new Program(command, args, options);
  test.after(() => program.stop());
  return program;
}

export const startHttpFixture = (test, era) => startFor(test, process.execPath, [fixtureScript, "http", era]);

// Runs `work` with a new folder, which a failure leaves behind as evidence.
export async function inScratchFolder(test, work) {
  const folder = mkdtempSync(path.join(tmpdir(), "conformance-"));
  try {
    await work(folder);
  } catch (error) {
    test.diagnostic(`the config and the suite's results are kept in ${folder}`);
    throw error;
  }
  rmSync(folder, { recursive: true });
}

// The arguments for `Program` that start a gateway with one server, whose names stay as they are.
// Its config and state are in `folder`.
export function gatewayCommand(folder, server, args = []) {
  // For strings, booleans and arrays of them, JSON is TOML.
  const lines = Object.entries({ ...server, prefix: "", roots: true })
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`);
  const config = path.join(folder, "gateway.toml");
  // The suite leaves questions unanswered, and a drain would wait for the answers.
  writeFileSync(config, `http.drain = "100ms"\n[servers.conformance]\n${lines.join("")}`);

  const env = {
    ...process.env,
    MCP_GATEWAY_CONFIG: config,
    XDG_STATE_HOME: folder,
    XDG_RUNTIME_DIR: mkdtempSync(path.join(folder, "run-")),
    no_proxy: "localhost,127.0.0.1",
    NO_PROXY: "localhost,127.0.0.1",
  };
  return [gatewayProgram, ["serve", ...args], { cwd: folder, env }];
}
