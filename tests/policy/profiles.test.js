// What a profile leaves to a client, by every way of asking.
import assert from "node:assert/strict";
import { test } from "node:test";

import { entriesOf, opened, receivedBy, said, toolsChanged } from "../stdio/shorthand.js";
import { eras } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { answering, callsTo, clientEntry, reads, reload, signedIn, unknown } from "./shorthand.js";

const withProfile = { args: ["--profile", "p"] };

function twoServers(scene) {
  const make = (name) =>
    scene.child(name, {
      tools: [tool("read", reads), tool("write", { annotations: { readOnlyHint: false } }), tool("wipe")],
      prompts: [{ name: "open" }, { name: "secret" }],
      resources: ["open", "secret"].map((each) => ({ name: each, uri: `${name}://${each}` })),
      templates: [{ name: "log", uriTemplate: `${name}://secret/{day}` }],
      instructions: `How to use ${name}.`,
      capabilities: { completions: {}, logging: {} },
      on: {
        ...answering,
        "prompts/get": () => ({ result: { messages: [] } }),
        "resources/read": () => ({ result: { contents: [] } }),
        "resources/subscribe": () => ({ result: {} }),
        "resources/unsubscribe": () => ({ result: {} }),
        "logging/setLevel": () => ({ result: {} }),
      },
    });
  const [a, b] = ["a", "b"].map(make);
  return { a, b, servers: entriesOf(a, b) };
}

const everyTool = ["a__read", "a__write", "a__wipe", "b__read", "b__write", "b__wipe"];

for (const [profile, shown] of [
  [{}, everyTool],
  [{ allow: [] }, []],
  [{ allow: ["a__*", "b__read"], deny: ["*__wipe"] }, ["a__read", "a__write", "b__read"]],
  [{ read_only: true }, ["a__read", "b__read"]],
  [{ servers: { a: { allow: ["w*"], deny: ["wipe"] }, b: { enabled: false } } }, ["a__write"]],
  [{ allow: ["a__read"], servers: { a: { allow: ["*"] }, b: { enabled: true } } }, ["a__read"]],
]) {
  test(`the profile ${JSON.stringify(profile)} leaves ${shown.length} tools to list and to call`, async (t) => {
    const scene = new Scene(t);
    const { a, b, servers } = twoServers(scene);
    const { client } = await opened(scene, { servers, profiles: { p: profile } }, withProfile);
    assert.deepEqual(await client.toolNames(), shown);
    for (const name of everyTool)
      assertMatches(await client.call(name), shown.includes(name) ? { error: undefined } : unknown);
    assert.deepEqual(
      [a, b].flatMap((server) => callsTo(server).map(({ name }) => `${server.name}__${name}`)),
      shown,
    );
  });
}

test("a profile cannot give back what its server's rules hide", async (t) => {
  const scene = new Scene(t);
  const { a } = twoServers(scene);
  const servers = { a: { ...a.entry, deny: ["wipe"] } };
  const profiles = { p: { allow: ["a__wipe", "a__read"] } };
  const { client } = await opened(scene, { servers, profiles }, withProfile);
  assert.deepEqual(await client.toolNames(), ["a__read"]);
  assertMatches(await client.call("a__wipe"), unknown);
});

test("a profile hides prompts and resources from lists, reads, subscriptions and completions", async (t) => {
  const scene = new Scene(t);
  const { a, b, servers } = twoServers(scene);
  const profiles = { p: { deny: ["a__secret", "a__a://secret*"], servers: { b: { enabled: false } } } };
  const { client } = await opened(scene, { servers, profiles }, withProfile);
  assertMatches(await client.request("prompts/list"), { result: { prompts: [{ name: "a__open" }] } });
  assertMatches(await client.request("resources/list"), { result: { resources: [{ uri: "a://open" }] } });
  assertMatches(await client.request("resources/templates/list"), { result: { resourceTemplates: [] } });

  const argument = { name: "day", value: "" };
  for (const [method, params] of [
    ...["a__secret", "b__open"].flatMap((name) => [
      ["prompts/get", { name }],
      ["completion/complete", { ref: { type: "ref/prompt", name }, argument }],
    ]),
    ...["a://secret", "a://%73ecret", "A://secret", "a://secret/1", "a://secret/{day}"].flatMap((uri) => [
      ["resources/read", { uri }],
      ["resources/subscribe", { uri }],
      ["completion/complete", { ref: { type: "ref/resource", uri }, argument }],
    ]),
  ]) {
    assert.ok((await client.request(method, params)).error, `${method} ${JSON.stringify(params)}`);
  }
  assert.doesNotMatch(JSON.stringify(a.received), /ecret/);
  assert.deepEqual(b.instances, []);
  assertMatches(await client.request("prompts/get", { name: "a__open" }), { result: {} });
  assertMatches(await client.request("resources/read", { uri: "a://open" }), { result: {} });
});

