// Several clients of the HTTP front, and one child that they share.
import { httpClient } from "../support/http-client.js";

// One client for each of `revisions`, each with a token of its own.
export async function sharing(scene, revisions, behind, { server: options, capabilities, entry } = {}) {
  const server = scene.child("s", { revision: behind, ...options });
  const tokens = revisions.map((_, at) => `the-token-of-client-${at}-in-this-test`);
  const gateway = await scene.serveHttp({
    servers: { s: { ...server.entry, isolation: "shared", ...entry } },
    clients: Object.fromEntries(tokens.map((token, at) => [`c${at}`, { token }])),
  });
  const clients = tokens.map((token) => httpClient(scene, gateway, { token }));
  for (const [at, client] of clients.entries()) {
    await client.open(revisions[at], capabilities);
    await client.toolNames();
  }
  return { gateway, clients, tokens, server, child: await server.started() };
}
