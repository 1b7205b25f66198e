// Phrases that the tests of this folder share.
import { existsSync, readFileSync } from "node:fs";

import { text } from "../support/client.js";
import { httpClient } from "../support/http-client.js";
import { eventually } from "../support/inbox.js";
import { tool } from "../support/server.js";

export const reads = { annotations: { readOnlyHint: true } };

export const taking = (name, properties, more) =>
  tool(name, { inputSchema: { type: "object", properties, ...more } });

// For a scripted server's `on`: every tool answers with its own name.
export const answering = { "tools/call": ({ params }) => ({ result: text(params.name) }) };

export const callsTo = (peer) =>
  peer.received.filter(({ method }) => method === "tools/call").map(({ params }) => params);

export const unknown = { error: { code: -32602 } };
export const refused = (words) => ({ result: { isError: true, content: [{ text: words }] } });

export const tokenOf = (name) => `the-token-of-${name}`;
export const clientEntry = (name, more) => ({ token: tokenOf(name), ...more });

export async function signedIn(scene, gateway, name, revision) {
  const client = httpClient(scene, gateway, { token: tokenOf(name) });
  client.greeting = await client.open(revision);
  return client;
}

export async function reload(scene, gateway, config) {
  scene.configure(config);
  await gateway.logs(/Reloaded/);
}

// The whole lines of an audit file.
export const recordsIn = (file) =>
  existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1).map(JSON.parse) : [];

export async function records(file, count) {
  await eventually(`${file} has ${count} lines`, () => recordsIn(file).length >= count);
  return recordsIn(file);
}
