// The soak's clients. They are lean, since they make millions of calls.
//
// `exchange(message, onMessage)` gives each message about a request to `onMessage`, and resolves when no
// more can come: with true, unless the client itself has cut the request short.
import assert from "node:assert/strict";
import http from "node:http";

import { Client, stateless } from "../support/client.js";
import { onLines } from "../support/peer.js";

const initialize = (protocolVersion) => ({
  protocolVersion,
  capabilities: {},
  clientInfo: { name: "soak", version: "1" },
});
const serialized = (message) => JSON.stringify({ jsonrpc: "2.0", ...message });

export class HttpCaller extends Client {
  #agent = new http.Agent({ keepAlive: true });
  #open = new Set();
  #session;

  constructor(url, token, revision) {
    super(token);
    Object.assign(this, { port: new URL(url).port, token, revision });
  }

  // The former session is ended, with its calls.
  async open() {
    if (this.revision === stateless) return;
    const [former, request] = [this.#session, this.message("initialize", initialize(this.revision))];
    const answers = [];
    if (!(await this.exchange(request, (reply) => answers.push(reply)))) return;
    assert.equal(answers[0].result.protocolVersion, this.revision);
    for (const each of this.#open) each.isCut ||= each.session === former;
    if (former) await this.#send("DELETE", { "mcp-session-id": former });
  }

  exchange(message, onMessage, options) {
    const { method, params } = message;
    const own =
      this.revision === stateless
        ? { "mcp-protocol-version": stateless, "mcp-method": method, "mcp-name": params.name }
        : method !== "initialize" && { "mcp-session-id": this.#session };
    return this.#send(
      "POST",
      { "content-type": "application/json", ...own },
      serialized(message),
      onMessage,
      options,
    );
  }

  cutConnections() {
    for (const each of this.#open) each.isCut = true;
    this.#agent.destroy();
    this.#agent = new http.Agent({ keepAlive: true });
  }

  #send(method, headers, body, onMessage, { stallsFor } = {}) {
    const { promise, resolve } = Promise.withResolvers();
    const state = { session: headers["mcp-session-id"], isCut: false };
    const end = () => this.#open.delete(state) && resolve(!state.isCut);
    this.#open.add(state);
    headers.authorization = `Bearer ${this.token}`;
    const request = http.request(
      { host: "127.0.0.1", port: this.port, path: "/mcp", method, headers, agent: this.#agent },
      (response) => {
        this.#session = response.headers["mcp-session-id"] ?? this.#session;
        let text = "";
        response
          .setEncoding("utf8")
          .on("data", (piece) => (text += piece))
          .on("error", () => {});
        if (stallsFor) setTimeout(() => response.resume(), stallsFor, response.pause());
        response.on("close", () => {
          const messages = text.startsWith("{") ? [text] : (text.match(/(?<=^data: ).+/gm) ?? []);
          if (response.complete && (response.statusCode === 200 || !state.isCut))
            messages.forEach((each) => onMessage(JSON.parse(each)));
          end();
        });
      },
    );
    request.on("error", end).end(body);
    return promise;
  }
}

export class StdioCaller extends Client {
  #open = new Map();

  // `onStray` is told of a message about no open request.
  constructor(gateway, onStray) {
    super("stdio", (bytes) => gateway.process.stdin.write(bytes));
    this.output = gateway.process.stdout;
    onLines(this.output, (line) => {
      const message = JSON.parse(line);
      if (message.method?.endsWith("/list_changed")) return;
      const { onMessage = onStray, resolve } =
        this.#open.get(message.id ?? message.params?.progressToken) ?? {};
      onMessage(message);
      if (this.#open.delete(message.id)) resolve(true);
    });
  }

  open() {
    return this.exchange(this.message("initialize", initialize(this.revision), "first"), () => {});
  }

  exchange(message, onMessage, { stallsFor } = {}) {
    if (stallsFor) setTimeout(() => this.output.resume(), stallsFor, this.output.pause());
    this.sends(message);
    return new Promise((resolve) => this.#open.set(message.id, { onMessage, resolve }));
  }
}
