// One script drives every tool, prompt and resource of the real server-everything, directly and through
// the gateway. The transcripts are equal but for names and ids.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { test } from "node:test";

import { Client } from "../support/client.js";
import { onLines } from "../support/peer.js";
import { root, Scene } from "../support/scene.js";

const everything = {
  command: process.execPath,
  args: [path.join(root, "node_modules/@modelcontextprotocol/server-everything/dist/index.js"), "stdio"],
  env: { GZIP_ALLOWED_DOMAINS: "nowhere.invalid" }, // that tool is to fetch nothing
};

const capabilities = {
  sampling: {},
  elicitation: { form: {}, url: {} },
  roots: {},
  tasks: { requests: { sampling: { createMessage: {} }, elicitation: { create: {} } } },
};

const answers = {
  "sampling/createMessage": { role: "assistant", model: "m", content: { type: "text", text: "Hi" } },
  "elicitation/create": { action: "accept", content: { name: "Ada", interpretation: "snake" } },
  "roots/list": { roots: [{ uri: "file:///project", name: "project" }] },
};

// The arguments of each call. No tool is called with defaults that this table has not chosen.
const visit = { url: "https://login.example/start", elicitationId: "e1" };
const toolCalls = {
  echo: [{ message: 'é "\n\u2028 😀' }, { message: 1 }],
  "get-annotated-message": [{ messageType: "error", includeImage: true }],
  "get-env": [{}],
  "get-resource-links": [{ count: 4 }],
  "get-resource-reference": [{ resourceType: "Text" }, { resourceType: "Blob" }],
  "get-roots-list": [{}],
  "get-structured-content": [{ location: "Chicago" }],
  "get-sum": [{ a: 2, b: 3.5 }],
  "get-tiny-image": [{}],
  "gzip-file-as-resource": ["resourceLink", "resource"].map((outputType) => ({
    name: `${outputType}.gz`,
    data: "data:text/plain,hello",
    outputType,
  })),
  "simulate-research-query": [{ topic: "python", ambiguous: true }],
  "toggle-simulated-logging": [{}, {}],
  "toggle-subscriber-updates": [{}, {}],
  "trigger-elicitation-request": [{}],
  "trigger-elicitation-request-async": [{}],
  "trigger-long-running-operation": [{ duration: 0.1, steps: 3 }],
  "trigger-sampling-request": [{ prompt: "Hello" }],
  "trigger-sampling-request-async": [{ prompt: "Hello" }],
  "trigger-url-elicitation": [visit, { ...visit, errorPath: true }],
};

const promptArguments = {
  "simple-prompt": {},
  "args-prompt": { city: "Oslo" },
  "completable-prompt": { department: "Sales", name: "Eve" },
  "resource-prompt": { resourceType: "Text", resourceId: "2" },
};

// Answers the server's questions, and writes down each step with what came during it.
class Scribe extends Client {
  transcript = {};
  #during = [];
  #taskResult;

