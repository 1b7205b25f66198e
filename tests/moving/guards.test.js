// An app's rules and hooks still hold for a tool under its new name, or `install` refuses.
import assert from "node:assert/strict";
import { test } from "node:test";

import { assertMatches } from "../support/peer.js";
import { toml } from "../support/scene.js";
import { Home } from "./home.js";

const settings = ".claude/settings.json";
const hooks = (event, ...matchers) => ({ [event]: matchers.map((matcher) => ({ matcher, hooks: [] })) });

function withPg(t, file = ".claude.json", more = {}) {
  const home = new Home(t);
  home.save(file, { mcpServers: { pg: home.server("pg", "read", "run", "drop.all") }, ...more });
  return home;
}

const hashedName = async (home) => (await home.toolNames()).find((name) => name.includes("drop"));

async function assertRefused(home, app, stderr) {
  assertMatches(await home.tries("install", app, "--replace"), { status: 1, stdout: "", stderr });
  assert.match(await home.does("uninstall", app), /changed nothing/);
}

test("Claude Code's permissions get the new names beside the old, also without --replace", async (t) => {
  const home = withPg(t);
  const permissions = {
    allow: ["Bash(ls)", "mcp__pg__re*"],
    ask: ["mcp__pg"],
    deny: ["mcp__pg__run", "mcp__pg__drop_all", "mcp__pgx__run", "mcp__*__read"],
  };
  home.save(settings, { permissions });
  assert.match(await home.moves("claude-code"), /^\+ +"mcp__gateway__pg__run",$/m);
  assert.deepEqual(home.json(settings).permissions, {
    allow: [...permissions.allow, "mcp__gateway__pg__re*"],
    ask: [...permissions.ask, "mcp__gateway__pg__*"],
    deny: [...permissions.deny, "mcp__gateway__pg__run", `mcp__gateway__${await hashedName(home)}`],
  });
  assert.match(await home.does("install", "claude-code"), /Nothing changes/);
});

test("a permission does not spread to another server that shares the prefix", async (t) => {
  const home = new Home(t);
  const [pg, shell] = [home.server("pg", "read"), home.server("shell", "exec")];
  home.save(".claude.json", { mcpServers: { pg } });
  home.configure({ servers: { pg, shell: { ...shell, prefix: "pg" } } });
  home.save(settings, { permissions: { allow: ["mcp__pg__*", "mcp__shell"] } });
  await home.does("install", "claude-code");
  assert.deepEqual(home.json(settings).permissions.allow.slice(2), ["mcp__gateway__pg__read"]);
});

test("hook matchers are widened, and narrowed again around later edits", async (t) => {
  const home = withPg(t);
  const matchers = ["Bash|mcp__pg__run", "Edit|^mcp__pg__r.*", "mcp__p._.read$", "mcp__.*", "*"];
  home.save(settings, { hooks: hooks("PreToolUse", ...matchers), permissions: { deny: ["mcp__pg"] } });
  await home.moves("claude-code", "--replace");
  const edited = home.json(settings);
  assert.deepEqual(
    edited.hooks,
    hooks(
      "PreToolUse",
      "Bash|mcp__pg__run|mcp__gateway__pg__run",
      "Edit|^mcp__pg__r.*|^mcp__gateway__pg__r.*",
      "mcp__p._.read$|^mcp__gateway__pg__read$",
      "mcp__.*",
      "*",
    ),
  );
  assert.match(await home.does("install", "claude-code"), /Nothing changes/);

  edited.hooks.PreToolUse.unshift({ matcher: "Read", hooks: [] });
  edited.permissions.deny.push("WebFetch");
  home.save(settings, edited);
  await home.does("uninstall", "claude-code");
  assert.deepEqual(home.json(settings), {
    hooks: hooks("PreToolUse", "Read", ...matchers),
    permissions: { deny: ["mcp__pg", "WebFetch"] },
  });
});

test("the rules and switches of other projects are carried too", async (t) => {
  const home = new Home(t);
  const blog = { mcpServers: { cms: home.server("cms", "wipe") }, disabledMcpServers: ["pg"] };
  home.save(".claude.json", {
    mcpServers: { pg: home.server("pg", "run") },
    projects: { [home.path("blog")]: blog },
  });
  home.save("blog/.claude/settings.local.json", { permissions: { ask: ["mcp__cms__wipe"] } });
  await home.moves("claude-code", "--replace");
  assert.deepEqual(home.json("blog/.claude/settings.local.json").permissions, {
    ask: ["mcp__cms__wipe", "mcp__gateway__cms__wipe"],
    deny: ["mcp__gateway__pg__*"],
  });
});

