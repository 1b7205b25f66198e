// A scripted MCP client over the HTTP front, in either era.
import assert from "node:assert/strict";
import http from "node:http";
import https from "node:https";

import { Client, mcp, stateless } from "./client.js";
import { Inbox } from "./inbox.js";
import { onLines } from "./peer.js";

const present = (headers) => Object.fromEntries(Object.entries(headers).filter(([, v]) => v !== undefined));

// Calls `onEvent` with each event of an SSE stream, as its fields. A comment is the field "".
function onEvents(stream, onEvent) {
  let event = {};
  onLines(stream, (line) => {
    if (line === "") {
      onEvent(event);
      event = {};
      return;
    }
    const [, field, value] = line.match(/^([^:]*):? ?(.*)$/s);
    event[field] = field === "data" && "data" in event ? `${event.data}\n${value}` : value;
  });
}

// One HTTP request. `head` gives {status, headers}. `done` adds `body`, or `events` for a stream, and
// `complete`. Neither rejects: a broken connection shows as `error`. A header that is undefined is left out.
export function exchange(url, { body, headers = {}, onEvent, ...options } = {}) {
  const head = Promise.withResolvers();
  const done = Promise.withResolvers();
  const request = (url.startsWith("https:") ? https : http).request(url, {
    agent: false,
    headers: present(headers),
    ...options,
  });
  const reply = { body: "", events: [] };
  request.on("error", (error) => {
    reply.error = error;
    head.resolve(reply);
    if (!reply.status) done.resolve(reply);
  });
  request.on("response", (response) => {
    Object.defineProperty(reply, "response", { value: response });
    head.resolve(Object.assign(reply, { status: response.statusCode, headers: response.headers }));
    if (response.headers["content-type"]?.startsWith("text/event-stream")) {
      onEvents(response, (event) => {
        reply.events.push(event);
        onEvent?.(event, reply);
      });
    } else {
      response.setEncoding("utf8").on("data", (text) => (reply.body += text));
    }
    response.on("error", () => {});
    response.on("close", () => done.resolve(Object.assign(reply, { complete: response.complete })));
  });
  request.end(body);
  return { head: head.promise, done: done.promise, hangUp: () => request.destroy() };
}

const headerValue = (value) =>
  /^[!-~]([ -~]*[!-~])?$/.test(value) && !value.startsWith("=?base64?")
    ? value
    : `=?base64?${Buffer.from(value).toString("base64")}?=`;

// What 2026-07-28 repeats from a message in headers.
function mirrored({ method, params }) {
  const name = params?.name ?? params?.uri ?? params?.taskId;
  return {
    "mcp-protocol-version": params?._meta?.[mcp("protocolVersion")] ?? stateless,
    "mcp-method": method,
    "mcp-name": typeof name === "string" ? headerValue(name) : undefined,
  };
}

function parsed(text) {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return {};
  }
}

// Each message received also has `status`, the HTTP status that it came under, and `eventId`.
export class HttpClient extends Client {
  session = undefined;
  // The GET stream, and the latest POST of each request id.
  stream = undefined;
  posts = new Map();

  #exchanges = new Set();
  #turn = Promise.resolve();

  constructor(url, { token, headers = {}, ...options } = {}) {
    super("the HTTP client", (bytes) => this.#send(bytes));
    this.url = url;
    this.headers = { authorization: token && `Bearer ${token}`, ...headers };
    this.options = {
      agent: new (url.startsWith("https:") ? https : http).Agent({ keepAlive: true }),
      ...options,
    };
  }

  async open(revision, capabilities, { listen = true } = {}) {
    this.session = undefined;
    const result = await super.open(revision, capabilities);
    await this.#turn;
    if (this.session && listen) assert.equal((await this.listen().head).status, 200);
    return result;
  }

  // Opens the GET stream.
  listen(headers = {}) {
    return (this.stream = this.http("GET", { headers: { accept: "text/event-stream", ...headers } }));
  }

  // Sends a message at once, and returns its exchange. `headers` override the right ones.
  post(message, headers = {}) {
    const asIs = typeof message === "string" || Buffer.isBuffer(message);
    const body = asIs ? message : JSON.stringify({ jsonrpc: "2.0", ...message });
    return this.http("POST", {
      body,
      headers: {
        accept: "application/json, text/event-stream",
        "content-type": "application/json",
        ...(this.revision === stateless && mirrored(parsed(body))),
        ...headers,
      },
    });
  }

  // A request with the client's token and session. Its `events` is an inbox of raw SSE events.
  http(method, { body, headers } = {}) {
    const events = new Inbox(`the stream of a ${method}`);
    const own = this.session && { "mcp-session-id": this.session, "mcp-protocol-version": this.revision };
    const sent = exchange(this.url, {
      ...this.options,
      method,
      body,
      headers: { ...own, ...this.headers, ...headers },
      onEvent: (event, reply) => {
        events.put(event);
        if (event.data) this.#deliver(event.data, reply.status, event.id);
      },
    });
    this.#exchanges.add(sent);
    sent.head.then(({ headers }) => (this.session ??= headers?.["mcp-session-id"]));
    sent.done.then(({ status, headers, body, complete }) => {
      this.#exchanges.delete(sent);
      if (complete && body && headers["content-type"]?.startsWith("application/json"))
        this.#deliver(body, status);
    });
    return Object.assign(sent, { events });
  }

  // Drops every connection, with no DELETE.
  vanish() {
    this.#exchanges.forEach((sent) => sent.hangUp());
    if (this.options.agent) this.options.agent.destroy();
  }

  #deliver(text, status, eventId) {
    this.receive(text);
    Object.defineProperties(this.received.at(-1), { status: { value: status }, eventId: { value: eventId } });
  }

  // Notifications and answers are acknowledged before the next message goes, which keeps their order.
  #send(bytes) {
    const body = Buffer.from(bytes).subarray(0, -1);
    const { id, method, params } = parsed(body);
    this.#turn = this.#turn.then(() => {
      if (this.revision === stateless && method === "notifications/cancelled")
        return this.posts.get(params.requestId)?.hangUp();
      const sent = this.post(body);
      if (id === undefined || !method) return sent.done;
      this.posts.set(id, sent);
    });
  }
}

// `options`: token, headers, and those of http.request, such as `ca`.
export function httpClient(scene, gateway, options) {
  const client = new HttpClient(gateway.url, options);
  scene.atEnd(() => client.vanish());
  return client;
}
