// What the OAuth tests share: a scene that watches for leaked tokens, and a server that wants one.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";

import { text } from "../support/client.js";
import { httpClient } from "../support/http-client.js";
import { json, remote } from "../support/http-server.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { Browser, browserProgram } from "./browser.js";

export const answer = (response, status, body) => response.writeHead(status, json).end(JSON.stringify(body));

// At the end of the test, none of `secrets` may be in any log, output, message to a client or audit line.
export class Stage extends Scene {
  secrets = new Set();
  #sources = [];

  constructor(t) {
    super(t);
    let audit = "";
    this.atEnd(() => {
      if (readdirSync(this.folder).includes("audit.jsonl"))
        audit = readFileSync(this.path("audit.jsonl"), "utf8");
    });
    t.after(() => this.assertNoSecretIn([audit, ...this.#sources.map((read) => read())].join("\n")));
  }

  assertNoSecretIn(said) {
    for (const secret of this.secrets) {
      const leak = said.split("\n").find((line) => line.includes(secret));
      assert.equal(leak, undefined, `a secret has leaked: ${leak}`);
    }
  }

  configure(config) {
    super.configure({ log: { level: "debug" }, audit: { file: this.path("audit.jsonl") }, ...config });
  }

  launch(...how) {
    const gateway = super.launch(...how);
    gateway.stdout = "";
    gateway.process.stdout.on("data", (piece) => (gateway.stdout += piece));
    this.#sources.push(() => gateway.stderr + gateway.stdout);
    return gateway;
  }

  // A gateway on stdio, whose client has opened.
  async opened(revision, capabilities) {
    const both = this.serve();
    await both.client.open(revision, capabilities);
    return both;
  }

  visitor(gateway, token) {
    const client = httpClient(this, gateway, { token });
    this.#sources.push(() => JSON.stringify(client.received));
    return client;
  }

  tryLogin() {
    return this.run(["login", "s"], { env: { BROWSER: browserProgram } });
  }

  async login() {
    const { status, stderr } = await this.tryLogin();
    assert.equal(status, 0, stderr);
  }

  // `login` with no browser at hand, once it has printed its address.
  async beginLogin(args = ["s"]) {
    const command = this.launch(["login", ...args]);
    return { command, url: (await command.logs(/^ +(http\S+)$/))[1] };
  }

  async loginAs(user, args) {
    const { command, url } = await this.beginLogin(args);
    await new Browser(user).visit(url);
    assert.equal(await command.ended, 0, command.stderr);
  }

  get loginsFolder() {
    return this.path(".local/state/mcp-gateway/logins");
  }

  loginFiles() {
    const names = readdirSync(this.loginsFolder).filter((name) => name.endsWith(".json"));
    return names.map((name) => `${this.loginsFolder}/${name}`);
  }
}

// A server that lets in the tokens of `issuer`. Its tool "whoami" names the token's user. A test may change
// `metadata`, `challenge`, and `scopeNeeded` for a call.
export async function protectedServer(scene, issuer, options) {
  const server = await remote(scene, "s", { tools: [tool("whoami")], refusals: 0, ...options });
  const { origin } = new URL(server.url);
  server.metadata = { resource: server.url, authorization_servers: [issuer.url], scopes_supported: ["mcp"] };
  server.challenge = `Bearer resource_metadata="${origin}/.well-known/oauth-protected-resource/mcp"`;
  server.on["tools/call"] = ({ http }) => ({ result: text(http.grant.sub) });
  server.intercept = (request, response) => {
    if (request.url !== "/mcp") {
      const found = { "/.well-known/oauth-protected-resource/mcp": server.metadata, ...server.documents }[
        request.url
      ];
      return answer(response, found ? 200 : 404, found ?? {});
    }
    const token = request.headers.authorization?.replace("Bearer ", "");
    request.grant = token && issuer.grantOf(token, server.url);
    if (!request.grant) {
      server.refusals += 1;
      return response.writeHead(401, { "www-authenticate": server.challenge }).end(`${token} is no good`);
    }
    const needed = request.message?.method === "tools/call" && server.scopeNeeded;
    if (needed && !request.grant.scope.split(" ").includes(needed)) {
      const challenge = `${server.challenge}, error="insufficient_scope", scope="${needed}"`;
      return response.writeHead(403, { "www-authenticate": challenge }).end();
    }
  };
  return server;
}

// The user's name, or why the call has failed.
export async function whoami(client) {
  const { result, error } = await client.call("s__whoami");
  return error?.message ?? result.content[0].text;
}

// The HTTP answer to a first request with this token.
export function knock(scene, gateway, token) {
  const params = {
    protocolVersion: "2025-11-25",
    capabilities: {},
    clientInfo: { name: "test", version: "1" },
  };
  return scene.visitor(gateway, token).post({ id: 1, method: "initialize", params }).done;
}
