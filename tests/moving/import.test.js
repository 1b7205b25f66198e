// `import`: apps' entries become servers of gateway.toml, and nothing is lost without a word.
import assert from "node:assert/strict";
import { existsSync, statSync } from "node:fs";
import { test } from "node:test";

import { assertMatches } from "../support/peer.js";
import { Home } from "./home.js";

const cursor = ".cursor/mcp.json";
const vscode = ".config/Code/User/mcp.json";
const gemini = ".gemini/settings.json";

for (const [file, written, expected] of [
  [".claude.json", "${A:-b} $C ${1}", "${A:-b} $C $${1}"],
  [".config/Claude/claude_desktop_config.json", "${A}", "$${A}"],
  [cursor, "${env:A} ${userHome}${/}x ${workspaceFolder}", "${A} ${HOME}/x ${project}"],
  [vscode, "${input:my-id}", "${MY_ID}"],
  [gemini, "$A/${B}", "${A}/${B}"],
  [".codeium/windsurf/mcp_config.json", "${env:A} ${file:/a/b}", "${A} ${file:/a/b}"],
  [".gemini/config/mcp_config.json", "${A}", "$${A}"],
]) {
  test(`the variables of ${file} keep their meaning`, async (t) => {
    const home = new Home(t);
    home.save(file, {
      [file === vscode ? "servers" : "mcpServers"]: { s: { command: "x", args: [written] } },
    });
    await home.does("import");
    assert.equal(home.text("gateway.toml"), `[servers.s]\ncommand = "x"\nargs = ["${expected}"]\n`);
  });
}

test("Codex's fields become headers, time-outs and a profile", async (t) => {
  const home = new Home(t);
  home.write(
    ".codex/config.toml",
    `since = 2020-01-01\n[mcp_servers."my docs"]\nurl = "https://example.com/mcp"\nbearer_token_env_var = "T"
tool_timeout_sec = "1.5"\nenabled_tools = ["a", "b"]\ndisabled_tools = ["b"]\nrequired = true\n`,
  );
  assert.match(await home.does("import"), /"required" is not carried over/);
  assert.equal(
    home.text("gateway.toml"),
    `[servers.my-docs]\nurl = "https://example.com/mcp"\nheaders = { Authorization = "Bearer \${T}" }
timeout = "1500ms"\n\n[profiles.codex.servers.my-docs]\nallow = ["a", "b"]\ndeny = ["b"]\n`,
  );
});

test("comments, trailing commas and a byte order mark are read, and the config keeps its bytes", async (t) => {
  const home = new Home(t);
  const mine = '# Mine.\r\n[servers.old]\r\ncommand  =  "true"';
  home.configure(mine);
  home.write(vscode, '\uFEFF// "\n{"servers": {/* } */ "s": {"command": "x", "args": ["a//b,]\\"",],},},}');
  await home.does("import");
  assert.equal(
    home.text("gateway.toml"),
    `${mine}\r\n\r\n[servers.s]\r\ncommand = "x"\r\nargs = ["a//b,]\\""]\r\n`,
  );
});

test("identical entries merge, each app sees its own variant, and importing again changes nothing", async (t) => {
  const home = new Home(t);
  const [clock, one, two] = [home.server("clock", "now"), home.server("1", "a"), home.server("2", "b", "c")];
  home.save(".claude.json", { mcpServers: { clock, notes: one } });
  home.save(gemini, {
    mcpServers: { clock, notes: { ...two, excludeTools: ["c"] } },
    mcp: { excluded: ["clock"] },
  });
  await home.does("import");
  assert.deepEqual(await home.toolNames("--profile", "claude-code"), ["clock__now", "notes__a"]);
  assert.deepEqual(await home.toolNames("--profile", "gemini"), ["notes-gemini__b"]);

  const first = home.text("gateway.toml");
  assert.match(await home.does("import"), /Nothing changes/);
  assert.equal(home.text("gateway.toml"), first);
});

test("a project's server stays that project's, and a disabled one stays disabled", async (t) => {
  const home = new Home(t);
  home.save("shop/.cursor/mcp.json", {
    mcpServers: { db: home.server("db", "run"), off: { command: "bin/off", disabled: true } },
  });
  await home.does("import");
  assert.deepEqual(await home.toolNames(), ["db__run"]);
  assert.deepEqual(JSON.parse((await home.run(["tools", "--json"])).stdout).tools, []);
  assert.ok(home.text("gateway.toml").includes(`command = "${home.project}/bin/off"`));
});

test("another project's .mcp.json gives only the servers that were approved", async (t) => {
  const home = new Home(t);
  home.save("blog/.mcp.json", { mcpServers: { yes: { command: "a" }, no: { command: "b" } } });
  home.save(".claude.json", { projects: { [home.path("blog")]: { enabledMcpjsonServers: ["yes"] } } });
  assert.match(await home.does("import"), /"no" .* is left out: you have not approved it/);
  assert.equal(
    home.text("gateway.toml"),
    `[servers.yes]\ncommand = "a"\nprojects = ["${home.path("blog")}"]\n`,
  );
});

