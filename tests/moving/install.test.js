// `install` and `uninstall`: one entry goes in, and every other byte stays.
import assert from "node:assert/strict";
import { existsSync, statSync } from "node:fs";
import { test } from "node:test";

import { assertMatches } from "../support/peer.js";
import { program } from "../support/scene.js";
import { Home } from "./home.js";

const cursor = ".cursor/mcp.json";
const codex = ".codex/config.toml";

for (const [app, file, key = "mcpServers"] of [
  ["claude-code", ".claude.json"],
  ["claude-desktop", ".config/Claude/claude_desktop_config.json"],
  ["cursor", cursor],
  ["vscode", ".config/Code/User/mcp.json", "servers"],
  ["gemini", ".gemini/settings.json"],
  ["windsurf", ".codeium/windsurf/mcp_config.json"],
  ["antigravity", ".gemini/config/mcp_config.json"],
]) {
  test(`${app}'s entries give way to one, and come back byte for byte`, async (t) => {
    const home = new Home(t);
    home.save(file, { [key]: { a: home.server("a", "x"), b: home.server("b", "y") }, theme: "dark" });
    const original = home.text(file);
    await home.moves(app, "--replace");
    assert.deepEqual(Object.keys(home.json(file)[key]), ["gateway"]);
    assertMatches(home.json(file)[key].gateway, { command: program, args: ["--config", home.configFile] });
    assert.equal(home.text(file).split("\n").at(-3), '  "theme": "dark"');
    assert.match(await home.does("install", app, "--replace"), /Nothing changes/);
    await home.does("uninstall", app);
    assert.equal(home.text(file), original);
    assert.match(await home.does("uninstall", app), /changed nothing/);
  });
}

test("the entry works from another folder with no environment, and lists from the cache", async (t) => {
  const home = new Home(t);
  home.env.XDG_STATE_HOME = home.path("state");
  const server = home.child("s");
  home.configure({ servers: { s: { command: "node", args: server.entry.args, cwd: "/", start: "lazy" } } });
  await home.does("install", "cursor");
  const { args, env } = home.json(cursor).mcpServers.gateway;
  home.env = {};
  const { client } = home.serve(undefined, { args, env, cwd: "/" });
  await client.open();
  assert.deepEqual(await client.toolNames(), ["s__echo", "s__work"]);
  assert.equal(server.instances.length, 1);
  assert.equal(env.PATH, process.env.PATH);
});

for (const [layout, before, after] of [
  ["one line", '{"mcpServers":{"a":{}}}', '{"mcpServers":{"a":{}, "gateway": {"url": "URL"}}}'],
  ["no text", "", '{\n  "mcpServers": {\n    "gateway": {\n      "url": "URL"\n    }\n  }\n}\n'],
  ["null", '{"mcpServers":null}', '{"mcpServers":{\n  "gateway": {\n    "url": "URL"\n  }\n}}'],
  [
    "comments, tabs and CRLF",
    '\uFEFF{\r\n\t"mcpServers": {\r\n\t\t"a": {} // mine\r\n\t},\r\n}',
    '\uFEFF{\r\n\t"mcpServers": {\r\n\t\t"a": {}, // mine\r\n\t\t"gateway": {\r\n\t\t\t"url": "URL"\r\n\t\t}\r\n\t},\r\n}',
  ],
]) {
  test(`a file with ${layout} keeps its layout`, async (t) => {
    const home = new Home(t);
    home.write(cursor, before);
    await home.does("install", "cursor", "--url", "https://example.com/mcp");
    assert.equal(home.text(cursor), after.replace("URL", "https://example.com/mcp"));
  });
}

