#!/usr/bin/env node
// Stands in for a person's browser: follows redirects and keeps cookies, on loopback only.
// As a program it is fit for $BROWSER.
import assert from "node:assert/strict";

export class Browser {
  #cookies = new Map();

  // The login pages of these tests take `user` from a header, in place of a form.
  constructor(user = "alice") {
    this.user = user;
  }

  // The last page, as { url, status, text }. It halts before an address that `stopsAt` accepts.
  async visit(address, stopsAt = () => false) {
    let url = new URL(address);
    for (let hops = 0; hops < 20; hops++) {
      if (stopsAt(url)) return { url };
      assert.ok(["127.0.0.1", "localhost"].includes(url.hostname), `${url} is not on loopback`);
      const cookie = [...this.#cookies].map((pair) => pair.join("=")).join("; ");
      const response = await fetch(url, { redirect: "manual", headers: { cookie, "x-user": this.user } });
      for (const line of response.headers.getSetCookie()) {
        const [, name, value] = line.match(/^([^=]+)=([^;]*)/);
        if (value) this.#cookies.set(name, value);
        else this.#cookies.delete(name);
      }
      const text = await response.text();
      if (!response.headers.has("location")) return { url, status: response.status, text };
      url = new URL(response.headers.get("location"), url);
    }
    assert.fail(`${address} redirects without end`);
  }
}

export const browserProgram = import.meta.filename;

if (process.argv[1] === browserProgram) await new Browser().visit(process.argv[2]);
