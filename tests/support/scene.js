// The real gateway in a scratch folder, with scripted servers behind it. All of it ends with the test.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import net from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";

import { Client } from "./client.js";
import { Inbox } from "./inbox.js";
import { onLines } from "./peer.js";
import { Server } from "./server.js";

export const root = path.resolve(import.meta.dirname, "../..");
export const build = path.resolve(process.env.MCP_GATEWAY_BUILD ?? path.join(root, "build"));
export const program = path.join(build, "mcp-gateway");
const puppet = path.join(import.meta.dirname, "puppet.js");

// A TOML value. JSON's strings and numbers are TOML's too.
function inline(value) {
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  return typeof value === "object" ? `{ ${pairs(value).join(", ")} }` : JSON.stringify(value);
}

function pairs(table) {
  const present = Object.entries(table).filter(([, value]) => value !== undefined);
  return present.map(([key, value]) => `${JSON.stringify(key)} = ${inline(value)}`);
}

export const toml = (config) => `${pairs(config).join("\n")}\n`;

export class Gateway {
  stderr = "";
  log = new Inbox("the log");

  constructor(child) {
    this.process = child;
    this.ended = once(child, "close").then(([status, signal]) => status ?? signal);
    child.stdin?.on("error", () => {});
    onLines(child.stderr, (line) => {
      this.stderr += `${line}\n`;
      this.log.put(line);
    });
  }

  // Waits for a line, and returns the match.
  async logs(pattern) {
    return (await this.log.take((line) => pattern.test(line), String(pattern))).match(pattern);
  }

  // The samples of /metrics, each as { name, value, ...labels }. The config needs `metrics: anyPort`.
  async metrics() {
    this.metricsUrl ??= (await this.logs(/Metrics are at (\S+)/))[1];
    const body = await (await fetch(this.metricsUrl)).text();
    return [...body.matchAll(/^mcp_gateway_(\w+)\{(.*)\} (\S+)$/gm)].map(([, name, labels, value]) => ({
      ...Object.fromEntries(
        [...labels.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)].map(([, key, text]) => [key, text]),
      ),
      name,
      value: Number(value),
    }));
  }

  // The sum of the samples that have these labels.
  async metric(name, labels = {}) {
    const wanted = Object.entries({ ...labels, name });
    const samples = (await this.metrics()).filter((sample) =>
      wanted.every(([key, value]) => sample[key] === value),
    );
    return samples.reduce((sum, { value }) => sum + value, 0);
  }
}

export async function freePort() {
  const server = net.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

export const anyPort = { listen: "127.0.0.1:0" };

export class Scene {
  #gateways = [];
  #cleanUps = [];

  constructor(t) {
    this.folder = mkdtempSync(path.join(tmpdir(), "mcp-gateway-test-"));
    this.configFile = this.path("gateway.toml");
    this.env = { PATH: process.env.PATH, HOME: this.folder, MCP_GATEWAY_CONFIG: this.configFile };
    t.after(() => this.#end());
  }

  path(name) {
    return path.join(this.folder, name);
  }

  write(name, content, options) {
    mkdirSync(path.dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), content, options);
    return this.path(name);
  }

  // An object, or TOML text.
  configure(config) {
    this.write("gateway.toml", typeof config === "string" || Buffer.isBuffer(config) ? config : toml(config));
  }

  // Runs after the gateways have stopped.
  atEnd(cleanUp) {
    this.#cleanUps.push(cleanUp);
  }

  // A scripted server on stdio. Its `entry` goes in the config. Each instance has `about` (pid, env, cwd,
  // args), `ended`, and `orders(name, value)` for those of puppet.js.
  child(name, options) {
    const server = new Server(name, options);
    const listener = net.createServer((socket) => {
      socket.on("error", () => {});
      this.atEnd(() => socket.destroy());
      let instance;
      onLines(socket, (line) => {
        if (instance) return instance.receive(line);
        instance = Object.assign(
          server.connect((bytes) => socket.write(bytes)),
          {
            about: JSON.parse(line),
            ended: new Promise((resolve) => socket.on("close", resolve)),
            orders: (...order) => socket.write(`\0${JSON.stringify(order)}\n`),
          },
        );
      });
    });
    listener.listen(this.path(`${name}.socket`));
    this.atEnd(() => listener.close());
    server.entry = { command: process.execPath, args: [puppet, this.path(`${name}.socket`)] };
    return server;
  }

  // `options` are those of child_process.spawn. With `through`, that command runs the gateway.
  launch(args = [], { env, through = [], ...options } = {}) {
    const [command, ...rest] = [...through, program, ...args];
    const gateway = new Gateway(
      spawn(command, rest, { cwd: this.folder, env: { ...this.env, ...env }, ...options }),
    );
    this.#gateways.push(gateway);
    return gateway;
  }

  // Runs a command to its end.
  async run(args, { input = "", ...options } = {}) {
    const gateway = this.launch(args, options);
    let stdout = "";
    gateway.process.stdout.setEncoding("utf8").on("data", (text) => (stdout += text));
    gateway.process.stdin.end(input);
    return { status: await gateway.ended, stdout, stderr: gateway.stderr };
  }

  // A gateway on stdio, with a client that has not said anything yet.
  serve(config, { args = [], ...options } = {}) {
    if (config) this.configure(config);
    const gateway = this.launch(args, options);
    const client = new Client("the client", (bytes) => gateway.process.stdin.write(bytes));
    onLines(gateway.process.stdout, (line) => client.receive(line));
    return { gateway, client };
  }

  // A gateway on HTTP, once it listens at `gateway.url`.
  async serveHttp(config, { port = 0, ...options } = {}) {
    if (config) this.configure(config);
    const gateway = this.launch(["serve", "--http", `127.0.0.1:${port}`], options);
    gateway.url = (await gateway.logs(/listening on (\S+)/))[1];
    return gateway;
  }

  // The usual start: one scripted child "s" behind a stdio gateway, and a client that has opened.
  async simple({ server: serverOptions, entry, config, revision, capabilities } = {}) {
    const server = this.child("s", serverOptions);
    const { gateway, client } = this.serve({ servers: { s: { ...server.entry, ...entry } }, ...config });
    await client.open(revision, capabilities);
    await client.toolNames();
    return { gateway, client, server, child: await server.started() };
  }

  // Every test also checks that its gateways stop cleanly, and that no sanitizer has spoken.
  async #end() {
    const running = this.#gateways.filter(
      ({ process }) => process.exitCode === null && process.signalCode === null,
    );
    for (const gateway of running) {
      gateway.process.stdout?.resume();
      gateway.process.stderr.resume();
      gateway.process.kill("SIGTERM");
      gateway.process.kill("SIGINT"); // a second signal cuts a drain short
    }
    const killer = setTimeout(() => running.forEach((gateway) => gateway.process.kill("SIGKILL")), 15_000);
    const endings = await Promise.all(running.map((gateway) => gateway.ended));
    clearTimeout(killer);
    for (const cleanUp of this.#cleanUps) await cleanUp();
    rmSync(this.folder, { recursive: true, force: true });

    for (const { stderr } of this.#gateways)
      assert.doesNotMatch(stderr, /Sanitizer|runtime error:|Assertion/);
    running.forEach((gateway, at) => assert.equal(endings[at], 0, gateway.stderr.slice(-3000)));
    for (const { process } of this.#gateways) assert.ok(!["SIGSEGV", "SIGABRT"].includes(process.signalCode));
  }
}
