// A real Prometheus on the shipped config, and the dashboard's queries as Grafana would send them.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import net from "node:net";
import path from "node:path";

import { eventually } from "../support/inbox.js";
import { root } from "../support/scene.js";

export const shipped = (name) => path.join(root, "deploy", name);
export const readShipped = (name) => readFileSync(shipped(name), "utf8");

export const dashboard = JSON.parse(readShipped("grafana/dashboards/mcp-gateway.json"));

// The queries of a panel. Both of Grafana's time windows are `seconds` long.
export function queriesOf(title, { seconds, server = ".+", tool = ".*" }) {
  const values = {
    server,
    tool,
    __range: `${seconds}s`,
    __range_s: seconds,
    __rate_interval: `${seconds}s`,
    __rate_interval_ms: seconds * 1000,
  };
  const { targets } = dashboard.panels.find((panel) => panel.title === title);
  return targets.map(({ expr }) => expr.replace(/\$(\w+)/g, (_, name) => values[name] ?? assert.fail(name)));
}

export async function freeAddress() {
  const listener = net.createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return `127.0.0.1:${port}`;
}

export class Prometheus {
  // Resolves once it has scraped the target, or tried to.
  static async start(scene, target) {
    const config = readShipped("prometheus/prometheus.yml").replaceAll("15s", "250ms");
    scene.write("prometheus/alerts.yml", readShipped("prometheus/alerts.yml"));
    scene.write(
      "prometheus/targets.yml",
      readShipped("prometheus/targets.yml").replace("127.0.0.1:9627", target),
    );
    const address = await freeAddress();
    const child = spawn(
      "prometheus",
      [
        `--config.file=${scene.write("prometheus/prometheus.yml", config)}`,
        `--storage.tsdb.path=${scene.path("prometheus/data")}`,
        `--web.listen-address=${address}`,
      ],
      { stdio: "ignore" },
    );
    await once(child, "spawn");
    const ended = once(child, "close");
    scene.atEnd(() => child.kill("SIGKILL") && ended);

    const prometheus = Object.assign(new Prometheus(), { address });
    await eventually("Prometheus scrapes", async () => (await prometheus.query("up").catch(() => [])).length);
    return prometheus;
  }

  // Each series as { value, ...labels }.
  async query(query) {
    const request = { method: "POST", body: new URLSearchParams({ query }) };
    const { data, error } = await (await fetch(`http://${this.address}/api/v1/query`, request)).json();
    assert.ok(data, `${error} in ${query}`);
    return data.result.map(({ metric, value }) => ({ ...metric, value: Number(value[1]) }));
  }

  // Waits until a query has a result.
  sees(query) {
    return eventually(query, async () => (await this.query(query)).length);
  }

  // Waits for a good scrape that began after now.
  catchesUp() {
    return this.sees(`timestamp(up) > ${Date.now() / 1000} and up == 1`);
  }
}
