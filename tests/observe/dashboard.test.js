// The dashboard's queries, asked of a real Prometheus that scrapes a gateway with known delays and failures.
import assert from "node:assert/strict";
import { test } from "node:test";

import { text } from "../support/client.js";
import { Scene } from "../support/scene.js";
import { tool } from "../support/server.js";
import { dashboard, freeAddress, Prometheus, queriesOf } from "./prometheus.js";

const tools = ["wait", "rare", "fail", "crash", "hidden"].map((name) => tool(name));

function behave(request, instance) {
  const { name, arguments: args } = request.params;
  if (name === "crash") instance.orders("exit", 1);
  else if (name === "fail") return { error: { code: -32603, message: "no" } };
  else setTimeout(() => instance.answers(request, text("done")), args.ms ?? 0);
}

test("the dashboard", async (t) => {
  const scene = new Scene(t);
  const [mixed, slow] = ["mixed", "slow"].map((name) =>
    scene.child(name, { tools, on: { "tools/call": behave } }),
  );
  const listen = await freeAddress();
  const prometheus = await Prometheus.start(scene, listen);
  const { client } = scene.serve({
    servers: { mixed: mixed.entry, slow: { ...slow.entry, deny: ["hidden"] }, dead: { command: "false" } },
    metrics: { listen },
  });
  await client.open();
  await client.toolNames();
  await prometheus.catchesUp();

  const calls = (count, name, ms) => Array.from({ length: count }, () => client.call(name, { ms }));
  await Promise.all([
    ...calls(36, "mixed__wait", 110),
    ...calls(4, "mixed__wait", 1100),
    ...calls(10, "slow__wait", 1100),
  ]);
  for (const name of ["mixed__rare", "mixed__fail", "slow__hidden", "slow__crash"]) await client.call(name);
  await prometheus.catchesUp();

  const seconds = 120;
  const panel = (title, variables) => prometheus.query(queriesOf(title, { seconds, ...variables })[0]);
  // A panel of rates as { "label label": events }.
  const events = async (title, labels, variables) =>
    Object.fromEntries(
      (await panel(title, variables)).map((series) => [
        labels.map((label) => series[label]).join(" "),
        Number((series.value * seconds).toFixed(6)),
      ]),
    );

  await t.test("has data for every query", async () => {
    for (const { title } of dashboard.panels.filter(({ targets }) => targets)) {
      for (const query of queriesOf(title, { seconds })) {
        const series = await prometheus.query(query);
        assert.ok(
          series.some(({ value }) => Number.isFinite(value)),
          `${title}: ${query}`,
        );
      }
    }
  });

  await t.test("offers the servers and their tools as variables", async () => {
    const offered = {};
    for (const { name, query } of dashboard.templating.list.filter(({ type }) => type === "query")) {
      const [, selector, label] = query.replace("$server", "mixed").match(/^label_values\((.*), (\w+)\)$/);
      offered[name] = [...new Set((await prometheus.query(selector)).map((series) => series[label]))].sort();
    }
    assert.deepEqual(offered, { server: ["dead", "mixed", "slow"], tool: ["fail", "rare", "wait"] });
  });

  await t.test("has percentiles that match the delays within a bucket", async () => {
    // From the start of the delay's bucket to the end of the next.
    const [short, long] = [
      [0.1, 0.5],
      [1, 5],
    ];
    const expected = [
      ["p50", "mixed", short],
      ["p95", "mixed", long],
      ["p99", "mixed", long],
      ["p50", "slow", long],
      ["p95", "slow", long],
      ["p99", "slow", long],
    ];
    for (const [percentile, server, [least, most]] of expected) {
      for (const title of [`${percentile} by server`, `${percentile} by tool`]) {
        const [{ value }, ...others] = await panel(title, { server, tool: "wait" });
        assert.ok(value > least && value <= most, `${title} of ${server} is ${value}`);
        assert.deepEqual(others, []);
      }
    }
    const slowest = (await panel("Slowest tools")).slice(0, 2);
    assert.deepEqual(
      slowest.map(({ tool }) => tool),
      ["wait", "wait"],
    );
  });

  await t.test("counts every call, the only one of a tool too, which rate() misses", async () => {
    assert.deepEqual(await events("Calls by tool", ["server", "tool"]), {
      "mixed wait": 40,
      "mixed rare": 1,
      "mixed fail": 1,
      "slow wait": 10,
      "slow hidden": 1,
      "slow crash": 1,
    });
    assert.deepEqual(await panel("Calls"), [{ value: 54 }]);
    assert.ok((await panel("p95 by tool", { tool: "rare" }))[0].value > 0);
    assert.deepEqual(
      await prometheus.query("rate(mcp_gateway_request_duration_seconds_count{tool='rare'}[2m]) > 0"),
      [],
    );
  });

  await t.test("shows a server's first error, refusal and restart", async () => {
    assert.deepEqual(await events("Errors by tool", ["server", "tool"]), {
      "mixed fail": 1,
      "slow crash": 1,
    });
    assert.deepEqual(await events("Errors by cause", ["server", "cause"]), { "slow crash": 1 });
    assert.deepEqual(await events("Refusals", ["server"]), { slow: 1 });
    assert.deepEqual(await events("Restarts a minute", ["reason"], { server: "slow" }), { crash: 60 });
    assert.deepEqual(await panel("Failed calls"), [{ value: 2 }]);
    assert.deepEqual(await panel("Servers failing", { server: "(dead|mixed)" }), [{ value: 1 }]);
  });

  await t.test("comes with an alert that notices the dead server", () =>
    prometheus.sees("ALERTS{alertname='McpServerDown', server='dead'}"),
  );
});
