// `tools`: the merged list, for a person or a script.
import assert from "node:assert/strict";
import { test } from "node:test";

import { eras } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";

const read = tool("read", { description: "\nRead a file.\nAt length." });

function withFiles(t, { entry, server: options, servers, limits } = {}) {
  const scene = new Scene(t);
  const server = scene.child("files", { tools: [read, tool("write"), tool("rm")], ...options });
  const files = { ...server.entry, allow: ["r*"], deny: ["rm"], ...entry };
  scene.configure({ servers: { files, ...servers }, limits });
  return { scene, server };
}

test("each tool that the rules leave gets a line, and the server is stopped afterwards", async (t) => {
  const { scene, server } = withFiles(t);
  assert.deepEqual(await scene.run(["tools"]), {
    status: 0,
    stdout: "files__read\tRead a file.\n",
    stderr: "files: 1 tool, 97 bytes, about 24 tokens\n",
  });
  await (
    await server.started()
  ).ended;
});

for (const revision of eras) {
  test(`--json prints a tools/list result, from a ${revision} server`, async (t) => {
    const { status, stdout } = await withFiles(t, { server: { revision } }).scene.run(["tools", "--json"]);
    assert.deepEqual(JSON.parse(stdout), { tools: [{ ...read, name: "files__read" }] });
    assert.equal(status, 0);
  });
}

test("--all adds the hidden tools, with the rule that hides each", async (t) => {
  const { scene } = withFiles(t);
  const rules = [/servers\.files\.allow/, /servers\.files\.deny.*rm/];
  assertMatches(
    (await scene.run(["tools", "--all"])).stdout
      .trim()
      .split("\n")
      .map((line) => line.split("\t")),
    [
      ["files__read", "Read a file."],
      ["files__write", rules[0]],
      ["files__rm", rules[1]],
    ],
  );
  assertMatches(JSON.parse((await scene.run(["tools", "--all", "--json"])).stdout), {
    tools: [{ name: "files__read" }],
    hidden: [
      { name: "files__write", rule: rules[0] },
      { name: "files__rm", rule: rules[1] },
    ],
  });
});

for (const start of ["eager", "lazy"]) {
  test(`the list of a server with start = "${start}" is today's, and not the cache's`, async (t) => {
    const { scene, server } = withFiles(t, { entry: { start } });
    await scene.run(["tools"]);
    server.tools = [tool("renamed"), tool("rm")];
    assertMatches(await scene.run(["tools"]), { status: 0, stdout: "files__renamed\t\n" });
  });
}

test("a person waits for a slow server longer than a client would", async (t) => {
  const { scene } = withFiles(t, { limits: { first_list_wait: "1ms" } });
  assertMatches(await scene.run(["tools"]), { status: 0, stdout: /files__read/ });
});

for (const [what, broken, stderr] of [
  ["is missing", () => ({ command: "no-such-command" }), /"broken".*not on PATH/],
  [
    "exits",
    () => ({ command: "sh", args: ["-c", "echo no licence >&2; exit 3"] }),
    /"broken".*status 3[^]*no licence/,
  ],
  [
    "never answers",
    () => ({ command: "sleep", args: ["60"], start_timeout: "200ms" }),
    /"broken".*start_timeout/,
  ],
  [
    "cannot list",
    (scene) =>
      scene.child("b", { on: { "tools/list": () => ({ error: { code: -32603, message: "no database" } }) } })
        .entry,
    /"broken".*no database/,
  ],
]) {
  test(`a server that ${what} is named with its cause, and the others are listed`, async (t) => {
    const scene = new Scene(t);
    scene.configure({ servers: { broken: broken(scene), good: scene.child("good").entry } });
    assertMatches(await scene.run(["tools"]), { status: 1, stdout: "good__echo\t\ngood__work\t\n", stderr });
  });
}

test("a pattern that matches no tool is pointed out", async (t) => {
  const { scene } = withFiles(t, { entry: { deny: ["remove"] } });
  assertMatches(await scene.run(["tools"]), { status: 0, stderr: /"remove" in servers\.files\.deny/ });
});

test("a description cannot drive the terminal", async (t) => {
  const tools = [tool("read", { description: "\x1b[2J\u009b31m\tloud" }), tool("rm")];
  const { stdout } = await withFiles(t, { server: { tools } }).scene.run(["tools"]);
  assert.match(stdout, /^files__read\t[ -~]*loud\n$/);
});
