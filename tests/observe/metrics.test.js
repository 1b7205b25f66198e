// The metrics of what servers cost, and of the gateway itself.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { addServer, opened, said, startWork } from "../stdio/shorthand.js";
import { text } from "../support/client.js";
import { exchange } from "../support/http-client.js";
import { anyPort, freePort, root, Scene } from "../support/scene.js";
import { tool } from "../support/server.js";

const measured = (t, options) => new Scene(t).simple({ ...options, config: { metrics: anyPort } });

async function scrape(gateway) {
  if (!gateway.metricsUrl) await gateway.metrics();
  return (await fetch(gateway.metricsUrl)).text();
}

test("the gateway's own time leaves out the server's", async (t) => {
  const setting = await measured(t);
  const { gateway, client, child } = setting;
  const { id, request } = await startWork(setting);
  setTimeout(() => child.answers(request, text("done")), 500);
  await client.replyTo(id);

  const whole = await gateway.metric("request_duration_seconds_sum", { tool: "work" });
  const own = await gateway.metric("overhead_seconds_sum", { server: "s" });
  assert.equal(await gateway.metric("overhead_seconds_count", { server: "s" }), 1);
  assert.ok(own > 0 && own <= whole - 0.49, `${own} s of ${whole} s`);
});

test("bytes are counted in each direction", async (t) => {
  const setting = await measured(t);
  const { gateway, client, child } = setting;
  const { id, request } = await startWork(setting, { arguments: { text: "x".repeat(10_000) } });
  child.answers(request, text("x".repeat(50_000)));
  await client.replyTo(id);
  for (const [direction, payload] of Object.entries({ request: 10_000, reply: 50_000 })) {
    const bytes = await gateway.metric("message_bytes_total", { server: "s", direction });
    assert.ok(bytes > payload && bytes < payload + 200, `${direction}: ${bytes}`);
  }
});

test("a server's start-up time runs until it has answered", async (t) => {
  const began = performance.now();
  const s = { command: "sh", args: ["-c", 'sleep 0.3; exec "$0"', addServer.command] };
  const { gateway, client } = await opened(new Scene(t), { servers: { s }, metrics: anyPort });
  await client.toolNames();
  const seconds = await gateway.metric("upstream_start_seconds", { server: "s" });
  assert.ok(seconds >= 0.3 && seconds < (performance.now() - began) / 1000, `${seconds} s`);
});

test("sessions are counted while they are open", async (t) => {
  const gateway = await new Scene(t).serveHttp({ servers: { math: addServer }, metrics: anyPort });
  const params = {
    protocolVersion: "2025-11-25",
    capabilities: {},
    clientInfo: { name: "test", version: "1" },
  };
  const initialize = {
    method: "POST",
    headers: { "content-type": "application/json", accept: "application/json, text/event-stream" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params }),
  };
  assert.equal(await gateway.metric("sessions"), 0);
  await exchange(gateway.url, initialize).done;
  const { headers } = await exchange(gateway.url, initialize).done;
  assert.equal(await gateway.metric("sessions"), 2);
  await exchange(gateway.url, { method: "DELETE", headers: { "mcp-session-id": headers["mcp-session-id"] } })
    .done;
  assert.equal(await gateway.metric("sessions"), 1);
});

