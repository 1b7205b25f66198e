// The cases that need more around the gateway than a server: an issuer, a collector, a filled cache.
import assert from "node:assert/strict";
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import path from "node:path";

/**
 * @import { AddressInfo } from "node:net"
 * @import { Contender } from "./cases.js"
 */

/**
 * Serves JSON on loopback while `use` runs.
 * @template T
 * @param {(url: string) => object} answer @param {(url: string) => Promise<T>} use
 */
export async function withJsonServer(answer, use) {
  const server = http.createServer((request, response) =>
    request.resume().on("end", () => response.end(JSON.stringify(answer(url)))),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${/** @type {AddressInfo} */ (server.address()).port}`;
  return use(url).finally(() => server.close().closeAllConnections());
}

/** @param {...string} words @returns {Contender} */
export const micro =
  (...words) =>
  async (rig) =>
    JSON.parse(await rig.run(["bench-micro", ...words]));

/** A token of about 1 KB. @type {Contender} */
export function knownToken(rig, timing) {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const keys = [publicKey.export({ format: "jwk" })];
  return withJsonServer(
    (issuer) => ({ issuer, jwks_uri: `${issuer}/keys`, keys }),
    (iss) => {
      const claims = {
        iss,
        aud: "bench",
        sub: "someone",
        exp: Date.now() / 1000 + 600,
        more: "x".repeat(400),
      };
      const content = [{ alg: "RS256" }, claims]
        .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
        .join(".");
      const signature = sign("sha256", Buffer.from(content), privateKey).toString("base64url");
      return micro("token", iss, `${content}.${signature}`)(rig, timing);
    },
  );
}

/** From exec to the answer to tools/list, at the second start, with 20 servers run by npx. @type {Contender} */
export async function cachedList(rig) {
  const project = path.resolve(import.meta.dirname, "..");
  const tables = Array.from({ length: 20 }, (_, number) => {
    const args = ["--offline", "mcp-server-filesystem", path.dirname(rig.file("any"))];
    return `[servers.s${number}]\ncommand = "npx"\nargs = ${JSON.stringify(args)}\ncwd = ${JSON.stringify(project)}\nenv.NUMBER = "${number}"\n`;
  });
  const gateway = ["mcp-gateway", "--config", rig.file("gateway.toml", tables.join("\n"))];
  const { tools } = JSON.parse(await rig.run([...gateway, "tools", "--json"]));

  const started = performance.now();
  const reply = await rig.firstLine(gateway, '{"jsonrpc":"2.0","id":1,"method":"tools/list"}\n');
  const startMs = performance.now() - started;
  assert.deepEqual(JSON.parse(reply).result.tools, tools);
  return { startMs };
}
