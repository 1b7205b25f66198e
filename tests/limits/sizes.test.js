// Limits on the size and the shape of messages.
import assert from "node:assert/strict";
import { test } from "node:test";

import { assertEchoes, connect, failure, head, statusesIn } from "../http/setups.js";
import { mcp, stateless, text } from "../support/client.js";
import { httpClient } from "../support/http-client.js";
import { json, remote } from "../support/http-server.js";
import { assertMatches } from "../support/peer.js";
import { tool } from "../support/server.js";
import { CappedScene, MiB, peakOf, pour, times } from "./stage.js";

const simple = (t, options) => new CappedScene(t).simple(options);
const callOf = (args, id = 1) =>
  `{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":{"name":"s__work","arguments":${args}}}`;
// The most values that fit in a message.
const ones = `[${"1,".repeat(31 * MiB)}1]`;

test("a message just under 64 MiB passes each way on stdio", async (t) => {
  const { client } = await simple(t);
  const words = "x".repeat(64 * MiB - 200);
  assert.ok((await client.call("s__echo", { words })).result.content[0].text === JSON.stringify({ words }));
});

test("a line of 3 GiB from a client is refused, and none of it is held", async (t) => {
  const { gateway, client } = await simple(t);
  client.write('{"jsonrpc":"2.0","id":5,"method":"tools/call","params":{"a":"');
  await pour(gateway.process.stdin, 3072);
  client.write('"}}\n');
  await client.expects({ id: 5, error: { message: /larger than limits.message/ } });
  await assertEchoes(client);
  assert.ok(peakOf(gateway) < 128 * MiB);
});

test("a message just under 64 MiB passes each way on HTTP, and one of 3 GiB is refused in either", async (t) => {
  const scene = new CappedScene(t);
  const intercept = ({ message }, response) =>
    message?.params?.name === "work" && pour(response.writeHead(200, json), 3072);
  const server = await remote(scene, "s", { intercept });
  const gateway = await scene.serveHttp({ servers: { s: server.entry } });
  const client = httpClient(scene, gateway);
  await client.open();
  await client.toolNames();
  assertMatches(await client.call("s__work"), failure(/larger than limits.message/));

  const declared = await connect(scene, gateway);
  declared.write(head(`Content-Length: ${3072 * MiB}`));
  const chunked = await connect(scene, gateway);
  chunked.write(`${head("Transfer-Encoding: chunked")}${(3072 * MiB).toString(16)}\r\n`);
  await pour(chunked, 3072);
  assert.deepEqual([statusesIn(await declared.ended), statusesIn(await chunked.ended)], [[413], [413]]);
  assert.ok(peakOf(gateway) < 128 * MiB);

  const words = "x".repeat(64 * MiB - 200);
  assert.ok((await client.call("s__echo", { words })).result.content[0].text === JSON.stringify({ words }));
});

test("a client may hold a quarter of limits.memory, and no more however much it sends", async (t) => {
  const scene = new CappedScene(t);
  const server = await remote(scene, "s", {
    on: { "tools/call": ({ params }) => (params.name === "echo" ? { result: text('{"a":1}') } : "test") },
  });
  const clients = { ann: { token: "token-of-ann" }, bob: { token: "token-of-bob" } };
  const gateway = await scene.serveHttp({ servers: { s: server.entry }, clients });
  const [ann, bob] = Object.values(clients).map((options) => httpClient(scene, gateway, options));
  await Promise.all([ann.open(), bob.open()]);
  const large = Buffer.from(callOf(`{"words":"${"x".repeat(60 * MiB)}"}`));
  for (let count = 0; count < 4; count++) {
    ann.post(large);
    await server.requested({ message: { params: { name: "work" } } });
  }
  const answers = await Promise.all(times(50, () => ann.post(large).done));
  for (const { status, error } of answers) assert.ok(status === 503 || error);
  await assertEchoes(bob);
  assert.ok(peakOf(gateway) < 1024 * MiB);
});

test("512 levels pass, and 30 million are refused", async (t) => {
  const { client, child } = await simple(t);
  const nested = (depth) => `{"a":${"[".repeat(depth)}${"]".repeat(depth)}}`;
  client.sends(callOf(nested(509)));
  await child.awaits({ method: "tools/call" });
  for (const depth of [510, 30_000_000]) {
    client.sends(callOf(nested(depth), 2));
    await client.expects({ id: 2, error: { message: /deeper than 512/ } });
  }
});

test("a batch of 1,000 is served, and one of 30 million is refused", async (t) => {
  const { client } = await simple(t, { revision: "2025-03-26" });
  client.sends(JSON.stringify(times(1000, (id) => ({ jsonrpc: "2.0", id, method: "ping" }))));
  assert.equal((await client.inbox.take()).length, 1000);
  client.sends(ones);
  await client.expects({ error: { message: /from 1 to 1,000/ } });
});