test("secrets reach the server through an owner-only file, and are never shown", async (t) => {
  const home = new Home(t);
  const server = home.child("s");
  const env = { DB_PW: 'hush1 "\\$x\n#', MODE: "fast" };
  const args = [...server.entry.args, "--api-key", "hush2", "pg://me:hush3@host/db"];
  const web = { url: "https://example.com/?k=hush4", headers: { "X-Id": "hush5" }, disabled: true };
  home.save(cursor, { mcpServers: { s: { ...server.entry, args, env }, web } });
  const printed = (await home.does("import")) + (await home.does("install", "cursor", "--replace"));
  assert.doesNotMatch(printed + home.text("gateway.toml"), /hush/);
  assert.match(home.text("gateway.toml"), /MODE = "fast"/);
  assert.equal(statSync(home.path("secrets.env")).mode & 0o777, 0o600);
  const { about } = await server.started();
  assertMatches(about.env, env);
  assert.deepEqual(about.args.slice(-3), args.slice(-3));
  assert.match(await home.does("import"), /Nothing changes/);
});

test("a password after -p and a secret default are moved too, and ports, packages and plain defaults stay", async (t) => {
  const home = new Home(t);
  const server = home.child("s");
  const stay = ["-p", "8080:80", "-p", "@scope/tool", "${MODE:-fast}"];
  const args = [...server.entry.args, ...stay, "-p", "hush1"];
  const env = { API_KEY: "${MY_KEY:-hush2}", OTHER: "${MY_TOKEN:-hush3}", AGAIN: "${MY_TOKEN:-hush4}" };
  home.save(".claude.json", { mcpServers: { s: { ...server.entry, args, env } } });
  assert.doesNotMatch((await home.does("import")) + home.text("gateway.toml"), /hush/);
  assert.ok(home.text("gateway.toml").includes(stay.map((each) => `"${each}"`).join(", ")));
  assert.match(await home.does("import"), /Nothing changes/);

  await home.run(["tools"], { env: { MY_KEY: "from the environment" } });
  const { about } = await server.started();
  assertMatches(about.env, { API_KEY: "from the environment", OTHER: "hush3", AGAIN: "hush4" });
  assert.equal(about.args.at(-1), "hush1");
});

test("OAuth settings are carried over, with the client's secret in the env file", async (t) => {
  const home = new Home(t);
  const oauth = { clientId: "me", clientSecret: "hush", scopes: "a b", callbackPort: 8080, audience: "x" };
  home.save(".claude.json", { mcpServers: { s: { url: "https://example.com/mcp", oauth } } });
  assert.match(await home.does("import"), /"oauth.audience" is not carried over/);
  assert.equal(
    home.text("gateway.toml").split("\n").at(-2),
    'oauth = { client_id = "me", client_secret = "${S_CLIENT_SECRET}", scopes = ["a", "b"], callback_port = 8080 }',
  );
  assert.equal(home.text("secrets.env"), 'S_CLIENT_SECRET="hush"\n');
});

test("an mcp-remote wrapper becomes a url, unless it has options that a url cannot take", async (t) => {
  const home = new Home(t);
  const args = ["-y", "mcp-remote@latest", "https://example.com/sse", "--header", "X-Team:${TEAM}"];
  const plain = { command: "npx", args, env: { TEAM: "red" } };
  const odd = { ...plain, args: [...args, "--ignore-tool", "drop"] };
  home.save(".config/Claude/claude_desktop_config.json", { mcpServers: { plain, odd } });
  assert.match(await home.does("import"), /stays behind mcp-remote/);
  assert.match(
    home.text("gateway.toml"),
    /^\[servers.plain\]\nurl = "https:\/\/example.com\/sse"\nheaders = { X-Team = "red" }\n\n\[servers.odd\]\ncommand/,
  );
});

test("the gateway itself and entries that cannot work are named, and the rest is taken", async (t) => {
  const home = new Home(t);
  home.save(cursor, {
    mcpServers: {
      me: { command: "/opt/mcp-gateway" },
      resident: { url: "http://localhost:8627/mcp" },
      pipe: { url: "unix:///run/x" },
      good: { command: "x" },
    },
  });
  assert.match(
    await home.does("import"),
    /"me" is the gateway.*\n.*"resident" is the gateway.*\n.*"pipe" is left out/,
  );
  assert.equal(home.text("gateway.toml"), '[servers.good]\ncommand = "x"\n');
});

test("a broken file is named with its line, and does not stop the others", async (t) => {
  const home = new Home(t);
  home.write(cursor, '{\n"mcpServers": {\n"a": oops\n}}');
  home.save(gemini, { mcpServers: { s: { command: "x" } } });
  assertMatches(await home.tries("import"), { status: 1, stderr: /mcp\.json:3: / });
  assert.equal(home.text("gateway.toml"), '[servers.s]\ncommand = "x"\n');
});

test("--dry-run shows what a named file would add, and writes nothing", async (t) => {
  const home = new Home(t);
  const file = home.save("other.json", { mcpServers: { s: { command: "x", env: { KEY: "hush" } } } });
  assert.match(await home.does("import", file, "--dry-run"), /^\+env = { KEY = "\${S_KEY}" }$/m);
  assert.deepEqual([existsSync(home.configFile), existsSync(home.path("secrets.env"))], [false, false]);
});
