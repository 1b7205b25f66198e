// What the protocol tests share: pairings of eras, and moves that read the same in both.
import assert from "node:assert/strict";
import { test } from "node:test";

import { eras, mcp, stateless, text } from "../support/client.js";
import { Scene } from "../support/scene.js";

export const handshake = "2025-11-25";
export const isStateless = (peer) => (peer.server ?? peer).revision === stateless;

// `body` gets a scene and { revision, behind }: the revisions of the client and of the servers.
export function inPairings(name, body, { clients = eras, servers = eras } = {}) {
  for (const revision of clients) {
    for (const behind of servers)
      test(`${name} (${revision} to ${behind})`, (t) => body(new Scene(t), { revision, behind }));
  }
}

// Scene.simple, for a pairing.
export const pair = (scene, { revision, behind }, { server, ...more } = {}) =>
  scene.simple({ revision, server: { revision: behind, ...server }, ...more });

// Several children behind a stdio gateway. `options` has each one's under its name, with `entry` for the config.
export async function several(scene, { revision, behind }, options) {
  const servers = {};
  const entries = {};
  for (const [name, { entry, ...rest }] of Object.entries(options)) {
    servers[name] = scene.child(name, { revision: behind, ...rest });
    entries[name] = { ...servers[name].entry, ...entry };
  }
  const { client, gateway } = scene.serve({ servers: entries });
  await client.open(revision);
  await client.toolNames();
  const children = {};
  for (const name in servers) children[name] = await servers[name].started();
  return { client, gateway, ...children };
}

export const resource = (uri) => ({ uri, name: "a resource" });
export const template = (uriTemplate) => ({ uriTemplate, name: "a template" });
export const sent = (peer, method) => peer.received.filter((message) => message.method === method);
export const notFoundCode = (client) => (isStateless(client) ? -32602 : -32002);
export const cacheHints = (child) => (isStateless(child) ? { ttlMs: 0, cacheScope: "public" } : {});

// Handlers whose answers tell which server was asked, and for what.
export const telling = {
  "resources/read": ({ params: { uri } }, child) => ({
    result: { contents: [{ uri, text: `${child.server.name} read ${uri}` }], ...cacheHints(child) },
  }),
  "prompts/get": ({ params }, { server }) => ({
    result: { messages: [{ role: "user", content: text(`${server.name} got ${params.name}`).content[0] }] },
  }),
  "completion/complete": ({ params: { ref } }, { server }) => ({
    result: { completion: { values: [`${server.name} completed ${ref.name ?? ref.uri}`] } },
  }),
  "resources/subscribe": () => ({ result: {} }),
  "resources/unsubscribe": () => ({ result: {} }),
};

export async function read(client, uri) {
  const { result, error } = await client.request("resources/read", { uri });
  assert.equal(error, undefined);
  assert.equal(result.contents[0].uri, uri);
  return result.contents[0].text;
}

export const complete = (client, ref) =>
  client.request("completion/complete", { ref, argument: { name: "x", value: "" } });

// Starts a call of "work", and returns the client's id and what the child got.
export async function work(client, child, more = {}, id = undefined) {
  id = client.asks("tools/call", { name: `${child.server.name}__work`, ...more }, id);
  return { id, call: await child.awaits({ method: "tools/call", params: { name: "work" } }) };
}

// The client's reply when the child answers a call of "work" with `result`.
export async function relayed(client, child, result, more) {
  const { id, call } = await work(client, child, more);
  child.answers(call, result);
  return client.replyTo(id);
}

// A round trip through the child shows that all that it wrote earlier has been dealt with.
export async function hearsNothing(client, server = "s") {
  await client.call(`${server}__echo`);
  assert.deepEqual(client.inbox.items, []);
}

export async function listen(client, notifications) {
  const id = client.asks("subscriptions/listen", { notifications });
  const { params } = await client.awaits({
    method: "notifications/subscriptions/acknowledged",
    params: { _meta: { [mcp("subscriptionId")]: id } },
  });
  return { id, granted: params.notifications };
}

// Subscribes as the client's era has it. `_meta` is what the updates must carry.
export async function subscribe(client, uri) {
  if (isStateless(client)) {
    const { id, granted } = await listen(client, { resourceSubscriptions: [uri] });
    return {
      granted: granted.resourceSubscriptions?.includes(uri) ?? false,
      _meta: { [mcp("subscriptionId")]: id },
      end: () => cancel(client, id),
    };
  }
  const { error } = await client.request("resources/subscribe", { uri });
  return { granted: !error, _meta: undefined, end: () => client.request("resources/unsubscribe", { uri }) };
}

export function cancel(client, requestId) {
  client.sends({ method: "notifications/cancelled", params: { requestId } });
}

// The URIs that a child has been asked to watch, as things stand.
export function watched(child) {
  if (isStateless(child)) return child.listen?.params.notifications.resourceSubscriptions ?? [];
  const uris = new Set();
  for (const { method, params } of child.received) {
    if (method === "resources/subscribe") uris.add(params.uri);
    if (method === "resources/unsubscribe") uris.delete(params.uri);
  }
  return [...uris];
}