test("Codex's approval modes move to the gateway's tools", async (t) => {
  const home = new Home(t);
  const modes = { default_tools_approval_mode: "prompt", tools: { read: { approval_mode: "approve" } } };
  home.write(
    ".codex/config.toml",
    toml({ mcp_servers: { pg: { ...home.server("pg", "read", "run"), ...modes } } }),
  );
  await home.moves("codex", "--replace");
  assert.match(
    home.text(".codex/config.toml"),
    /pg__read = { approval_mode = "approve" }, pg__run = { approval_mode = "prompt" }/,
  );
});

test("Gemini's lists and hooks get each tool's new name", async (t) => {
  const file = ".gemini/settings.json";
  const tools = { exclude: ["run"], confirmationRequired: ["mcp_pg_*"], allowed: ["mcp_pg_read"] };
  const home = withPg(t, file, { tools, hooks: hooks("BeforeTool", "mcp_pg_.*") });
  await home.moves("gemini", "--replace");
  const [read, run, drop] = ["pg__read", "pg__run", await hashedName(home)].map(
    (name) => `mcp_gateway_${name}`,
  );
  assert.deepEqual(home.json(file).tools, {
    exclude: ["run", run],
    confirmationRequired: ["mcp_pg_*", read, run, drop],
    allowed: ["mcp_pg_read", read],
  });
  assert.deepEqual(home.json(file).hooks, hooks("BeforeTool", "mcp_pg_.*|mcp_gateway_pg__.*"));
});

test("Cursor's permissions get each tool's new name", async (t) => {
  const home = withPg(t, ".cursor/mcp.json");
  home.save("shop/.cursor/cli.json", { permissions: { deny: ["Mcp(pg:run)", "Mcp(*:read)"] } });
  await home.moves("cursor");
  assert.deepEqual(home.json("shop/.cursor/cli.json").permissions.deny.slice(2), [
    "Mcp(gateway:pg__run)",
    "Mcp(gateway:pg__read)",
  ]);
});

for (const [what, app, file, guard, mended] of [
  [
    "managed settings",
    "claude-code",
    ".claude/remote-settings.json",
    '{"permissions": {"deny": ["mcp__pg__run"]}}',
    '{"permissions": {"deny": ["mcp__pg__run", "mcp__gateway__pg__run"]}}',
  ],
  [
    "an agent's front matter",
    "claude-code",
    "shop/.claude/agents/a.md",
    "---\ndisallowedTools: mcp__pg__run\n---\n",
    "---\ndisallowedTools: mcp__pg__run, mcp__gateway__pg__run\n---\n",
  ],
  [
    "a hook's script",
    "claude-code",
    ".claude/hooks/a.sh",
    "grep mcp__pg__run",
    "grep -e mcp__pg__run -e mcp__gateway__pg__run",
  ],
  [
    "a Gemini policy",
    "gemini",
    ".gemini/policies/a.toml",
    toml({ rule: [{ mcpName: "pg", toolName: "run", decision: "deny" }] }),
    toml({ rule: ["mcp_pg_run", "mcp_gateway_pg__run"].map((toolName) => ({ toolName, decision: "deny" })) }),
  ],
]) {
  test(`a rule in ${what} stops the move until its author has added the new name`, async (t) => {
    const home = withPg(t, app === "gemini" ? ".gemini/settings.json" : undefined);
    home.write(file, guard);
    await home.does("import");
    await assertRefused(home, app, new RegExp(`${file}: .*pg__run`));
    home.write(file, mended);
    await home.does("install", app, "--replace");
  });
}

for (const [what, config, stderr] of [
  ["unknown tools", () => ({ servers: { pg: { command: "false" } } }), /"mcp__pg__run" .*are unknown/],
  [
    "search discovery",
    (pg) => ({ servers: { pg }, profiles: { "claude-code": { discovery: "search" } } }),
    /"mcp__pg__run" .*"search"/,
  ],
]) {
  test(`a deny rule and ${what} stop the move`, async (t) => {
    const home = withPg(t);
    home.configure(config(home.json(".claude.json").mcpServers.pg));
    home.save(settings, { permissions: { deny: ["mcp__pg__run"] } });
    await assertRefused(home, "claude-code", stderr);
  });
}

test("a filter that the profile lacks stops the move", async (t) => {
  const home = new Home(t);
  const pg = home.server("pg", "read", "run");
  home.configure({ servers: { pg } });
  home.save(".gemini/settings.json", { mcpServers: { pg: { ...pg, includeTools: ["read"] } } });
  await assertRefused(home, "gemini", /hides "run"/);
  await home.moves("gemini", "--replace");
  assert.deepEqual(home.json(".gemini/settings.json").mcpServers.gateway.args.slice(2), [
    "--profile",
    "gemini",
  ]);
});
