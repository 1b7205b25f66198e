// Whole jobs at the usual size and at ten times that. Time and memory should grow no faster than the job.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import http from "node:http";
import { text } from "node:stream/consumers";

import { freePort } from "./rig.js";

/**
 * @import { Case, Contender } from "./cases.js"
 *
 * @typedef {object} Job
 * @property {number} servers
 * @property {number} tools Of each server.
 * @property {number} clients Each has a token and a session of its own, and calls one tool.
 * @property {string} argument
 * @property {boolean} [lists] Whether each client lists the tools too.
 */

class Client {
  /** @type {Record<string, string>} */
  #headers;

  /** @param {number} port @param {http.Agent} agent @param {string} token */
  constructor(port, agent, token) {
    this.options = { host: "127.0.0.1", port, path: "/mcp", method: "POST", agent };
    this.#headers = {
      "content-type": "application/json",
      accept: "application/json",
      authorization: `Bearer ${token}`,
    };
  }

  /** @param {string} method @param {object} params @returns {Promise<any>} */
  async request(method, params = {}) {
    /** @type {http.IncomingMessage} */
    const response = await new Promise((resolve, reject) =>
      http
        .request({ ...this.options, headers: this.#headers }, resolve)
        .on("error", reject)
        .end(JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })),
    );
    this.#headers["mcp-session-id"] ??= String(response.headers["mcp-session-id"]);
    return JSON.parse(await text(response)).result;
  }
}

/** From exec, with nothing cached, to the last reply. @param {Job} job @returns {Contender} */
const doing =
  ({ servers, tools, clients, argument, lists }) =>
  async (rig) => {
    const [port, metricsPort] = [await freePort(), await freePort()];
    const names = Array.from({ length: servers }, (_, number) => `s${number}`);
    const tokens = Array.from({ length: clients + 1 }, (_, number) => `token-of-client-${number}`);
    const config = [
      `[metrics]\nlisten = "127.0.0.1:${metricsPort}"\n[limits]\nfirst_list_wait = "1m"\n[log]\nlevel = "error"`,
      // All call the first. Each could have a child of its own of the others.
      ...names.map(
        (name, at) =>
          `[servers.${name}]\ncommand = "bench-echo"\nargs = ["--tools=${tools}"]\nenv.N = "${at}"\nisolation = "${at ? "client" : "shared"}"`,
      ),
      ...tokens.map((token, number) => `[clients.c${number}]\ntoken = "${token}"`),
    ];
    const command = [
      "mcp-gateway",
      "serve",
      "--http",
      `${port}`,
      "--config",
      rig.file("gateway.toml", config.join("\n")),
    ];
    const pid = await rig.serve(command, port);

    const agent = new http.Agent({ keepAlive: true });
    /** @param {string} token @param {boolean} withList */
    async function visit(token, withList) {
      const client = new Client(port, agent, token);
      await client.request("initialize", { protocolVersion: "2025-11-25", capabilities: {} });
      const { content } = await client.request("tools/call", {
        name: "s0__echo",
        arguments: { text: argument },
      });
      assert.ok(content[0].text === argument);
      if (withList) assert.equal((await client.request("tools/list")).tools.length, servers * tools);
    }
    await visit(String(tokens.pop()), true);
    const lane = async () => {
      for (let token; (token = tokens.pop());) await visit(token, Boolean(lists));
    };
    await Promise.all(Array.from({ length: 16 }, lane));
    agent.destroy();

    const peakKB = readFileSync(`/proc/${pid}/status`, "utf8").match(/VmHWM:\s+(\d+)/)?.[1];
    const metrics = await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
    const seconds = metrics.match(/^process_cpu_seconds_total\S* (\S+)/m)?.[1];
    return { cpuMs: Number(seconds) * 1000, peakMB: Number(peakKB) / 1024 };
  };

/** @param {string} name @param {(scale: number) => Partial<Job>} sized @returns {Case} */
function tenfold(name, sized) {
  /** @param {number} scale */
  const job = (scale) => doing({ servers: 1, tools: 10, clients: 0, argument: "hello", ...sized(scale) });
  // The eleventh is for the noise.
  return {
    name,
    contenders: { "gateway, a tenth": job(1), gateway: job(10) },
    ratios: { cpuMs: 11, peakMB: 11 },
    rounds: 3,
  };
}

export const growthCases = [
  tenfold("200 servers with 20,000 tools", (scale) => ({ servers: 20 * scale, tools: 100 })),
  tenfold("20,000 tools of one server", (scale) => ({ tools: 2000 * scale })),
  tenfold("10,000 clients", (scale) => ({ clients: 1000 * scale, lists: true })),
  tenfold("10,000 clients of 200 servers", (scale) => ({
    servers: 20 * scale,
    tools: 100,
    clients: 1000 * scale,
  })),
  tenfold("60 MB each way", (scale) => ({ argument: "x".repeat(6_000_000 * scale) })),
];
