// `token`: a new client's token is shown once, and the config keeps only its digest.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { chmodSync, lstatSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { test } from "node:test";

import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";

const original = '# Mine.\n[servers.s]\ncommand   = "true"  # no line feed follows';
const sha256 = (token) => createHash("sha256").update(token).digest("hex");

function withConfig(t, config = original) {
  const scene = new Scene(t);
  scene.configure(config);
  return { scene, config: () => readFileSync(scene.configFile, "utf8") };
}

test("each client gets its own token, and the rest of the config keeps its bytes", async (t) => {
  const { scene, config } = withConfig(t);
  const first = await scene.run(["token", "ci"]);
  assertMatches(first, { status: 0, stdout: /^[\w-]{32,}\n$/ });
  const second = JSON.parse((await scene.run(["token", "laptop", "--json"])).stdout);
  assert.equal(second.client, "laptop");
  assert.notEqual(second.token, first.stdout.trim());
  assert.ok(!first.stderr.includes(first.stdout.trim()));

  const table = (name, token) => `\n[clients.${name}]\ntoken_sha256 = "${sha256(token)}"\n`;
  assert.equal(config(), `${original}\n${table("ci", first.stdout.trim())}${table("laptop", second.token)}`);
  assert.equal((await scene.run(["check"])).status, 0);
});

test("the token opens the HTTP front", async (t) => {
  const { scene } = withConfig(t, "");
  const token = (await scene.run(["token", "ci"])).stdout.trim();
  const { url } = await scene.serveHttp();
  const statusWith = async (bearer) => {
    const headers = {
      authorization: `Bearer ${bearer}`,
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
    };
    const params = { protocolVersion: "2025-11-25", capabilities: {} };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params });
    return (await fetch(url, { method: "POST", headers, body })).status;
  };
  assert.deepEqual([await statusWith(token), await statusWith(sha256(token))], [200, 401]);
});

test("--dry-run shows the change, and makes none", async (t) => {
  const { scene, config } = withConfig(t);
  assertMatches(await scene.run(["token", "ci", "--dry-run"]), { status: 0, stdout: /\[clients\.ci\]/ });
  assert.equal(config(), original);
});

test("--json prints JSON in a dry run too", async (t) => {
  const { stdout } = await withConfig(t).scene.run(["token", "ci", "--dry-run", "--json"]);
  assertMatches(JSON.parse(stdout), { client: "ci" });
});

test("the config keeps its permissions, its line ends and the link to it", async (t) => {
  const scene = new Scene(t);
  const target = scene.write("dotfiles/gateway.toml", original.replaceAll("\n", "\r\n"));
  chmodSync(target, 0o640);
  symlinkSync(target, scene.configFile);
  assert.equal((await scene.run(["token", "ci"])).status, 0);
  assert.ok(lstatSync(scene.configFile).isSymbolicLink());
  assert.equal(statSync(target).mode & 0o777, 0o640);
  assert.match(readFileSync(target, "utf8"), /^(.*\r\n)+\[clients\.ci\]\r\n.*\r\n$/);
});

test("tokens that are made at the same time are all kept", async (t) => {
  const { scene, config } = withConfig(t);
  const runs = await Promise.all([..."abcdefgh"].map((name) => scene.run(["token", name])));
  for (const { status, stdout } of runs)
    assert.ok(status === 0 && config().includes(sha256(stdout.trim())), config());
});

for (const [what, name, before, stderr] of [
  ["a client that exists", "ci", '[clients.ci]\ntoken = "${UNSET}"\n', /"ci" already/],
  ["a name that is no TOML key", "a]\n[b", original, /name/],
  ["a name with a dot", "a.b", original, /name/],
  ["clients in an inline table", "ci", "clients = {}\n", /inline table/],
]) {
  test(`${what} is refused, and the config stays as it is`, async (t) => {
    const { scene, config } = withConfig(t, before);
    assertMatches(await scene.run(["token", name]), { status: 2, stdout: "", stderr });
    assert.equal(config(), before);
  });
}
