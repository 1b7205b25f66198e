// Who may use the HTTP front: Host, Origin, tokens, the address, and TLS.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { eras } from "../support/client.js";
import { exchange, httpClient } from "../support/http-client.js";
import { remote } from "../support/http-server.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { assertEchoes, certificate, front, initialize, ping, twoClients } from "./setups.js";

// Each row is the headers of an initialize and the status that it gets. Only a 200 makes a session.
async function assertStatuses({ scene, gateway }, rows) {
  for (const [headers, status] of rows) {
    const reply = await httpClient(scene, gateway).post(initialize, headers).done;
    assert.equal(reply.status, status, JSON.stringify(headers));
    assert.equal("mcp-session-id" in reply.headers, status === 200);
  }
}

test("a foreign Host or Origin gets 403", async (t) => {
  const setup = await front(t);
  const { port } = new URL(setup.gateway.url);
  await assertStatuses(setup, [
    [{ host: `localhost:${port}` }, 200],
    [{ host: `LOCALHOST:${port}` }, 200],
    [{ host: `[::1]:${port}` }, 200],
    [{ host: `other.test:${port}` }, 403],
    [{ host: "localhost.other.test" }, 403],
    [{ host: "127.0.0.1.other.test" }, 403],
    [{ host: "other.test@localhost" }, 403],
    [{ origin: `http://localhost:${port}` }, 200],
    [{ origin: "https://other.test" }, 403],
    [{ origin: `http://localhost.other.test:${port}` }, 403],
    [{ origin: "null" }, 403],
    [{ origin: "" }, 403],
  ]);
});

test("allowed_hosts, allowed_origins and public_url let in what they name, and no more", async (t) => {
  const http = {
    allowed_hosts: ["box.test"],
    allowed_origins: ["https://app.test"],
    public_url: "https://mcp.test/mcp",
  };
  const rows = [
    [{ host: "box.test:8000" }, 200],
    [{ host: "mcp.test" }, 200],
    [{ host: "sub.box.test" }, 403],
    [{ origin: "https://app.test" }, 200],
    [{ origin: "http://app.test" }, 403],
    [{ origin: "https://app.test:8443" }, 403],
  ];
  await assertStatuses(
    await front(t, { config: { http, clients: twoClients } }),
    rows.map(([headers, status]) => [{ ...headers, authorization: "Bearer token-of-ann" }, status]),
  );
});

test("a browser at an allowed origin passes its preflight with no token", async (t) => {
  const origin = "https://app.test";
  const { gateway } = await front(t, {
    config: { http: { allowed_origins: [origin] }, clients: twoClients },
  });
  const headers = { origin, "access-control-request-headers": "authorization" };
  assertMatches(await exchange(gateway.url, { method: "OPTIONS", headers }).done, {
    status: 204,
    headers: { "access-control-allow-origin": origin, "access-control-allow-headers": /authorization/ },
  });
});

test("with [clients], only a client's whole token is accepted", async (t) => {
  const token_sha256 = createHash("sha256").update("hashed").digest("hex");
  const clients = { ...twoClients, hashed: { token_sha256 }, unset: { token: "${UNSET}" } };
  const setup = await front(t, { config: { clients } });
  const rows = [
    ["Bearer token-of-ann", 200],
    ["bearer token-of-bob", 200],
    ["Bearer hashed", 200],
    [undefined, 401],
    ["Bearer token-of-an", 401],
    ["Bearer token-of-annn", 401],
    ["Bearer TOKEN-OF-ANN", 401],
    [`Bearer ${token_sha256}`, 401],
    ["Bearer ${UNSET}", 401],
    ["Bearer ", 401],
    ["Basic token-of-ann", 401],
  ];
  await assertStatuses(
    setup,
    rows.map(([authorization, status]) => [{ authorization }, status]),
  );
  const { headers } = await httpClient(setup.scene, setup.gateway).post(initialize).done;
  assert.match(headers["www-authenticate"], /^Bearer/);
  assert.doesNotMatch(setup.gateway.stderr, /token-of/);
});

