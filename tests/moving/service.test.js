// `service`, with a stand-in for systemctl that only notes what it was asked.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { test } from "node:test";

import { assertMatches } from "../support/peer.js";
import { program } from "../support/scene.js";
import { Home } from "./home.js";

const unit = ".config/systemd/user/mcp-gateway.service";

function withSystemctl(t, status = 0) {
  const home = new Home(t);
  home.configure("");
  home.write("bin/systemctl", `#!/bin/sh\necho "$*" >> "$HOME/asked"\nexit ${status}\n`, { mode: 0o755 });
  home.env.PATH = home.path("bin");
  return home;
}

test("the unit requires a token, and quotes its paths", async (t) => {
  const home = withSystemctl(t);
  const lines = (await home.does("service", "print", "--config", home.write('a "5%" $b/g.toml', ""))).split(
    "\n",
  );
  const config = `${home.folder}/a \\"5%%\\" $$b/g.toml`;
  assert.ok(
    lines.includes(`ExecStart="${program}" --config "${config}" serve --http --require-token`),
    lines.join("\n"),
  );
  assert.ok(lines.includes("KillMode=mixed"));
});

test("install makes one client and starts the unit, and uninstall stops and removes it", async (t) => {
  const home = withSystemctl(t);
  assert.doesNotMatch(await home.does("service", "install"), /mcpgw_/);
  await home.does("service", "install");
  const digest = createHash("sha256").update(home.text(".local/state/mcp-gateway/clients/local.token"));
  assert.equal(home.text("gateway.toml"), `[clients.local]\ntoken_sha256 = "${digest.digest("hex")}"\n`);
  assert.equal(home.text(unit), await home.does("service", "print"));

  await home.does("service", "uninstall");
  assert.match(await home.does("service", "uninstall"), /not installed/);
  assert.ok(!existsSync(home.path(unit)));
  assert.equal(
    home
      .text("asked")
      .replaceAll(/--user | mcp-gateway.service/g, "")
      .replaceAll("\n", ", "),
    "daemon-reload, enable, restart, daemon-reload, enable, start, disable --now, daemon-reload, ",
  );
});

test("--dry-run changes nothing, and names the variables that a service would lack", async (t) => {
  const home = withSystemctl(t);
  home.configure({ servers: { s: { command: "x", args: ["${TEAM}"] } } });
  assert.match(await home.does("service", "install", "--dry-run"), /your shell's TEAM/);
  assert.deepEqual([existsSync(home.path(unit)), existsSync(home.path("asked"))], [false, false]);
  assert.doesNotMatch(home.text("gateway.toml"), /clients/);
});

test("a failure of systemctl is the command's", async (t) => {
  assertMatches(await withSystemctl(t, 1).tries("service", "install"), {
    status: 1,
    stderr: /`systemctl --user daemon-reload` failed/,
  });
});

test("a unit that the user wrote is left alone", async (t) => {
  const home = withSystemctl(t);
  home.write(unit, "[Unit]\n");
  for (const action of ["install", "uninstall"])
    assertMatches(await home.tries("service", action), { status: 1, stderr: /not written by this command/ });
  assert.equal(home.text(unit), "[Unit]\n");
});
