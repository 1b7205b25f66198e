// discovery = "search": a few tools that find, describe and call the others.
import assert from "node:assert/strict";
import { test } from "node:test";

import { opened, said } from "../stdio/shorthand.js";
import { eras } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { answering, callsTo, reads, refused, taking } from "./shorthand.js";

async function searching(t, tools, { entry, profile, revision } = {}) {
  const scene = new Scene(t);
  const server = scene.child("s", { tools, on: answering });
  const { client } = scene.serve(
    { servers: { s: { ...server.entry, ...entry } }, profiles: { p: { discovery: "search", ...profile } } },
    { args: ["--profile", "p"] },
  );
  await client.open(revision);
  const search = async (query, limit) => {
    const answer = said(await client.call("search_tools", { query, limit }));
    return answer.startsWith("[") ? JSON.parse(answer).map(({ name }) => name) : [];
  };
  return { scene, client, server, search };
}

const described = (name, description) => tool(name, { description });

test("a search goes by names, descriptions and parameters, in any script", async (t) => {
  const { search } = await searching(t, [
    tool("createPullRequest"),
    tool("list_open_issues"),
    tool("getURLPath"),
    described("a", "Sends messages to a channel."),
    taking("b", { postalCode: { description: "Where the parcel goes." } }),
    described("zh", "查询城市的天气预报"),
    described("ja", "ファイルを削除します"),
    described("ko", "데이터베이스에서 사용자를 검색합니다"),
    described("ru", "Перевод текста"),
  ]);
  for (const [query, name] of [
    ["pull request", "createPullRequest"],
    ["openIssue", "list_open_issues"],
    ["url", "getURLPath"],
    ["sending a message", "a"],
    ["postal code", "b"],
    ["parcel", "b"],
    ["明天的天气", "zh"],
    ["ファイル削除", "ja"],
    ["사용자 검색", "ko"],
    ["перевод", "ru"],
  ]) {
    assert.equal((await search(query))[0], `s__${name}`, query);
  }
  for (const query of ["", "zebra", "\ud800", "天".repeat(1e4) + "x"])
    assert.ok((await search(query)).length <= 1);
});

test("a long description without spaces is cut short, between characters", async (t) => {
  const { client } = await searching(t, [described("zh", "查询城市的天气预报".repeat(100))]);
  const [{ description }] = JSON.parse(said(await client.call("search_tools", { query: "天气" })));
  assert.match(description, /^[查询城市的天气预报]{20,200}\.\.\.$/);
});

test("500 tools shrink by 95%, and each can still be found", async (t) => {
  const tools = Array.from({ length: 500 }, (_, at) => described(`get_item_${at}`, `Gets item ${at}.`));
  const { scene, client, search } = await searching(t, tools);
  const short = await client.request("tools/list");
  assert.deepEqual(
    short.result.tools.map(({ name, annotations }) => [name, annotations?.readOnlyHint ?? false]),
    Object.entries({ search_tools: true, describe_tool: true, call_read_only_tool: true, call_tool: false }),
  );
  const whole = await (await opened(scene)).client.request("tools/list");
  assert.equal(whole.result.tools.length, 500);
  assert.ok(short.raw.length <= whole.raw.length * 0.05);
  assertMatches(await search("item 317"), ["s__get_item_317", /./, /./, /./, /./]);
  assert.equal((await search("item", 20)).length, 20);
});

for (const revision of eras) {
  test(`a ${revision} client describes and calls, and the read-only call takes no other tool`, async (t) => {
    const { client, server } = await searching(t, [tool("read", reads), tool("write")], { revision });
    const definition = said(await client.call("describe_tool", { name: "s__read" }));
    assert.deepEqual(JSON.parse(definition), tool("s__read", reads));
    assert.equal(said(await client.call("call_read_only_tool", { name: "s__read" })), "read");
    assertMatches(await client.call("call_read_only_tool", { name: "s__write" }), refused(/call_tool/));
    const nested = { name: "call_tool", arguments: { name: "s__write" } };
    await client.call("call_read_only_tool", nested);
    await client.call("call_tool", { name: "s__write", arguments: { a: 1 } });
    assertMatches(callsTo(server), [{ name: "read" }, { name: "write", arguments: { a: 1 } }]);
  });
}

test("a hidden tool cannot be found, described or called", async (t) => {
  const { client, server, search } = await searching(t, [tool("wipe_disk"), tool("read_disk")], {
    profile: { deny: ["s__wipe*"] },
  });
  assert.deepEqual(await search("wipe disk"), ["s__read_disk"]);
  for (const through of ["describe_tool", "call_tool", "call_read_only_tool"]) {
    const answer = async (name) => {
      const { result, error } = await client.call(through, { name });
      return JSON.stringify({ result, error }).replace(name, "");
    };
    assert.equal(await answer("s__wipe_disk"), await answer("s__none"));
  }
  assert.deepEqual(callsTo(server), []);
});

test("argument rules and rates hold through call_tool, and describe_tool hides what is fixed", async (t) => {
  const { client, server } = await searching(t, [taking("t", { v: {}, key: {} })], {
    entry: { tools: { t: { rate: "1/h", args: { v: { max: 1 }, key: { fixed: "k" } } } } },
  });
  const call = (v) => client.call("call_tool", { name: "s__t", arguments: { v } });
  assert.doesNotMatch(said(await client.call("describe_tool", { name: "s__t" })), /key/);
  assertMatches(await call(2), refused(/at most 1/));
  assert.equal(said(await call(1)), "t");
  assertMatches(await call(1), refused(/1\/h/));
  assertMatches(callsTo(server), [{ arguments: { v: 1, key: "k" } }]);
});

test("wrong arguments to the search tools are errors that a model can read", async (t) => {
  const { client } = await searching(t, [tool("t")]);
  for (const name of await client.toolNames()) {
    for (const args of [undefined, {}, { name: 1, query: 1 }, { name: "s__none", arguments: "{}" }])
      assertMatches(await client.request("tools/call", { name, arguments: args }), refused(/./));
  }
});
