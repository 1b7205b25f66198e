// The official SDK clients use real servers through the stdio front.
import assert from "node:assert/strict";
import { existsSync, realpathSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Client as Client2 } from "@modelcontextprotocol/client";
import { StdioClientTransport as Transport2 } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Transport1 } from "@modelcontextprotocol/sdk/client/stdio.js";

import { stateless, text } from "../support/client.js";
import { assertMatches } from "../support/peer.js";
import { program, root, Scene } from "../support/scene.js";

const info = { name: "interop", version: "1" };
const node = (...args) => ({ command: process.execPath, args });
const installed = (name) => path.join(root, "node_modules/.bin", name);
const everything = node(installed("mcp-server-everything"));
const math = node(path.join(import.meta.dirname, "fixtures/add-server.js"));

const callOf2 = (client, params, options) => client.callTool(params, options);
const sdks = [
  {
    name: "1.x",
    make: () => new Client1(info),
    Transport: Transport1,
    callTool: (client, params, options) => client.callTool(params, undefined, options),
  },
  { name: "2.x", make: () => new Client2(info), Transport: Transport2, callTool: callOf2 },
  {
    name: `2.x on ${stateless}`,
    make: () => new Client2(info, { versionNegotiation: { mode: "auto" } }),
    Transport: Transport2,
    callTool: callOf2,
    isStateless: true,
  },
];

async function connect(scene, { make, Transport }, command) {
  const transport = new Transport({ ...command, env: scene.env, cwd: scene.folder, stderr: "pipe" });
  const client = make();
  const trouble = { stderr: "", errors: [] };
  transport.stderr.on("data", (bytes) => (trouble.stderr += bytes));
  client.onerror = (error) => trouble.errors.push(error.message);
  scene.atEnd(() => client.close());
  await client.connect(transport);
  return { client, trouble };
}

for (const sdk of sdks) {
  test(`the SDK ${sdk.name} client`, async (t) => {
    const scene = new Scene(t);
    const docs = realpathSync(path.dirname(scene.write("docs/note.txt", "こんにちは\n")));
    const files = { ...node(installed("mcp-server-filesystem"), docs), deny: ["write_file"] };
    scene.configure({ servers: { everything, files, math }, limits: { first_list_wait: "1m" } });
    const { client, trouble } = await connect(scene, sdk, { command: program });
    const call = (name, args, options) => sdk.callTool(client, { name, arguments: args }, options);
    const { tools } = await client.listTools();
    const listed = (name) => tools.find((tool) => tool.name === name);

    await t.test("gets 5 from add(2, 3), whose Japanese title is intact", async () => {
      assertMatches(listed("math__add"), { title: "足し算ツール", description: "二つの数を足します。" });
      assert.deepEqual((await call("math__add", { a: 2, b: 3 })).content, text("5").content);
      assertMatches(await call("math__add", { a: "two" }), { isError: true });
    });

    if (sdk.isStateless) {
      await t.test("negotiates that revision", () =>
        assert.equal(client.getNegotiatedProtocolVersion(), stateless),
      );
    } else {
      await t.test("sees execution.taskSupport", () => {
        assert.deepEqual(listed("math__add").execution, { taskSupport: "forbidden" });
        assert.deepEqual(listed("everything__simulate-research-query").execution, {
          taskSupport: "required",
        });
      });

      await t.test("sees the definitions that it sees without the gateway", async () => {
        const direct = await (await connect(scene, sdk, everything)).client.listTools();
        assert.deepEqual(
          tools.filter(({ name }) => name.startsWith("everything__")),
          direct.tools.map((tool) => ({ ...tool, name: `everything__${tool.name}` })),
        );
      });
    }

    await t.test("gets text, images and structured content from server-everything", async () => {
      assertMatches(await call("everything__echo", { message: "日本語 😀" }), text("Echo: 日本語 😀"));
      const { content } = await call("everything__get-tiny-image", {});
      assertMatches(
        content.find(({ type }) => type === "image"),
        { mimeType: "image/png", data: /^iVBOR/ },
      );
      const { structuredContent } = await call("everything__get-structured-content", { location: "Chicago" });
      assert.equal(typeof structuredContent.temperature, "number");
    });

    await t.test("reads a file, and cannot write one that the rules forbid", async () => {
      assertMatches(await call("files__read_text_file", { path: `${docs}/note.txt` }), text("こんにちは\n"));
      assert.equal(listed("files__write_file"), undefined);
      await assert.rejects(call("files__write_file", { path: `${docs}/new.txt`, content: "" }), {
        code: -32602,
      });
      assert.ok(!existsSync(`${docs}/new.txt`));
    });

    await t.test("hears progress, cancels the call, and goes on", async () => {
      const stop = new AbortController();
      const steps = [];
      const onprogress = (step) => {
        steps.push(step);
        stop.abort("enough");
      };
      const long = call(
        "everything__trigger-long-running-operation",
        { duration: 30, steps: 60 },
        { onprogress, signal: stop.signal },
      );
      await assert.rejects(long, /enough/);
      assertMatches(steps, [{ progress: 1, total: 60 }]);
      assertMatches(await call("everything__get-sum", { a: 2, b: 3 }), { content: [{ text: /is 5/ }] });
    });

    await client.close();
    assert.deepEqual(trouble.errors, []);
    assert.doesNotMatch(trouble.stderr, /Sanitizer|runtime error:|Assertion/);
  });
}
