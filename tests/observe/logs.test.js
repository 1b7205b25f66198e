// The log as JSON.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { test } from "node:test";

import { startWork } from "../stdio/shorthand.js";
import { Scene } from "../support/scene.js";

// Stops the gateway, and returns all that it logged.
async function recordsOf(gateway) {
  gateway.process.stdin.end();
  await gateway.ended;
  return gateway.stderr
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
}

test("every line is a record with a time, a level and a message, whatever a server writes", async (t) => {
  const scene = new Scene(t);
  scene.env.KEY = 'sesame-"0123456789';
  const { gateway, child } = await scene.simple({
    entry: { env: { KEY: "${KEY}" } },
    config: { log: { format: "json", level: "debug" } },
  });
  child.orders("stderr", `","level":"forged \\ \x1b[31m\0 足 {} %v ${scene.env.KEY} the end\n`);
  await gateway.logs(/the end/);

  const records = await recordsOf(gateway);
  for (const { time, level, message } of records) {
    assert.ok(Math.abs(Date.parse(time) - Date.now()) < 60_000, time);
    assert.match(level, /^(debug|info|warning|error)$/);
    assert.equal(typeof message, "string");
  }
  assert.match(
    records.find(({ message }) => message.includes("forged")).message,
    /足 \{\} %v \*\*\* the end$/,
  );
});

test("a lost call's record has the call's id and the trace's", async (t) => {
  const scene = new Scene(t);
  const collector = http.createServer((_, response) => response.end("{}")).listen(0, "127.0.0.1");
  scene.atEnd(() => collector.close());
  await once(collector, "listening");
  const tracing = { otlp_url: `http://127.0.0.1:${collector.address().port}` };
  const setting = await scene.simple({ config: { log: { format: "json" }, tracing } });
  const traceId = "4bf92f3577b34da6a3ce929d0e0e4736";
  const { id } = await startWork(setting, { _meta: { traceparent: `00-${traceId}-00f067aa0ba902b7-01` } });
  setting.child.orders("exit", 1);
  const [, call] = (await setting.client.replyTo(id)).result.content[0].text.match(/\(call (\S+)\)/);

  const record = (await recordsOf(setting.gateway)).find(({ message }) => message.includes(call));
  assert.equal(record.trace_id, traceId);
});
