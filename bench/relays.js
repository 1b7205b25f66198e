// How each relay is set up between bench-load and bench-echo.
import path from "node:path";
import { freePort } from "./rig.js";

/**
 * @import { Rig } from "./rig.js"
 *
 * @typedef {object} Setup
 * @property {"stdio" | "http" | "https"} front What the client speaks.
 * @property {"stdio" | "http"} back What the server speaks.
 * @property {string[]} [echo] Options of bench-echo.
 * @property {number} [servers] How many copies of it the gateway runs.
 * @property {string} [more] More of the gateway's config.
 * @property {string} [profile] That of the caller.
 * @property {boolean} [isReplica] It has a Redis.
 *
 * @typedef {(rig: Rig, setup: Setup) => Promise<string[]>} Relay Returns bench-load's options to reach it.
 */

const token = "bench-0123456789abcdef0123456789abcdef";

/** @param {Setup} setup */
const echoCommand = ({ echo = [] }) => ["bench-echo", ...echo];

/** @param {Rig} rig @param {Setup} setup */
async function serveEcho(rig, setup) {
  const port = await freePort();
  return { port, pid: await rig.serve([...echoCommand(setup), "--port", `${port}`], port) };
}

/**
 * Every HTTP relay is sent the token, so that all read the same bytes.
 * @param {number} port
 * @param {number} pid
 * @param {Setup} setup
 */
const overHttp = (port, pid, { front }) => [
  `--port=${port}`,
  `--pid=${pid}`,
  `--token=${token}`,
  ...(front === "https" ? ["--tls"] : []),
];

/** @param {Rig} rig */
async function certificate(rig) {
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost";
  await rig.run(["openssl", ...request.split(" "), "-out", "cert.pem", "-keyout", "key.pem"]);
}

/** @type {Relay} */
export async function direct(rig, setup) {
  if (setup.back === "stdio") return ["--", ...echoCommand(setup)];
  const { port, pid } = await serveEcho(rig, setup);
  return overHttp(port, pid, setup);
}

/** @type {Relay} */
export async function socat(_rig, setup) {
  // A block as large as a pipe: with its default of 8 KiB it would be an easy mark for large messages.
  return ["--", "socat", "-b65536", "STDIO", `EXEC:${echoCommand(setup).join(" ")},pipes`];
}

/** @type {Relay} */
export async function nginx(rig, setup) {
  const upstream = await serveEcho(rig, setup);
  const port = await freePort();
  const tls = setup.front === "https";
  if (tls) await certificate(rig);
  // At its best: one process that never logs, reconnects or spills a body to disk.
  const config = `
    daemon off;
    master_process off;
    pid nginx.pid;
    events { worker_connections 1024; }
    http {
      access_log off;
      ${["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((use) => `${use}_temp_path temp;`).join(" ")}
      upstream echo { server 127.0.0.1:${upstream.port}; keepalive 64; keepalive_requests 1000000000; }
      server {
        listen 127.0.0.1:${port} ${tls ? "ssl" : ""};
        ${tls ? "ssl_certificate cert.pem; ssl_certificate_key key.pem; ssl_protocols TLSv1.3;" : ""}
        keepalive_requests 1000000000;
        client_max_body_size 0;
        client_body_buffer_size 2m;
        location / {
          proxy_pass http://echo;
          proxy_http_version 1.1;
          proxy_set_header Connection "";
          proxy_buffering off;
          proxy_buffer_size 256k;
          proxy_buffers 8 256k;
        }
      }
    }`;
  const command = ["nginx", "-e", "stderr", "-p", rig.file(""), "-c", rig.file("nginx.conf", config)];
  return overHttp(port, await rig.serve(command, port), setup);
}

/**
 * Writes a config with metrics, an allow rule and, on HTTP, a token.
 * @param {Rig} rig
 * @param {Setup} setup
 */
export async function gatewayConfig(rig, setup) {
  const { front, back, echo = [], servers = 1, profile } = setup;
  const source =
    back === "stdio"
      ? `command = "bench-echo"\nargs = ${JSON.stringify(echo)}`
      : `url = "http://127.0.0.1:${(await serveEcho(rig, setup)).port}/mcp"`;
  const tables = [`[metrics]\nlisten = "127.0.0.1:${await freePort()}"`];
  // The server that takes the calls comes last, by position and by name, where a search would cost most.
  for (const name of [...Array.from({ length: servers - 1 }, (_, i) => `another${i}`), "bench"]) {
    tables.push(`[servers.${name}]\n${source}\nallow = ["echo", "numbers", "progress", "filler_*"]`);
  }
  if (front !== "stdio")
    tables.push(`[clients.load]\ntoken = "${token}"\n${profile ? `profile = "${profile}"` : ""}`);
  if (setup.isReplica) {
    const port = await freePort();
    await rig.serve(["redis-server", "--bind", "127.0.0.1", "--port", `${port}`, "--save", ""], port);
    tables.push(`[cluster]\nredis = "redis://127.0.0.1:${port}"\nsecret = "${token}"`);
  }
  if (front === "https") {
    await certificate(rig);
    tables.push(`[http]\ntls = { cert = "cert.pem", key = "key.pem" }`);
  }
  return rig.file("gateway.toml", `${[...tables, setup.more ?? ""].join("\n\n")}\n`);
}

/** @type {Relay} */
export async function gateway(rig, setup) {
  const command = [
    "mcp-gateway",
    "serve",
    ...(setup.profile && setup.front === "stdio" ? ["--profile", setup.profile] : []),
    "--config",
    await gatewayConfig(rig, setup),
  ];
  if (setup.front === "stdio") return ["--prefix=bench__", "--", ...command];
  const port = await freePort();
  const pid = await rig.serve([...command, "--http", `127.0.0.1:${port}`], port);
  return ["--prefix=bench__", ...overHttp(port, pid, setup)];
}

/**
 * @param {string} modules A node_modules folder.
 * @param {string} program
 * @param {string} options
 * @returns {Relay}
 */
export const npmGateway = (modules, program, options) => async (rig, setup) => {
  const port = await freePort();
  const command = [path.join(modules, ".bin", program), "--port", `${port}`, ...options.split(" ")];
  return overHttp(port, await rig.serve(command, port), setup);
};
