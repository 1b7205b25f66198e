// `check`, and what a wrong config is told: the file, the line, the key, and what to do.
import assert from "node:assert/strict";
import { copyFileSync, symlinkSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { assertMatches } from "../support/peer.js";
import { build, root, Scene } from "../support/scene.js";

function check(t, config, args = [], options = {}) {
  const scene = new Scene(t);
  scene.configure(config);
  return scene.run(["check", ...args], options);
}

const server = '[servers.s]\ncommand = "true"\n';

test("a valid config is said to be so, and nothing starts", async (t) => {
  const scene = new Scene(t);
  const { entry, instances } = scene.child("s");
  scene.configure({ servers: { b: entry, a: entry } });
  assertMatches(await scene.run(["check"]), { status: 0, stdout: /valid.*2 servers/, stderr: "" });
  const { stdout } = await scene.run(["check", "--json"]);
  assert.deepEqual(JSON.parse(stdout), { file: scene.configFile, servers: ["a", "b"], problems: [] });
  assert.deepEqual(instances, []);
});

test("the shipped config is valid", async (t) => {
  const scene = new Scene(t);
  copyFileSync(path.join(root, "gateway.toml"), scene.configFile);
  symlinkSync(build, scene.path("build"));
  assertMatches(await scene.run(["check"], { cwd: "/" }), { status: 0, stderr: "" });
});

for (const [name, config] of [
  ["an empty file", ""],
  ["a byte order mark and CRLF", `\uFEFF${server.replaceAll("\n", "\r\n")}`],
  ["a disabled server whose command is missing", '[servers.s]\ncommand = "no-such-command"\nenabled = false'],
]) {
  test(`${name} is valid`, async (t) => assertMatches(await check(t, config), { status: 0, stderr: "" }));
}

// The fault is on the last line.
for (const [config, complaint] of [
  [`${server}alow = ["read_*"]`, /servers\.s\.alow.*"allow"/],
  [`${server}Deny = ["rm"]`, /servers\.s\.Deny.*"deny"/],
  [`${server}enabled = false\ndney = ["rm"]`, /servers\.s\.dney.*"deny"/],
  [`${server}prompts.alow = []`, /servers\.s\.prompts\.alow.*"allow"/],
  [`${server}[servers.s.resources]\ndenny = []`, /servers\.s\.resources\.denny.*"deny"/],
  ['[servers.s]\ncomand = "true"', /servers\.s\.comand.*"command"/],
  ["[server.s]", /server .*"servers"/],
  ["[mcpServers.s]", /mcpServers.*servers/],
  ['[limits]\nmesage = "1MiB"', /limits\.mesage.*"message"/],
  ['[metrics]\nlisen = "127.0.0.1:1"', /metrics\.lisen.*"listen"/],
  ['[log]\nlevl = "info"', /log\.levl.*"level"/],
  [`${server}[log]\nallow = []`, /log\.allow.*level/],
  [`${server}allow = "read_*"`, /servers\.s\.allow.*list of strings/],
  [`${server}args = ["--port", 80]`, /servers\.s\.args.*list of strings/],
  [`${server}env = { PORT = 80 }`, /servers\.s\.env\.PORT.*string/],
  [`${server}env = ["A=b"]`, /servers\.s\.env.*table/],
  [`${server}enabled = "false"`, /servers\.s\.enabled.*true or false/],
  [`${server}timeout = 30`, /servers\.s\.timeout.*"30s"/],
  [`${server}timeout = "-1s"`, /servers\.s\.timeout/],
  [`${server}timeout = "nans"`, /servers\.s\.timeout/],
  [`${server}timeout = "99999999999999999999h"`, /servers\.s\.timeout/],
  [`${server}start = "never"`, /servers\.s\.start.*"eager", "lazy"/],
  [`${server}prefix = "a.b"`, /servers\.s\.prefix/],
  [`${server}args = ["\${OPEN"]`, /servers\.s\.args.*\}/],
  [`${server}args = ["cut\\u0000short"]`, /servers\.s\.args/],
  ['[servers.s]\ncommand = ""', /servers\.s\.command.*empty/],
  ['[servers.s]\ncommand = ["npx", "x"]', /servers\.s\.command.*string/],
  ["[servers.s]", /servers\.s.*command or a url/],
  ['servers.a__b = { command = "true" }', /a__b.*name/],
  ['servers.a_ = { command = "true" }', /a_.*name/],
  ['servers."my files" = { command = "true" }', /my files.*name/],
  ["[[servers]]", /servers.*table/],
  ['[limits]\nmessage = "big"', /limits\.message.*MiB/],
  ["[limits]\nname_length = 3", /limits\.name_length/],
  ['[metrics]\nlisten = "127.0.0.1:99999"', /metrics\.listen.*HOST:PORT/],
  ["version = 2", /version.*1/],
  [`${server}command = "false"`, /not valid TOML/],
  [`${server}args = [unquoted]`, /not valid TOML/],
  ['{"mcpServers": {}}', /JSON/],
]) {
  const lines = config.split("\n");
  test(`${lines.at(-1)} is refused with its place`, async (t) => {
    const stderr = new RegExp(`gateway\\.toml:${lines.length}:.*${complaint.source}`);
    assertMatches(await check(t, config), { status: 2, stdout: "", stderr });
  });
}

for (const [name, bytes, stderr] of [
  ["UTF-16", Buffer.from(`\uFEFF${server}`, "utf16le"), /gateway\.toml.*UTF-8/],
  ["Latin-1", Buffer.from(`${server}instructions = "caf\xE9"`, "latin1"), /gateway\.toml:\d+.*utf-8/i],
]) {
  test(`a config in ${name} is refused`, async (t) =>
    assertMatches(await check(t, bytes), { status: 2, stderr }));
}

test("all that keeps servers from starting on this machine is reported at once, as a failure", async (t) => {
  const config = [
    '[servers.a]\ncommand = "no-such-command"',
    '[servers.b]\ncommand = "npx -y server"',
    '[servers.c]\ncommand = "true"\nenv = { T = "${UNSET}" }',
    '[servers.d]\ncommand = "true"\ncwd = "no-such-folder"',
    server,
  ].join("\n");
  const problems = [
    /gateway\.toml:1: .*"a".*"no-such-command" is not on PATH.*servers\.a\.command/,
    /gateway\.toml:3: .*"b".*servers\.b\.args/,
    /gateway\.toml:5: .*"c".*UNSET/,
    /gateway\.toml:8: .*"d".*servers\.d\.cwd/,
  ];
  const { status, stdout, stderr } = await check(t, config);
  assertMatches({ status, stdout, problems: stderr.trim().split("\n") }, { status: 1, stdout: "", problems });
  const report = await check(t, config, ["--json"]);
  assertMatches({ ...report, ...JSON.parse(report.stdout) }, { status: 1, problems });
});

test("no complaint repeats a secret", async (t) => {
  for (const config of [
    `${server}env = { TOKEN = hush-unquoted }`,
    `${server}env = { TOKEN = "hush-\${open" }`,
    '[servers.s]\ncommand = "server --token hush-in-command"',
    '[servers.s]\nurl = "127.0.0.1/mcp?key=hush-in-query"',
    `${server}env_file = "gateway.toml"\n# hush-in-file`,
  ]) {
    const { status, stderr } = await check(t, config);
    assert.notEqual(status, 0);
    assert.doesNotMatch(stderr, /hush/);
  }
});