test("the token command makes a token that works, and stores only its digest", async (t) => {
  const scene = new Scene(t);
  scene.configure({ servers: { s: (await remote(scene, "s")).entry } });
  const config = () => readFileSync(scene.configFile, "utf8");
  const before = config();
  assert.equal((await scene.run(["token", "ci", "--dry-run"])).status, 0);
  assert.equal(config(), before);

  const { status, stdout } = await scene.run(["token", "ci"]);
  const token = stdout.trim();
  assert.equal(status, 0);
  assert.match(token, /^\S{32,}$/);
  assert.ok(config().startsWith(before) && !config().includes(token));
  assert.equal((await scene.run(["token", "ci"])).status, 2);
  await assertStatuses({ scene, gateway: await scene.serveHttp() }, [
    [{ authorization: `Bearer ${token}` }, 200],
    [{}, 401],
  ]);
});

test("a session is refused to another client on POST, GET and DELETE", async (t) => {
  const { join } = await front(t, { config: { clients: twoClients } });
  const ann = await join(twoClients.ann);
  for (const [authorization, status] of [
    ["Bearer token-of-bob", 404],
    [undefined, 401],
  ]) {
    const headers = { authorization };
    for (const sent of [ann.post(ping, headers), ann.listen(headers), ann.http("DELETE", { headers })])
      assert.equal((await sent.head).status, status);
  }
  await assertEchoes(ann);
});

for (const revision of eras) {
  test(`a ${revision} client's credentials never reach the server, which gets its own`, async (t) => {
    const { server, join } = await front(t, {
      server: { revision },
      entry: { headers: { "X-Api-Key": "key-of-s" } },
      config: { clients: twoClients },
    });
    const headers = { cookie: "id=cookie-of-ann", "proxy-authorization": "Basic proxy-of-ann" };
    const client = await join({ ...twoClients.ann, headers, revision });
    await assertEchoes(client);
    for (const request of server.requests) {
      assertMatches(request.headers, { "x-api-key": "key-of-s", authorization: undefined });
      assert.doesNotMatch(JSON.stringify(request), new RegExp(`of-ann|${client.session ?? "of-ann"}`));
    }
  });
}

for (const [what, address, http] of [
  ["every IPv4 address", ["0.0.0.0:0"]],
  ["every IPv6 address", ["[::]:0"]],
  ["an http.listen beyond loopback", [], { listen: "0.0.0.0:0" }],
  ["a public_url", ["127.0.0.1:0"], { public_url: "https://mcp.test/mcp" }],
]) {
  test(`without clients it refuses to start on ${what}`, { timeout: 20_000 }, async (t) => {
    const scene = new Scene(t);
    scene.configure({ http });
    assertMatches(await scene.run(["serve", "--http", ...address]), {
      status: 2,
      stderr: /mcp-gateway token/,
    });
  });
}

for (const [address, url] of [
  ["0", /^http:\/\/127\.0\.0\.1:\d+\/mcp$/],
  ["[::1]:0", /^http:\/\/\[::1\]:\d+\/mcp$/],
]) {
  test(`--http ${address} listens on loopback`, async (t) => {
    const scene = new Scene(t);
    scene.configure({});
    const gateway = scene.launch(["serve", "--http", address]);
    gateway.url = (await gateway.logs(/listening on (\S+)/))[1];
    assert.match(gateway.url, url);
    await assertStatuses({ scene, gateway }, [[{}, 200]]);
  });
}

test("with http.tls both eras are served over TLS, and plain HTTP is not", async (t) => {
  const scene = new Scene(t);
  const { files, ca } = certificate(scene);
  const gateway = await scene.serveHttp({
    servers: { s: (await remote(scene, "s")).entry },
    http: { tls: { cert: files.cert, key: files.key } },
  });
  assert.match(gateway.url, /^https:/);
  const plain = httpClient(scene, { url: gateway.url.replace("https:", "http:") });
  assert.notEqual((await plain.post(initialize).done).status, 200);
  for (const revision of eras) {
    const client = httpClient(scene, gateway, { ca });
    await client.open(revision);
    const args = { long: "x".repeat(2_000_000) };
    assert.ok((await client.call("s__echo", args)).result.content[0].text === JSON.stringify(args));
  }
});

test("a certificate that is missing, or has another key, is refused by name", async (t) => {
  const scene = new Scene(t);
  const [one, other] = [certificate(scene).files, certificate(scene).files];
  for (const [tls, named] of [
    [{ cert: "missing.pem", key: one.key }, "missing.pem"],
    [{ cert: one.cert, key: other.key }, other.key],
  ]) {
    scene.configure({ http: { tls } });
    assertMatches(await scene.run(["serve", "--http", "0"]), { status: 2, stderr: new RegExp(named) });
  }
});
