// The usual starts of the HTTP tests.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import net from "node:net";

import { httpClient } from "../support/http-client.js";
import { remote } from "../support/http-server.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";

export const initialize = {
  id: 1,
  method: "initialize",
  params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "1" } },
};

export const ping = { id: 1, method: "ping" };

export const twoClients = { ann: { token: "token-of-ann" }, bob: { token: "token-of-bob" } };

// A gateway on HTTP with one server "s" at a URL. `join` gives a client that has opened and listed.
export async function front(t, { server: options, entry, config, launch } = {}) {
  const scene = new Scene(t);
  const server = await remote(scene, "s", options);
  const gateway = await scene.serveHttp({ servers: { s: { ...server.entry, ...entry } }, ...config }, launch);
  async function join({ revision, capabilities, listen, list = true, ...options } = {}) {
    const client = httpClient(scene, gateway, options);
    await client.open(revision, capabilities, { listen });
    if (list) await client.toolNames();
    return client;
  }
  return { scene, server, gateway, join };
}

// A gateway on stdio with `entry` as its server "s", and a client that has opened and listed.
export async function reach(scene, entry, { config, revision, capabilities, ...launch } = {}) {
  const { gateway, client } = scene.serve({ servers: { s: entry }, ...config }, launch);
  await client.open(revision, capabilities);
  return { gateway, client, names: await client.toolNames() };
}

export async function behind(t, { server: options, entry, ...rest } = {}) {
  const scene = new Scene(t);
  const server = await remote(scene, "s", options);
  return { scene, server, ...(await reach(scene, { ...server.entry, ...entry }, rest)) };
}

export const bothTools = ["s__echo", "s__work"];

export const isWork = ({ message }) => message?.params?.name === "work";

// An `intercept` for the calls of the tool "work".
export const onWork = (serve) => (request, response) => isWork(request) && (serve(request, response), true);

export const requestsFor = (server, method) =>
  server.requests.filter(({ message }) => message?.method === method);

export async function assertEchoes(client, name = "s__echo") {
  assertMatches(await client.call(name, { a: 1 }), { result: { content: [{ text: '{"a":1}' }] } });
}

// A call that the server's HTTP did not answer is a JSON-RPC error. One that is lost to a crash, a time-out or
// a limit is a tool result.
export const unanswered = (pattern) => ({ error: { code: -32603, message: pattern } });
export const failure = (pattern) => ({ result: { isError: true, content: [{ text: pattern }] } });

// Starts a call of "work" with progress, and waits until the server has it.
export async function startWork(client, server, id = 7) {
  const mark = crypto.randomUUID();
  client.asks("tools/call", { name: "s__work", arguments: { mark }, _meta: { progressToken: "p" } }, id);
  const { message: call } = await server.requested({ message: { params: { arguments: { mark } } } });
  const instance = server.instances.find(({ received }) => received.includes(call));
  const { progressToken } = call.params._meta;
  const reports = (progress, message) =>
    instance.sends({ method: "notifications/progress", params: { progressToken, progress, message } });
  return { instance, call, reports };
}

// A bare connection to the gateway. `ended` gives all that it has received.
export async function connect(scene, gateway) {
  const socket = net.connect(new URL(gateway.url).port, "127.0.0.1").on("error", () => {});
  socket.text = "";
  socket.setEncoding("latin1").on("data", (text) => (socket.text += text));
  socket.ended = new Promise((resolve) => socket.on("close", () => resolve(socket.text)));
  scene.atEnd(() => socket.destroy());
  await once(socket, "connect");
  return socket;
}

export const head = (...lines) =>
  ["POST /mcp HTTP/1.1", "Host: 127.0.0.1", "Content-Type: application/json", ...lines, "", ""].join("\r\n");

export const statusesIn = (text) => [...text.matchAll(/HTTP\/1\.1 (\d{3})/g)].map(([, code]) => Number(code));

// A new authority, and a certificate from it for `names`. The paths are in `files`.
export function certificate(scene, names = "DNS:localhost,IP:127.0.0.1") {
  const stem = scene.path(crypto.randomUUID());
  const make = (name, ...more) => {
    const key = [
      "-newkey",
      "ec",
      "-pkeyopt",
      "ec_paramgen_curve:P-256",
      "-nodes",
      "-keyout",
      `${stem}-${name}.key`,
    ];
    const out = ["-days", "2", "-subj", `/CN=${name}`, "-out", `${stem}-${name}.pem`];
    execFileSync("openssl", ["req", "-x509", ...key, ...out, ...more], { stdio: "pipe" });
  };
  const files = { ca: `${stem}-ca.pem`, cert: `${stem}-leaf.pem`, key: `${stem}-leaf.key` };
  make("ca");
  const extensions = ["-addext", `subjectAltName=${names}`, "-addext", "basicConstraints=CA:FALSE"];
  make("leaf", "-CA", files.ca, "-CAkey", `${stem}-ca.key`, ...extensions);
  return {
    files,
    ca: readFileSync(files.ca),
    tls: { cert: readFileSync(files.cert), key: readFileSync(files.key) },
  };
}
