// Which access tokens [auth] lets in, and what each is given.
import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { eras, stateless } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { anyPort } from "../support/scene.js";
import { tool } from "../support/server.js";
import { encoded, Key, now } from "./jwt.js";
import { mockIssuer } from "./mock-issuer.js";
import { answer, knock, Stage } from "./stage.js";

async function guarded(t, { auth, keys = [], ...config } = {}) {
  const scene = new Stage(t);
  const issuer = await mockIssuer(scene);
  issuer.keys.push(...keys);
  const server = scene.child("s", { tools: ["echo", "read", "write"].map((name) => tool(name)) });
  const gateway = await scene.serveHttp({
    servers: { s: server.entry },
    auth: { ...issuer.auth, ...auth },
    ...config,
  });
  return { scene, issuer, gateway };
}

test("a stranger is told where to get a token", async (t) => {
  const { scene, issuer, gateway } = await guarded(t, { auth: { scopes: ["mcp", "files"] } });
  const { status, headers } = await knock(scene, gateway);
  assert.equal(status, 401);
  const challenge = headers["www-authenticate"];
  assert.match(challenge, /^Bearer .*scope="mcp files"/);
  assert.doesNotMatch(challenge, /error=/);
  const [, named] = challenge.match(/resource_metadata="(.*?)"/);
  for (const url of [named, new URL("/.well-known/oauth-protected-resource/mcp", gateway.url)]) {
    assertMatches(await (await fetch(url)).json(), {
      resource: gateway.url,
      authorization_servers: [issuer.url],
      scopes_supported: ["mcp", "files"],
    });
  }
});

test("a token needs the issuer's signature, name, audience and times", async (t) => {
  const [rsa, weak, edwards] = ["RSA", "weak RSA", "Ed25519"].map((kind) => new Key(kind));
  const { scene, issuer, gateway } = await guarded(t, { keys: [rsa, weak, edwards], metrics: anyPort });
  const [ec] = issuer.keys;
  const claims = issuer.claims();
  const [header, , signature] = ec.sign(claims).split(".");
  const unsigned = (alg, key) => `${encoded({ alg, kid: key.kid })}.${encoded(claims)}`;
  const pem = rsa.publicKey.export({ type: "spki", format: "pem" });
  const mac = createHmac("sha256", pem).update(unsigned("HS256", rsa)).digest("base64url");
  const stranger = new Key();

  const good = {
    RS256: rsa.sign(claims, "RS256"),
    PS256: rsa.sign(claims, "PS256"),
    ES256: ec.sign(claims),
    EdDSA: edwards.sign(claims, "EdDSA"),
    "no key id": ec.sign(claims, "ES256", { kid: undefined }),
    "one audience of several": issuer.jwt({ aud: ["other", claims.aud] }),
    "an issuer whose clock is a little ahead": issuer.jwt({ nbf: now() + 5 }),
  };
  const bad = {
    "alg none": `${unsigned("none", ec)}.`,
    "HS256 with the public key as its secret": `${unsigned("HS256", rsa)}.${mac}`,
    "RS256 in name, with an EC key": ec.sign(claims, "ES256", { alg: "RS256" }),
    "PS256 in name, RS256 in fact": rsa.sign(claims, "RS256", { alg: "PS256" }),
    "a short RSA key": weak.sign(claims, "RS256"),
    "a key that comes with the token": stranger.sign(claims, "ES256", { kid: ec.kid, jwk: stranger.jwk() }),
    "changed claims": `${header}.${encoded({ ...claims, sub: "bob" })}.${signature}`,
    "a signature of zeros": `${unsigned("ES256", ec)}.${Buffer.alloc(64).toString("base64url")}`,
    "a critical header": ec.sign(claims, "ES256", { crit: ["x"], x: 1 }),
    "another issuer": issuer.jwt({ iss: `${issuer.url}/` }),
    "another audience": issuer.jwt({ aud: `${claims.aud}/other` }),
    "no audience": issuer.jwt({ aud: undefined }),
    expired: issuer.jwt({ exp: now() - 1 }),
    "no end": issuer.jwt({ exp: undefined }),
    "an end that is no number": issuer.jwt({ exp: `${claims.exp}` }),
    "not valid yet": issuer.jwt({ nbf: now() + 300 }),
    "no subject": issuer.jwt({ sub: undefined }),
    "a fourth part": `${ec.sign(claims)}.x`,
    "no JWT": "not.a.token",
  };
  for (const [name, token] of Object.entries({ ...good, ...bad })) {
    scene.secrets.add(token);
    const refusal = {
      status: 401,
      headers: { "www-authenticate": /error="invalid_token".*resource_metadata=/ },
    };
    await t.test(`${name}: ${name in good ? "let in" : "refused"}`, async () =>
      assertMatches(await knock(scene, gateway, token), name in good ? { status: 200 } : refusal),
    );
  }
  scene.assertNoSecretIn(JSON.stringify(await gateway.metrics()));
});

test("rules choose profiles from any claim, and a token gets their union", async (t) => {
  const rules = [
    { claim: "groups", value: "support", profile: "reader" },
    { claim: "realm_access.roles", value: "editor", profile: "writer" },
    { claim: "https://example.com/staff", value: true, profile: "reader" },
    { claim: "scope", value: "files:write", profile: "writer" },
    { claim: "level", value: 9 },
  ];
  const profiles = { reader: { allow: ["s__read"] }, writer: { allow: ["s__write"] } };
  const { scene, issuer, gateway } = await guarded(t, { auth: { rules }, profiles });
  for (const era of eras) {
    for (const [claims, tools] of [
      [{ groups: ["x", "support"] }, ["s__read"]],
      [{ realm_access: { roles: ["editor"] } }, ["s__write"]],
      [{ "https://example.com/staff": true }, ["s__read"]],
      [{ groups: "support", scope: "mcp files:write" }, ["s__read", "s__write"]],
      [{ level: 9, groups: "support" }, ["s__echo", "s__read", "s__write"]],
    ]) {
      const client = scene.visitor(gateway, issuer.jwt(claims));
      await client.open(era);
      assert.deepEqual(await client.toolNames(), tools, JSON.stringify(claims));
      assert.equal("result" in (await client.call("s__echo")), tools.includes("s__echo"));
    }
  }
  for (const claims of [{}, { groups: "supporters" }, { roles: ["editor"] }, { scope: "files:writer" }]) {
    assertMatches(await knock(scene, gateway, issuer.jwt(claims)), {
      status: 403,
      headers: { "www-authenticate": /error="insufficient_scope"/ },
    });
  }
});

