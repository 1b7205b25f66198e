// What the gateway has no reason to change passes byte for byte.
import assert from "node:assert/strict";
import { test } from "node:test";

import { eras, stateless } from "../support/client.js";
import { Scene } from "../support/scene.js";
import { startWork } from "./shorthand.js";

const payloads = [
  String.raw`{"z":1,"a":2,"10":3,"2":4}`,
  String.raw`{"n":[1.10,-0,0.0,1E+2,1e-7,1e400,9223372036854775807,18446744073709551616]}`,
  String.raw`{"n":123456789012345678901234567890,"m":-123456789012345678901234567890.000}`,
  String.raw`{"s":"\u00e9é\/\"\\\n\u0000\ud83d\ude00😀日本語","\u006bey":"\\"}`,
  String.raw`{"half a pair":"\ud800"}`,
  `{ "spaced" :\t[ 1 , { } ] }`,
  String.raw`{"id":1,"id":2,"name":"x","Name":"y","method":"m","_meta":{"progressToken":3},"":null}`,
  `{"deep":${"[".repeat(200)}${"]".repeat(200)}}`,
];

const meta = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"${stateless}","io.modelcontextprotocol/clientCapabilities":{}}`;

for (const [revision, serverRevision] of eras.flatMap((one) => eras.map((other) => [one, other]))) {
  test(`arguments and results keep their bytes between a ${revision} client and a ${serverRevision} server`, async (t) => {
    const { client, child } = await new Scene(t).simple({ revision, server: { revision: serverRevision } });
    for (const payload of payloads) {
      const params = `"name":"s__work","arguments":${payload}${revision === stateless ? meta : ""}`;
      client.sends(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{${params}}}`);
      const request = await child.expects({ params: { name: "work" } });
      assert.ok(request.raw.includes(`"arguments":${payload}`), request.raw);

      const members = `"content":[],"structuredContent":${payload},"x-unknown":${payload}`;
      const type = serverRevision === stateless ? `"resultType":"complete",` : "";
      child.sends(`{"jsonrpc":"2.0","id":${request.id},"result":{${type}${members}}}`);
      const { raw } = await client.expects({ id: 1 });
      assert.ok(raw.includes(members), raw);
    }
  });
}

test("within one era, only the id and the name differ in a whole message", async (t) => {
  const { client, child } = await new Scene(t).simple();
  const request = (id, name) =>
    `{"params": {"x-first":1.0, "arguments":{}, "name" : "${name}"}, "method":"tools/call", "id": ${id} ,"jsonrpc":"2.0"}`;
  const replies = [
    (id) =>
      `{"result":{"isError":true, "content":[], "_meta":{"k":1.50}},"x-last":[],"jsonrpc":"2.0","id":${id}}`,
    (id) => `{"jsonrpc":"2.0","id":${id},"error":{"message":"n\\u00f6","code":-31999,"data":{"n":1.10}}}`,
  ];
  for (const reply of replies) {
    client.sends(request('"mine"', "s__work"));
    const { id, raw } = await child.expects({});
    assert.equal(raw, request(id, "work"));
    child.sends(reply(id));
    assert.equal((await client.expects({})).raw, reply('"mine"'));
  }
});

test("a tool's definition keeps its bytes, but for the name", async (t) => {
  const definition = (name) =>
    `{"x-new":[1.10],"title":"足し算 \\u8db3","inputSchema":{"properties":{"name":{"maximum":9223372036854775807}}, "type":"object"},` +
    `"name":"${name}","execution":{"taskSupport":"optional"},"annotations":{"readOnlyHint":true}}`;
  const list = ({ id }, child) =>
    child.sends(`{"jsonrpc":"2.0","id":${id},"result":{"tools":[${definition("add")}]}}`);
  const { client } = await new Scene(t).simple({ server: { on: { "tools/list": list } } });
  const { raw } = await client.request("tools/list");
  assert.ok(raw.includes(`"tools":[${definition("s__add")}]`), raw);
});

test("10 MiB on one line arrives intact, each way", async (t) => {
  const setting = await new Scene(t).simple();
  const blob = 'é"\n0123'.repeat(2 ** 20);
  const { id, request } = await startWork(setting, { arguments: { blob } });
  assert.ok(request.params.arguments.blob === blob);
  setting.child.answers(request, { content: [], structuredContent: { blob } });
  assert.ok((await setting.client.replyTo(id)).result.structuredContent.blob === blob);
});

test("the Unicode line and paragraph separators end no line", async (t) => {
  const { client } = await new Scene(t).simple();
  const { result } = await client.call("s__echo", { words: "a\u2028b\u2029c\u0085d" });
  assert.deepEqual(JSON.parse(result.content[0].text), { words: "a\u2028b\u2029c\u0085d" });
});
