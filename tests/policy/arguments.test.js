// Rules for a tool's arguments. Cases are JSON text, so that each can have its own spelling.
import assert from "node:assert/strict";
import { mkdirSync, symlinkSync } from "node:fs";
import { test } from "node:test";

import { opened, said } from "../stdio/shorthand.js";
import { remote } from "../support/http-server.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { answering, callsTo, refused, taking, unknown } from "./shorthand.js";

const raw = String.raw;
const list = (items) => ({ type: "array", items });
const object = (properties) => ({ type: "object", properties });

const guarded = (scene, schema, args, more) =>
  scene.simple({
    server: { tools: [taking("t", schema, more)], on: answering },
    entry: { tools: { t: { args } } },
  });

function send(client, json) {
  client.sends(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"s__t","arguments":${json}}}`);
  return client.replyTo(1);
}

async function verdicts({ client, server }, good, bad) {
  const wrong = [];
  for (const json of [...good, ...bad]) {
    const before = callsTo(server).length;
    const reply = await send(client, json);
    const arrived = callsTo(server).length > before;
    if (arrived !== good.includes(json)) wrong.push(`${json} got ${reply.raw}`);
    else if (arrived) assert.ok(server.received.at(-1).raw.includes(json), `${json} arrives as it was sent`);
  }
  assert.deepEqual(wrong, []);
}

const asValue = (json) => `{"v":${json}}`;

// prettier-ignore
for (const [rule, schema, demand, good, bad] of [
  [{ one_of: ["dev", 2, true] }, {}, /one of "dev", 2, true/,
    ['"dev"', raw`"\u0064ev"`, "2", "2.0", "true"],
    ['"prod"', '"DEV"', '"dev "', raw`"dev\u0000"`, '"2"', '"true"', "1", "null", '["dev"]', "{}"]],
  [{ matches: "[a-z]+|x1" }, { type: "string" }, /\[a-z\]\+\|x1/,
    ['"abc"', '"x1"', raw`"\u0061"`],
    ['"abc1"', '"1abc"', raw`"abc\n"`, raw`"abc\nx1"`, '""', raw`"\ud800"`, "1", "null", '["abc"]']],
  [{ min: 1, max: 10 }, { type: "number" }, /at least 1/,
    ["1", "10", "1e1", "5.5", "100e-1"],
    ["0", "-1", "11", "1e2", "10.000001", "1e999", "1e99999", "1e-99999", '"5"', "true", "null", "[5]"]],
  [{ max: 2 ** 53 }, { type: "integer" }, /at most 9007199254740992/,
    ["9007199254740992"],
    ["9007199254740993", "18446744073709551617"]],
  [{ under: "/srv/docs" }, { type: "string" }, /under \/srv\/docs/,
    ['"/srv/docs"', '"/srv/docs/"', '"/srv/docs/a..b"', '"/srv//docs/./a"', raw`"\/srv\/docs\/a"`],
    ['"/srv"', '"/srv/docs-old/a"', '"/srv/docs/.."', '"/srv/docs/../keys"', raw`"/srv/docs/\u002e\u002e/keys"`,
      '"/srv/docs/%2e%2e/keys"', raw`"/srv/docs/..\\keys"`, raw`"/srv/docs/a\u0000"`, '"a"', '"~/a"', '""', "1"]],
  [{ one_of: ["a", "b"] }, list({ type: "string" }), /one of/,
    ['["a"]', '["b","a"]'],
    ['["a","c"]', '["c","a"]', '["a",null]', '[["a"]]', "[]", '"c"']],
  [{ n: { max: 3 } }, list(object({ n: {} })), /"v\.n".*at most 3/,
    ['[{"n":1},{"n":3,"other":9}]'],
    ['[{"n":1},{"n":4}]', '[{"n":1},{}]', '[{"n":1,"n":4}]', '[{"n":1,"N":4}]', "[1]", raw`"[{\"n\":1}]"`]],
  [{ n: { max: 3 } }, { anyOf: [object({ n: {} }), { type: "null" }] }, /at most 3/,
    ['{"n":3}'],
    ['{"n":4}', "null", '[{"n":1}]']],
]) {
  test(`${JSON.stringify(rule)} on ${JSON.stringify(schema)} admits only what meets it, and says how`, async (t) => {
    const setting = await guarded(new Scene(t), { v: schema }, { v: rule });
    await verdicts(setting, good.map(asValue), bad.map(asValue));
    assertMatches(await send(setting.client, asValue(bad[0])), refused(demand));
  });
}

test("a key that is missing, doubled or in another case fails closed", async (t) => {
  const setting = await guarded(new Scene(t), { kind: {} }, { kind: { one_of: ["ok"] } });
  await verdicts(
    setting,
    [raw`{"\u006bind":"ok"}`, '{"other":{"kind":"no"},"kind":"ok"}'],
    [
      ...["{}", "null", "[]", '"ok"', '{"KIND":"ok"}', '{"other":{"kind":"ok"}}'],
      ...["kind", "Kind", raw`\u006bind`, raw`\u212aind`].flatMap((key) => [
        `{"kind":"ok","${key}":"no"}`,
        `{"${key}":"no","kind":"ok"}`,
      ]),
    ],
  );
  assertMatches(await setting.client.request("tools/call", { name: "s__t" }), refused(/"kind"/));
  for (const key of ["arguments", "Arguments"]) {
    const params = `{"name":"s__t","arguments":{"kind":"ok"},"${key}":{"kind":"no"}}`;
    setting.client.sends(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${params}}`);
    await setting.client.expects({ error: {} });
  }
  assert.equal(callsTo(setting.server).length, 2);
});

