// Messages that the gateway writes itself validate against the official schema of their revision.
//
// The schemas are not part of this repository. $MCP_SCHEMAS names a folder with <revision>/schema.json in it.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";

import Ajv from "ajv";
import Ajv2020 from "ajv/dist/2020.js";
import addFormats from "ajv-formats";

import { mcp, revisions, stateless, text } from "../support/client.js";
import { root, Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { able, form, isAsked, poses, roots, sampling, visit, working } from "./asking.js";
import { cancel, complete, handshake, isStateless, listen, pair, relayed, resource } from "./stage.js";
import { subscribe, telling, template, work } from "./stage.js";

const folder = process.env.MCP_SCHEMAS ?? path.join(root, "..", "shared", "spec");
const skip = !existsSync(folder) && `there are no schemas in ${folder}; set MCP_SCHEMAS`;

const resultTypes = {
  initialize: "InitializeResult",
  "server/discover": "DiscoverResult",
  "subscriptions/listen": "SubscriptionsListenResult",
  "tools/list": "ListToolsResult",
  "tools/call": "CallToolResult",
  "prompts/list": "ListPromptsResult",
  "prompts/get": "GetPromptResult",
  "resources/list": "ListResourcesResult",
  "resources/templates/list": "ListResourceTemplatesResult",
  "resources/read": "ReadResourceResult",
  "completion/complete": "CompleteResult",
  "tasks/list": "ListTasksResult",
  "sampling/createMessage": "CreateMessageResult",
  "elicitation/create": "ElicitResult",
  "roots/list": "ListRootsResult",
};
const errorTypes = {
  [-32021]: "MissingRequiredClientCapabilityError",
  [-32022]: "UnsupportedProtocolVersionError",
};

const compiled = new Map();

function validator(revision, type) {
  if (!compiled.has(revision)) {
    const schema = JSON.parse(readFileSync(path.join(folder, revision, "schema.json"), "utf8"));
    const ajv = addFormats(new (schema.$defs ? Ajv2020 : Ajv)({ strict: false })).addSchema(schema, "mcp");
    compiled.set(revision, (name) => ajv.getSchema(`mcp#/${schema.$defs ? "$defs" : "definitions"}/${name}`));
  }
  return compiled.get(revision)(type) ?? assert.fail(`${revision} has no ${type}`);
}

// Notes the method of each request that the peer sends, which decides the type of its result.
function noteRequests(peer) {
  const methods = new Map();
  const { write } = peer;
  peer.write = (line) => {
    const { id, method } = JSON.parse(line);
    if (method) methods.set(id, method);
    write(line);
  };
  return methods;
}

// `role` is the gateway's toward this peer: "Server" or "Client".
function faultsIn(peer, revision, role, methods) {
  return peer.received.flatMap((message) => {
    // The probe for a server's era is of the newest revision, whatever the server turns out to be.
    const its = message.method === "server/discover" ? stateless : revision;
    const checks = [["JSONRPCMessage", message]];
    if (message.method) {
      checks.push([role + ("id" in message ? "Request" : "Notification"), message]);
    } else if (message.result?.resultType === "input_required") {
      checks.push(["InputRequiredResult", message.result]);
    } else if (message.result) {
      checks.push([resultTypes[methods.get(message.id)] ?? "EmptyResult", message.result]);
    } else if (message.error.code in errorTypes) {
      checks.push([errorTypes[message.error.code], message]);
    }
    return checks
      .filter(([type, value]) => !validator(its, type)(value))
      .map(([type]) => `not a ${its} ${type}: ${message.raw}`);
  });
}

const server = {
  prompts: [{ name: "p" }],
  resources: [resource("x:1")],
  templates: [template("x:{id}")],
  capabilities: { logging: {} },
  on: { ...telling, "logging/setLevel": () => ({ result: {} }) },
};

async function listsAndRefusals(client) {
  for (const list of ["tools", "prompts", "resources", "resources/templates"])
    await client.request(`${list}/list`);
  await client.request("prompts/get", { name: "s__p" });
  await client.request("resources/read", { uri: "x:1" });
  await complete(client, { type: "ref/prompt", name: "s__p" });
  await client.call("absent");
  await client.request("resources/read", { uri: "x:hidden" });
  await client.request("unheard/of");
  await client.request("ping");
  await client.request("logging/setLevel", { level: "info" });
  if (client.revision === handshake) await client.request("tasks/list");
  if (!isStateless(client)) return;
  await client.call("s__echo", {}, { _meta: { [mcp("logLevel")]: "info" } });
  await client.request("tools/list", { _meta: { [mcp("protocolVersion")]: "2099-01-01" } });
  await client.request("tasks/get", { taskId: "absent" });
}

async function notices(client, child) {
  if (isStateless(client)) await listen(client, { toolsListChanged: true, resourcesListChanged: true });
  const { end } = await subscribe(client, "x:1");
  child.server.tools = [...child.server.tools, tool("more")];
  for (const method of ["tools/list_changed", "resources/list_changed", "resources/updated"]) {
    child.announces(`notifications/${method}`, method.endsWith("updated") ? { uri: "x:1" } : {});
    await client.awaits({ method: `notifications/${method}` });
  }
  await end();
}

async function questions(client, child) {
  const oldest = [client.revision, child.server.revision].sort()[0];
  const kinds = [sampling, roots, oldest >= "2025-06-18" && form, oldest >= handshake && visit].filter(
    Boolean,
  );
  let { id, call } = await work(client, child);
  for (const kind of kinds) {
    const posed = poses(child, call, kind);
    id = (await isAsked(client, id, working)).answers(kind.answer);
    ({ call } = await posed.answered());
  }
  cancel(client, id);
  await child.awaits({ method: "notifications/cancelled", params: { requestId: call.id } });
}

async function contentAndFailure(client, child) {
  if (isStateless(child)) {
    const content = [
      { type: "audio", data: "AAAA", mimeType: "audio/wav" },
      { type: "resource_link", ...resource("x:1") },
    ];
    await relayed(client, child, { content, structuredContent: [1] });
  } else {
    await relayed(client, child, text("done"));
    child.sends({ id: "own", method: "ping" });
    await child.awaits({ id: "own" });
  }
  const { id } = await work(client, child);
  child.orders("exit", 1);
  await client.replyTo(id);
}

const pairings = [
  ...revisions.map((each) => [each, stateless]),
  ...revisions.slice(0, -1).map((each) => [stateless, each]),
  [handshake, handshake],
];

for (const [revision, behind] of pairings) {
  test(`all that a ${revision} client and a ${behind} server get is valid`, { skip }, async (t) => {
    const { client, child, gateway } = await pair(
      new Scene(t),
      { revision, behind },
      {
        server,
        capabilities: able,
        entry: { roots: true, resources: { deny: ["x:hidden"] } },
      },
    );
    const [ofClient, ofChild] = [noteRequests(client), noteRequests(child)];
    ofClient.set(client.received[0].id, isStateless(client) ? "server/discover" : "initialize");

    await listsAndRefusals(client);
    await notices(client, child);
    await questions(client, child);
    await contentAndFailure(client, child);
    gateway.process.stdin.end();
    await gateway.ended;

    assert.deepEqual(faultsIn(client, revision, "Server", ofClient), []);
    assert.deepEqual(faultsIn(child, behind, "Client", ofChild), []);
  });
}
