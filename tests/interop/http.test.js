// The official SDK clients, through the HTTP front, against the real server-everything on each transport.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { test } from "node:test";

import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CreateMessageRequestSchema, ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { assertMatches } from "../support/peer.js";
import { Gateway, root, Scene } from "../support/scene.js";

const everything = path.join(root, "node_modules/@modelcontextprotocol/server-everything/dist/index.js");

// By itself server-everything listens on every address, and cannot tell of a port that the system chose.
const onLoopback = `
  import { Server } from "node:net";
  const { listen } = Server.prototype;
  Server.prototype.listen = function () {
    return listen.call(this, 0, "127.0.0.1", () => console.error("port", this.address().port));
  };`;

async function listening(scene, transport, endpoint) {
  const args = ["--import", `data:text/javascript,${encodeURIComponent(onLoopback)}`, everything, transport];
  const child = spawn(process.execPath, args, { env: {}, stdio: ["ignore", "ignore", "pipe"] });
  const closed = once(child, "close");
  scene.atEnd(() => child.pid > 1 && child.kill("SIGKILL") && closed);
  const [, port] = await new Gateway(child).logs(/^port (\d+)/);
  return { url: `http://127.0.0.1:${port}${endpoint}` };
}

const servers = {
  stdio: () => ({ command: process.execPath, args: [everything, "stdio"] }),
  "Streamable HTTP": (scene) => listening(scene, "streamableHttp", "/mcp"),
  SSE: (scene) => listening(scene, "sse", "/sse"),
};

const info = { name: "interop", version: "1" };
const capabilities = { sampling: {}, elicitation: { form: {} } };
const sample = () => ({ role: "assistant", model: "m", content: { type: "text", text: "a sampled word" } });
const elicit = () => ({ action: "accept", content: { name: "Ada" } });

function first() {
  const client = new Client(info, { capabilities });
  client.setRequestHandler(CreateMessageRequestSchema, sample);
  client.setRequestHandler(ElicitRequestSchema, elicit);
  const call = (params, options) => client.callTool(params, undefined, options);
  return { client, call, Transport: StreamableHTTPClientTransport };
}

function second(options) {
  const client = new v2.Client(info, { capabilities, ...options });
  client.setRequestHandler("sampling/createMessage", sample);
  client.setRequestHandler("elicitation/create", elicit);
  return { client, call: client.callTool.bind(client), Transport: v2.StreamableHTTPClientTransport };
}

const clients = [
  ["1.x", "2025-11-25", first],
  ["2.x", "2025-11-25", second],
  ["2.x", "2026-07-28", () => second({ versionNegotiation: { mode: "auto" } })],
];

async function exercise({ client, call }) {
  const use = (name, args, options) => call({ name: `e__${name}`, arguments: args }, options);
  const said = async (...request) => (await use(...request)).content.map(({ text }) => text).join("\n");

  assert.ok((await client.listTools()).tools.some(({ name }) => name === "e__get-sum"));
  assert.equal(await said("get-sum", { a: 2, b: 3 }), "The sum of 2 and 3 is 5.");
  assert.equal(await said("echo", { message: "é\n😀" }), "Echo: é\n😀");
  assert.ok((await use("get-tiny-image", {})).content.some(({ type }) => type === "image"));
  assert.ok(
    "temperature" in (await use("get-structured-content", { location: "Chicago" })).structuredContent,
  );
  await assert.rejects(use("nothing", {}), { code: -32602 });

  const steps = [];
  const onprogress = ({ progress }) => steps.push(progress);
  await use("trigger-long-running-operation", { duration: 0.3, steps: 3 }, { onprogress });
  // The SDK may handle a reply ahead of the progress that it read along with it.
  assert.deepEqual(steps.slice(0, 2), [1, 2]);

  assert.match(await said("trigger-sampling-request", { prompt: "hi" }), /a sampled word/);
  assert.match(await said("trigger-elicitation-request", {}), /Ada/);

  assert.ok((await client.listPrompts()).prompts.some(({ name }) => name === "e__simple-prompt"));
  assertMatches(await client.getPrompt({ name: "e__simple-prompt" }), { messages: [{ role: "user" }] });
  const [{ uri }] = (await client.listResources()).resources;
  assertMatches(await client.readResource({ uri }), { contents: [{ uri }] });
}

for (const [kind, start] of Object.entries(servers)) {
  test(`server-everything over ${kind}`, async (t) => {
    const scene = new Scene(t);
    const gateway = await scene.serveHttp({
      servers: { e: await start(scene) },
      clients: { sdk: { token: "token-of-sdk" } },
    });
    for (const [version, revision, make] of clients) {
      await t.test(`serves the SDK ${version} client in ${revision}`, async (t) => {
        const sdk = make();
        const errors = [];
        sdk.client.onerror = (error) => /unknown token/.test(error.message) || errors.push(error);
        const requestInit = { headers: { authorization: "Bearer token-of-sdk" } };
        const transport = new sdk.Transport(new URL(gateway.url), { requestInit });
        t.after(() => sdk.client.close());
        await sdk.client.connect(transport);
        assert.equal(transport.protocolVersion, revision);
        await exercise(sdk);
        assert.deepEqual(errors, []);
        await transport.terminateSession();
      });
    }
  });
}
