// Resource URIs stay as they are unless they collide, and every one that a client is given can be read.
import assert from "node:assert/strict";

import { assertMatches } from "../support/peer.js";
import { tool } from "../support/server.js";
import { complete, handshake, inPairings, isStateless, notFoundCode, pair, read } from "./stage.js";
import { relayed, resource, several, subscribe, telling, template, watched } from "./stage.js";

const once = { clients: [handshake], servers: [handshake] };
const having = (...uris) => ({ resources: uris.map(resource), on: telling });
const link = (uri) => ({ type: "resource_link", uri, name: "a link" });
const listed = async (client) =>
  (await client.request("resources/list")).result.resources.map(({ uri }) => uri);
const linkFrom = async (client, child, uri) =>
  (await relayed(client, child, { content: [link(uri)] })).result.content[0].uri;

inPairings("URIs of any shape are listed and read as they are", async (scene, pairing) => {
  const odd = ["memo:insights", "svn+ssh://h/r", "file:///a%20b/é?q=1#top", "urn:isbn:1"];
  const { client } = await several(scene, pairing, { a: having("x:1"), b: having(...odd) });
  for (const uri of odd) assert.equal(await read(client, uri), `b read ${uri}`);
  assert.deepEqual(await listed(client), ["x:1", ...odd]);
  assertMatches(await client.request("resources/read", { uri: "nowhere:1" }), {
    error: { code: notFoundCode(client) },
  });
});

inPairings("a URI that two servers list is read and watched at each", async (scene, pairing) => {
  const uri = "timezone://info";
  const { client, a, b } = await several(scene, pairing, { a: having(uri), b: having(uri) });
  const [ofA, ofB] = await listed(client);
  assert.ok(URL.canParse(ofA) && URL.canParse(ofB));
  assert.equal(await read(client, ofA), `a read ${uri}`);
  assert.equal(await read(client, ofB), `b read ${uri}`);
  assert.deepEqual(await listed(client), [ofA, ofB]);

  const { _meta } = await subscribe(client, ofB);
  assert.deepEqual([watched(a), watched(b)], [[], [uri]]);
  a.announces("notifications/resources/updated", { uri });
  await client.call("a__echo");
  b.announces("notifications/resources/updated", { uri });
  await client.expects({ method: "notifications/resources/updated", params: { uri: ofB, _meta } });
  await client.expectsNothing();
});

inPairings("a template that two servers list expands and completes at each", async (scene, pairing) => {
  const both = { templates: [template("db://rows/{id}")], capabilities: { completions: {} }, on: telling };
  const { client } = await several(scene, pairing, { a: both, b: both });
  const { resourceTemplates } = (await client.request("resources/templates/list")).result;
  for (const [at, name] of ["a", "b"].entries()) {
    const uri = resourceTemplates[at].uriTemplate;
    assert.equal(await read(client, uri.replace("{id}", "7")), `${name} read db://rows/7`);
    const { result } = await complete(client, { type: "ref/resource", uri });
    assert.deepEqual(result.completion.values, [`${name} completed db://rows/{id}`]);
  }
});

inPairings("links that no list contains are read from the server that gave them", async (scene, pairing) => {
  const { client, a, b } = await several(scene, pairing, { a: having("x:listed"), b: having() });
  await listed(client);
  assert.equal(await linkFrom(client, b, "report://7"), "report://7");
  assert.equal(await read(client, "report://7"), "b read report://7");

  assert.equal(await read(client, await linkFrom(client, a, "report://7")), "a read report://7");
  assert.equal(await read(client, await linkFrom(client, b, "x:listed")), "b read x:listed");
  assert.equal(await read(client, "x:listed"), "a read x:listed");

  const content = [{ type: "resource", resource: { uri: "note://1", text: "embedded" } }];
  assert.deepEqual((await relayed(client, b, { content })).result.content, content);
  assert.equal(await read(client, "note://1"), "b read note://1");
});

inPairings(
  "a link in a prompt is read from the prompt's server",
  async (scene, pairing) => {
    const messages = [{ role: "user", content: link("note://1") }];
    const on = { ...telling, "prompts/get": () => ({ result: { messages } }) };
    const { client } = await several(scene, pairing, {
      a: having(),
      b: { resources: [], prompts: [{ name: "p" }], on },
    });
    assert.deepEqual((await client.request("prompts/get", { name: "b__p" })).result.messages, messages);
    assert.equal(await read(client, "note://1"), "b read note://1");
  },
  once,
);

inPairings(
  "a URI that a read returns beside the one asked for is read from the same server",
  async (scene, pairing) => {
    const folder = (request, child) =>
      request.params.uri === "file:///b"
        ? { result: { contents: [{ uri: "file:///b/one.txt", text: "one" }] } }
        : telling["resources/read"](request, child);
    const { client } = await several(scene, pairing, {
      a: having("file:///a"),
      b: { ...having("file:///b"), on: { "resources/read": folder } },
    });
    const { contents } = (await client.request("resources/read", { uri: "file:///b" })).result;
    assert.equal(await read(client, contents[0].uri), "b read file:///b/one.txt");
  },
  once,
);

inPairings(
  "a field named uri in a tool's own data is not taken for a link",
  async (scene, pairing) => {
    const { client, b } = await several(scene, pairing, { a: having("x:1"), b: having() });
    await listed(client);
    const result = {
      content: [{ type: "text", text: "x:1", _meta: { "example.com/source": { uri: "x:1" } } }],
      structuredContent: { uri: "x:1", content: [{ uri: "x:1" }] },
    };
    assert.deepEqual((await relayed(client, b, result)).result, result);
  },
  once,
);

inPairings(
  "the ui:// resource of an app is readable, unlisted, and keeps its scheme",
  async (scene, pairing) => {
    const app = (name, resourceUri) => tool(name, { _meta: { ui: { resourceUri } } });
    const { client } = await several(scene, pairing, {
      a: { ...having(), tools: [app("chart", "ui://view/main.html")] },
      b: { ...having(), tools: [app("chart", "ui://view/main.html"), app("map", "ui://map/main.html")] },
    });
    const { tools } = (await client.request("tools/list")).result;
    const uris = tools.map(({ _meta }) => _meta.ui.resourceUri);
    for (const uri of uris) assert.match(uri, /^ui:\/\//);
    assert.equal(uris[2], "ui://map/main.html");
    assert.deepEqual(await Promise.all(uris.map((uri) => read(client, uri))), [
      "a read ui://view/main.html",
      "b read ui://view/main.html",
      "b read ui://map/main.html",
    ]);
  },
);

inPairings("a server's own 'not found' has a code of the client's era", async (scene, pairing) => {
  const missing = ({ params }, child) => ({
    error: { code: notFoundCode(child), message: "Gone", data: { uri: params.uri } },
  });
  const { client, child } = await pair(scene, pairing, {
    server: { resources: [resource("x:1")], on: { "resources/read": missing } },
  });
  const { error } = await client.request("resources/read", { uri: "x:1" });
  assertMatches(error, { message: "Gone", data: { uri: "x:1" } });
  const allowed = isStateless(client) ? [-32602] : [-32002, notFoundCode(child)];
  assert.ok(allowed.includes(error.code), `code ${error.code}`);
});