test("a profile that allows tools by name admits no prompt and no resource", async (t) => {
  const scene = new Scene(t);
  const { a, servers } = twoServers(scene);
  const { client } = await opened(scene, { servers, profiles: { p: { allow: ["a__read"] } } }, withProfile);
  assertMatches(await client.request("prompts/list"), { result: { prompts: [] } });
  assertMatches(await client.request("resources/list"), { result: { resources: [] } });
  assertMatches(await client.request("resources/read", { uri: "a://open" }), { error: {} });
  assert.deepEqual(receivedBy(a, "resources/read"), []);
});

for (const revision of eras) {
  test(`the token of a ${revision} client chooses its profile`, async (t) => {
    const scene = new Scene(t);
    const gateway = await scene.serveHttp({
      servers: twoServers(scene).servers,
      profiles: { p: { read_only: true } },
      clients: { ann: clientEntry("ann"), bob: clientEntry("bob", { profile: "p" }) },
    });
    const ann = await signedIn(scene, gateway, "ann", revision);
    const bob = await signedIn(scene, gateway, "bob", revision);
    assert.deepEqual(await ann.toolNames(), everyTool);
    assert.deepEqual(await bob.toolNames(), ["a__read", "b__read"]);
    assert.equal(said(await ann.call("a__wipe")), "wipe");
    assertMatches(await bob.call("a__wipe"), unknown);
  });
}

for (const profile of [{ allow: ["a__*"] }, { allow: ["a__*", "b__write"], read_only: true }]) {
  test(`under ${JSON.stringify(profile)} a client hears nothing of the other, shared server`, async (t) => {
    const scene = new Scene(t);
    const { a, b } = twoServers(scene);
    const gateway = await scene.serveHttp({
      servers: { a: { ...a.entry, isolation: "shared" }, b: { ...b.entry, isolation: "shared" } },
      profiles: { p: profile },
      clients: { ann: clientEntry("ann"), bob: clientEntry("bob", { profile: "p" }) },
    });
    const ann = await signedIn(scene, gateway, "ann");
    await ann.toolNames();
    const bob = await signedIn(scene, gateway, "bob");
    assert.match(bob.greeting.instructions, /How to use a/);
    assert.doesNotMatch(bob.greeting.instructions, /How to use b/);
    await bob.toolNames();
    await bob.request("logging/setLevel", { level: "debug" });

    const child = await b.started();
    b.tools.push(tool("new"));
    child.announces("notifications/message", { level: "error", data: "of b" });
    child.announces("notifications/resources/list_changed");
    child.announces(toolsChanged);
    await ann.awaits({ method: toolsChanged });
    (await a.started()).announces("notifications/resources/list_changed");
    await bob.expects({ method: "notifications/resources/list_changed" });
    await bob.expectsNothing();
  });
}

test("the call command obeys --profile, and an unknown profile is wrong usage", async (t) => {
  const scene = new Scene(t);
  const { a, servers } = twoServers(scene);
  scene.configure({ servers, profiles: { p: { read_only: true } } });
  assertMatches(await scene.run(["call", "--profile", "p", "a__wipe"]), { status: 1 });
  assertMatches(await scene.run(["call", "--profile", "p", "a__read"]), { status: 0 });
  for (const command of [["serve"], ["tools"], ["call", "a__wipe"]])
    assertMatches(await scene.run([...command, "--profile", "typo"]), { status: 2, stderr: /typo/ });
  assertMatches(callsTo(a), [{ name: "read" }]);
});

test("tools --all --profile gives the rule behind each verdict, and the patterns that match nothing", async (t) => {
  const scene = new Scene(t);
  const { a, b } = twoServers(scene);
  scene.configure({
    servers: { a: { ...a.entry, deny: ["wipe"] }, b: b.entry },
    profiles: { p: { read_only: true, deny: ["b__wipe", "a__wrte"], servers: { b: { deny: ["read"] } } } },
  });
  const { stdout, stderr } = await scene.run(["tools", "--all", "--profile", "p", "--json"]);
  assertMatches(JSON.parse(stdout), {
    tools: [{ name: "a__read" }],
    hidden: [
      { name: "a__write", rule: /profiles\.p\.read_only/ },
      { name: "a__wipe", rule: /servers\.a\.deny/ },
      { name: "b__read", rule: /profiles\.p\.servers\.b\.deny/ },
      { name: "b__write", rule: /profiles\.p\.read_only/ },
      { name: "b__wipe", rule: /profiles\.p\.deny/ },
    ],
  });
  assert.match(stderr, /a__wrte.*matches nothing/);
});