for (const [layout, write] of [
  ["tables", (pairs) => `[mcp_servers.s]\n${pairs.join("\n")}\n[mcp_servers.s.env]\nA = "é"\n`],
  ["dotted keys", (pairs) => pairs.map((pair) => `mcp_servers.s.${pair}\n`).join("")],
  ["an inline table", (pairs) => `mcp_servers = { "é" = {}, s = { ${pairs.join(", ")} } } # all\n`],
]) {
  test(`Codex's ${layout} are replaced, and come back around later edits`, async (t) => {
    const home = new Home(t);
    const { command, args } = home.server("s", "x");
    const pairs = [
      `command = "${command}"`,
      `args = ${JSON.stringify(args, null, 1)}`,
      'env_vars = ["TEAM"]',
    ];
    home.write(codex, `# Mine.\nmodel = 'm'\n${write(pairs)}\n[tui] # too\nbell = true\n`);
    await home.moves("codex", "--replace");
    assert.match(home.text(codex), /^# Mine.\nmodel = 'm'\n[^]*\[tui\] # too\nbell = true\n/);
    assert.match(home.text(codex), /env_vars = \["TEAM"\]/);
    assert.doesNotMatch(home.text(codex), /puppet/);

    home.write(codex, home.text(codex).replace("bell = true", "bell = false"));
    await home.does("uninstall", "codex");
    assert.match(home.text(codex), /bell = false/);
    assert.doesNotMatch(home.text(codex), /gateway"|\.gateway/);
    assert.match(await home.does("import"), /"s" is the same as servers.s\./);
  });
}

test("--replace keeps what the gateway does not serve, and says why", async (t) => {
  const home = new Home(t);
  const mcpServers = {
    good: home.server("good", "x"),
    down: { command: "false" },
    edited: home.server("e", "y"),
  };
  home.save(cursor, { mcpServers });
  home.save("shop/.cursor/mcp.json", { mcpServers: { shared: home.server("shared", "z") } });
  await home.does("import");
  home.save(cursor, { mcpServers: { ...mcpServers, edited: { ...mcpServers.edited, env: { A: "1" } } } });
  assert.match(
    await home.does("install", "cursor", "--replace"),
    /"down" stays: .*did not come up.*\n.*"edited" stays: .*nothing identical.*\n.*"shared" .* stays: .*--scope project/,
  );
  assert.deepEqual(Object.keys(home.json(cursor).mcpServers), ["down", "edited", "gateway"]);
  await home.does("install", "cursor", "--replace", "--scope", "project");
  assert.deepEqual(Object.keys(home.json("shop/.cursor/mcp.json").mcpServers), ["gateway"]);
});

test("uninstall keeps what the app has written since, and a name that was used again", async (t) => {
  const home = new Home(t);
  const [a, b] = [home.server("a", "x"), home.server("b", "y")];
  home.save(".claude.json", { starts: 1, projects: { [home.project]: { mcpServers: { a, b } } } });
  await home.moves("claude-code", "--replace");
  const projects = { [home.project]: { mcpServers: { b: { command: "new" } } } };
  home.save(".claude.json", { ...home.json(".claude.json"), starts: 2, projects });
  assert.match(await home.does("uninstall", "claude-code"), /mcpServers\.b .* has changed since/);
  projects[home.project].mcpServers.a = a;
  assert.deepEqual(home.json(".claude.json"), { starts: 2, projects });
});

test("--dry-run writes nothing, and uninstall removes a file that install made", async (t) => {
  const home = new Home(t);
  home.configure("");
  assert.match(await home.does("install", "cursor", "--dry-run"), /^\+ +"gateway": {$/m);
  assert.ok(!existsSync(home.path(cursor)));
  await home.does("install", "cursor");
  await home.does("uninstall", "cursor", "--dry-run");
  assert.ok(existsSync(home.path(cursor)));
  await home.does("uninstall", "cursor");
  assert.ok(!existsSync(home.path(cursor)));
});

test("a resident gateway's entry gets a token with the app's profile, but not in a project's file", async (t) => {
  const home = new Home(t);
  home.save(cursor, { mcpServers: { s: { ...home.server("s", "a", "b"), disabledTools: ["b"] } } });
  await home.does("import");
  const url = ["--url", "http://127.0.0.1:8627/mcp"];
  assertMatches(await home.tries("install", "cursor", ...url), { status: 2, stderr: /needs a token/ });
  await home.does("token", "other");
  assert.doesNotMatch(await home.does("install", "cursor", ...url), /mcpgw_/);
  assert.match(await home.does("install", "cursor", ...url), /Nothing changes/);
  assert.equal(statSync(home.path(cursor)).mode & 0o077, 0);
  assert.match(home.text("gateway.toml"), /\[clients.cursor\]\n.*\nprofile = "cursor"\n$/);

  const reply = await fetch((await home.serveHttp()).url, {
    method: "POST",
    headers: { ...home.json(cursor).mcpServers.gateway.headers, "content-type": "application/json" },
    body: '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{}}}',
  });
  assert.equal(reply.status, 200);

  await home.does("install", "cursor", ...url, "--scope", "project");
  assert.deepEqual(home.json("shop/.cursor/mcp.json").mcpServers.gateway.headers, {
    Authorization: "Bearer ${env:MCP_GATEWAY_TOKEN}",
  });
});

test("another server that is named gateway is not overwritten", async (t) => {
  const home = new Home(t);
  home.configure("");
  home.save(cursor, { mcpServers: { gateway: { command: "docker" } } });
  assertMatches(await home.tries("install", "cursor"), { status: 1, stderr: /another server named/ });
  assert.deepEqual(home.json(cursor).mcpServers, { gateway: { command: "docker" } });
});

test("a record from a newer version is not acted on", async (t) => {
  const home = new Home(t);
  home.save(".local/state/mcp-gateway/installs/cursor/record.json", { version: 2 });
  assertMatches(await home.tries("uninstall", "cursor"), { status: 2, stderr: /newer mcp-gateway/ });
});
