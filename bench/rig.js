// The scratch folder and the processes of one measurement.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** @import { ChildProcess } from "node:child_process" */

export async function freePort() {
  const server = net.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {net.AddressInfo} */ (server.address());
  await once(server.close(), "close");
  return port;
}

/** @param {number} port */
async function listening(port) {
  const socket = net.connect(port, "127.0.0.1");
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** @param {ChildProcess} child */
const running = (child) => (child.pid ?? 0) > 1 && child.exitCode === null && child.signalCode === null;

/** @param {ChildProcess} child */
async function stop(child) {
  if (!running(child)) return;
  const firmly = setTimeout(() => child.kill("SIGKILL"), 5000);
  child.kill("SIGTERM");
  await once(child, "exit");
  clearTimeout(firmly);
}

export class Rig {
  #folder = fs.mkdtempSync(path.join(os.tmpdir(), "bench-"));
  #log = fs.openSync(this.file("stderr.log"), "a");
  /** @type {ChildProcess[]} */
  #children = [];
  #env;

  /** @param {string} build The folder of mcp-gateway, bench-echo and bench-load. */
  constructor(build) {
    // Nothing of the user's reaches a relay: no config, no state, no proxy settings.
    this.#env = {
      PATH: [build, path.dirname(process.execPath), process.env.PATH, "/usr/sbin"].join(path.delimiter),
      HOME: this.#folder,
      XDG_STATE_HOME: this.#folder,
      XDG_RUNTIME_DIR: this.#folder,
    };
  }

  /**
   * The path of a scratch file, written first if there is content.
   * @param {string} name
   * @param {string} [content]
   */
  file(name, content) {
    const file = path.join(this.#folder, name);
    if (content !== undefined) fs.writeFileSync(file, content);
    return file;
  }

  /**
   * Starts a server and returns its process id once it listens.
   * @param {string[]} command
   * @param {number} port
   */
  async serve(command, port) {
    // Its stdin stays open: some servers take the end of it as the order to exit.
    const child = await this.#spawn(command, this.#log);
    const deadline = Date.now() + 15_000;
    while (!(await listening(port))) {
      if (!running(child) || Date.now() > deadline) throw new Error(`${command[0]} did not start listening`);
      await sleep(5);
    }
    return Number(child.pid);
  }

  /**
   * Runs a command to its end and returns its output.
   * @param {string[]} command
   */
  async run(command, input = "") {
    const child = await this.#spawn(command, "pipe");
    child.stdin?.on("error", () => {}).end(input); // The exit status tells more than EPIPE.
    const [output, [code, signal]] = await Promise.all([
      child.stdout && text(child.stdout),
      once(child, "exit"),
    ]);
    if (code !== 0) throw new Error(`${command.join(" ")} ended with ${signal ?? `status ${code}`}`);
    return output ?? "";
  }

  /**
   * Starts a command, and returns the first line of its answer to the input.
   * @param {string[]} command @param {string} input
   * @returns {Promise<string>}
   */
  async firstLine(command, input) {
    const child = await this.#spawn(command, "pipe");
    child.stdin?.write(input);
    for await (const line of createInterface(/** @type {NodeJS.ReadableStream} */ (child.stdout)))
      return line;
    throw new Error(`${command[0]} did not answer`);
  }

  logTail() {
    return fs.readFileSync(this.file("stderr.log"), "utf8").slice(-2000);
  }

  async close() {
    // Relays go before the servers behind them.
    for (const child of this.#children.toReversed()) await stop(child);
    fs.closeSync(this.#log);
    fs.rmSync(this.#folder, { recursive: true, force: true });
  }

  /** @param {string[]} command @param {"pipe" | number} stdout */
  async #spawn([program, ...args], stdout) {
    const child = spawn(program, args, {
      cwd: this.#folder,
      env: this.#env,
      stdio: ["pipe", stdout, this.#log],
    });
    await once(child, "spawn");
    this.#children.push(child);
    return child;
  }
}
