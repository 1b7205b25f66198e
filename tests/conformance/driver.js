// The program that the suite's client mode runs: an SDK client that reaches the scenario's server only
// through a gateway on stdio, so that all the suite sees is the gateway's doing.
//
//   node driver.js handshake|stateless SCRATCH_FOLDER URL
import assert from "node:assert/strict";

import { Client } from "@modelcontextprotocol/client";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";

import { browserProgram } from "../oauth/browser.js";
import { gatewayCommand, Program } from "./processes.js";

const [era, folder, url] = process.argv.slice(2);
const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");

const client = new Client(
  { name: "conformance-driver", version: "1.0.0" },
  {
    capabilities: { elicitation: {}, sampling: {}, roots: {} },
    versionNegotiation: { mode: era === "stateless" ? { pin: "2026-07-28" } : "legacy" },
  },
);

// A user who accepts every form as it is filled in.
client.setRequestHandler("elicitation/create", ({ params }) => {
  const filled = Object.entries(params.requestedSchema.properties).filter(([, field]) => "default" in field);
  return {
    action: "accept",
    content: Object.fromEntries(filled.map(([key, field]) => [key, field.default])),
  };
});
client.setRequestHandler("roots/list", () => ({ roots: [] }));

// Bare requests: the SDK's own methods may cache or filter lists, which would do the gateway's work for it.
const request = (method, params = {}) => client.request({ method, params });

async function call(name, args = {}) {
  const result = await request("tools/call", { name, arguments: args });
  assert.ok(!result.isError, `${name} failed: ${JSON.stringify(result)}`);
}

async function callEach(tools, args) {
  assert.notEqual(tools.length, 0, "the gateway lists no tools");
  for (const { name } of tools) await call(name, args);
}

// What each scenario needs once the tools are listed. The list alone makes the gateway meet its server.
const scripts = {
  initialize() {},
  "request-metadata"() {},
  "json-schema-ref-no-deref": (tools) => assert.equal(tools.length, 1),
  tools_call: () => call("add_numbers", { a: 2, b: 3 }),
  "elicitation-sep1034-client-defaults": callEach,
  "sse-retry": callEach,
  "sep-2322-client-request-state": callEach,
  "http-invalid-tool-headers": (tools) => callEach(tools, { region: "north" }),
  async "http-custom-headers"() {
    for (const wanted of context.toolCalls) await call(wanted.name, wanted.arguments);
  },
  async "http-standard-headers"(tools) {
    await callEach(tools);
    const { resources } = await request("resources/list");
    await request("resources/read", { uri: resources[0].uri });
    const { prompts } = await request("prompts/list");
    await request("prompts/get", { name: prompts[0].name });
  },
};
const needsLogin = scenario.startsWith("auth/");
assert.ok(
  needsLogin || Object.hasOwn(scripts, scenario),
  `driver.js has no script for the scenario ${scenario}`,
);

// The suite expects this address. It is only a name here: nobody fetches it.
const oauth = {
  "oauth.client_metadata_url": "https://conformance-test.local/client-metadata.json",
  "oauth.client_id": context.client_id,
  "oauth.client_secret": context.client_secret,
};
const [program, serveArgs, options] = gatewayCommand(folder, { url, ...(needsLogin && oauth) });

async function run(...args) {
  const command = new Program(program, args, {
    ...options,
    env: { ...options.env, BROWSER: browserProgram },
  });
  const status = await command.exitStatus();
  process.stderr.write(command.output);
  assert.ok([0, 1].includes(status), `${args[0]} ended with ${status}`);
  return command.output;
}

// What the gateway says is wrong, or nothing if a call works.
async function complaint() {
  const { tools } = await request("tools/list");
  if (tools.length === 0) return run("doctor");
  return request("tools/call", { name: tools[0].name, arguments: {} }).then(
    (result) => (result.isError ? result.content[0].text : ""),
    (error) => error.message,
  );
}

// A user who does as the gateway says, a few times at most. The test knows which scenarios must get through.
async function callAfterLogin() {
  for (let logins = 0; ; logins++) {
    const said = await complaint();
    if (!said) return console.log("The call has worked.");
    const [, name] = /Run: mcp-gateway login ([\w-]+)/.exec(said) ?? [];
    if (!name || logins === 3) return console.log(`Giving up: ${said}`);
    if (!(await run("login", name)).includes("Logged in")) return console.log("The login was refused.");
  }
}

const gateway = new Program(program, serveArgs, options);
try {
  // The client's own stdio transport hides the exit status, and probes the era with a second process.
  // This one is plain line framing over any two streams.
  await client.connect(new StdioServerTransport(gateway.child.stdout, gateway.child.stdin));
  if (needsLogin) await callAfterLogin();
  else await scripts[scenario]((await request("tools/list")).tools);
} finally {
  await client.close();
  // Closing the transport pauses the stream, which has to be read to its end.
  gateway.child.stdout.resume();
  gateway.child.stdin.end();
  await gateway.exitStatus();
  process.stderr.write(gateway.output);
}
assert.equal(await gateway.ended, 0, "the gateway's exit status");