test("a rule judges an array of 100,000, and refuses one of 30 million", async (t) => {
  const tools = [tool("work", { inputSchema: { type: "object", properties: { n: { type: "array" } } } })];
  const { client, child } = await simple(t, {
    server: { tools },
    entry: { tools: { work: { args: { n: { max: 1 } } } } },
  });
  client.sends(callOf(JSON.stringify({ n: times(100_000, () => 1) })));
  await child.awaits({ method: "tools/call" });
  client.sends(callOf(`{"n":${ones}}`, 2));
  await client.expects({ id: 2, ...failure(/at most 100,000 elements/) });
});

test("30 million values are no trouble in any place where the gateway looks", async (t) => {
  const { client } = await simple(t, { revision: stateless });
  const meta = `"${mcp("protocolVersion")}":"${stateless}","${mcp("clientCapabilities")}"`;
  const deep = `${"[".repeat(500)}${ones}${"]".repeat(500)}`;
  for (const [method, params, expected] of [
    [
      "subscriptions/listen",
      `"_meta":{${meta}:{}},"notifications":{"resourceSubscriptions":${ones}}`,
      { error: { message: /10,000/ } },
    ],
    [
      "tools/call",
      `"_meta":{${meta}:{}},"name":"s__work","requestState":"x","arguments":{"a":${deep}}`,
      { error: { message: /not valid/ } },
    ],
    ["tools/list", `"_meta":{${meta}:{"experimental":${ones}}}`, { error: { message: /1 MiB/ } }],
    ["initialize", `"capabilities":{${'"":1,'.repeat(12 * MiB)}"a":1}`, { error: { message: /1 MiB/ } }],
  ]) {
    client.sends(`{"jsonrpc":"2.0","id":1,"method":"${method}","params":{${params}}}`);
    assertMatches(await client.replyTo(1), expected);
  }
  const clientInfo = { name: "x".repeat(MiB - 200) };
  assertMatches(
    await client.request("initialize", { clientInfo, _meta: { [mcp("protocolVersion")]: undefined } }),
    { result: {} },
  );
});

test("a list of 10,000 pages is read whole, and one without end is left out", async (t) => {
  const scene = new CappedScene(t);
  const paged =
    (last, description) =>
    ({ params: { cursor = 1 } }) => ({
      result: {
        tools: [tool(`t${cursor}`, { description })],
        nextCursor: cursor < last ? `${Number(cursor) + 1}` : undefined,
      },
    });
  const lists = { long: paged(10_000), endless: paged(Infinity), heavy: paged(Infinity, "x".repeat(MiB)) };
  const servers = Object.entries(lists).map(([name, list]) => [
    name,
    scene.child(name, { on: { "tools/list": list } }).entry,
  ]);
  const { gateway, client } = scene.serve({
    servers: Object.fromEntries(servers),
    limits: { first_list_wait: "1m" },
  });
  await client.open();
  for (const name of ["endless", "heavy"])
    await gateway.logs(new RegExp(`${name}: .*larger than limits.message or 10,000 pages`));
  assert.equal((await client.toolNames()).length, 10_000);
});

test("a name of 46 characters stays, and one of ten million is cut to that", async (t) => {
  const tools = [tool("a".repeat(43)), tool("b".repeat(10_000_000))];
  const { client } = await simple(t, {
    server: { tools, on: { "tools/call": ({ params }) => ({ result: text(`${params.name.length}`) }) } },
  });
  const [kept, cut] = await client.toolNames();
  assert.deepEqual([kept, cut.length], [`s__${tools[0].name}`, 46]);
  assertMatches(await client.call(cut), { result: text("10000000") });
});

test("a line of 8 KiB on stderr is logged whole, and one of 3 GiB is cut", async (t) => {
  const scene = new CappedScene(t);
  const script = `head -c 8191 /dev/zero | tr '\\0' a; echo; head -c ${3072 * MiB} /dev/zero; echo; echo over`;
  const { gateway } = scene.serve({
    servers: { s: { command: "sh", args: ["-c", `(${script}) >&2; cat >/dev/null`] } },
  });
  await gateway.logs(/\[s\] a{8191}$/);
  await gateway.logs(/\[s\] over/);
  assert.ok(gateway.stderr.length < 100_000 && peakOf(gateway) < 64 * MiB);
});

test("headers of 64 KiB are read, and 3 GiB of them are refused", async (t) => {
  const scene = new CappedScene(t);
  const gateway = await scene.serveHttp({});
  const [fitting, endless] = [await connect(scene, gateway), await connect(scene, gateway)];
  fitting.write(`GET /healthz HTTP/1.1\r\nConnection: close\r\nA: ${"x".repeat(64 * 1024 - 100)}\r\n\r\n`);
  endless.write("GET /healthz HTTP/1.1\r\nA: ");
  await pour(endless, 3072);
  assert.deepEqual([statusesIn(await fitting.ended), statusesIn(await endless.ended)], [[200], [431]]);
  assert.ok(peakOf(gateway) < 64 * MiB);
});
