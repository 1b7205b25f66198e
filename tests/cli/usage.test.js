// The command line itself, and how every command finds its config.
import assert from "node:assert/strict";
import { test } from "node:test";

import { assertMatches } from "../support/peer.js";
import { Scene, toml } from "../support/scene.js";

const commands = [[], ["serve"], ["check"], ["tools"], ["call", "s__echo"], ["token", "ci"]];

test("help and the version go to stdout, and need no config", async (t) => {
  const scene = new Scene(t);
  assertMatches(await scene.run(["--version"]), {
    status: 0,
    stdout: /^mcp-gateway \d+\.\d+\.\d+\n$/,
    stderr: "",
  });
  assertMatches(await scene.run(["--help"]), {
    status: 0,
    stdout: /serve[^]*check[^]*tools[^]*call[^]*token/,
    stderr: "",
  });
  assertMatches(await scene.run(["call", "--help"]), { status: 0, stdout: /TOOL[^]*JSON/, stderr: "" });
});

for (const [args, stderr] of [
  [["chekc"], /chekc/],
  [["--bogus"], /--bogus/],
  [["check", "extra"], /extra/],
  [["check", "tools"], /tools/],
  [["--config"], /--config/],
  [["call"], /TOOL/],
  [["token"], /CLIENT/],
  [["serve", "--json"], /--json/],
  [["serve", "--http", "no port"], /no port/],
]) {
  test(`"${args.join(" ")}" is wrong usage`, async (t) => {
    const scene = new Scene(t);
    scene.configure({});
    assertMatches(await scene.run(args), { status: 2, stdout: "", stderr });
  });
}

test("every command refuses a missing or wrong config with status 2, and starts nothing", async (t) => {
  const scene = new Scene(t);
  for (const args of commands)
    assertMatches(await scene.run(args), { status: 2, stdout: "", stderr: /no config at .*gateway\.toml/ });
  const server = scene.child("s");
  scene.configure({ servers: { a: server.entry, s: { ...server.entry, alow: [] } } });
  for (const args of commands)
    assertMatches(await scene.run(args), { status: 2, stdout: "", stderr: /alow/ });
  assert.deepEqual(server.instances, []);
});

test("the config is --config, else $MCP_GATEWAY_CONFIG, else the user's, and never the working folder's", async (t) => {
  const scene = new Scene(t);
  const place = (file, name) => scene.write(file, toml({ servers: { [name]: { command: "true" } } }));
  const found = async (args, env) =>
    JSON.parse((await scene.run([...args, "--json"], { env })).stdout).servers;
  place("gateway.toml", "stranger");
  place("mcp-gateway/gateway.toml", "stranger");
  const unset = { MCP_GATEWAY_CONFIG: undefined };
  for (const env of [
    unset,
    { MCP_GATEWAY_CONFIG: "" },
    { ...unset, XDG_CONFIG_HOME: "" },
    { ...unset, XDG_CONFIG_HOME: "." },
  ])
    assertMatches(await scene.run(["check"], { env }), {
      status: 2,
      stderr: /\.config\/mcp-gateway\/gateway\.toml/,
    });

  place(".config/mcp-gateway/gateway.toml", "home");
  place("xdg/mcp-gateway/gateway.toml", "xdg");
  place("given.toml", "given");
  const all = { XDG_CONFIG_HOME: scene.path("xdg"), MCP_GATEWAY_CONFIG: place("named.toml", "named") };
  assert.deepEqual(await found(["check"], unset), ["home"]);
  assert.deepEqual(await found(["check"], { ...all, ...unset }), ["xdg"]);
  assert.deepEqual(await found(["check"], all), ["named"]);
  assert.deepEqual(await found(["check", "--config", "given.toml"], all), ["given"]);
  assert.deepEqual(await found(["--config", "given.toml", "check"], all), ["given"]);
});

test("a folder given as the config is a config error", async (t) => {
  const scene = new Scene(t);
  assertMatches(await scene.run(["check", "--config", scene.folder]), {
    status: 2,
    stderr: /directory|folder/,
  });
});

test("output that cannot be written is a failure", async (t) => {
  const scene = new Scene(t);
  scene.configure({});
  const through = ["sh", "-c", 'exec "$0" "$@" >/dev/full'];
  assertMatches(await scene.run(["check"], { through }), { status: 1, stderr: /stdout/ });
});
