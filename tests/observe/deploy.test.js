// The files of deploy/, checked by the tools and the schema of those who read them.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { root, Scene } from "../support/scene.js";
import { dashboard, queriesOf, shipped } from "./prometheus.js";

function run(command, ...args) {
  const { status, stdout, stderr, error } = spawnSync(command, args, { encoding: "utf8" });
  return { status, output: error?.message ?? stdout + stderr };
}

function passes(...command) {
  const { status, output } = run(...command);
  assert.equal(status, 0, output);
}

test("promtool accepts the scrape config, and the alerts pass their unit tests", () => {
  passes("promtool", "check", "config", shipped("prometheus/prometheus.yml"));
  passes("promtool", "test", "rules", path.join(import.meta.dirname, "alerts.test.yml"));
});

// A sample a minute, from minute 0 to 10. The window is the last 4.5 minutes. `started` is in seconds.
const histories = [
  ["the first call of a tool counts", { started: "0x10", count: "_x8 1 1 1", calls: 1 }],
  ["calls before a new gateway's first scrape count", { started: "_x8 470x2", count: "_x8 3 3 3", calls: 3 }],
  ["a first call before the window does not count", { started: "0x10", count: "_x2 1x8", calls: 0 }],
  ["old calls do not count when scraping begins", { started: "_x8 0x2", count: "_x8 900x2", calls: 0 }],
  [
    "old calls do not count after a failed scrape",
    { started: "0x4 stale 0x4", count: "9x4 stale 9x4", calls: 0 },
  ],
];
for (const [name, { started, count, calls }] of histories) {
  test(`on the dashboard, ${name}`, (t) => {
    const seconds = 270;
    const [[total], [rate]] = ["Calls", "Calls by server"].map((title) => queriesOf(title, { seconds }));
    const unitTest = {
      interval: "1m",
      input_series: [
        { series: 'process_start_time_seconds{slot="0"}', values: started },
        { series: 'mcp_gateway_request_duration_seconds_count{slot="0", server="s"}', values: count },
      ],
      promql_expr_test: [total, `round(sum(${rate}) * ${seconds}, 0.5)`].map((expr) => ({
        expr,
        eval_time: "10m",
        exp_samples: [{ labels: "{}", value: calls }],
      })),
    };
    passes(
      "promtool",
      "test",
      "rules",
      new Scene(t).write("test.yml", JSON.stringify({ tests: [unitTest] })),
    );
  });
}

// Grafana publishes its schema as TypeScript types, so the dashboard is compiled as a literal of them.
function compile(t, json) {
  const scene = new Scene(t);
  const plugins = { stat: "Stat", timeseries: "TimeSeries", heatmap: "Heatmap", bargauge: "BarGauge" };
  const imports = Object.entries(plugins).map(
    ([type, name]) =>
      `import type * as ${type} from "@grafana/schema/dist/esm/raw/composable/${type}/panelcfg/x/${name}PanelCfg_types.gen";`,
  );
  const panels = json.panels.flatMap(({ type, options = {}, fieldConfig }) => [
    ...(type === "row" ? [] : [`(${JSON.stringify(options)}) satisfies Json<Some<${type}.Options>>;`]),
    ...(fieldConfig?.defaults.custom
      ? [`(${JSON.stringify(fieldConfig.defaults.custom)}) satisfies Json<${type}.FieldConfig>;`]
      : []),
  ]);
  const source = `
    import type { Dashboard } from "@grafana/schema";
    ${imports.join("\n")}
    // JSON has an enum's value in place of its member, and Grafana fills in the options that a panel leaves out.
    type Json<T> = T extends string ? \`\${T}\` : T extends object ? { [Key in keyof T]: Json<T[Key]> } : T;
    type Some<T> = T extends object ? { [Key in keyof T]?: Some<T[Key]> } : T;
    (${JSON.stringify(json, null, 1)}) satisfies Json<Dashboard>;
    ${panels.join("\n")}`;
  symlinkSync(path.join(root, "node_modules"), scene.path("node_modules"));
  scene.write("dashboard.ts", source);
  const compilerOptions = { strict: true, noEmit: true, skipLibCheck: true, module: "preserve", types: [] };
  const project = scene.write("tsconfig.json", JSON.stringify({ compilerOptions, files: ["dashboard.ts"] }));
  return run(path.join(root, "node_modules/.bin/tsc"), "--project", project);
}

test("the dashboard fits Grafana's schema", (t) => {
  assert.deepEqual(compile(t, dashboard), { status: 0, output: "" });
});

test("Grafana's schema does notice mistakes", (t) => {
  const spoilt = JSON.stringify(dashboard)
    .replace('"gridPos"', '"gridPosition"')
    .replace('"drawStyle":"bars"', '"drawStyle":"columns"')
    .replace('"yAxis"', '"zAxis"');
  const { output } = compile(t, JSON.parse(spoilt));
  for (const mistake of [/gridPosition/, /columns/, /zAxis/]) assert.match(output, mistake);
});

test("panels have ids of their own, follow the chosen data source, and do not overlap", () => {
  const { panels } = dashboard;
  assert.equal(new Set(panels.map(({ id }) => id)).size, panels.length);
  for (const { datasource } of panels.filter(({ targets }) => targets))
    assert.equal(datasource.uid, "${datasource}");
  const cells = panels.flatMap(({ gridPos: { x, y, w, h } }) =>
    Array.from({ length: w * h }, (_, at) => `${x + (at % w)} ${y + Math.floor(at / w)}`),
  );
  assert.equal(new Set(cells).size, cells.length);
});
