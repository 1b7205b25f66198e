// `login` and `logout`, and what the user is told when one is needed.
import assert from "node:assert/strict";
import { once } from "node:events";
import { statSync } from "node:fs";
import net from "node:net";
import { test } from "node:test";

import { eras, stateless } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { assertMatches } from "../support/peer.js";
import { Browser } from "./browser.js";
import { mocked } from "./mock-issuer.js";
import { answer, protectedServer, whoami } from "./stage.js";

const advice = /Run: mcp-gateway login s\b/;
const isCallback = (url) => url.pathname === "/callback";

test("a login by browser uses PKCE and the resource, and leaves a file for the owner alone", async (t) => {
  const { scene, issuer, server } = await mocked(t);
  await scene.login();
  assertMatches(issuer.formsAt("/register"), [{ application_type: "native" }]);
  assertMatches(issuer.formsAt("/authorize"), [
    { code_challenge_method: "S256", resource: server.url, scope: "mcp" },
  ]);
  assert.equal(statSync(scene.loginsFolder).mode & 0o777, 0o700);
  assert.deepEqual(
    scene.loginFiles().map((file) => statSync(file).mode & 0o777),
    [0o600],
  );
  assertMatches(await scene.run(["call", "s__whoami"]), { status: 0, stdout: /alice/ });
});

test("a login fills the catalogue cache", async (t) => {
  const { scene, server } = await mocked(t);
  await scene.login();
  await server.stop();
  assert.deepEqual(await (await scene.opened()).client.toolNames(), ["s__whoami"]);
});

test("with the browser on another machine, the reply is pasted", async (t) => {
  const { scene } = await mocked(t);
  const { command, url } = await scene.beginLogin();
  const reply = await new Browser("bob").visit(url, isCallback);
  command.process.stdin.write("something else\n");
  await command.logs(/not the address/);
  command.process.stdin.write(`${reply.url}\n`);
  assert.equal(await command.ended, 0, command.stderr);
  assertMatches(await scene.run(["call", "s__whoami"]), { stdout: /bob/ });
});

test("a callback with another state does not end the login", async (t) => {
  const { scene } = await mocked(t);
  const { command, url } = await scene.beginLogin();
  const browser = new Browser();
  const reply = await browser.visit(url, isCallback);
  assertMatches(await browser.visit(`${reply.url.origin}/callback?code=x&state=y`), { status: 400 });
  assertMatches(await browser.visit(reply.url), { status: 200, text: /logged in/ });
  assert.equal(await command.ended, 0);
});

test("a user who declines is told so", async (t) => {
  const { scene, issuer } = await mocked(t);
  issuer.on["/authorize"] = ({ form }, response) =>
    response
      .writeHead(302, { location: `${form.redirect_uri}?error=access_denied&state=${form.state}` })
      .end();
  assertMatches(await scene.tryLogin(), { status: 1, stderr: /Cannot log in to "s".*access_denied/ });
});

test("a second login works whatever port it gets, and a running gateway takes it up", async (t) => {
  const { scene } = await mocked(t);
  await scene.loginAs("alice");
  const { client } = await scene.opened();
  assert.equal(await whoami(client), "alice");
  await scene.loginAs("bob");
  await eventually("the gateway has the new login", async () => (await whoami(client)) === "bob");
});

test("a client that was registered by hand keeps its id, scopes and port", async (t) => {
  const { scene, issuer, server } = await mocked(t);
  const holder = net.createServer().listen(0, "127.0.0.1");
  await once(holder, "listening");
  t.after(() => holder.close());
  const { port } = holder.address();
  const oauth = {
    client_id: "mine",
    client_secret: "hush-hush-hush",
    scopes: ["a", "b"],
    callback_port: port,
  };
  scene.secrets.add(oauth.client_secret);
  scene.configure({ servers: { s: { ...server.entry, oauth } } });
  assertMatches(await scene.tryLogin(), { status: 1, stderr: new RegExp(`${port}`) });

  holder.close();
  await scene.login();
  assert.deepEqual(issuer.formsAt("/register"), []);
  assertMatches(issuer.formsAt("/authorize"), [
    {
      client_id: "mine",
      scope: "a b",
      redirect_uri: `http://127.0.0.1:${port}/callback`,
      client_secret: undefined,
    },
  ]);
});

