// Lines that are odd or bad, from the client or a child. Each gets a clear error, and other calls go on.
import assert from "node:assert/strict";
import { test } from "node:test";

import { text } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { lostCall, receivedBy, said, startWork } from "./shorthand.js";

const smallMessages = { config: { limits: { message: "64KiB" } } };
const bytes = (latin1) => Buffer.from(latin1, "latin1");
const nested = `${"[".repeat(5000)}${"]".repeat(5000)}`;
const oversize = `"${"x".repeat(300_000)}"`;
const callWith = (value) =>
  `{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"s__work","arguments":{"v":${value}}}}`;
const replyWith = (id, value) => `{"jsonrpc":"2.0","id":${id},"result":{"content":[],"v":${value}}}`;

test("a bad line from the client gets an error, and reaches no server", async (t) => {
  const setting = await new Scene(t).simple(smallMessages);
  const { client, child } = setting;
  const pending = await startWork(setting);
  const unparsable = { code: -32700, message: /not valid JSON/ };
  const invalid = { code: -32600 };
  for (const [name, line, id, error] of [
    ["words", "hello", null, unparsable],
    ["half an object", "{oops", null, unparsable],
    ["a cut-off request", callWith("1").slice(0, -3), 9, unparsable],
    ["text after the request", `${callWith("1")} x`, 9, unparsable],
    ["two requests on a line", callWith("1").repeat(2), 9, unparsable],
    ...[
      "tru",
      "nul",
      "NaN",
      "01",
      "1.",
      "-",
      "[1,]",
      "[1 2]",
      '{"a"}',
      '"\\x"',
      '"\\u12"',
      '"\t"',
      '"\0"',
    ].map((value) => [`the value ${JSON.stringify(value)}`, callWith(value), 9, unparsable]),
    ["invalid UTF-8", bytes(callWith('"\xB0\xA1"')), 9, { code: -32700, message: /UTF-8/ }],
    ["deep nesting", callWith(nested), 9, { message: /nested/ }],
    ["an oversize request", callWith(oversize), 9, { message: /limits\.message/ }],
    ["a number", "42", null, invalid],
    ["an empty batch", "[]", null, invalid],
    ["no jsonrpc", '{"id":9,"method":"ping"}', 9, invalid],
    ["a null id", '{"jsonrpc":"2.0","id":null,"method":"ping"}', null, invalid],
    ["an object as id", '{"jsonrpc":"2.0","id":{},"method":"ping"}', null, invalid],
    ["a number as method", '{"jsonrpc":"2.0","id":9,"method":5}', 9, invalid],
    ["a string as params", '{"jsonrpc":"2.0","id":9,"method":"ping","params":"x"}', 9, invalid],
  ]) {
    await t.test(name, async () => {
      client.sends(line);
      const reply = await client.expects({ error });
      assert.equal(reply.id ?? null, id);
      await client.expectsNothing();
    });
  }
  child.answers(pending.request, text("done"));
  await client.expects({ id: pending.id, result: text("done") });
  assert.equal(receivedBy(child, "tools/call").length, 1);
});

test("a bad reply fails its own call at once, and no other", async (t) => {
  const setting = await new Scene(t).simple(smallMessages);
  const { client, child, server } = setting;
  const pending = await startWork(setting);
  for (const [name, line, cause] of [
    ["invalid JSON", (id) => replyWith(id, "tru"), /not valid JSON/],
    ["invalid UTF-8", (id) => bytes(replyWith(id, '"\xB0\xA1"')), /UTF-8/],
    ["deep nesting", (id) => replyWith(id, nested), /nested/],
    ["oversize", (id) => replyWith(id, oversize), /limits\.message/],
    [
      "oversize, with the id last",
      (id) => `{"result":{"id":${pending.request.id},"v":${oversize}},"jsonrpc":"2.0","id":${id}}`,
      /limits\.message/,
    ],
    ["no result", (id) => `{"jsonrpc":"2.0","id":${id}}`, /JSON-RPC/],
    ["a result that is no object", (id) => `{"jsonrpc":"2.0","id":${id},"result":5}`, /not an object/],
  ]) {
    await t.test(name, async () => {
      const { id, request } = await startWork(setting);
      child.sends(line(request.id));
      await client.expects({ id, result: lostCall("s", cause) });
      assert.equal(said(await client.call("s__echo")), "{}");
    });
  }
  child.answers(pending.request, text("done"));
  await client.expects({ id: pending.id, result: text("done") });
  assert.equal(server.instances.length, 1);
});

