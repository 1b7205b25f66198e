// A scripted MCP server at a URL: Streamable HTTP in either era, or HTTP+SSE.
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { buffer } from "node:stream/consumers";

import { mcp, stateless } from "./client.js";
import { Inbox } from "./inbox.js";
import { matches } from "./peer.js";
import { Server } from "./server.js";

export const eventStream = { "content-type": "text/event-stream" };
export const json = { "content-type": "application/json" };

const event = (line) => `event: message\ndata: ${line}\n\n`;

function refuse(response, status, error, id = null) {
  response.writeHead(status, json).end(JSON.stringify({ jsonrpc: "2.0", id, error }));
}

// Picks the HTTP response for each message that one instance sends.
class Outlet {
  // Unanswered requests: {message, response}.
  open = [];
  #stream;
  #waiting = [];

  constructor(server) {
    this.server = server;
  }

  listen(response) {
    this.#stream = response;
    response.on("close", () => this.#stream === response && (this.#stream = undefined));
    this.#waiting.splice(0).forEach((line) => response.write(event(line)));
  }

  get isHeard() {
    return this.#stream !== undefined;
  }

  expect(message, response) {
    this.open.push({ message, response });
    response.on("close", () => (this.open = this.open.filter((each) => each.response !== response)));
  }

  write(bytes) {
    const line = String(bytes).trimEnd();
    const message = JSON.parse(line);
    const owner = this.#owner(message);
    if (!owner) return this.#stream ? this.#stream.write(event(line)) : this.#waiting.push(line);
    const { response } = owner;
    if (!message.method) this.open.splice(this.open.indexOf(owner), 1);
    if (!message.method && !response.headersSent && !this.server.streams)
      return response.writeHead(this.#status(message), json).end(line);
    if (!response.headersSent) response.writeHead(200, eventStream);
    response.write(event(line));
    if (!message.method) response.end();
  }

  #status({ error }) {
    if (this.server.revision !== stateless) return 200;
    return { [-32601]: 404, [-32020]: 400, [-32021]: 400, [-32022]: 400 }[error?.code] ?? 200;
  }

  // Questions and logs go with the latest call. Other notices go on the GET stream.
  #owner({ id, method, params }) {
    const find = (wanted) => this.open.findLast(({ message }) => matches(message, wanted));
    const subscription = params?._meta?.[mcp("subscriptionId")];
    if (!method) return find({ id });
    if (subscription !== undefined) return find({ id: subscription });
    if (params?.progressToken !== undefined)
      return find({ params: { _meta: { progressToken: params.progressToken } } });
    if (id !== undefined || method === "notifications/message") return find({ method: "tools/call" });
  }
}

// Options, beyond those of Server:
//   transport  "streamable", or "sse" for HTTP+SSE
//   streams    answer in SSE even when JSON would do
//   allowsOneStream  refuse a session's second GET with 409, as the official SDK does
//   tls        the options of https.createServer
//   host       the address to listen on
//   intercept  sees each request first, and returns true if it has taken care of it
//
// An instance is a session; in 2026-07-28 there is only one. Each message received has `http`, its request:
// {method, url, headers, message, socket, response, closed}. All of those are in `requests`.
export class RemoteServer extends Server {
  requests = [];
  sessions = new Map();
  sockets = [];

  #arrivals = new Inbox("the remote server");
  #lastSession = 0;
  #only;

  constructor(name, options) {
    super(name, { transport: "streamable", host: "127.0.0.1", port: 0, ...options });
    const serve = (request, response) =>
      buffer(request).then(
        (body) => this.#serve(request, body, response),
        () => {},
      );
    this.listener = this.tls ? https.createServer(this.tls, serve) : http.createServer(serve);
    this.listener.keepAliveTimeout = 0;
    this.listener.on("connection", (socket) => this.sockets.push(socket));
  }

  // After stop(), it starts on the same port.
  async start() {
    await once(this.listener.listen(this.port, this.host), "listening");
    this.port = this.listener.address().port;
    const host = this.host.includes(":") ? `[${this.host}]` : this.host;
    this.url = `${this.tls ? "https" : "http"}://${host}:${this.port}/mcp`;
    this.entry = { url: this.url };
  }

