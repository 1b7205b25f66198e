// One end of a JSON-RPC dialogue, scripted by a test.
import assert from "node:assert/strict";

import { Inbox } from "./inbox.js";

// Whether `actual` has all that `expected` has. A RegExp matches text, and undefined demands absence.
export function matches(actual, expected) {
  if (expected instanceof RegExp) return typeof actual === "string" && expected.test(actual);
  if (expected === null || typeof expected !== "object") return actual === expected;
  if (actual === null || typeof actual !== "object") return false;
  if (Array.isArray(expected) && actual.length !== expected.length) return false;
  return Object.entries(expected).every(([key, value]) => matches(actual[key], value));
}

const show = (value) => JSON.stringify(value, (_, each) => (each instanceof RegExp ? String(each) : each));

export function assertMatches(actual, expected) {
  assert.ok(
    matches(actual, expected),
    `expected ${show(expected)}\n     got ${show(actual)?.slice(0, 2000)}`,
  );
}

// Splits at line feeds only, unlike readline.
export function onLines(stream, onLine) {
  let rest = "";
  stream.setEncoding("utf8").on("data", (text) => {
    const lines = text.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    lines.forEach((line) => onLine(line));
  });
}

export class Peer {
  // Every message received, whether or not a test has taken it. Each has its bytes as `raw`.
  received = [];

  constructor(name, write) {
    this.inbox = new Inbox(name);
    this.write = write;
  }

  receive(line) {
    const message = Object.defineProperty(JSON.parse(line), "raw", { value: line });
    this.received.push(message);
    if (!this.handles(message)) this.inbox.put(message);
  }

  // A subclass answers the routine by itself.
  handles() {
    return false;
  }

  // An object gets its "jsonrpc". A string or a Buffer goes as it is, with a line feed.
  sends(message) {
    if (Buffer.isBuffer(message)) this.write(Buffer.concat([message, Buffer.from("\n")]));
    else
      this.write(
        `${typeof message === "string" ? message : JSON.stringify({ jsonrpc: "2.0", ...message })}\n`,
      );
  }

  answers(request, result) {
    this.sends({ id: request.id, result });
  }

  // The very next message must match.
  async expects(expected) {
    const message = await this.inbox.take(undefined, show(expected));
    assertMatches(message, expected);
    return message;
  }

  // The first that matches, leaving any others.
  awaits(expected) {
    return this.inbox.take((message) => matches(message, expected), show(expected));
  }
}