  handles(message) {
    const { id, method, params } = message;
    if (!method) return false;
    // These come when the server's timers say, or at random.
    if (/message$|list_changed$|tasks\/status$/.test(method)) return true;
    if (method !== "roots/list") this.#during.push({ method, params });
    if (id === undefined) return true;

    const times = { createdAt: "2026-01-01T00:00:00Z", lastUpdatedAt: "2026-01-01T00:00:00Z", ttl: null };
    const task = (status) => ({ taskId: "the-client's", status, ...times });
    if (params?.task) this.#taskResult = answers[method];
    const ofTasks = { "tasks/get": task("completed"), "tasks/result": this.#taskResult };
    this.answers(message, params?.task ? { task: task("working") } : (answers[method] ?? ofTasks[method]));
    return true;
  }

  async step(title, method, params) {
    const { result, error } = await this.request(method, params);
    (this.transcript[title] ??= []).push({ during: this.#during.splice(0), result, error });
    return result;
  }
}

async function script(client, prefix) {
  await client.open("2025-11-25", capabilities);
  await client.request("ping"); // some tools are added only once the handshake is over
  const own = (items) => items.map(({ name }) => name.slice(prefix.length));
  const read = (title, uri) => client.step(title, "resources/read", { uri });

  const { resources } = await client.step("resources", "resources/list");
  for (const { uri } of resources) await read("resources", uri);
  await client.step("subscribing", "resources/subscribe", { uri: resources[0].uri });
  await client.step("the log level", "logging/setLevel", { level: "debug" });
  for (const { uriTemplate: uri } of (await client.step("templates", "resources/templates/list"))
    .resourceTemplates) {
    const argument = { name: "resourceId", value: "3" };
    await client.step("templates", "completion/complete", { ref: { type: "ref/resource", uri }, argument });
    for (const value of ["3", "none"]) await read("templates", uri.replace("{resourceId}", value));
  }

  const prompts = own((await client.step("prompts", "prompts/list")).prompts);
  assert.deepEqual(prompts.toSorted(), Object.keys(promptArguments).sort());
  for (const [name, args] of Object.entries(promptArguments))
    await client.step("prompts", "prompts/get", { name: prefix + name, arguments: args });
  await client.step("prompts", "completion/complete", {
    ref: { type: "ref/prompt", name: `${prefix}completable-prompt` },
    argument: { name: "name", value: "" },
    context: { arguments: { department: "Sales" } },
  });

  const { tools } = await client.step("tools", "tools/list");
  assert.deepEqual(own(tools).sort(), Object.keys(toolCalls).sort());
  for (const [name, calls] of Object.entries(toolCalls)) {
    const isTask = tools.find((tool) => tool.name === prefix + name).execution?.taskSupport === "required";
    for (const args of calls) {
      const params = {
        name: prefix + name,
        arguments: args,
        _meta: { progressToken: "p" },
        task: isTask ? {} : undefined,
      };
      const result = await client.step(name, "tools/call", params);
      for (const { uri } of result?.content?.filter(({ type }) => type === "resource_link") ?? [])
        await read(name, uri);
      if (!isTask) continue;
      for (const method of ["tasks/result", "tasks/get", "tasks/list", "tasks/cancel"])
        await client.step(name, method, method === "tasks/list" ? {} : { taskId: result.task.taskId });
    }
  }
  await client.step("subscribing", "resources/unsubscribe", { uri: resources[0].uri });

  // Each has the environment that its parent gave it.
  const [{ result: environment }] = client.transcript["get-env"];
  environment.content[0].text = JSON.parse(environment.content[0].text).GZIP_ALLOWED_DOMAINS;
  return comparable(client.transcript, prefix);
}

// Without the prefix, and without what differs between any two runs: ids and the time. An empty _meta
// counts as none.
function comparable(transcript, prefix) {
  return JSON.parse(JSON.stringify(transcript), function (key, value) {
    if (key === "_meta" && Object.keys(value).length === 0) return undefined;
    if (typeof value !== "string") return value;
    if (["taskId", "elicitationId", "createdAt", "lastUpdatedAt"].includes(key)) return key;
    const plain = key === "blob" && this.mimeType === "text/plain" ? atob(value) : value;
    return (key === "name" && plain.startsWith(prefix) ? plain.slice(prefix.length) : plain)
      .replace(/created at .*/, "created at some time")
      .replace(/\b[0-9a-f]{32}\b/, "an id");
  });
}

function scribeOf(child) {
  const client = new Scribe("the client", (bytes) => child.stdin.write(bytes));
  onLines(child.stdout, (line) => client.receive(line));
  return client;
}

test("server-everything says the same through the gateway as directly", async (t) => {
  const scene = new Scene(t);
  const direct = spawn(everything.command, everything.args, {
    env: { ...scene.env, ...everything.env },
    stdio: ["pipe", "pipe", "ignore"],
  });
  const ended = once(direct, "close");
  scene.atEnd(() => direct.kill() && ended);
  scene.configure({ servers: { all: { ...everything, roots: true } } });

  const [expected, actual] = await Promise.all([
    script(scribeOf(direct), ""),
    script(scribeOf(scene.launch().process), "all__"),
  ]);
  for (const title of Object.keys(expected))
    await t.test(title, () => assert.deepEqual(actual[title], expected[title]));
});