test("a session takes its subject's next token, but gives a lesser one no more than its due", async (t) => {
  const rules = [
    { claim: "role", value: "admin" },
    { claim: "role", value: "guest", profile: "reader" },
  ];
  const { scene, issuer, gateway } = await guarded(t, {
    auth: { rules },
    profiles: { reader: { allow: ["s__read"] } },
  });
  const client = scene.visitor(gateway, issuer.jwt({ role: "admin" }));
  await client.open();
  const call = (claims) =>
    client.post(
      { id: 1, method: "tools/call", params: { name: "s__echo" } },
      { authorization: `Bearer ${issuer.jwt(claims)}` },
    ).done;
  assertMatches(await call({ role: "admin", jti: "next" }), { status: 200, body: /"result"/ });
  assertMatches(await call({ role: "admin", sub: "bob" }), { status: 404 });
  assertMatches(await call({ role: "guest" }), { body: /"error"/ });
});

test("the subject is the client in the audit log", async (t) => {
  const { scene, issuer, gateway } = await guarded(t, { auth: { subject_claim: "user.name" } });
  const client = scene.visitor(gateway, issuer.jwt({ user: { name: "carol" } }));
  await client.open();
  await client.call("s__echo");
  await eventually("an audit line", () =>
    /"client":"carol\b/.test(readFileSync(scene.path("audit.jsonl"), "utf8")),
  );
});

test("a stream ends with its token, and so does the welcome on a kept connection", async (t) => {
  const { scene, issuer, gateway } = await guarded(t);
  await knock(scene, gateway, issuer.jwt());
  const exp = now() + 3;
  const [older, newer] = eras.map(() => scene.visitor(gateway, issuer.jwt({ exp })));
  await older.open();
  await newer.open(stateless);
  const id = newer.asks("subscriptions/listen", { notifications: { toolsListChanged: true } });
  await newer.awaits({ method: "notifications/subscriptions/acknowledged" });

  const ends = [];
  for (const stream of [older.stream, newer.posts.get(id)]) stream.done.then(() => ends.push(Date.now()));
  await eventually("both streams have ended", () => ends.length === 2);
  assert.ok(ends[0] > exp * 1000 - 100, "a stream has ended before its token");
  await eventually("the token has expired", () => now() >= exp);
  assertMatches(await older.post({ id: 1, method: "ping" }).done, { status: 401 });
});

test("tokens with unknown keys share one fetch, which holds up nobody else", async (t) => {
  const { scene, issuer, gateway } = await guarded(t);
  await knock(scene, gateway, issuer.jwt());
  const release = Promise.withResolvers();
  issuer.on["/keys"] = () => release.promise;
  const knocks = Array.from({ length: 10 }, () => knock(scene, gateway, new Key().sign(issuer.claims())));
  await eventually("the keys are asked for", () => issuer.formsAt("/keys").length === 2);
  assertMatches(await knock(scene, gateway, issuer.jwt({ sub: "bob" })), { status: 200 });
  release.resolve(false);
  assertMatches(await Promise.all(knocks), Array(10).fill({ status: 401 }));
  assert.equal(issuer.formsAt("/keys").length, 2);
});

test("a gateway that starts while its issuer is down asks for patience, and recovers", async (t) => {
  const scene = new Stage(t);
  const issuer = await mockIssuer(scene);
  issuer.on["/keys"] = (_, response) => answer(response, 503, {});
  const gateway = await scene.serveHttp({ auth: issuer.auth });
  assertMatches(await knock(scene, gateway, issuer.jwt()), { status: 503, headers: { "retry-after": /\d/ } });
  issuer.on = {};
  assertMatches(await knock(scene, gateway, issuer.jwt()), { status: 200 });
});

test("people who have left are forgotten, but not a limit that one of them has spent", async (t) => {
  const { scene, issuer, gateway } = await guarded(t, {
    auth: { rules: [{ claim: "staff", value: true, profile: "once" }] },
    profiles: { once: { rate: "1/h" } },
    http: { ...anyPort, session_idle: "100ms" },
    metrics: anyPort,
  });
  const visit = async (sub, act) => {
    const client = scene.visitor(gateway, issuer.jwt({ sub, staff: true }));
    await client.open(stateless);
    const outcome = await act(client);
    client.vanish();
    return outcome;
  };
  const call = (client) => client.call("s__echo");
  const isAtRest = async () =>
    (await gateway.metric("upstream_instances")) ===
    (await gateway.metric("upstream_instances", { state: "stopped" }));

  assert.ok(!(await visit("spender", call)).result.isError);
  await visit("leaver", (client) => client.call("s__nothing"));
  await eventually("their servers have stopped", isAtRest);
  assert.equal(await gateway.metric("upstream_instances"), 2);

  for (let number = 0; number < 1000; number++) await visit(`passer-${number}`, () => {});
  assert.equal(await gateway.metric("upstream_instances"), 1);
  assertMatches(await visit("spender", call), { result: { isError: true } });
});
