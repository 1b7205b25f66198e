// Phrases that the tests of this folder share.
import path from "node:path";

import { build } from "../support/scene.js";

// The example server. It starts in no time, and needs no script.
export const addServer = { command: path.join(build, "add-server") };

export const toolsChanged = "notifications/tools/list_changed";

// The text of a tool result's first block.
export const said = (reply) => reply.result?.content[0].text;

// A call that the gateway had to end: the result names the server, the cause and a call id.
export const lostCall = (server, cause) => ({
  isError: true,
  content: [{ type: "text", text: new RegExp(`"${server}".*${cause.source}.*\\(call \\S+\\)`) }],
});

export const receivedBy = (peer, method) => peer.received.filter((message) => message.method === method);

export const entriesOf = (...servers) => Object.fromEntries(servers.map(({ name, entry }) => [name, entry]));

// Calls s__work, and returns the client's id and the request as the child got it.
export async function startWork({ client, child }, params = {}) {
  const id = client.asks("tools/call", { name: "s__work", ...params });
  return { id, request: await child.awaits({ method: "tools/call", params: { name: "work" } }) };
}

// Serves these, and opens the client.
export async function opened(scene, config, options) {
  const { gateway, client } = scene.serve(config, options);
  return { gateway, client, greeting: await client.open() };
}