test("under follows a local child's symlinks", async (t) => {
  const scene = new Scene(t);
  scene.write("docs/real/file", "");
  scene.write("keys/file", "");
  const links = { in: "real", out: "../keys", file: "../keys/file", dangling: "../keys/new", loop: "loop" };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, scene.path(`docs/${name}`));
  const setting = await guarded(scene, { v: list({}) }, { v: { under: "docs" } });
  const paths = (...names) => JSON.stringify({ v: names.map((name) => `${scene.path("docs")}/${name}`) });
  await verdicts(
    setting,
    [paths("real/file", "in/file", "in/new/deeper", "new")],
    [
      "out",
      "out/",
      "out/file",
      "out/new/deeper",
      "file",
      "dangling",
      "loop",
      "out/../keys",
      "new/../out",
    ].map((name) => paths("real/file", name)),
  );
});

test("under may name a folder that is itself a symlink", async (t) => {
  const scene = new Scene(t);
  mkdirSync(scene.path("volume"));
  symlinkSync("volume", scene.path("docs"));
  const { client } = await guarded(scene, { v: {} }, { v: { under: "docs" } });
  assert.equal(said(await client.call("s__t", { v: scene.path("docs/a") })), "t");
});

test("this machine's symlinks say nothing of a remote server's paths", async (t) => {
  const scene = new Scene(t);
  mkdirSync(scene.path("docs"));
  symlinkSync("..", scene.path("docs/out"));
  const { entry } = await remote(scene, "s", { tools: [taking("t", { v: {} })], on: answering });
  const tools = { t: { args: { v: { under: "docs" } } } };
  const { client } = await opened(scene, { servers: { s: { ...entry, tools } } });
  assert.equal(said(await client.call("s__t", { v: scene.path("docs/out/a") })), "t");
  assertMatches(await client.call("s__t", { v: scene.path("a") }), refused(/under/));
});

test("a fixed argument leaves the schema, and has its value whatever the client sends", async (t) => {
  const { client, server } = await guarded(
    new Scene(t),
    { owner: {}, repo: {}, options: object({ force: {}, depth: {} }) },
    { owner: { fixed: "acme" }, repo: { fixed: 7 }, options: { force: { fixed: false } } },
    { required: ["owner", "options", "repo"] },
  );
  assert.deepEqual((await client.request("tools/list")).result.tools[0].inputSchema, {
    ...object({ options: object({ depth: {} }) }),
    required: ["options"],
  });
  const fixed = { owner: "acme", repo: 7, options: { force: false } };
  await client.request("tools/call", { name: "s__t" });
  await send(client, raw`{"\u006fwner":"other","options":{"force":true,"depth":1}}`);
  for (const json of ['{"Owner":"other"}', '{"owner":"a","owner":"b"}', '{"options":"force"}'])
    assertMatches(await send(client, json), { result: { isError: true } });
  assert.deepEqual(
    callsTo(server).map((params) => params.arguments),
    [fixed, { ...fixed, options: { force: false, depth: 1 } }],
  );
});

test("a glob's rules and a tool's own all hold, and a rule on no argument hides its tool", async (t) => {
  const { gateway, client } = await new Scene(t).simple({
    server: { tools: [taking("t", { v: {} }), taking("other", { w: {} })], on: answering },
    entry: { tools: { "*": { args: { v: { min: 1 } } }, t: { args: { v: { max: 2 } } } } },
  });
  assert.deepEqual(await client.toolNames(), ["s__t"]);
  await gateway.logs(/s__other is hidden.*args\.v/);
  assertMatches(await client.call("s__other", { v: 1 }), unknown);
  assertMatches(await client.call("s__t", { v: 0 }), refused(/at least 1/));
  assertMatches(await client.call("s__t", { v: 3 }), refused(/at most 2/));
  assert.equal(said(await client.call("s__t", { v: 2 })), "t");
});

for (const [rule, complaint] of [
  [{ undr: "/srv" }, /undr.*under/s],
  [{}, /args\.v/],
  [{ matches: "(" }, /matches/],
  [{ one_of: [] }, /one_of/],
  [{ one_of: "dev" }, /one_of/],
  [{ min: "1" }, /min/],
  [{ under: "" }, /under/],
  [{ fixed: 1, max: 2 }, /fixed/],
]) {
  test(`the rule ${JSON.stringify(rule)} is refused by name`, async (t) => {
    const scene = new Scene(t);
    scene.configure({ servers: { s: { command: "true", tools: { t: { args: { v: rule } } } } } });
    assertMatches(await scene.run(["check"]), { status: 2, stderr: complaint });
  });
}

test("an unset variable in a rule stops the server, rather than widening the rule", async (t) => {
  const scene = new Scene(t);
  const server = scene.child("s", { tools: [taking("t", { v: {} })], on: answering });
  const tools = { t: { args: { v: { under: "${NOT_SET}/" } } } };
  const { gateway, client } = await opened(scene, { servers: { s: { ...server.entry, tools } } });
  await client.call("s__t", { v: "/a" });
  await gateway.logs(/NOT_SET/);
  assert.deepEqual(callsTo(server), []);
});
