// A server for the soak: node server.js NAME REVISION LEDGER [PORT]. It speaks on stdio unless it has a port.
//
// Before it answers a call it appends the call's number to the ledger, so that even a killed server has
// left word of all that it ran.
import { randomUUID } from "node:crypto";
import { openSync, writeSync } from "node:fs";
import http from "node:http";

import { stateless, text } from "../support/client.js";
import { onLines } from "../support/peer.js";

const [name, revision, ledgerFile, port] = process.argv.slice(2);
const ledger = openSync(ledgerFile, "a");
const capabilities = { tools: {} };
const line = (message) => JSON.stringify({ jsonrpc: "2.0", ...message });

// `send` takes a message, and whether it is the last for its request.
function serve({ id, method, params }, send) {
  const answer = (result) =>
    send(line({ id, result: revision === stateless ? { resultType: "complete", ...result } : result }), true);
  if (method === "tools/call") return work(params, send, answer);
  if (method === "tools/list") return answer({ tools: [{ name: "work", inputSchema: { type: "object" } }] });
  if (method === "server/discover" && revision === stateless)
    return answer({ supportedVersions: [revision], capabilities });
  if (method === "initialize" && revision !== stateless)
    return answer({ protocolVersion: revision, capabilities });
  if (method === "ping") return answer({});
  send(line({ id, error: { code: -32601, message: "Method not found" } }), true);
}

function work({ arguments: { n, notices = 0, bytes = 0, delay, floods }, _meta }, send, answer) {
  writeSync(ledger, new Uint32Array([n]));
  for (let progress = 1; progress <= notices; progress++) {
    const params = { progressToken: _meta.progressToken, progress, message: `${n} `.padEnd(bytes / notices) };
    send(line({ method: "notifications/progress", params }));
  }
  for (let count = 0; floods && count < 300; count++) {
    process.stderr.write(`${"e".repeat(count % 50 ? 50 : 50_000)}\n`);
    send("{not JSON");
    for (let more = 0; more < 20; more++) {
      send(line({ id: `stray-${count}`, result: text("a reply to nothing") }));
      send(line({ method: "notifications/tools/list_changed" }));
    }
  }
  const end = () => answer(text(`${name} ran ${n} `.padEnd(bytes)));
  delay ? setTimeout(end, delay) : end();
}

const sessions = new Set();

function respond({ method, headers }, body, response) {
  const message = method === "POST" && JSON.parse(body);
  let session = headers["mcp-session-id"];
  if (message.method === "initialize") sessions.add((session = randomUUID()));
  if (revision !== stateless && !sessions.has(session)) return response.writeHead(session ? 404 : 400).end();
  if (method === "DELETE") sessions.delete(session);
  if (message.id === undefined) return response.writeHead(method === "GET" ? 405 : 202).end();
  if (session) response.setHeader("mcp-session-id", session);
  serve(message, (data, isLast) => {
    if (isLast && !response.headersSent)
      return response.setHeader("content-type", "application/json").end(data);
    if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
    response[isLast ? "end" : "write"](`data: ${data}\n\n`);
  });
}

if (port) {
  const listener = http.createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
    let body = "";
    request.on("data", (piece) => (body += piece)).on("end", () => respond(request, body, response));
  });
  listener.listen(port, "127.0.0.1", () => console.error("listening"));
  onLines(process.stdin, (order) => (order === "cut" ? listener.closeAllConnections() : sessions.clear()));
} else {
  onLines(process.stdin, (received) => {
    const message = JSON.parse(received);
    if (message.id !== undefined) serve(message, (data) => process.stdout.write(`${data}\n`));
  });
}
process.stdin.on("end", () => process.exit(0));
process.stdout.on("error", () => process.exit(0));
