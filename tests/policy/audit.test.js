// The audit log: a line for each call and refusal, and no call without one.
import assert from "node:assert/strict";
import { mkdirSync, renameSync, rmdirSync, statSync, truncateSync } from "node:fs";
import { test } from "node:test";

import { entriesOf, said, startWork } from "../stdio/shorthand.js";
import { text } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { callsTo, clientEntry, records, recordsIn, refused, reload, signedIn, taking } from "./shorthand.js";

async function audited(t, { audit, ...options } = {}) {
  const scene = new Scene(t);
  const setting = await scene.simple({ config: { audit: { file: "audit.jsonl", ...audit } }, ...options });
  return { ...setting, scene, file: scene.path("audit.jsonl") };
}

const assertNumbered = (lines) => lines.forEach(({ seq }, at) => assert.equal(seq, at + 1));

test("each call and refusal has a numbered line, between a start and a stop", async (t) => {
  const setting = await audited(t, {
    server: { tools: [taking("echo", { v: {} }), tool("work"), tool("wipe")] },
    entry: { deny: ["wipe"], tools: { echo: { name: "say", rate: "1/h", args: { v: { matches: "p.*" } } } } },
  });
  const { gateway, client, child, file } = setting;
  await client.call("s__say", { v: "private" });
  const refusal = said(await client.call("s__say", { v: "other" }));
  await client.call("s__say", { v: "private" });
  await client.call("s__wipe");
  await client.call('made\n"up"');
  const failing = await startWork(setting);
  child.answers(failing.request, { ...text("no"), isError: true });
  await client.replyTo(failing.id);
  client.sends({ method: "notifications/cancelled", params: { requestId: (await startWork(setting)).id } });
  client.sends('{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"s__work","name":"s__wipe"}}');
  gateway.process.stdin.end();
  await gateway.ended;

  const lines = recordsIn(file);
  assertMatches(lines, [
    { event: "start" },
    { server: "s", tool: "echo", outcome: "ok", time: /^\d{4}-.*T.*Z$/, arguments: undefined },
    { tool: "echo", outcome: "denied", rule: "servers.s.tools.echo.args.v.matches" },
    { tool: "echo", outcome: "denied", rule: "servers.s.tools.echo.rate" },
    { tool: "wipe", outcome: "denied", rule: /servers\.s\.deny/ },
    { tool: /made.*up/s, outcome: "error" },
    { tool: "work", outcome: "tool_error" },
    { tool: "work", outcome: "cancelled" },
    { outcome: "denied", rule: /ambiguous/ },
    { event: "stop" },
  ]);
  assertNumbered(lines);
  assert.ok(lines[1].duration_ms > 0 && lines[1].request_bytes > 50 && lines[1].reply_bytes > 50);
  assert.ok(refusal.includes(lines[2].call));
  assert.doesNotMatch(JSON.stringify(lines), /private/);
  assert.equal(statSync(file).mode & 0o077, 0);
});

test("a call that is in flight at SIGTERM has its line before the stop", async (t) => {
  const setting = await audited(t);
  await startWork(setting);
  setting.gateway.process.kill("SIGTERM");
  await setting.gateway.ended;
  assertMatches(recordsIn(setting.file), [{ event: "start" }, { tool: "work" }, { event: "stop" }]);
});

test("with arguments = true a line has them, on one line and without the config's secrets", async (t) => {
  const scene = new Scene(t);
  const config = {
    servers: { s: { ...scene.child("s").entry, env: { KEY: "${KEY}" } } },
    clients: { ann: clientEntry("ann") },
    audit: { file: "audit.jsonl", arguments: true },
  };
  const gateway = await scene.serveHttp(config, { env: { KEY: "1234567890123" } });
  const ann = await signedIn(scene, gateway, "ann");
  for (const args of [{ a: [1, "b"] }, { key: "1234567890123" }, { number: 1234567890123 }]) {
    const params = { name: "s__echo", arguments: args };
    await ann.post(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }, null, 2)).done;
  }
  const lines = await records(scene.path("audit.jsonl"), 4);
  assertMatches(lines[1], { client: "ann", arguments: { a: [1, "b"] } });
  assert.doesNotMatch(JSON.stringify(lines), /1234567890123/);
});

test("a wrong token is a refusal, and has a line without the token", async (t) => {
  const scene = new Scene(t);
  const gateway = await scene.serveHttp({
    servers: entriesOf(scene.child("s")),
    clients: { ann: clientEntry("ann") },
    audit: { file: "audit.jsonl" },
  });
  const ann = await signedIn(scene, gateway, "ann");
  const call = { id: 1, method: "tools/call", params: { name: "s__echo" } };
  assert.equal((await ann.post(call, { authorization: "Bearer mistyped" }).done).status, 401);
  await ann.call("s__echo");
  const file = scene.path("audit.jsonl");
  await eventually("the call has its line", () => recordsIn(file).at(-1).outcome === "ok");
  assertMatches(recordsIn(file), [{ event: "start" }, { outcome: "denied" }, { outcome: "ok" }]);
  assert.doesNotMatch(JSON.stringify(recordsIn(file)), /mistyped/);
});

for (const [how, rotate] of [
  ["a rename", (file) => renameSync(file, `${file}.1`)],
  ["truncation", (file) => truncateSync(file)],
]) {
  test(`after rotation by ${how} the numbers go on in the new file`, async (t) => {
    const { client, file } = await audited(t);
    await client.call("s__echo");
    await records(file, 2);
    rotate(file);
    await client.call("s__echo");
    assertMatches(await records(file, 1), [{ seq: 3, tool: "echo" }]);
  });
}

test("while the file cannot be written calls are refused, and no line is lost", async (t) => {
  const { client, server, file } = await audited(t);
  renameSync(file, `${file}.1`);
  mkdirSync(file);
  let asked = 0;
  const isRefused = async () => (++asked, (await client.call("s__echo")).result.isError);
  await eventually("calls are refused", isRefused);
  const served = callsTo(server).length;
  assertMatches(await client.call("s__echo"), refused(/audit/));
  assert.equal(callsTo(server).length, served);

  rmdirSync(file);
  await eventually("calls are served", async () => !(await isRefused()));
  const lines = await records(file, asked + 1);
  assertNumbered([...recordsIn(`${file}.1`), ...lines]);
  assert.equal(lines.filter(({ outcome }) => outcome === "ok").length, callsTo(server).length);
});

test("with a file that cannot be opened, not even the first call goes through", async (t) => {
  const { gateway, client, server } = await audited(t, { audit: { file: "gateway.toml/audit.jsonl" } });
  assertMatches(await client.call("s__echo"), refused(/audit/));
  await gateway.logs(/audit log.*Not a directory/);
  assert.deepEqual(callsTo(server), []);
});

test("a reload moves the log to stderr", async (t) => {
  const { scene, gateway, client, server, file } = await audited(t);
  await reload(scene, gateway, { servers: entriesOf(server), audit: { file: "stderr" } });
  await client.call("s__echo");
  assertMatches(JSON.parse((await gateway.logs(/^\{.*"echo".*/))[0]), { outcome: "ok" });
  assertMatches(recordsIn(file), [{ event: "start" }, { event: "stop" }]);
});

test("the call command is on record too", async (t) => {
  const scene = new Scene(t);
  scene.configure({ servers: entriesOf(scene.child("s")), audit: { file: "audit.jsonl" } });
  await scene.run(["call", "s__echo"]);
  assertMatches(recordsIn(scene.path("audit.jsonl")), [{}, { tool: "echo" }, { event: "stop" }]);
});
