// A scripted authorization server. Its refresh tokens are good for one use, and everyone consents.
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";

import { Key, now } from "./jwt.js";
import { answer, protectedServer, Stage } from "./stage.js";

class MockIssuer {
  // Each as { path, form, headers }. `form` is the query or the body.
  requests = [];
  keys = [new Key()];
  lifetime = 3600;
  // By path, what answers in place of the routine. It returns false to let the routine go on.
  on = {};
  accessTokens = new Map();
  refreshTokens = new Map();

  #codes = new Map();
  #clients = new Map();

  async start(scene, { path = "", tls, metadataAt = `/.well-known/oauth-authorization-server${path}` } = {}) {
    const serve = (request, response) =>
      text(request).then(
        (body) => this.#serve(request, body, response),
        () => {},
      );
    const listener = tls ? https.createServer(tls, serve) : http.createServer(serve);
    await once(listener.listen(0, "127.0.0.1"), "listening");
    scene.atEnd(() => listener.close().closeAllConnections());
    this.secrets = scene.secrets;
    this.origin = `${tls ? "https" : "http"}://127.0.0.1:${listener.address().port}`;
    this.url = this.origin + path;
    this.metadata = {
      issuer: this.url,
      authorization_endpoint: `${this.origin}/authorize`,
      token_endpoint: `${this.origin}/token`,
      registration_endpoint: `${this.origin}/register`,
      revocation_endpoint: `${this.origin}/revoke`,
      jwks_uri: `${this.origin}/keys`,
      code_challenge_methods_supported: ["S256"],
    };
    this.#routine[metadataAt] = (_, response) => answer(response, 200, this.metadata);
    return this;
  }

  grantOf(token) {
    return this.accessTokens.get(token);
  }

  formsAt(path) {
    return this.requests.filter((request) => request.path === path).map(({ form }) => form);
  }

  get refreshes() {
    return this.formsAt("/token").filter((form) => form.grant_type === "refresh_token");
  }

  // Claims that a gateway with `this.auth` accepts.
  claims(more) {
    return { iss: this.url, aud: this.auth.audience, sub: "alice", exp: now() + 600, ...more };
  }

  jwt(more) {
    const token = this.keys[0].sign(this.claims(more));
    this.secrets.add(token);
    return token;
  }

  get auth() {
    return { issuer: this.url, audience: "https://gateway.invalid/mcp" };
  }

  async #serve({ url, headers }, body, response) {
    const { pathname: path, search } = new URL(url, this.origin);
    const form = body.startsWith("{")
      ? JSON.parse(body)
      : Object.fromEntries(new URLSearchParams(body || search));
    const request = { path, form, headers };
    this.requests.push(request);
    if (this.on[path] && (await this.on[path](request, response)) !== false) return;
    if (this.#routine[path]) this.#routine[path](request, response);
    else answer(response, 404, {});
  }

  #issue(table, grant) {
    const token = randomUUID();
    table.set(token, grant);
    this.secrets.add(token);
    return token;
  }

  #redeem(form) {
    if (form.grant_type === "client_credentials") return { sub: "machine", scope: form.scope };
    const [table, key] = form.code ? [this.#codes, form.code] : [this.refreshTokens, form.refresh_token];
    const grant = table.get(key);
    table.delete(key);
    if (!form.code) return grant;
    const challenge = createHash("sha256").update(form.code_verifier).digest("base64url");
    return grant?.code_challenge === challenge && grant.redirect_uri === form.redirect_uri
      ? grant
      : undefined;
  }

  #routine = {
    "/keys": (_, response) => answer(response, 200, { keys: this.keys.map((key) => key.jwk()) }),
    "/register": ({ form }, response) => {
      const client_id = randomUUID();
      this.#clients.set(client_id, form);
      answer(response, 201, { ...form, client_id });
    },
    "/authorize": ({ form, headers }, response) => {
      if (this.#clients.get(form.client_id)?.redirect_uris.includes(form.redirect_uri) === false)
        return answer(response, 400, { error: "invalid_redirect_uri" });
      const code = this.#issue(this.#codes, { ...form, sub: headers["x-user"] });
      const reply = new URLSearchParams({ code, state: form.state, iss: this.url });
      response.writeHead(302, { location: `${form.redirect_uri}?${reply}` }).end();
    },
    "/token": ({ form }, response) => {
      const grant = this.#redeem(form);
      if (!grant)
        return answer(response, 400, { error: "invalid_grant", error_description: form.refresh_token });
      answer(response, 200, {
        token_type: "Bearer",
        expires_in: this.lifetime,
        access_token: this.#issue(this.accessTokens, grant),
        refresh_token: grant.sub === "machine" ? undefined : this.#issue(this.refreshTokens, grant),
      });
    },
    "/revoke": ({ form }, response) => {
      this.accessTokens.delete(form.token);
      this.refreshTokens.delete(form.token);
      answer(response, 200, {});
    },
  };
}

export const mockIssuer = (scene, options) => new MockIssuer().start(scene, options);

// The usual start: a config with one server "s", which wants the tokens of a mock issuer.
export async function mocked(t, { entry, issuer: issuerOptions, server: serverOptions } = {}) {
  const scene = new Stage(t);
  const issuer = await mockIssuer(scene, issuerOptions);
  const server = await protectedServer(scene, issuer, serverOptions);
  scene.configure({ servers: { s: { ...server.entry, ...entry } } });
  return { scene, issuer, server };
}
