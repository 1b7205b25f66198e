// How `login` finds a server's issuer, and what it does not believe on the way.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";

import { certificate } from "../http/setups.js";
import { assertMatches } from "../support/peer.js";
import { browserProgram } from "./browser.js";
import { mocked, mockIssuer } from "./mock-issuer.js";
import { answer, protectedServer, Stage } from "./stage.js";

const forms = [
  "/.well-known/oauth-authorization-server/t1",
  "/.well-known/openid-configuration/t1",
  "/t1/.well-known/openid-configuration",
];

test("an issuer with a path is sought in each form in turn, and never at the root", async (t) => {
  const { scene, issuer } = await mocked(t, { issuer: { path: "/t1", metadataAt: forms[2] } });
  issuer.on["/.well-known/oauth-authorization-server"] = (_, response) =>
    answer(response, 200, { issuer: issuer.origin });
  await scene.login();
  assert.deepEqual(
    issuer.requests.map(({ path }) => path).filter((path) => path.includes("well-known")),
    forms,
  );
});

test("without resource metadata, the server's own origin is asked", async (t) => {
  const { scene, issuer, server } = await mocked(t);
  const { origin } = new URL(server.url);
  issuer.url = origin;
  server.challenge = "Bearer";
  server.metadata = undefined;
  server.documents = { "/.well-known/oauth-authorization-server": { ...issuer.metadata, issuer: origin } };
  await scene.login();
});

for (const [name, oauth, expected] of [
  ["the resource goes byte for byte as the metadata has it", undefined, (origin) => origin],
  ["oauth.resource = false leaves the resource out", { resource: false }, () => undefined],
  ["oauth.resource replaces the resource", { resource: "api://files" }, () => "api://files"],
]) {
  test(name, async (t) => {
    const { scene, issuer, server } = await mocked(t, { entry: { oauth } });
    const { origin } = new URL(server.url);
    server.metadata.resource = origin;
    await scene.login();
    issuer.accessTokens.clear();
    assertMatches(await scene.run(["call", "s__whoami"]), { status: 0 });
    const sent = [...issuer.formsAt("/authorize"), ...issuer.formsAt("/token")].map((form) => form.resource);
    assert.deepEqual(sent, Array(3).fill(expected(origin)));
  });
}

test("metadata that is not to be believed ends the login before a browser opens", async (t) => {
  const { scene, issuer, server } = await mocked(t);
  // Were one of these names ever asked for, the request would come here.
  const proxy = await mockIssuer(scene);
  const env = {
    BROWSER: browserProgram,
    http_proxy: proxy.origin,
    https_proxy: proxy.origin,
    no_proxy: "127.0.0.1",
  };
  const plain = "http://issuer.invalid/x";
  const cases = [
    ["resource metadata without TLS", server, "challenge", `Bearer resource_metadata="${plain}"`, /HTTPS/],
    ["an issuer without TLS", server.metadata, "authorization_servers", [plain], /HTTPS/],
    ["a token endpoint without TLS", issuer.metadata, "token_endpoint", plain, /HTTPS/],
    ["a login page without TLS", issuer.metadata, "authorization_endpoint", plain, /HTTPS/],
    ["registration without TLS", issuer.metadata, "registration_endpoint", plain, /HTTPS/],
    [
      "a file as the login page",
      issuer.metadata,
      "authorization_endpoint",
      `file://${scene.configFile}`,
      /no HTTP URL/,
    ],
    ["another server's resource", server.metadata, "resource", proxy.origin, /another server/],
    ["another issuer's metadata", issuer.metadata, "issuer", `${issuer.url}/`, /another issuer/],
    ["no PKCE", issuer.metadata, "code_challenge_methods_supported", undefined, /PKCE/],
  ];
  for (const [name, document, key, value, why] of cases) {
    await t.test(name, async () => {
      const right = document[key];
      document[key] = value;
      const { status, stderr } = await scene.run(["login", "s"], { env });
      document[key] = right;
      assertMatches({ status, stderr }, { status: 1, stderr: why });
      assert.doesNotMatch(stderr, /this address/);
    });
  }
  assert.deepEqual([proxy.requests, issuer.formsAt("/authorize")], [[], []]);
});

test("the login page's address reaches the browser untouched by a shell", async (t) => {
  const { scene, issuer } = await mocked(t);
  const words = "$(touch$IFS'mark');';touch$IFS'mark";
  issuer.metadata.authorization_endpoint += `?words=${words}`;
  await scene.login();
  assertMatches(issuer.formsAt("/authorize"), [{ words }]);
  assert.ok(!existsSync(scene.path("mark")));
});

test("a token endpoint's redirect is not followed", async (t) => {
  const { scene, issuer } = await mocked(t);
  const other = await mockIssuer(scene);
  issuer.on["/token"] = (_, response) => response.writeHead(307, { location: `${other.origin}/token` }).end();
  assertMatches(await scene.tryLogin(), { status: 1 });
  assert.deepEqual(other.requests, []);
});

test("a private CA serves for the login and the refresh too, and its lack is named", async (t) => {
  const scene = new Stage(t);
  const { files, tls } = certificate(scene);
  const issuer = await mockIssuer(scene, { tls });
  const server = await protectedServer(scene, issuer, { tls });
  scene.env.NODE_EXTRA_CA_CERTS = files.ca; // for the browser
  scene.configure({ servers: { s: server.entry } });
  assertMatches(await scene.tryLogin(), { status: 1, stderr: /certificate.*ca_file/ });

  scene.configure({ servers: { s: { ...server.entry, ca_file: files.ca } } });
  await scene.login();
  issuer.accessTokens.clear();
  assertMatches(await scene.run(["call", "s__whoami"]), { status: 0, stdout: /alice/ });
});