test("reloads are counted, keep the other counts, and drop a removed server's gauges", async (t) => {
  const scene = new Scene(t);
  const { gateway, client } = await opened(scene, {
    servers: { math: addServer, old: addServer },
    metrics: anyPort,
  });
  await client.call("math__add", { a: 2, b: 3 });
  scene.configure({ servers: { math: addServer }, metrics: anyPort });
  await gateway.logs(/Reloaded/);
  scene.configure("nonsense");
  await gateway.logs(/stays as it was/);

  assert.equal(await gateway.metric("reloads_total", { result: "ok" }), 1);
  assert.equal(await gateway.metric("reloads_total", { result: "failed" }), 1);
  assert.equal(await gateway.metric("request_duration_seconds_count", { tool: "add" }), 1);
  assert.doesNotMatch(await scrape(gateway), /upstream_up\{server="old"/);
});

test("refusals are counted by rule, whatever the caller sent", async (t) => {
  const { gateway, client } = await measured(t, {
    server: { tools: [tool("echo", { inputSchema: { type: "object", properties: { n: {} } } }), tool("rm")] },
    entry: { deny: ["rm"], tools: { echo: { rate: "1/min", args: { n: { max: 5 } } } } },
  });
  await client.call("s__rm");
  for (const n of [6, 7, 1, 1, 1, 1]) await client.call("s__echo", { n });
  const refusals = (await gateway.metrics()).filter(({ name }) => name === "refusals_total");
  assert.deepEqual(
    refusals.map(({ server, rule, value }) => [server, rule.match(/deny|args\.n|rate/)?.[0], value]).sort(),
    [
      ["s", "args.n", 2],
      ["s", "deny", 1],
      ["s", "rate", 3],
    ],
  );
});

test("the gateway reports its version and its own process", async (t) => {
  const scene = new Scene(t);
  const began = Date.now() / 1000;
  const { gateway } = await opened(scene, { servers: { math: addServer }, metrics: anyPort });
  const [version] = (await scene.run(["--version"])).stdout.match(/\d+\.\d+\.\d+/);
  assert.equal(await gateway.metric("build_info", { version }), 1);

  const body = await scrape(gateway);
  const proc = (name) => `/proc/${gateway.process.pid}/${name}`;
  const resident = readFileSync(proc("status"), "utf8").match(/VmRSS:\s*(\d+)/)[1] * 1024;
  const descriptors = readdirSync(proc("fd")).length;
  const limit = Number(readFileSync(proc("limits"), "utf8").match(/Max open files\s*(\d+)/)[1]);
  const ranges = {
    cpu_seconds_total: [1e-4, 2 * (Date.now() / 1000 - began)],
    resident_memory_bytes: [resident / 2, resident * 2],
    open_fds: [descriptors - 3, descriptors + 3],
    max_fds: [limit, limit],
    start_time_seconds: [began - 2, Date.now() / 1000 + 1],
  };
  for (const [name, [least, most]] of Object.entries(ranges)) {
    const value = Number(body.match(new RegExp(`^process_${name}\\{slot="0"\\} (.*)`, "m"))?.[1]);
    assert.ok(value >= least && value <= most, `${name} is ${value}, not ${least} to ${most}`);
  }
});

test("the manual lists exactly the metrics that there are", async (t) => {
  const cluster = { redis: `redis://127.0.0.1:${await freePort()}`, secret: "the secret of this cluster" };
  const { gateway, client } = await new Scene(t).simple({
    entry: { deny: ["work"] },
    config: { metrics: anyPort, cluster },
  });
  await client.call("s__work");
  const served = [...(await scrape(gateway)).matchAll(/^# TYPE (?:mcp_gateway_)?(\w+) (\w+)/gm)];
  const manual = readFileSync(path.join(root, "docs/monitoring.md"), "utf8");
  const listed = [...manual.matchAll(/^\| `(\w+)` +\| (counter|gauge|histogram) /gm)];
  const lines = (matches) => matches.map(([, name, type]) => `${name} ${type}`).sort();
  assert.deepEqual(lines(listed), lines(served));
});

test("calls go on during a scrape of 5,000 busy tools", async (t) => {
  const tools = Array.from({ length: 5000 }, (_, n) => tool(`t${n}`));
  const { gateway, client } = await measured(t, {
    server: { tools, on: { "tools/call": () => ({ result: text("done") }) } },
  });
  for (let from = 0; from < tools.length; from += 100) {
    await Promise.all(tools.slice(from, from + 100).map(({ name }) => client.call(`s__${name}`)));
  }
  const url = (await gateway.logs(/Metrics are at (\S+)/))[1];

  // If the scrape held the loop, one call would wait for nearly all of it.
  let isAnswered = false;
  const response = fetch(url).finally(() => (isAnswered = true));
  const began = performance.now();
  let longest = 0;
  while (!isAnswered) {
    const sent = performance.now();
    assert.equal(said(await client.call("s__t0")), "done");
    longest = Math.max(longest, performance.now() - sent);
  }
  const took = performance.now() - began;
  assert.ok(longest < took / 2, `a call waited ${longest} ms of the scrape's ${took} ms`);
  assert.equal((await (await response).text()).match(/_count\{.*tool="t\d+"/g).length, tools.length);
});
