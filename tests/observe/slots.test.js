// Several stdio gateways on one config, and so on one metrics address.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";

import { addServer, opened } from "../stdio/shorthand.js";
import { eventually } from "../support/inbox.js";
import { Scene } from "../support/scene.js";
import { freeAddress, Prometheus } from "./prometheus.js";

async function laptop(t) {
  const scene = new Scene(t);
  const listen = await freeAddress();
  scene.configure({ servers: { math: addServer }, metrics: { listen } });
  const get = async (path) => (await fetch(`http://${listen}${path}`)).text();
  const add = async ({ client }, count) => {
    for (let done = 0; done < count; done++) await client.call("math__add", { a: 2, b: 3 });
  };
  // Opens an editor window, which makes this many calls.
  const open = async (count, config, options) => {
    const window = await opened(scene, config, options);
    await add(window, count);
    return window;
  };
  // The calls in one scrape, as { slot: count }.
  const calls = async () => {
    const samples = (await get("/metrics")).matchAll(/_count\{.*tool="add".*slot="(\d+)"\} (\d+)/g);
    return Object.fromEntries([...samples].map(([, slot, count]) => [slot, Number(count)]));
  };
  return { scene, listen, get, add, open, calls };
}

test("one scrape shows each gateway under its slot, and so does the page's data", async (t) => {
  const { get, open, calls } = await laptop(t);
  const windows = [await open(1), await open(2), await open(3)];
  assert.deepEqual(await calls(), { 0: 1, 1: 2, 2: 3 });

  const checked = spawnSync("promtool", ["check", "metrics"], {
    input: await get("/metrics"),
    encoding: "utf8",
  });
  assert.equal(checked.status, 0, checked.stderr);

  const { gateways } = JSON.parse(await get("/status.json"));
  assert.deepEqual(
    gateways.map(({ slot, pid, servers }) => [slot, pid, servers[0].calls]).sort(),
    windows.map(({ gateway }, slot) => [slot, gateway.process.pid, slot + 1]),
  );
  assert.equal(JSON.parse(await get("/tools.json")).gateways.length, 3);
});

test("a gateway with another address, or none, is left out", async (t) => {
  const { scene, open, calls } = await laptop(t);
  await open(1);
  for (const [at, metrics] of ["", `metrics.listen = "${await freeAddress()}"`].entries()) {
    const config = scene.write(`${at}.toml`, `servers.math.command = "${addServer.command}"\n${metrics}`);
    await open(2, undefined, { args: ["--config", config] });
  }
  assert.deepEqual(await calls(), { 0: 1 });
});

const endings = {
  "is killed": (process) => process.kill("SIGKILL"),
  "reaches the end of its input": (process) => process.stdin.end(),
};
for (const [how, end] of Object.entries(endings)) {
  test(`when the holder of the port ${how}, another takes over, each time`, async (t) => {
    const { open, calls } = await laptop(t);
    const windows = new Map([await open(1), await open(2), await open(3)].entries());
    while (windows.size > 1) {
      const holds = ([, { gateway }]) => gateway.stderr.includes("Metrics are at");
      const [slot, { gateway }] = await eventually("one holds the port", () => [...windows].find(holds));
      end(gateway.process);
      await gateway.ended;
      windows.delete(slot);
      // Well before the retry every 10 s, which is for a holder that is no gateway.
      assert.deepEqual(
        await eventually("the address answers", () => calls().catch(() => false), 4000),
        Object.fromEntries([...windows.keys()].map((slot) => [slot, slot + 1])),
      );
    }
  });
}

test("a gateway that is frozen hides no other", async (t) => {
  const { open, calls } = await laptop(t);
  const [, { gateway }] = [await open(1), await open(2), await open(3)];
  gateway.process.kill("SIGSTOP");
  const seen = await calls().finally(() => gateway.process.kill("SIGCONT"));
  assert.deepEqual(seen, { 0: 1, 2: 3 });
  assert.deepEqual(await calls(), { 0: 1, 1: 2, 2: 3 });
});

test("rate() stays right when the holder is killed, and when its slot is used again", async (t) => {
  const { scene, listen, add, open } = await laptop(t);
  const [holder, other] = [await open(200), await open(100)];
  const prometheus = await Prometheus.start(scene, listen);
  await prometheus.catchesUp();
  await prometheus.catchesUp();

  holder.gateway.process.kill("SIGKILL");
  await holder.gateway.ended;
  await prometheus.catchesUp();
  await add(other, 20);
  await open(10);
  await prometheus.catchesUp();

  // increase() stretches its samples to the window's ends, by less than a scrape each. A sum over the
  // gateways would have fallen, and 100 calls would count twice.
  const count = "mcp_gateway_request_duration_seconds_count{tool='add'}";
  const rises = await prometheus.query(`sort(increase(${count}[1m]))`);
  assert.deepEqual(
    rises.map(({ slot }) => slot),
    ["0", "1"],
  );
  for (const [at, calls] of [10, 20].entries()) {
    assert.ok(rises[at].value >= calls && rises[at].value <= calls * 2, JSON.stringify(rises));
  }
});