for (const [config, complaint] of [
  [{ profiles: { p: { readonly: true } } }, /readonly.*read_only/s],
  [{ profiles: { p: { servers: { s: { alow: [] } } } } }, /alow.*allow/s],
  [{ profiles: { p: { servers: { t: { deny: ["*"] } } } } }, /servers\.t/],
  [{ profiles: { p: { deny: ["wipe"] } } }, /"wipe"/],
  [{ profiles: { p: { rate: "5/week" } } }, /profiles\.p\.rate/],
  [{ clients: { ann: clientEntry("ann", { profile: "none" }) } }, /clients\.ann\.profile/],
]) {
  test(`${JSON.stringify(config)} is refused by name`, async (t) => {
    const scene = new Scene(t);
    scene.configure({ servers: { s: { command: "true" } }, ...config });
    assertMatches(await scene.run(["check"]), { status: 2, stderr: complaint });
  });
}

test("a reload takes a tool and a subscription from an open session", async (t) => {
  const scene = new Scene(t);
  const { a, servers } = twoServers(scene);
  const clients = { ann: clientEntry("ann", { profile: "p" }) };
  const gateway = await scene.serveHttp({ servers, clients, profiles: { p: {} } });
  const ann = await signedIn(scene, gateway, "ann");
  await ann.toolNames();
  assertMatches(await ann.request("resources/subscribe", { uri: "a://secret" }), { result: {} });

  await reload(scene, gateway, { servers, clients, profiles: { p: { deny: ["a__wipe", "a__a://secret"] } } });
  await ann.awaits({ method: toolsChanged });
  assertMatches(await ann.call("a__wipe"), unknown);
  (await a.started()).announces("notifications/resources/updated", { uri: "a://secret" });
  assert.equal(said(await ann.call("a__read")), "read");
  assert.deepEqual(receivedBy(ann, "notifications/resources/updated"), []);
  assert.equal(a.instances.length, 1);
});

for (const [what, entry] of [
  ["removes", undefined],
  ["changes", { token: "a-new-token-for-ann" }],
]) {
  test(`a reload that ${what} a token ends its stream and its call, and spares the others`, async (t) => {
    const scene = new Scene(t);
    const server = scene.child("s");
    const config = (ann) => ({ servers: entriesOf(server), clients: { ann, bob: clientEntry("bob") } });
    const gateway = await scene.serveHttp(config(clientEntry("ann")));
    const ann = await signedIn(scene, gateway, "ann");
    const id = ann.asks("tools/call", { name: "s__work" });
    await (await server.started()).awaits({ method: "tools/call" });
    const bob = await signedIn(scene, gateway, "bob");

    await reload(scene, gateway, config(entry));
    assert.equal((await ann.post({ id: 1, method: "ping" }).done).status, 401);
    await ann.stream.done;
    await ann.posts.get(id).done;
    assert.equal(said(await bob.call("s__echo")), "{}");
  });
}

test("a reload that removes the last client does not open the gateway to all", async (t) => {
  const scene = new Scene(t);
  const servers = entriesOf(scene.child("s"));
  const gateway = await scene.serveHttp({ servers, clients: { ann: clientEntry("ann") } });
  const ann = await signedIn(scene, gateway, "ann");
  await reload(scene, gateway, { servers });
  for (const headers of [{}, { authorization: undefined }])
    assert.equal((await ann.post({ id: 1, method: "ping" }, headers).done).status, 401);
});

test("a call that waits for its server meets the rules of a reload in between", async (t) => {
  const scene = new Scene(t);
  const server = scene.child("s", { on: { initialize: () => "test" } });
  const { gateway, client } = await opened(scene, { servers: entriesOf(server) });
  const id = client.asks("tools/call", { name: "s__echo" });
  const child = await server.started();
  const greeting = await child.awaits({ method: "initialize" });
  await reload(scene, gateway, { servers: { s: { ...server.entry, deny: ["echo"] } } });
  child.answers(greeting, server.routine.initialize().result);
  assertMatches(await client.replyTo(id), unknown);
  assert.deepEqual(callsTo(server), []);
});