test("a machine gets its own tokens, with no login", async (t) => {
  const oauth = { grant: "client_credentials", client_id: "robot", client_secret: "hush-hush-hush" };
  const { scene, issuer, server } = await mocked(t, { entry: { oauth } });
  scene.secrets.add(oauth.client_secret);
  const { client } = await scene.opened();
  assert.equal(await whoami(client), "machine");
  issuer.accessTokens.clear();
  assert.equal(await whoami(client), "machine");

  const asked = {
    form: { grant_type: "client_credentials", resource: server.url, scope: "mcp" },
    headers: { authorization: `Basic ${btoa("robot:hush-hush-hush")}` },
  };
  assertMatches(
    issuer.requests.filter(({ path }) => path === "/token"),
    [asked, asked],
  );
});

test("logout revokes and forgets, also for a running gateway", async (t) => {
  const { scene, issuer } = await mocked(t);
  await scene.login();
  const { client } = await scene.opened();
  assert.equal(await whoami(client), "alice");
  assertMatches(await scene.run(["logout", "s"]), { status: 0 });
  assert.deepEqual([issuer.refreshTokens.size, issuer.accessTokens.size, scene.loginFiles()], [0, 0, []]);
  assert.match(await whoami(client), advice);
});

test("logout forgets what it cannot revoke, and says so", async (t) => {
  const { scene, issuer } = await mocked(t);
  await scene.login();
  issuer.on["/revoke"] = (_, response) => answer(response, 503, {});
  assertMatches(await scene.run(["logout", "s"]), { stderr: /not revoked/ });
  assert.deepEqual(scene.loginFiles(), []);
});

test("a token does not follow its server's name to another URL", async (t) => {
  const { scene, issuer } = await mocked(t);
  await scene.login();
  const other = await protectedServer(scene, issuer);
  scene.configure({ servers: { s: other.entry } });
  assertMatches(await scene.run(["doctor"]), { status: 1, stdout: advice });
  assert.deepEqual(
    other.requests.filter(({ headers }) => headers.authorization),
    [],
  );
});

test("a server that needs a login holds up no other, and joins once it has one", async (t) => {
  const { scene, server } = await mocked(t);
  scene.configure({ servers: { s: server.entry, t: scene.child("t").entry } });
  const { client } = await scene.opened();
  assert.deepEqual(await client.toolNames(), ["t__echo", "t__work"]);
  assert.match(await whoami(client), advice);
  assertMatches(await scene.run(["status"]), { stdout: advice });
  assertMatches(await scene.run(["doctor", "s"]), { status: 1, stdout: advice });

  await scene.login();
  await client.awaits({ method: "notifications/tools/list_changed" });
  assert.equal(await whoami(client), "alice");
});

test("a call that needs more scope says so, and the next login asks for old and new", async (t) => {
  const { scene, issuer } = await mocked(t, { server: { scopeNeeded: "write" } });
  await scene.login();
  const { client } = await scene.opened();
  assert.match(await whoami(client), /more scope \(write\).*Run: mcp-gateway login s/);
  await scene.login();
  assertMatches(issuer.formsAt("/authorize"), [{ scope: "mcp" }, { scope: "mcp write" }]);
  assert.equal(await whoami(client), "alice");
});

test("when a provider registers no clients, doctor names the keys to fill in", async (t) => {
  const { scene, issuer } = await mocked(t);
  delete issuer.metadata.registration_endpoint;
  const keys = /servers\.s\.oauth.*client_id.*client_secret.*callback_port/;
  assertMatches(await scene.run(["doctor"]), { status: 1, stdout: keys });
  assertMatches(await scene.tryLogin(), { status: 1, stderr: keys });
});

for (const [era, which] of eras.flatMap((era) => [
  [era, "first"],
  [era, "next"],
])) {
  test(`a local ${era} client that takes links is offered the ${which} login`, async (t) => {
    const { scene, issuer } = await mocked(t);
    if (which === "next") await scene.login();
    issuer.accessTokens.clear();
    issuer.refreshTokens.clear();
    const { client } = await scene.opened(era, { elicitation: { url: {} } });
    const { result, error } = await client.call("s__whoami");
    assertMatches(
      { result, error },
      era === stateless ? { result: { resultType: "input_required" } } : { error: { code: -32042 } },
    );
    const offer = error?.data.elicitations[0] ?? Object.values(result.inputRequests)[0].params;
    assert.equal(offer.mode, "url");
    assertMatches(await new Browser().visit(offer.url), { status: 200 });
    assert.equal(await whoami(client), "alice");
  });
}
