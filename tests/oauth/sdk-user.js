// A person with the official SDK's client, who logs in to a gateway.
import assert from "node:assert/strict";

import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";

import { Browser } from "./browser.js";

// The browser halts before it gets there.
const redirectUrl = "http://127.0.0.1/sdk-callback";

export async function sdkUser(scene, gateway, name) {
  const kept = {};
  const browser = new Browser(name);
  const authProvider = {
    redirectUrl,
    clientMetadata: {
      redirect_uris: [redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      token_endpoint_auth_method: "none",
      application_type: "native",
    },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
    async redirectToAuthorization(url) {
      kept.reply = await browser.visit(url, ({ href }) => href.startsWith(redirectUrl));
    },
  };
  const transport = () => new StreamableHTTPClientTransport(new URL(gateway.url), { authProvider });
  const about = { name: "test", version: "1" };

  const first = transport();
  await assert.rejects(new Client(about).connect(first), UnauthorizedError);
  assert.ok(kept.reply.url.searchParams.has("code"), JSON.stringify(kept.reply));
  await first.finishAuth(kept.reply.url.searchParams);
  const client = new Client(about);
  scene.atEnd(() => client.close());
  await client.connect(transport());
  return { client, browser, token: () => kept.tokens.access_token };
}

// A gateway that learns its port, and then has itself as the audience.
export async function serveGuarded(scene, { auth, ...config }) {
  const configWith = (audience) => ({ ...config, auth: { scopes: ["mcp"], audience, ...auth } });
  const gateway = await scene.serveHttp(configWith("none yet"));
  scene.configure(configWith(gateway.url));
  await gateway.logs(/reloaded/i);
  return gateway;
}
