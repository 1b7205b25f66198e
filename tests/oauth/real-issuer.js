// oidc-provider on loopback. It rotates refresh tokens, and ends a login whose old one is used again.
import { once } from "node:events";
import http from "node:http";

import Provider from "oidc-provider";

import { claimsOf, Key, now } from "./jwt.js";

const day = 24 * 3600;
const groups = { alice: ["staff"], bob: ["support"] };

// One kind of the provider's records.
class Store {
  #records = new Map();

  async upsert(id, record) {
    this.#records.set(id, record);
  }

  async find(id) {
    return this.#records.get(id);
  }

  async findByUid(uid) {
    return this.#records.values().find((record) => record.uid === uid);
  }

  async consume(id) {
    this.#records.get(id).consumed = now();
  }

  async destroy(id) {
    this.#records.delete(id);
  }

  async revokeByGrantId(grantId) {
    for (const [id, record] of this.#records) if (record.grantId === grantId) this.#records.delete(id);
  }
}

class RealIssuer {
  // The first one signs.
  keys = [new Key()];
  clients = [];
  lifetime = 3600;
  isDown = false;
  refreshes = 0;
  refusals = [];
  // The access tokens that it has issued and that a protected server still takes.
  accessTokens = new Set();

  #handle;
  #stores = {};

  async start(scene) {
    const listener = http.createServer((request, response) =>
      this.isDown ? response.destroy() : this.#handle(request, response),
    );
    await once(listener.listen(0, "127.0.0.1"), "listening");
    scene.atEnd(() => listener.close().closeAllConnections());
    this.secrets = scene.secrets;
    this.url = `http://127.0.0.1:${listener.address().port}`;
    this.restart();
    return this;
  }

  // Takes up `keys` and `clients`. Logins last.
  restart() {
    const provider = new Provider(this.url, this.#settings());
    provider.on("grant.success", ({ body, oidc }) => {
      if (oidc.params.grant_type === "refresh_token") this.refreshes += 1;
      this.accessTokens.add(body.access_token);
      for (const token of [body.access_token, body.refresh_token, body.id_token])
        if (token) this.secrets.add(token);
    });
    provider.on("grant.error", (_, error) => this.refusals.push(error.error_detail ?? error.message));
    const routine = provider.callback();
    this.#handle = (request, response) =>
      request.url.startsWith("/interaction/")
        ? this.#consent(provider, request, response)
        : routine(request, response);
  }

  grantOf(token, audience) {
    if (!this.accessTokens.has(token) || !this.keys.some((key) => key.hasSigned(token))) return undefined;
    const claims = claimsOf(token);
    return claims.aud === audience && claims.exp > Date.now() / 1000 ? claims : undefined;
  }

  async #consent(provider, request, response) {
    const { params } = await provider.interactionDetails(request, response);
    const accountId = request.headers["x-user"];
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    if (params.resource) grant.addResourceScope(params.resource, "mcp");
    await provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  }

  #settings() {
    return {
      adapter: (kind) => (this.#stores[kind] ??= new Store()),
      clients: this.clients,
      clientDefaults: { id_token_signed_response_alg: "ES256" },
      jwks: { keys: this.keys.map((key) => key.jwk(key.privateKey)) },
      cookies: { keys: ["only for tests"] },
      scopes: ["openid", "offline_access", "mcp"],
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
      extraTokenClaims: (_, token) => ({ groups: groups[token.accountId] }),
      rotateRefreshToken: true,
      clockTolerance: 0,
      ttl: {
        AccessToken: () => this.lifetime,
        IdToken: 600,
        Interaction: 600,
        RefreshToken: 60 * day,
        Grant: 60 * day,
        Session: day,
      },
      features: {
        devInteractions: { enabled: false },
        registration: { enabled: true },
        revocation: { enabled: true },
        resourceIndicators: {
          enabled: true,
          getResourceServerInfo: (_, audience) => ({
            audience,
            scope: "mcp",
            accessTokenFormat: "jwt",
            jwt: { sign: { alg: "ES256" } },
          }),
        },
      },
    };
  }
}

export const realIssuer = (scene) => new RealIssuer().start(scene);
