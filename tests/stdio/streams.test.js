// The gateway's own standard streams: what kind they are, their end, and readers that fall behind.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { text } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { addServer, said, startWork } from "./shorthand.js";

const line = (id, method, params) => `${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`;
const initialize = line(0, "initialize", { protocolVersion: "2025-11-25", capabilities: {} });
const add = (a) => line(a, "tools/call", { name: "math__add", arguments: { a, b: 10 } });
const parse = (lines) =>
  lines
    .split("\n")
    .slice(0, -1)
    .map((each) => JSON.parse(each));
const replies = (lines) =>
  parse(lines)
    .filter(({ method }) => !method)
    .toSorted((a, b) => a.id - b.id);
const shell = (script) => ["bash", "-o", "pipefail", "-c", script];

function sceneWithMath(t) {
  const scene = new Scene(t);
  scene.configure({ servers: { math: addServer } });
  return scene;
}

test("one initialize, then the end of input, gets its reply and exit status 0", async (t) => {
  const { status, stdout } = await sceneWithMath(t).run([], { input: initialize });
  assertMatches(parse(stdout), [{ id: 0, result: { protocolVersion: "2025-11-25" } }]);
  assert.equal(status, 0);
});

// Node's own "pipe" is a pair of sockets.
for (const [kind, script] of [
  ["sockets", 'exec "$0"'],
  ["pipes", 'cat | "$0" | cat'],
  ["plain files", '"$0" <requests >replies && cat replies'],
  ["sockets, with stderr closed", 'exec "$0" 2>&-'],
]) {
  test(`all that came before the end of input is answered, on ${kind}`, async (t) => {
    const scene = sceneWithMath(t);
    const numbers = Array.from({ length: 2000 }, (_, at) => at + 1);
    // The last line lacks its line feed.
    const input = (
      initialize +
      line(undefined, "notifications/initialized") +
      numbers.map(add).join("")
    ).trimEnd();
    scene.write("requests", input);
    const { status, stdout } = await scene.run([], { input, through: shell(script) });
    assert.deepEqual(
      replies(stdout).slice(1).map(said),
      numbers.map((a) => String(a + 10)),
    );
    assert.equal(status, 0);
  });
}

for (const [kind, script] of [
  ["/dev/null", 'exec "$0" </dev/null'],
  ["closed", 'exec "$0" <&-'],
]) {
  test(`with stdin ${kind}, the gateway says nothing and exits 0`, async (t) => {
    assertMatches(await sceneWithMath(t).run([], { through: shell(script) }), { status: 0, stdout: "" });
  });
}

test("the streams are blocking again for the next program that has them", async (t) => {
  const scene = sceneWithMath(t);
  await scene.run([], {
    through: shell('cat | { "$0"; cat /proc/self/fdinfo/0 /proc/self/fdinfo/3 3>&1 >flags; } | cat'),
  });
  const flags = [...readFileSync(scene.path("flags"), "utf8").matchAll(/flags:\s*(\d+)/g)];
  assert.deepEqual(
    flags.map(([, octal]) => parseInt(octal, 8) & 0o4000),
    [0, 0],
  );
});

test("a call in flight at the end of input is waited for", async (t) => {
  const setting = await new Scene(t).simple();
  const { gateway, client, child } = setting;
  const { id, request } = await startWork(setting);
  await new Promise((resolve) => gateway.process.stdin.end(resolve));
  child.sends({ id: "still there?", method: "ping" });
  await child.expects({ id: "still there?" });

  child.answers(request, text("x".repeat(2_000_000)));
  assert.equal(said(await client.replyTo(id)).length, 2_000_000);
  assert.equal(await gateway.ended, 0);
  await child.ended;
});

test("a reply to a client that has gone is no crash", async (t) => {
  const setting = await new Scene(t).simple();
  const { gateway, child } = setting;
  const { request } = await startWork(setting);
  gateway.process.stdout.destroy();
  gateway.process.stdin.end();
  child.answers(request, text("for nobody"));
  assert.equal(await gateway.ended, 0);
});

test("a client that reads late loses no reply", async (t) => {
  const setting = await new Scene(t).simple();
  const { gateway, client, child } = setting;
  const calls = [];
  for (let count = 0; count < 20; ++count) calls.push(await startWork(setting));
  gateway.process.stdout.pause();
  for (const { request } of calls) child.answers(request, text("x".repeat(200_000)));
  child.sends({ id: "all read?", method: "ping" });
  await child.expects({ id: "all read?" });

  gateway.process.stdout.resume();
  for (const { id } of calls) assert.equal(said(await client.expects({ id })).length, 200_000);
});

for (const [what, neglect] of [
  ["nobody reads", (stderr) => stderr.pause()],
  ["was closed", (stderr) => stderr.destroy()],
]) {
  test(`a stderr that ${what} stalls neither calls nor the exit`, async (t) => {
    const setting = await new Scene(t).simple();
    const { gateway, client, child } = setting;
    neglect(gateway.process.stderr);
    const { id, request } = await startWork(setting);
    child.orders("stderr", `${"noise ".repeat(200)}\n`.repeat(3000));
    child.answers(request, text("done"));
    await client.expects({ id, result: text("done") });
    assert.equal(said(await client.call("s__echo")), "{}");

    gateway.process.stdin.end();
    await eventually("it has exited", () => gateway.process.exitCode !== null);
    gateway.process.stderr.resume();
    assert.equal(await gateway.ended, 0);
  });
}