test("an oversize reply whose id cannot be found fails the only call in flight", async (t) => {
  const setting = await new Scene(t).simple(smallMessages);
  const { id, request } = await startWork(setting);
  setting.child.sends(
    `{"jsonrpc":"2.0","result":{"v":${oversize}},"id":${request.id},"x":{"v":${oversize}}}`,
  );
  await setting.client.expects({ id, result: lostCall("s", /limits\.message/) });
});

test("a message of exactly limits.message passes, and one byte more does not", async (t) => {
  const { client } = await new Scene(t).simple(smallMessages);
  const ping = '{"jsonrpc":"2.0","id":1,"method":"ping"}';
  client.sends(ping.padEnd(65_536));
  await client.expects({ id: 1, result: {} });
  client.sends(ping.padEnd(65_537));
  await client.expects({ id: 1, error: { message: /limits\.message/ } });
});

test("banners and debris on a child's stdout are logged, and never forwarded", async (t) => {
  const debris = [
    "Server started",
    "",
    "{oops",
    '{"level":"info","id":3}',
    "[1,2]",
    "42",
    bytes("\xFF\xFE\0"),
  ];
  const litter = (child) => debris.forEach((line) => child.sends(line));
  const initialize = (request, child) => {
    litter(child);
    return child.server.routine.initialize(request);
  };
  const setting = await new Scene(t).simple({ server: { on: { initialize } } });
  const { gateway, client, child } = setting;
  await gateway.logs(/\bs\b.*Server started/);
  await gateway.logs(/\bs\b.*\{oops/);

  const { id, request } = await startWork(setting);
  litter(child);
  child.sends({ jsonrpc: undefined, level: "info", id: request.id, msg: "a structured log line" });
  child.answers(request, text("done"));
  await client.expects({ id, result: text("done") });
  await client.expectsNothing();
});

test("a byte order mark, CRLF and blank lines are accepted from both sides", async (t) => {
  const { client, child } = await new Scene(t).simple();
  for (const [before, after] of [
    ["\uFEFF", ""],
    ["", "\r"],
    ["\n\r\n \t\n\uFEFF", "\r\n"],
  ]) {
    client.sends(`${before}${callWith("1")}${after}`);
    const request = await child.expects({ params: { name: "work" } });
    child.sends(`${before}${replyWith(request.id, "2")}${after}`);
    await client.expects({ id: 9, result: { v: 2 } });
  }
  await client.expectsNothing();
});

test("a bare carriage return between tokens reaches no peer, which might take it for a line end", async (t) => {
  const { client, child } = await new Scene(t).simple();
  client.sends(callWith("[1,\r2]"));
  const request = await child.expects({ params: { arguments: { v: [1, 2] } } });
  assert.doesNotMatch(request.raw, /\r/);
  child.sends(replyWith(request.id, "[3,\r4]"));
  assert.doesNotMatch((await client.expects({ result: { v: [3, 4] } })).raw, /\r/);
});

test("a request may be cut anywhere, even inside a character", async (t) => {
  const { client } = await new Scene(t).simple();
  const params = { name: "s__echo", arguments: { v: "日😀" } };
  const line = Buffer.from(
    `\uFEFF${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params })}\r\n`,
  );
  const ping = Buffer.from('{"jsonrpc":"2.0","id":2,"method":"ping"}\n');
  for (let cut = 1; cut < line.length; ++cut) {
    // The answer to the ping shows that the first part has been read.
    client.write(Buffer.concat([ping, line.subarray(0, cut)]));
    await client.expects({ id: 2 });
    client.write(line.subarray(cut));
    await client.expects({ id: 1, result: text('{"v":"日😀"}') });
  }
});

test("a child's stderr goes to the log under its name, however much there is", async (t) => {
  const setting = await new Scene(t).simple();
  const { gateway, client, child } = setting;
  const { id, request } = await startWork(setting);
  child.orders("stderr", `${"x".repeat(256 * 1024)}\n${"a line\n".repeat(5000)}\x1b[2Jlast\n`);
  child.answers(request, text("done"));
  assertMatches(await client.replyTo(id), { result: text("done") });
  await gateway.logs(/\[s\] .*last$/);
  assert.ok(!gateway.stderr.includes("\x1b"), "a child must not drive the user's terminal");
});