  async stop() {
    this.sessions.clear();
    const closed = new Promise((resolve) => this.listener.close(resolve));
    this.sockets.forEach((socket) => socket.destroy());
    await closed;
  }

  // The first HTTP request that matches and that the test has not had yet.
  requested(expected) {
    return this.#arrivals.take((request) => matches(request, expected), JSON.stringify(expected));
  }

  #serve({ method, url, headers, socket }, body, response) {
    const request = { method, url, headers, message: body.length ? JSON.parse(body) : undefined };
    const closed = new Promise((resolve) => response.on("close", resolve));
    for (const [key, value] of Object.entries({ body: String(body), socket, response, closed }))
      Object.defineProperty(request, key, { value });
    this.requests.push(request);
    this.#arrivals.put(request);
    if (this.intercept?.(request, response)) return;
    if (this.transport === "sse") this.#serveSse(request, response);
    else if (this.revision === stateless) this.#serveStateless(request, response);
    else this.#serveSession(request, response);
  }

  #newSession() {
    const outlet = new Outlet(this);
    const id = `${this.name}-${++this.#lastSession}`;
    const instance = Object.assign(
      this.connect((bytes) => outlet.write(bytes)),
      { outlet, session: id },
    );
    this.sessions.set(id, instance);
    return instance;
  }

  #deliver(instance, request, response) {
    const { message, body } = request;
    if (this.transport !== "sse" && message.method && "id" in message)
      instance.outlet.expect(message, response);
    else response.writeHead(202).end();
    Object.defineProperties(message, { raw: { value: body }, http: { value: request } });
    instance.received.push(message);
    if (!instance.handles(message)) instance.inbox.put(message);
  }

  #serveStateless(request, response) {
    const { method, headers, message } = request;
    if (method !== "POST") return response.writeHead(405).end();
    const requested = headers["mcp-protocol-version"] ?? message.params?.protocolVersion;
    if (requested !== stateless) {
      const data = { supported: [stateless], requested };
      return refuse(response, 400, { code: -32022, message: "Unsupported version", data }, message.id);
    }
    if (headers["mcp-method"] !== message.method)
      return refuse(response, 400, { code: -32020, message: "Header mismatch" }, message.id);
    this.#deliver((this.#only ??= this.#newSession()), request, response);
  }

  #serveSession(request, response) {
    const id = request.headers["mcp-session-id"];
    if (id === undefined) {
      if (request.message?.method !== "initialize")
        return refuse(response, 400, { code: -32000, message: "No session" });
      const instance = this.#newSession();
      response.setHeader("mcp-session-id", instance.session);
      return this.#deliver(instance, request, response);
    }
    const instance = this.sessions.get(id);
    if (!instance) return refuse(response, 404, { code: -32001, message: "Session not found" });
    if (request.method === "POST") return this.#deliver(instance, request, response);
    if (request.method === "DELETE") {
      this.sessions.delete(id);
      return response.writeHead(200).end();
    }
    if (this.allowsOneStream && instance.outlet.isHeard) return response.writeHead(409).end();
    response.writeHead(200, eventStream).flushHeaders();
    instance.outlet.listen(response);
  }

  #serveSse(request, response) {
    if (request.method === "GET") {
      const instance = this.#newSession();
      const endpoint = this.endpoint ?? `/messages?s=${instance.session}`;
      response.writeHead(200, eventStream).write(`event: endpoint\ndata: ${endpoint}\n\n`);
      response.on("close", () => this.sessions.delete(instance.session));
      return instance.outlet.listen(response);
    }
    const [, id] = request.url.match(/^\/messages\?s=(.*)/) ?? [];
    if (!this.sessions.has(id)) return response.writeHead(id ? 404 : 405).end();
    this.#deliver(this.sessions.get(id), request, response);
  }
}

// Its `entry` goes in the config.
export async function remote(scene, name, options) {
  const server = new RemoteServer(name, options);
  await server.start();
  scene.atEnd(() => server.stop());
  return server;
}
