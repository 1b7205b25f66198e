// A scripted MCP client of any revision.
import assert from "node:assert/strict";

import { Peer } from "./peer.js";

export const stateless = "2026-07-28";
export const revisions = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", stateless];
// One revision of each era.
export const eras = ["2025-11-25", stateless];

// The full name of one of MCP's own _meta keys.
export const mcp = (key) => `io.modelcontextprotocol/${key}`;

export const text = (words) => ({ content: [{ type: "text", text: words }] });

export class Client extends Peer {
  revision = "2025-11-25";
  capabilities = {};
  #lastId = 1000;

  // Initializes or discovers, as the revision has it, and returns the result.
  async open(revision = this.revision, capabilities = {}) {
    Object.assign(this, { revision, capabilities });
    if (revision === stateless) return (await this.request("server/discover")).result;
    const clientInfo = { name: "test", version: "1" };
    const { result } = await this.request("initialize", {
      protocolVersion: revision,
      capabilities,
      clientInfo,
    });
    this.sends({ method: "notifications/initialized" });
    return result;
  }

  // A request as its era has it.
  message(method, params = {}, id = ++this.#lastId) {
    const own = { [mcp("protocolVersion")]: stateless, [mcp("clientCapabilities")]: this.capabilities };
    const _meta = { ...own, ...params._meta };
    return { id, method, params: this.revision === stateless ? { ...params, _meta } : params };
  }

  // Sends one, and returns its id.
  asks(...request) {
    const message = this.message(...request);
    this.sends(message);
    return message.id;
  }

  replyTo(id) {
    return this.awaits({ id, method: undefined });
  }

  request(method, params) {
    return this.replyTo(this.asks(method, params));
  }

  call(name, args = {}, more = {}) {
    return this.request("tools/call", { name, arguments: args, ...more });
  }

  async toolNames() {
    return (await this.request("tools/list")).result.tools.map((tool) => tool.name);
  }

  // A round trip shows that all that was sent before it has come.
  async expectsNothing() {
    await this.request(this.revision === stateless ? "server/discover" : "ping");
    assert.deepEqual(this.inbox.items, []);
  }
}
