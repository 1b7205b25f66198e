// What the tests of replicas share: a real Redis, gateways around it, and clients that move between them.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";

import { httpClient } from "../support/http-client.js";
import { remote } from "../support/http-server.js";
import { anyPort, freePort, Gateway, Scene } from "../support/scene.js";

export const secret = "the secret of this cluster";
export const clients = { ann: { token: "token-of-ann" }, bob: { token: "token-of-bob" } };

class Redis {
  constructor(scene, port, options) {
    Object.assign(this, { scene, port, options, url: `redis://127.0.0.1:${port}` });
  }

  // It starts empty.
  async start() {
    const own = ["--bind", "127.0.0.1", "--port", `${this.port}`, "--save", ""];
    this.process = spawn("sh", ["-c", 'exec redis-server "$@" 1>&2', "sh", ...own, ...this.options], {
      cwd: this.scene.folder,
    });
    await new Gateway(this.process).logs(/Ready to accept/);
  }

  async stop() {
    if (this.process.exitCode !== null || this.process.signalCode !== null) return;
    this.process.kill("SIGKILL");
    await once(this.process, "close");
  }

  ask(...words) {
    return execFileSync("redis-cli", ["-p", `${this.port}`, "--raw", ...words], { encoding: "utf8" }).trim();
  }

  keys(kind = "*") {
    return this.ask("KEYS", `mcp-gateway:1:${kind}:*`).split("\n").filter(Boolean);
  }

  // Every key and value.
  content() {
    const read = (key) => this.ask(this.ask("TYPE", key) === "hash" ? "HGETALL" : "GET", key);
    return this.keys()
      .map((key) => `${key}\n${read(key)}\n`)
      .join("");
  }

  get scriptsRun() {
    return Number(this.ask("INFO", "commandstats").match(/cmdstat_eval:calls=(\d+)/)?.[1] ?? 0);
  }
}

export async function redisIn(scene, { port, options = [] } = {}) {
  const redis = new Redis(scene, port ?? (await freePort()), options);
  await redis.start();
  scene.atEnd(() => redis.stop());
  return redis;
}

// One more replica, with a state folder of its own, once it has reached Redis.
export async function replica(scene, { port, awaits = /Redis at \S+ is up/ } = {}) {
  const env = { XDG_STATE_HOME: scene.path(crypto.randomUUID()) };
  const gateway = await scene.serveHttp(undefined, { port, env });
  await gateway.logs(awaits);
  return Object.assign(gateway, { env });
}

export async function stop(gateway, signal = "SIGTERM") {
  gateway.process.kill(signal);
  return gateway.ended;
}

// Replicas `a`, `b` and `c` before one server "s", remote unless it is a `child`. `join` gives a client that
// has opened at `a`, and `client.at(replica)` sends its next requests there.
export async function cluster(t, { server: options, child, entry, config, count = 2 } = {}) {
  const scene = new Scene(t);
  const redis = await redisIn(scene);
  const server = child
    ? scene.child("s", options)
    : await remote(scene, "s", { allowsOneStream: true, ...options });
  scene.configure({
    servers: { s: { ...server.entry, ...entry } },
    cluster: { redis: redis.url, secret },
    metrics: anyPort,
    clients,
    ...config,
  });
  const [a, b, c] = await Promise.all(Array.from({ length: count }, () => replica(scene)));
  async function join({ revision, capabilities, as = "ann", at = a, listen = false } = {}) {
    const client = httpClient(scene, at, { token: clients[as].token });
    client.at = ({ url }) => Object.assign(client, { url });
    await client.open(revision, capabilities, { listen });
    return client;
  }
  return { scene, redis, server, a, b, c, join };
}

// Makes "work" count the calls of each instance.
export const counting = () => ({
  on: {
    "tools/call": (_, instance) => ({
      result: { content: [{ type: "text", text: `${(instance.count = (instance.count ?? 0) + 1)}` }] },
    }),
  },
});

// The text of a call's result, or of its error.
export async function said(client, name = "s__work") {
  const { result, error } = await client.call(name);
  return error?.message ?? result.content[0].text;
}
