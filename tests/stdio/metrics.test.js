// /metrics, /healthz and /readyz beside a stdio gateway.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import net from "node:net";
import { test } from "node:test";

import { text } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { anyPort, Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { addServer, opened, said, startWork } from "./shorthand.js";

const measured = (t, { config, ...options } = {}) =>
  new Scene(t).simple({ ...options, config: { metrics: anyPort, ...config } });

async function get(gateway, path, options) {
  await gateway.metrics();
  return fetch(new URL(path, gateway.metricsUrl), options);
}

// The samples above zero, as { "label label": value }.
async function table(gateway, name, labels, only = () => true) {
  const samples = (await gateway.metrics()).filter(
    (sample) => sample.name === name && sample.value > 0 && only(sample),
  );
  return Object.fromEntries(
    samples.map((sample) => [labels.map((label) => sample[label]).join(" "), sample.value]),
  );
}

test("each way for a call to end has its outcome, under the server's own name for the tool", async (t) => {
  const setting = await measured(t, {
    server: { tools: [tool("echo"), tool("work"), tool("rm")] },
    entry: { deny: ["rm"], timeout: "1s" },
  });
  const { gateway, client, child } = setting;
  await client.call("s__echo");
  await client.call("s__echo");
  await client.call("s__rm");
  for (const ending of [
    { result: { ...text("no"), isError: true } },
    { error: { code: -32603, message: "no" } },
  ]) {
    const { id, request } = await startWork(setting);
    child.sends({ id: request.id, ...ending });
    await client.replyTo(id);
  }
  client.sends({ method: "notifications/cancelled", params: { requestId: (await startWork(setting)).id } });
  await client.call("s__work");

  assert.deepEqual(
    await table(gateway, "request_duration_seconds_count", ["method", "server", "tool", "outcome"]),
    {
      "tools/list   ok": 1,
      "tools/call s echo ok": 2,
      "tools/call s rm denied": 1,
      "tools/call s work tool_error": 1,
      "tools/call s work error": 1,
      "tools/call s work cancelled": 1,
      "tools/call s work timeout": 1,
    },
  );
  assert.deepEqual(await table(gateway, "errors_total", ["server", "cause"]), { "s timeout": 1 });
  assert.ok((await gateway.metric("request_duration_seconds_sum", { outcome: "timeout" })) >= 1);
  assert.equal(await gateway.metric("request_duration_seconds_bucket", { outcome: "timeout", le: "0.5" }), 0);
  assert.equal(await gateway.metric("requests_in_flight"), 0);
  assert.equal(await gateway.metric("upstream_up"), 1);
});

test("the histogram has 1, 2.5 and 5 steps from 100 µs to 500 s, and every series has a slot", async (t) => {
  const samples = await (await measured(t)).gateway.metrics();
  const steps = [-4, -3, -2, -1, 0, 1, 2].flatMap((power) =>
    [1, 2.5, 5].map((step) => String(Number(`${step}e${power}`))),
  );
  assert.deepEqual(
    samples.filter(({ name }) => name === "request_duration_seconds_bucket").map(({ le }) => le),
    [...steps, "+Inf"],
  );
  assert.deepEqual(
    samples.filter(({ slot }) => slot !== "0"),
    [],
  );
});

test("gauges and counters follow a crash and the return", async (t) => {
  const setting = await measured(t);
  const { gateway, client, server, child } = setting;
  await startWork(setting);
  await startWork(setting);
  assert.equal(await gateway.metric("requests_in_flight", { server: "s" }), 2);
  assert.deepEqual(await table(gateway, "upstream_instances", ["server", "state"]), { "s running": 1 });

  server.on = { initialize: () => "test" };
  child.orders("exit", 1);
  const successor = await server.started();
  const initialize = await successor.expects({ method: "initialize" });
  assert.equal(await gateway.metric("upstream_up"), 0);
  assert.equal(await gateway.metric("requests_in_flight"), 0);
  assert.deepEqual(await table(gateway, "upstream_instances", ["server", "state"]), { "s starting": 1 });
  assert.deepEqual(await table(gateway, "errors_total", ["server", "cause"]), { "s crash": 2 });
  assert.deepEqual(await table(gateway, "upstream_restarts_total", ["server", "reason"]), { "s crash": 1 });

  successor.answers(initialize, server.routine.initialize().result);
  await client.call("s__echo");
  assert.equal(await gateway.metric("upstream_up"), 1);
});

test("a server that cannot start is down, and the gateway is healthy and ready all the same", async (t) => {
  const servers = { dead: { command: "false" }, missing: { command: "no-such-command" }, math: addServer };
  const { gateway, client } = await opened(new Scene(t), { servers, metrics: anyPort });
  await client.toolNames();
  assert.deepEqual(await table(gateway, "upstream_up", ["server"]), { math: 1 });
  assert.deepEqual(Object.keys(await table(gateway, "upstream_restarts_total", ["server", "reason"])), [
    "dead start_failed",
    "missing start_failed",
  ]);
  for (const path of ["/healthz", "/readyz", "/readyz?verbose"])
    assert.equal((await get(gateway, path)).status, 200);
});

test("a gateway that is draining after the end of its input is healthy, but not ready", async (t) => {
  const setting = await measured(t);
  const { gateway, child } = setting;
  const { request } = await startWork(setting);
  gateway.process.stdin.end();
  await eventually(
    "it is not ready",
    async () => (await get(gateway, "/readyz")).status === 503,
    5000,
  ).finally(async () => {
    assert.equal((await get(gateway, "/healthz")).status, 200);
    child.answers(request, text("done"));
  });
  assert.equal(await gateway.ended, 0);
});

test("memory and CPU cover a child's whole tree, and CPU never falls", async (t) => {
  const scene = new Scene(t);
  const server = scene.child("s");
  const s = { command: "sh", args: ["-c", '"$@"; exit', "sh", server.entry.command, ...server.entry.args] };
  const { gateway, client } = await opened(scene, { servers: { s }, metrics: anyPort });
  await client.toolNames();
  // Node takes far more than the shell above it.
  assert.ok((await gateway.metric("upstream_memory_bytes", { server: "s" })) > 20e6);
  const cpu = await gateway.metric("upstream_cpu_seconds_total", { server: "s" });
  assert.ok(cpu > 0);

  (await server.started()).orders("exit", 1);
  await server.started();
  await client.call("s__echo");
  assert.ok((await gateway.metric("upstream_cpu_seconds_total", { server: "s" })) > cpu);
});

test("made-up tools, methods and paths add no series", async (t) => {
  const { gateway, client } = await measured(t);
  const invent = async (from, count) => {
    const numbers = Array.from({ length: count }, (_, at) => from + at);
    await Promise.all(
      numbers.flatMap((n) => [
        client.call(`s__made${n}`),
        client.call(`made${n}__echo`),
        client.request(`made/${n}`),
      ]),
    );
    for (const n of numbers.slice(0, 20)) assert.equal((await get(gateway, `/made${n}`)).status, 404);
    return gateway.metrics();
  };
  const before = await invent(0, 1);
  const after = await invent(1, 3400);
  assert.equal(after.length, before.length);
  assert.doesNotMatch(JSON.stringify(after), /made/);
});

const skip = spawnSync("promtool", ["--version"]).status !== 0 && "needs promtool";
test("promtool accepts the page, whatever the tools are called", { skip }, async (t) => {
  const tools = ["echo", 'quote"back\\slash\nline', "足し算", "\ud800", "nul\0", "x".repeat(500)].map(
    (name) => tool(name),
  );
  const { gateway, client } = await measured(t, {
    server: { tools, on: { "tools/call": () => ({ result: text("") }) } },
  });
  for (const name of await client.toolNames()) await client.call(name);
  const response = await get(gateway, "/metrics");
  assert.match(response.headers.get("content-type"), /^text\/plain; version=0\.0\.4/);
  const input = Buffer.from(await response.arrayBuffer());
  const { status, stdout, stderr } = spawnSync("promtool", ["check", "metrics"], { input, encoding: "utf8" });
  assert.deepEqual({ status, complaints: stdout + stderr }, { status: 0, complaints: "" });
});

test("a scraper that stalls or talks nonsense holds up nothing", async (t) => {
  const { gateway, client } = await measured(t);
  await gateway.metrics();
  const send = async (bytes) => {
    const socket = net.connect(new URL(gateway.metricsUrl).port, "127.0.0.1").on("error", () => {});
    t.after(() => socket.destroy());
    await new Promise((resolve) => socket.write(bytes, resolve));
    return socket;
  };
  await send("GET /metr");
  await send("\0\x01 nonsense\r\n\r\n");
  (await send("GET /metrics HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")).resetAndDestroy();
  assert.equal(said(await client.call("s__echo")), "{}");
  assert.equal(await gateway.metric("upstream_up"), 1);
  assert.equal((await get(gateway, "/metrics", { method: "POST" })).status, 405);
  assert.equal((await get(gateway, "/healthz", { method: "HEAD" })).status, 200);
});

test("a metrics port that is taken stops no call, and is used once it is free", async (t) => {
  const holder = net.createServer().listen(0, "127.0.0.1");
  await once(holder, "listening");
  t.after(() => holder.close());
  const listen = `127.0.0.1:${holder.address().port}`;
  const { gateway, client } = await opened(new Scene(t), {
    servers: { math: addServer },
    metrics: { listen },
  });
  assert.equal(said(await client.call("math__add", { a: 2, b: 3 })), "5");
  await gateway.logs(new RegExp(`warn.*${listen}`));

  holder.close();
  assert.equal(await gateway.metric("request_duration_seconds_count", { tool: "add" }), 1);
});

test("gateways of one user have different slots", async (t) => {
  const scene = new Scene(t);
  for (const slot of ["0", "1"]) {
    const { gateway } = await opened(scene, { servers: { math: addServer }, metrics: anyPort });
    assert.equal(await gateway.metric("upstream_up", { slot }), 1);
  }
});
