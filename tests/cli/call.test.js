// `call`: one call, through the same rules.
import assert from "node:assert/strict";
import { test } from "node:test";

import { eras, stateless, text } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { build, Scene } from "../support/scene.js";

function withServer(t, { entry, ...options } = {}) {
  const scene = new Scene(t);
  const server = scene.child("s", options);
  scene.configure({ servers: { s: { ...server.entry, ...entry } } });
  return { scene, server };
}

const calls = (server) => server.received.filter(({ method }) => method === "tools/call");
const answering = (outcome) => ({ on: { "tools/call": outcome } });

test("add(2, 3) prints 5, whatever becomes of other servers", async (t) => {
  const scene = new Scene(t);
  const servers = {
    math: { command: `${build}/add-server` },
    mute: { command: "sleep", args: ["60"] },
    missing: { command: "no-such-command" },
  };
  scene.configure({ servers });
  assert.deepEqual(await scene.run(["call", "math__add", '{"a":2,"b":3}']), {
    status: 0,
    stdout: "5\n",
    stderr: "",
  });
});

for (const revision of eras) {
  test(`--json prints the result of a ${revision} server`, async (t) => {
    const { status, stdout } = await withServer(t, { revision }).scene.run(["call", "s__echo", "--json"]);
    assert.deepEqual(JSON.parse(stdout), {
      ...text("{}"),
      ...(revision === stateless && { resultType: "complete" }),
    });
    assert.equal(status, 0);
  });
}

test("arguments keep their digits, may span lines, and may come on stdin", async (t) => {
  const { scene, server } = withServer(t);
  const input = '{\r\n "n": 123456789012345678901234567890,\n "f": 1.10\n}\n';
  assert.equal((await scene.run(["call", "s__echo", input])).status, 0);
  assert.equal((await scene.run(["call", "s__echo", "-"], { input })).status, 0);
  const kept = /"n": 123456789012345678901234567890, +"f": 1\.10/;
  assertMatches(calls(server), [{ raw: kept }, { raw: kept }]);
});

test("arguments that are not one JSON object are wrong usage, and start nothing", async (t) => {
  const { scene, server } = withServer(t);
  for (const json of ["{a:2}", "[1]", "5", "null", "{},{}", '{},"name":"work"', "{}] [{}", '{"a":']) {
    assertMatches(await scene.run(["call", "s__echo", json]), {
      status: 2,
      stdout: "",
      stderr: /JSON object/,
    });
  }
  assert.deepEqual(server.instances, []);
});

test("a hidden tool fails as an unknown one does, and the server hears of neither", async (t) => {
  const { scene, server } = withServer(t, { entry: { deny: ["work"] } });
  for (const name of ["s__work", "s__none", "echo"]) {
    assertMatches(await scene.run(["call", name]), {
      status: 1,
      stdout: "",
      stderr: new RegExp(`Unknown tool: ${name}`),
    });
  }
  assert.deepEqual(calls(server), []);
});

const image = { type: "image", data: "AAAA", mimeType: "image/png" };
for (const [what, outcome, expected] of [
  [
    "several blocks",
    () => ({ result: { content: [...text("one\ntwo\n").content, image] } }),
    { status: 0, stdout: `one\ntwo\n${JSON.stringify(image)}\n` },
  ],
  [
    "only structured content",
    () => ({ result: { content: [], structuredContent: { n: 1 } } }),
    { status: 0, stdout: '{"n":1}\n' },
  ],
  [
    "a tool error",
    () => ({ result: { ...text("no such file"), isError: true } }),
    { status: 1, stdout: "no such file\n" },
  ],
  [
    "a protocol error",
    () => ({ error: { code: -32603, message: "broken" } }),
    { status: 1, stdout: "", stderr: /broken/ },
  ],
  [
    "a crash",
    (request, child) => void child.orders("exit", 9),
    { status: 1, stdout: /"s" exited with status 9/ },
  ],
  ["silence", () => {}, { status: 1, stdout: /servers\.s\.timeout/ }],
]) {
  test(`a call that ends in ${what} has status ${expected.status}`, async (t) => {
    const { scene } = withServer(t, { ...answering(outcome), entry: { timeout: "1s" } });
    assertMatches(await scene.run(["call", "s__work"]), expected);
  });
}

test("a call to a server that cannot start says why", async (t) => {
  const scene = new Scene(t);
  scene.configure({ servers: { s: { command: "sh", args: ["-c", "echo no licence >&2; exit 3"] } } });
  assertMatches(await scene.run(["call", "s__work"]), { status: 1, stderr: /"s".*status 3[^]*no licence/ });
});

test("Ctrl-C during a call leaves no child", async (t) => {
  const { scene, server } = withServer(t);
  const command = scene.launch(["call", "s__work"]);
  const child = await server.started();
  await child.expects({ method: "tools/call" });
  command.process.kill("SIGINT");
  assert.notEqual(await command.ended, 0);
  await child.ended;
});
