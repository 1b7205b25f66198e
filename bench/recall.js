// Measures how often search_tools finds the right tool among those of real servers.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";

/** @type {{ servers: Record<string, string>, queries: { query: string, tools: string[] }[] }} */
const { servers, queries } = JSON.parse(
  readFileSync(path.join(import.meta.dirname, "recall-queries.json"), "utf8"),
);

const usage = `Usage: node bench/recall.js [--build DIR] CONFIG

CONFIG needs [profiles.search] with discovery = "search", and these npm packages as its servers.
They list their tools offline, with dummy credentials.

${Object.entries(servers)
  .map(([name, source]) => `  ${name.padEnd(12)}${source}`)
  .join("\n")}`;

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { help: { type: "boolean" }, build: { type: "string", default: "build" } },
});
if (options.help || positionals.length !== 1) {
  console.log(usage);
  process.exit(options.help ? 0 : 2);
}

const gateway = spawn(
  path.resolve(options.build, "mcp-gateway"),
  ["serve", "--config", positionals[0], "--profile", "search"],
  { stdio: ["pipe", "pipe", "inherit"] },
);
const lines = createInterface(gateway.stdout)[Symbol.asyncIterator]();
let lastId = 0;

/** @param {object} message */
const send = (message) => gateway.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);

/**
 * @param {string} method
 * @param {object} params
 * @returns {Promise<{ isError?: boolean, content: { text: string }[] }>}
 */
async function request(method, params) {
  send({ id: ++lastId, method, params });
  for (;;) {
    const { done, value } = await lines.next();
    if (done) throw new Error("The gateway has ended.");
    const message = JSON.parse(value);
    if (message.method || message.id !== lastId) continue;
    if (message.error) throw new Error(message.error.message);
    return message.result;
  }
}

const clientInfo = { name: "recall", version: "1" };
await request("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo });
send({ method: "notifications/initialized" });

// A server that did not start would pass for a poor search.
for (const name of new Set(queries.flatMap(({ tools }) => tools))) {
  const { isError } = await request("tools/call", { name: "describe_tool", arguments: { name } });
  if (isError) throw new Error(`There is no tool ${name}. Run mcp-gateway doctor on the config.`);
}

/** @type {number[]} */
const places = [];
for (const { query, tools } of queries) {
  const { content } = await request("tools/call", { name: "search_tools", arguments: { query, limit: 5 } });
  /** @type {{ name: string }[]} */
  const found = content[0].text.startsWith("[") ? JSON.parse(content[0].text) : [];
  const place = found.findIndex(({ name }) => tools.includes(name));
  if (place < 0) console.log(`missed: ${query} (${tools[0]})`);
  places.push(place);
}
gateway.stdin.end();

for (const top of [1, 5]) {
  const hits = places.filter((place) => place >= 0 && place < top).length;
  const share = ((100 * hits) / queries.length).toFixed(1);
  console.log(`top-${top} recall: ${share}% (${hits} of ${queries.length} model-labelled queries)`);
}
