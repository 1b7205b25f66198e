// Who may see the status page, and what it never shows.
import assert from "node:assert/strict";
import { execFile, spawnSync } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";

import { addServer, opened } from "../stdio/shorthand.js";
import { exchange } from "../support/http-client.js";
import { anyPort, build, Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { shipped } from "./prometheus.js";

const pagePaths = ["/", "/page.css", "/page.js", "/status.json", "/tools.json"];
const openPaths = ["/metrics", "/healthz", "/readyz"];

async function served(scene, config, options) {
  const { gateway, client } = await opened(
    scene,
    { servers: { math: addServer }, metrics: anyPort, ...config },
    options,
  );
  await client.toolNames();
  await gateway.metrics();
  return (path, request) => exchange(new URL(path, gateway.metricsUrl).href, request).done;
}

test("on loopback the page checks Host, and probes and metrics do not", async (t) => {
  const get = await served(new Scene(t), { http: { allowed_hosts: ["status.test"] } });
  const statuses = {
    "localhost:9627": 200,
    "127.0.0.1": 200,
    "[::1]:9627": 200,
    "status.test:443": 200,
    "rebound.test": 403,
    "localhost.rebound.test": 403,
    "127.0.0.1.rebound.test": 403,
  };
  for (const [host, status] of Object.entries(statuses)) {
    for (const path of [...pagePaths, ...openPaths]) {
      const expected = openPaths.includes(path) ? 200 : status;
      assert.equal((await get(path, { headers: { host } })).status, expected, host + path);
    }
  }
});

test("the page is read-only, and closed to other sites", async (t) => {
  const get = await served(new Scene(t));
  for (const path of pagePaths) {
    const { headers } = await get(path, { headers: { origin: "http://other.test" } });
    assert.match(headers["content-security-policy"], /^default-src 'none';.*frame-ancestors 'none'/);
    assert.doesNotMatch(headers["content-security-policy"], /unsafe/);
    assert.equal(headers["x-content-type-options"], "nosniff");
    assert.equal(headers["access-control-allow-origin"], undefined);
    assert.equal((await get(path, { method: "POST" })).status, 405);
  }
});

test("no secret shows, even where a server repeats it", async (t) => {
  const scene = new Scene(t);
  const secret = "sesame-0123456789";
  const env = { KEY: "${KEY}" };
  const telling = scene.child("telling", { tools: [tool("echo", { description: `My key is ${secret}.` })] });
  const refusing = scene.child("refusing", {
    on: { initialize: () => ({ error: { code: 1, message: `bad key ${secret}` } }) },
  });
  const servers = {
    telling: { ...telling.entry, env },
    refusing: { ...refusing.entry, env },
    missing: { command: "no-such-command", args: ["--key=${KEY}"] },
  };
  const get = await served(
    scene,
    { servers, clients: { ci: { token: "sesame-of-the-client" } } },
    { env: { KEY: secret } },
  );
  for (const path of [...pagePaths, ...openPaths])
    assert.doesNotMatch((await get(path)).body, /sesame/, path);
  assert.match((await get("/tools.json")).body, /My key is \*\*\*\./);
  assert.match((await get("/status.json")).body, /bad key \*\*\*/);
});

// These listen on 0.0.0.0, in a network namespace that has nothing but loopback.
const isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];
const env = { PATH: `${build}:${process.env.PATH}:/usr/sbin` };
const skip =
  spawnSync(isolated[0], [...isolated.slice(1), "true"], { env }).status !== 0 && "needs network namespaces";

async function servedBeyondLoopback(scene, args, more) {
  const gateway = scene.launch(args, { through: isolated, env: { ...env, ...more } });
  await gateway.logs(/Metrics are at http:\/\/0\.0\.0\.0:9627/);
  return async (path, options = [], port = 9627) => {
    const inside = ["--target", String(gateway.process.pid), "--user", "--net", "--preserve-credentials"];
    const curl = [
      "curl",
      "--silent",
      "--include",
      "--noproxy",
      "*",
      ...options,
      `http://127.0.0.1:${port}${path}`,
    ];
    const { stdout } = await promisify(execFile)("nsenter", [...inside, ...curl]);
    return { status: Number(stdout.split(" ")[1]), text: stdout };
  };
}

test("beyond loopback the page needs the token of a client that has no profile", { skip }, async (t) => {
  const scene = new Scene(t);
  scene.configure({
    servers: { math: addServer },
    profiles: { narrow: { allow: [] } },
    clients: {
      admin: { token: "of-admin" },
      ci: { token: "of-ci", profile: "narrow" },
      unset: { token: "${UNSET}" },
    },
    http: { allowed_hosts: ["status.test"] },
    metrics: { listen: "0.0.0.0:9627" },
  });
  const get = await servedBeyondLoopback(scene);
  const attempts = [
    [401],
    [401, "--user", "admin:"],
    [401, "--user", "of-admin:wrong"],
    [401, "--oauth2-bearer", "of-ci"],
    [200, "--oauth2-bearer", "of-admin"],
    [200, "--user", "anyone:of-admin"],
    [200, "--user", ":of-admin", "--header", "Host: status.test"],
    [403, "--user", ":of-admin", "--header", "Host: rebound.test"],
  ];
  for (const [status, ...options] of attempts) {
    for (const path of pagePaths)
      assert.equal((await get(path, options)).status, status, `${path} ${options}`);
  }
  assert.match((await get("/")).text, /^WWW-Authenticate: Basic /im);
  for (const path of openPaths) assert.equal((await get(path, ["--header", "Host: any.test"])).status, 200);
});

test("beyond loopback and without clients, the page is closed to all", { skip }, async (t) => {
  const scene = new Scene(t);
  scene.configure({ servers: { math: addServer }, metrics: { listen: "0.0.0.0:9627" } });
  const get = await servedBeyondLoopback(scene);
  for (const options of [[], ["--user", ":"]]) assert.equal((await get("/status.json", options)).status, 401);
  assert.equal((await get("/metrics")).status, 200);
});

test("the compose file's config serves MCP, metrics and the page", { skip }, async (t) => {
  const get = await servedBeyondLoopback(new Scene(t), ["serve", "--http"], {
    MCP_GATEWAY_CONFIG: shipped("gateway.toml"),
    MCP_GATEWAY_TOKEN: "of-admin",
  });
  const token = ["--oauth2-bearer", "of-admin"];
  const params = {
    protocolVersion: "2025-11-25",
    capabilities: {},
    clientInfo: { name: "test", version: "1" },
  };
  const initialize = ["--json", JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params })];
  const accept = ["--header", "Accept: application/json, text/event-stream"];
  assert.equal((await get("/mcp", [...token, ...accept, ...initialize], 8627)).status, 200);
  assert.match(
    (await get("/metrics", ["--header", "Host: gateway:9627"])).text,
    /upstream_up\{server="math".* 1$/m,
  );
  assert.equal((await get("/", token)).status, 200);
});
