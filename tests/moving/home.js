// A scratch home folder with apps' files in it, and a project to run commands in.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";

import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";

export class Home extends Scene {
  constructor(t) {
    super(t);
    this.project = this.path("shop");
    mkdirSync(this.project);
  }

  // A server with these tools, as an app's entry.
  server(name, ...tools) {
    return this.child(name, { tools: tools.map((each) => tool(each)) }).entry;
  }

  save(name, value) {
    return this.write(name, `${JSON.stringify(value, null, 2)}\n`);
  }

  text(name) {
    return readFileSync(this.path(name), "utf8");
  }

  json(name) {
    return JSON.parse(this.text(name));
  }

  tries(...args) {
    return this.run(args, { cwd: this.project });
  }

  // Returns what the command printed.
  async does(...args) {
    const { status, stdout, stderr } = await this.tries(...args);
    assert.equal(status, 0, stdout + stderr);
    return stdout;
  }

  async moves(app, ...options) {
    await this.does("import");
    return this.does("install", app, ...options);
  }

  async toolNames(...options) {
    return JSON.parse(await this.does("tools", "--json", ...options)).tools.map(({ name }) => name);
  }
}
