// What a child is given: its own secrets and no others, its arguments and its folder.
import assert from "node:assert/strict";
import { realpathSync } from "node:fs";
import { test } from "node:test";

import { assertMatches } from "../support/peer.js";
import { anyPort, Scene } from "../support/scene.js";
import { addServer, opened, said, startWork } from "./shorthand.js";

// Serves one scripted child with these keys. `args` follow its own.
async function childWith(scene, { args = [], ...keys }, { config = {}, ...options } = {}) {
  const server = scene.child("s");
  const s = { ...server.entry, args: [...server.entry.args, ...args], ...keys };
  const { gateway, client } = await opened(scene, { ...config, servers: { s, ...config.servers } }, options);
  await client.toolNames();
  const child = await server.started();
  return { gateway, client, child, ...child.about };
}

const harmless = {
  LANG: "C.UTF-8",
  LC_TIME: "C",
  XDG_DATA_HOME: "/data",
  DISPLAY: ":9",
  no_proxy: "*",
  SSL_CERT_DIR: "/certs",
};
const secrets = { AWS_KEY: "one", AWS_REGION: "two", GITHUB_TOKEN: "three", CI_TOKEN: "four" };

for (const [keys, given] of [
  [{}, {}],
  [{ inherit_env: ["AWS_*"] }, { AWS_KEY: "one", AWS_REGION: "two" }],
  [{ env: { TOKEN: "${GITHUB_TOKEN}", LANG: "ja" } }, { TOKEN: "three", LANG: "ja" }],
  [{ env: { OWN: "${FROM_FILE}" } }, { OWN: "five" }],
  [
    { env_file: "own.env", env: { B: "entry" } },
    { A: "a b", B: "entry", C: "line\nline" },
  ],
  [{ inherit_env: true }, secrets],
]) {
  test(`a child with ${JSON.stringify(keys)} gets what programs need, and only that besides`, async (t) => {
    const scene = new Scene(t);
    scene.write("secrets.env", "FROM_FILE=five\nUNUSED=six\n");
    scene.write("own.env", "# comment\r\nexport A=a b # note\r\nB='file'\r\n\r\nC=\"line\\nline\"");
    const config = {
      env_file: "secrets.env",
      servers: { other: { ...addServer, env: { OTHERS: "${GITHUB_TOKEN}" } } },
      clients: { ci: { token: "${CI_TOKEN}" } },
    };
    const { env } = await childWith(scene, keys, { config, env: { ...harmless, ...secrets } });
    const { PATH, HOME } = scene.env;
    const always = { PATH, HOME, MCP_GATEWAY_ANCESTORS: `\n${scene.configFile}\n`, ...harmless };
    assert.deepEqual(env, { ...(keys.inherit_env === true && scene.env), ...always, ...given });
  });
}

test("variables are expanded once, in arguments and in env", async (t) => {
  const scene = new Scene(t);
  scene.write("token.txt", "from a file\n");
  const table = {
    "${T}": "value",
    "<${env:T}${T}>": "<valuevalue>",
    "${NESTED}": "${T}",
    "${UNSET:-fall back}": "fall back",
    "${T:-unused}": "value",
    "${UNSET:-}": "",
    "${file:token.txt}": "from a file",
    "${project}": realpathSync(scene.folder),
    "$T $(id) * '\"": "$T $(id) * '\"",
  };
  const [written, meant] = [Object.keys(table), Object.values(table)];
  const named = (values) => Object.fromEntries(values.map((value, at) => [`V${at}`, value]));
  const { args, env } = await childWith(
    scene,
    { args: written, env: named(written) },
    { env: { T: "value", NESTED: "${T}" } },
  );
  assert.deepEqual(args, meant);
  assertMatches(env, named(meant));
});

test("an unset variable or a missing file stops only the server that needs it, and is named", async (t) => {
  const { gateway, client } = await opened(new Scene(t), {
    servers: {
      a: { ...addServer, args: ["${NO_ARG}"] },
      b: { ...addServer, env: { T: "${env:NO_ENV}" } },
      c: { ...addServer, env: { T: "${file:no-token}" } },
      d: { ...addServer, env_file: "no.env" },
      math: addServer,
    },
  });
  assert.deepEqual(await client.toolNames(), ["math__add"]);
  for (const pattern of [
    /servers\.a.*NO_ARG/,
    /servers\.b.*NO_ENV/,
    /servers\.c.*no-token/,
    /servers\.d.*no\.env/,
  ])
    await gateway.logs(pattern);
});

for (const [cwd, expected] of [
  [undefined, "project"],
  ["data", "data"],
  ["~/project/inner", "project/inner"],
  ["${project}/inner", "project/inner"],
]) {
  test(`with cwd ${cwd ?? "absent"}, a child of a gateway started in ~/project runs in ~/${expected}`, async (t) => {
    const scene = new Scene(t);
    for (const folder of ["data", "project/inner"]) scene.write(`${folder}/file`, "");
    const child = await childWith(scene, { cwd }, { cwd: scene.path("project") });
    assert.equal(child.cwd, realpathSync(scene.path(expected)));
  });
}

test("a command is never taken from the folder that the gateway was started in", async (t) => {
  const scene = new Scene(t);
  scene.write("project/server", `#!/bin/sh\nexec "${addServer.command}"\n`, { mode: 0o755 });
  const servers = { a: { command: "server" }, b: { command: "./server" } };
  const { client } = await opened(
    scene,
    { servers },
    { cwd: scene.path("project"), env: { PATH: `:.:${scene.env.PATH}` } },
  );
  assert.deepEqual(await client.toolNames(), []);
});

test("secrets are absent from the log, errors and metrics, even when a child prints them", async (t) => {
  const scene = new Scene(t);
  scene.write("own.env", "FROM_FILE=hush-of-file\n");
  const keys = {
    env: { A: "hush-literal", B: "Bearer ${T}" },
    env_file: "own.env",
    inherit_env: ["AWS_*"],
    args: ["--key=${K}"],
  };
  const env = { T: "hush-of-token", K: "hush-of-argument", AWS_KEY: "hush-inherited" };
  const setting = await childWith(scene, keys, {
    env,
    config: { metrics: anyPort, log: { level: "debug" } },
  });
  const { gateway, client, child } = setting;
  const all = ["hush-literal", "hush-of-file", ...Object.values(env)].join(" ");
  child.orders("stderr", `on stderr ${all}\n`);
  child.sends(`on stdout ${all}`);
  // The log keeps only the start of a long line, and the cut may fall inside a secret.
  child.sends(`${".".repeat(245)}hush-of-argument`);
  await gateway.logs(/on stderr/);
  await gateway.logs(/on stdout/);

  await startWork(setting, { arguments: { password: "hush-of-client" } });
  const refusal = { error: { code: -32603, message: `bad key ${all}` } };
  child.server.on = { initialize: () => refusal };
  child.orders("exit", 1);
  await client.expects({ result: { isError: true } });
  const failure = said(await client.call("s__echo"));
  assert.match(failure, /bad key/);
  assert.doesNotMatch(failure, /hush/);
  assert.doesNotMatch(JSON.stringify(await gateway.metrics()), /hush/);
  assert.doesNotMatch(gateway.stderr, /hush-\w/);
});
