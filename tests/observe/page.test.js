// The status page, in headless Chromium.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";

import { chromium } from "playwright-core";

import { addServer, opened, startWork } from "../stdio/shorthand.js";
import { eventually } from "../support/inbox.js";
import { anyPort, Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { freeAddress } from "./prometheus.js";

const hostile = `</p></td></table><img src=x onerror="document.title='taken'"><script>document.title='taken'</script>&amp;`;

let browser;
before(async () => {
  const onPath = process.env.PATH.split(":").map((folder) => path.join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find((file) => existsSync(file));
  assert.ok(executablePath, "chromium must be on PATH, or named by $CHROMIUM");
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
});
after(() => browser?.close());

// Opens the page. `complaints` gathers script errors, broken CSP rules and requests to other places.
async function visit(t, gateway) {
  await gateway.metrics();
  const { origin } = new URL(gateway.metricsUrl);
  const page = await browser.newPage();
  t.after(() => page.close());
  page.setDefaultTimeout(20_000);
  const complaints = [];
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => complaints.push(message.text()));
  page.on("request", (request) => request.url().startsWith(`${origin}/`) || complaints.push(request.url()));
  await page.goto(origin);
  await page.locator("#connection", { hasText: "Live" }).waitFor();

  const card = (name) => page.locator("article", { has: page.getByRole("heading", { name, exact: true }) });
  const field = (name, key) => card(name).locator(`[data-field=${key}]`);
  const shows = (name, key, value) => field(name, key).getByText(value, { exact: true }).waitFor();
  const toolNames = () => page.locator("#tools th").allInnerTexts();
  return { page, complaints, card, field, shows, toolNames };
}

const simple = (t, options) => new Scene(t).simple({ ...options, config: { metrics: anyPort } });

test("a server's card follows its calls, its crash and its return", async (t) => {
  const setting = await simple(t);
  const { gateway, client, server, child } = setting;
  const { page, complaints, card, field, shows } = await visit(t, gateway);
  await shows("s", "state", "running");
  assert.match(await field("s", "memory").innerText(), /^[\d.]+ MiB$/);
  assert.ok(await card("s").getByText("No calls yet").isVisible());

  const { id, request } = await startWork(setting);
  await shows("s", "activity", "1 in flight");
  child.answers(request, { content: [] });
  await client.replyTo(id);
  await shows("s", "calls", "1");
  // One cell of the heat map, and one bar of the histogram.
  assert.equal(await card("s").getByRole("img").locator("rect").count(), 2);
  const { gateways } = await (await fetch(new URL("/status.json", gateway.metricsUrl))).json();
  const [number, unit] = (await field("s", "p95").innerText()).split(" ");
  const p95 = number * { ms: 1e-3, s: 1 }[unit];
  assert.ok(Math.abs(p95 / gateways[0].servers[0].p95_seconds - 1) < 0.01, `p95 is ${p95}`);

  server.on = { initialize: () => "test" };
  await startWork(setting);
  child.orders("exit", 3);
  await shows("s", "state", "failing");
  await shows("s", "restarts", "1");
  await shows("s", "failed", "1");
  assert.match(await field("s", "error").innerText(), /status 3/);
  assert.equal(await page.title(), "1 failing · mcp-gateway");

  const successor = await server.started();
  successor.answers(await successor.expects({ method: "initialize" }), server.routine.initialize().result);
  await shows("s", "state", "running");
  assert.deepEqual(complaints, []);

  gateway.process.stdin.end();
  await page.locator("#connection", { hasText: "No answer" }).waitFor();
});

test("hostile HTML in a description or an error stays text", async (t) => {
  const scene = new Scene(t);
  const s = scene.child("s", { tools: [tool("<b>bold</b>", { description: hostile })] });
  const bad = scene.child("bad", {
    on: { initialize: () => ({ error: { code: 1, message: "<img src=x><b>no</b>" } }) },
  });
  const { gateway, client } = await opened(scene, {
    servers: { s: s.entry, bad: bad.entry },
    metrics: anyPort,
  });
  await client.toolNames();
  const { page, complaints, field } = await visit(t, gateway);

  assert.equal(await page.locator("#tools .description").innerText(), hostile);
  await field("bad", "error").getByText("<img src=x><b>no</b>").waitFor();
  assert.equal(await page.locator("body :is(img, script), [data-field] *").count(), 0);
  assert.doesNotMatch(await page.title(), /taken/);
  assert.deepEqual(complaints, []);
});

test("tools are searched by keyboard alone, and hidden ones are marked with their rule", async (t) => {
  const tools = [
    tool("read", { description: "Opens a File.", annotations: { readOnlyHint: true } }),
    tool("remove", { description: "Deletes a file." }),
    tool("time"),
  ];
  const { gateway } = await simple(t, { server: { tools }, entry: { deny: ["remove"] } });
  const { page, toolNames } = await visit(t, gateway);
  assert.equal(await page.locator("#tool-count").innerText(), "2 listed, 1 hidden");
  const [read, remove, time] = await page.locator("#tools td:last-child").allInnerTexts();
  assert.deepEqual([read.trim(), time.trim()], ["read-only", ""]);
  assert.match(remove, /^hidden\s+servers\.s\.deny/);

  await page.keyboard.type("/a FILE");
  assert.deepEqual(await toolNames(), ["s__read", "s__remove"]);
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("Space");
  assert.deepEqual(await toolNames(), ["s__remove"]);
  assert.equal(await page.locator("#tool-count").innerText(), "1 of 3 match");
});

test("the page follows the light or dark scheme, and fits a phone", async (t) => {
  const { page } = await visit(t, (await simple(t)).gateway);
  const brightness = async (colorScheme) => {
    await page.emulateMedia({ colorScheme });
    return (await page.evaluate("getComputedStyle(document.body).backgroundColor")).match(/\d+/)[0];
  };
  assert.ok((await brightness("light")) > 200);
  assert.ok((await brightness("dark")) < 50);
  await page.setViewportSize({ width: 360, height: 700 });
  assert.ok((await page.evaluate("document.documentElement.scrollWidth")) <= 360);
});

test("gateways on one address are added up, or shown one at a time", async (t) => {
  const scene = new Scene(t);
  scene.configure({ servers: { math: addServer }, metrics: { listen: await freeAddress() } });
  const windows = [await opened(scene), await opened(scene)];
  for (const at of [0, 1, 1]) await windows[at].client.call("math__add", { a: 2, b: 3 });
  const { page, complaints, shows, toolNames } = await visit(t, windows[0].gateway);
  await shows("math", "calls", "3");
  assert.deepEqual(await toolNames(), ["math__add"]);

  await page.getByRole("combobox", { name: "Gateway" }).selectOption("Slot 1");
  await shows("math", "calls", "2");

  windows[1].gateway.process.stdin.end();
  await eventually("one gateway is left", async () => (await page.locator("#gateways tr").count()) === 1);
  await shows("math", "calls", "1");
  assert.deepEqual(complaints, []);
});
