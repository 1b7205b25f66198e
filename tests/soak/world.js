// What is soaked: two gateways on one config, 20 servers and 100 clients, and the judge of every call.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, renameSync } from "node:fs";
import path from "node:path";

import { eras, revisions } from "../support/client.js";
import { freePort, Gateway, toml } from "../support/scene.js";
import { HttpCaller, StdioCaller } from "./callers.js";

const program = path.join(import.meta.dirname, "server.js");
// Far beyond the servers' timeout. A call that has not ended by then is lost.
const patience = 60_000;

class Server {
  inFlight = 0;
  edition = 0;

  // The first four are spared all faults, so none of their calls may fail.
  constructor(number, ledger) {
    this.name = `s${number}`;
    this.isRemote = number % 4 >= 2;
    this.isSpared = number < 4;
    this.isolation = this.isRemote ? ["client", "session", "shared"][number % 3] : "shared";
    this.args = [program, this.name, eras[number % 2], ledger];
  }

  async start() {
    this.port ??= await freePort();
    this.process = spawn(process.execPath, [...this.args, this.port]);
    await new Gateway(this.process).logs(/listening/);
  }

  async kill() {
    if (this.process.kill("SIGKILL")) await once(this.process, "close");
  }

  get entry() {
    const { isolation, edition } = this;
    const haste = !this.isSpared && { timeout: "2s", health_interval: "1s", health_timeout: "1s" };
    const way = this.isRemote
      ? { url: `http://127.0.0.1:${this.port}/mcp?${edition}` }
      : { command: process.execPath, args: this.args, env: { EDITION: `${edition}` } };
    return { ...way, isolation, ...haste };
  }
}

export class World {
  calls = 0;
  outcomes = { answered: 0, "failed with a cause": 0, "cut by their client": 0 };
  wrongs = [];
  #answered = [];

  async start(scene) {
    this.scene = scene;
    this.ledger = scene.write("ledger", "");
    this.servers = Array.from({ length: 20 }, (_, number) => new Server(number, this.ledger));
    for (const server of this.servers.filter(({ isRemote }) => isRemote)) {
      await server.start();
      scene.atEnd(() => server.kill());
    }
    this.tokens = Array.from({ length: 99 }, (_, number) => `token-of-client-${number}`);
    this.configure();
    const [front, stdio] = (this.gateways = [await scene.serveHttp(), scene.launch()]);
    this.callers = [
      new StdioCaller(stdio, (message) => this.wrong("a message about no open call", message)),
      ...this.tokens.map(
        (token, number) =>
          new HttpCaller(front.url, token, number % 2 ? eras[1] : revisions[(number / 2) % 4]),
      ),
    ];
    for (const caller of this.callers) await caller.open();
  }

  configure(spoiler = "") {
    const config = {
      servers: Object.fromEntries(this.servers.map(({ name, entry }) => [name, entry])),
      clients: Object.fromEntries(this.tokens.map((token, number) => [`c${number}`, { token }])),
      audit: { file: "/dev/null" },
      limits: { instances: 2000, first_list_wait: "1m" },
    };
    renameSync(this.scene.write("draft", toml(config) + spoiler), this.scene.configFile);
  }

  wrong(what, detail) {
    if (this.wrongs.length < 20) this.wrongs.push(`${what}: ${JSON.stringify(detail).slice(0, 400)}`);
  }

  // Makes one call and judges all that comes back. Returns whether it was answered.
  async call(caller, server, more = {}, options = undefined) {
    const n = ++this.calls;
    // Streams are large enough to fill early what each session keeps for resuming. Smaller ones would fill
    // it for five minutes, which would look like a leak.
    const { notices = n % 16 ? 0 : 2, bytes = notices && 4000 } = more;
    // HTTP clients use the same few ids and tokens, so that a mix-up between them would not show as a stranger's.
    const id = caller instanceof StdioCaller ? n : n % 1000;
    const params = { name: `${server.name}__work`, arguments: { n, notices, bytes, ...more } };
    if (notices) params._meta = { progressToken: id };

    const replies = [];
    const onMessage = (message) => {
      if (!message.method) return replies.push(message);
      if (
        replies.length > 0 ||
        message.params.progressToken !== id ||
        !message.params.message.startsWith(`${n} `)
      )
        this.wrong(`call ${n} got another's notice, or a late one`, message);
    };
    const timer = setTimeout(() => this.wrong(`call ${n} was lost`, params), patience);
    server.inFlight += 1;
    const isWhole = await caller.exchange(caller.message("tools/call", params, id), onMessage, options);
    server.inFlight -= 1;
    clearTimeout(timer);

    const [{ id: repliedTo = id, result, error } = {}] = replies;
    const said = error?.message ?? result?.content[0].text ?? "";
    const isAnswer = said.startsWith(`${server.name} ran ${n} `) && said.length >= bytes;
    const isExplained =
      !server.isSpared && (error || result?.isError) && said.startsWith(`Server "${server.name}" `);
    if (replies.length > 1 || repliedTo !== id || !(isAnswer || isExplained || (!isWhole && !said)))
      this.wrong(`call ${n} of ${server.name} ended wrongly`, replies);
    if (isAnswer) this.#answered.push(n);
    this.outcomes[isAnswer ? "answered" : said ? "failed with a cause" : "cut by their client"] += 1;
    return isAnswer;
  }

  checkLedger() {
    const runs = new Uint8Array(this.calls + 1);
    const bytes = readFileSync(this.ledger);
    for (let at = 0; at < bytes.length; at += 4) {
      const n = bytes.readUInt32LE(at);
      if (++runs[n] === 2) this.wrong("a call ran twice", n);
    }
    for (const n of this.#answered) if (runs[n] === 0) this.wrong("a call was answered that never ran", n);
  }
}
