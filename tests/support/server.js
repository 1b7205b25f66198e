// A scripted MCP server. It does its greeting, lists and health checks by itself, and the tool "echo".
// All else comes to the test.
import { stateless, text } from "./client.js";
import { Inbox } from "./inbox.js";
import { Peer } from "./peer.js";

export const tool = (name, more = {}) => ({ name, inputSchema: { type: "object" }, ...more });

const notFound = { error: { code: -32601, message: "Method not found" } };

// One child or upstream session.
export class Instance extends Peer {
  constructor(server, write) {
    super(`server ${server.name}`, write);
    this.server = server;
  }

  // `server.on[method]` overrides the routine. It returns {result} or {error} to answer, "test" to leave the
  // message to the test, or nothing to stay silent.
  handles(message) {
    const handler = this.server.on[message.method] ?? this.server.routine[message.method];
    const outcome = handler ? handler(message, this) : "test";
    if (outcome === "test") return false;
    if (outcome?.result) this.answers(message, outcome.result);
    else if (outcome) this.sends({ id: message.id, ...outcome });
    return true;
  }

  answers(request, result) {
    super.answers(
      request,
      this.server.revision === stateless ? { resultType: "complete", ...result } : result,
    );
  }

  // The latest subscriptions/listen, which a stateless server's notices must name.
  get listen() {
    return this.received.findLast((message) => message.method === "subscriptions/listen");
  }

  announces(method, params = {}) {
    const _meta = { "io.modelcontextprotocol/subscriptionId": this.listen?.id };
    this.sends({ method, params: this.server.revision === stateless ? { ...params, _meta } : params });
  }
}

export class Server {
  revision = "2025-11-25";
  tools = [tool("echo"), tool("work")];
  prompts = undefined;
  resources = undefined;
  templates = undefined;
  instructions = undefined;
  capabilities = {};
  on = {};

  instances = [];

  constructor(name, options = {}) {
    Object.assign(this, { name, starts: new Inbox(`starts of ${name}`) }, options);
  }

  connect(write) {
    const instance = new Instance(this, write);
    this.instances.push(instance);
    this.starts.put(instance);
    return instance;
  }

  // The next instance to start that the test has not had yet.
  started() {
    return this.starts.take();
  }

  get received() {
    return this.instances.flatMap((instance) => instance.received);
  }

  #greeting() {
    const capabilities = {
      tools: { listChanged: true },
      prompts: this.prompts && { listChanged: true },
      resources: (this.resources ?? this.templates) && { subscribe: true, listChanged: true },
      ...this.capabilities,
    };
    return { capabilities, instructions: this.instructions };
  }

  #list(key, items) {
    return {
      result: { [key]: items ?? [], ...(this.revision === stateless && { ttlMs: 0, cacheScope: "public" }) },
    };
  }

  routine = {
    "server/discover": () =>
      this.revision === stateless
        ? { result: { supportedVersions: [stateless], ...this.#greeting() } }
        : notFound,
    initialize: () =>
      this.revision === stateless
        ? notFound
        : {
            result: {
              protocolVersion: this.revision,
              serverInfo: { name: this.name, version: "1" },
              ...this.#greeting(),
            },
          },
    "notifications/initialized": () => {},
    ping: () => ({ result: {} }),
    "subscriptions/listen": ({ params }, instance) =>
      instance.announces("notifications/subscriptions/acknowledged", { notifications: params.notifications }),
    "tools/list": () => this.#list("tools", this.tools),
    "prompts/list": () => this.#list("prompts", this.prompts),
    "resources/list": () => this.#list("resources", this.resources),
    "resources/templates/list": () => this.#list("resourceTemplates", this.templates),
    "tools/call": ({ params }) =>
      params.name === "echo" ? { result: text(JSON.stringify(params.arguments ?? {})) } : "test",
  };
}
