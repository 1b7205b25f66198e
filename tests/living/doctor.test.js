// `doctor` names the cause and the fix, and a serving gateway logs the same.
import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { test } from "node:test";

import { certificate } from "../http/setups.js";
import { addServer, opened } from "../stdio/shorthand.js";
import { remote } from "../support/http-server.js";
import { assertMatches } from "../support/peer.js";
import { program, Scene } from "../support/scene.js";

const script = (source) => ({ command: process.execPath, args: ["-e", source] });
const listenAt = (port) => `require("http").createServer().listen(${port}, "127.0.0.1")`;

const answeringWith = (status, headers, body) => async (scene) =>
  (await remote(scene, "s", { intercept: (_, response) => response.writeHead(status, headers).end(body) }))
    .entry;

async function heldPort(scene) {
  const holder = net.createServer().listen(0, "127.0.0.1");
  await once(holder, "listening");
  scene.atEnd(() => holder.close());
  return holder.address().port;
}

for (const [what, entryIn, diagnosis] of [
  [
    "speaks only HTTP",
    () => ({ ...script(listenAt(0)), start_timeout: "2s" }),
    /url = "http:\/\/127\.0\.0\.1:\d+\/mcp"/,
  ],
  [
    "finds its port held",
    async (scene) => script(listenAt(await heldPort(scene))),
    new RegExp(`process ${process.pid} \\(.*node.*\\), started \\d+ s ago, child of process ${process.ppid}`),
  ],
  [
    "is not on PATH",
    () => ({ command: "no-such-server" }),
    /no-such-server.*not on PATH.*servers\.s\.command/,
  ],
  ["is not executable", (scene) => ({ command: scene.write("server", "") }), /server.*(executable|denied)/],
  ["has no working folder", () => ({ ...addServer, cwd: "nowhere" }), /nowhere/],
  ["needs an unset variable", () => ({ ...addServer, env: { KEY: "${NOT_SET}" } }), /NOT_SET.*not set/],
  ["exits at start", () => script("process.exit(3)"), /exited with status 3/],
  ["never answers", () => ({ ...script("process.stdin.resume()"), start_timeout: "1s" }), /start_timeout/],
  ["is at another path", answeringWith(404), /404.*(path|\/mcp)/],
  ["is a web page", answeringWith(200, { "content-type": "text/html" }, "<html>"), /html.*(url|path)/i],
  ["wants a login", answeringWith(401, { "www-authenticate": "Bearer" }), /(401|login).*(headers|login)/],
  [
    "has a private authority",
    async (scene) => (await remote(scene, "s", { tls: certificate(scene).tls })).entry,
    /certificate.*ca_file/,
  ],
  [
    "has another name's certificate",
    async (scene) => {
      const { tls, files } = certificate(scene, "DNS:other.test");
      return { ...(await remote(scene, "s", { tls })).entry, ca_file: files.ca };
    },
    /certificate.*(mismatch|name)/,
  ],
  [
    "is asked for TLS and has none",
    async (scene) => ({ url: (await remote(scene, "s")).url.replace("http:", "https:") }),
    /http:\/\/|plain HTTP/,
  ],
  [
    "is not running",
    async (scene) => {
      const server = await remote(scene, "s");
      await server.stop();
      return server.entry;
    },
    /refused.*Start it/,
  ],
  [
    "is this gateway",
    (scene) => ({ command: program, args: ["--config", scene.configFile] }),
    /would start itself.*Remove servers\.s/,
  ],
]) {
  test(`a server that ${what} gets the same diagnosis from doctor and in the log`, async (t) => {
    const scene = new Scene(t);
    scene.configure({ servers: { s: await entryIn(scene), good: addServer } });
    const { status, stdout } = await scene.run(["doctor", "--json"]);
    assertMatches(JSON.parse(stdout).servers, [
      { name: "good", ok: true },
      { name: "s", ok: false, problem: diagnosis },
    ]);
    assert.equal(status, 1);
    const { gateway } = await opened(scene);
    await gateway.logs(diagnosis);
  });
}

test("the url that doctor prints for an HTTP-only server comes before its start timeout", async (t) => {
  const scene = new Scene(t);
  scene.configure({ servers: { s: { ...script(listenAt(0)), start_timeout: "1h" } } });
  assertMatches(await scene.run(["doctor"]), { status: 1, stdout: /url = "http:/ });
});

for (const [what, entry, warning] of [
  [
    "noise on stdout",
    { command: "sh", args: ["-c", 'echo Ready; exec "$0"', addServer.command] },
    /stdout.*Ready/,
  ],
  ["an allow pattern that matches nothing", { ...addServer, allow: ["ad", "add"] }, /"ad".*matches nothing/],
]) {
  test(`${what} is a warning, from doctor and in the log`, async (t) => {
    const scene = new Scene(t);
    scene.configure({ servers: { s: entry } });
    assertMatches(await scene.run(["doctor"]), { status: 0, stdout: warning });
    const { gateway, client } = await opened(scene);
    await client.toolNames();
    await gateway.logs(warning);
  });
}

test("the end of a dead server's stderr is shown, as plain text and without secrets", async (t) => {
  const scene = new Scene(t);
  const last = String.raw`printf '\033[2Jbad key %s' "$KEY"`;
  const args = ["-c", `{ seq 1000; ${last}; } >&2; exit 1`];
  scene.configure({ servers: { s: { command: "sh", args, env: { KEY: "${KEY}" } } } });
  const { stdout, stderr } = await scene.run(["doctor"], { env: { KEY: "a-long-secret-value" } });
  assert.match(stdout, /1000\n.*bad key/);
  assert.ok(stdout.split("\n").length < 50);
  for (const unwanted of ["a-long-secret-value", "\x1b"]) assert.ok(!(stdout + stderr).includes(unwanted));
});

test("doctor SERVER tries that one alone, even if it is lazy and cached", async (t) => {
  const scene = new Scene(t);
  const [one, other] = [scene.child("one"), scene.child("other")];
  scene.configure({ servers: { one: { ...one.entry, start: "lazy" }, other: other.entry } });
  for (const runs of [1, 2]) {
    assertMatches(await scene.run(["doctor", "one"]), { status: 0, stdout: /^ok +one: 2 tools[^\n]*\n$/ });
    assert.equal(one.instances.length, runs);
  }
  assert.deepEqual(other.instances, []);
  assertMatches(await scene.run(["doctor", "none"]), { status: 2, stderr: /"none"/ });
});
