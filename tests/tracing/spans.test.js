// Spans, as OpenTelemetry's own package decodes them.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { createRequire } from "node:module";
import { text as bodyOf } from "node:stream/consumers";
import { test } from "node:test";

import { eras, text } from "../support/client.js";
import { eventually, Inbox } from "../support/inbox.js";
import { anyPort, Scene } from "../support/scene.js";

const { proto } = createRequire(import.meta.url)(
  "@opentelemetry/otlp-transformer/build/src/generated/root.js",
).opentelemetry;
const Export = proto.collector.trace.v1.ExportTraceServiceRequest;

const trace = "4bf92f3577b34da6a3ce929d0e0e4736";
const parent = "00f067aa0ba902b7";
const [serverKind, clientKind] = [2, 3];

// OTLP's JSON is protobuf's but for its ids, which are hex. What the schema lacks is lost on the way.
function decode(body) {
  const json = JSON.parse(body, (key, value) => (key.endsWith("Id") ? Buffer.from(value, "hex") : value));
  const [{ resource, scopeSpans }] = Export.decode(
    Export.encode(Export.fromObject(json)).finish(),
  ).resourceSpans;
  const flat = (list) =>
    Object.fromEntries(list.map(({ key, value }) => [key, value.stringValue ?? Number(value.intValue)]));
  const hex = (bytes) => Buffer.from(bytes).toString("hex");
  return scopeSpans[0].spans.map((span) => ({
    name: span.name,
    kind: span.kind,
    trace: hex(span.traceId),
    id: hex(span.spanId),
    parent: hex(span.parentSpanId),
    start: BigInt(span.startTimeUnixNano.toString()),
    end: BigInt(span.endTimeUnixNano.toString()),
    failed: span.status.code === 2,
    attributes: flat(span.attributes),
    resource: flat(resource.attributes),
  }));
}

async function collector(scene, status = 200) {
  const spans = new Inbox("the collector");
  const requests = [];
  const server = http.createServer(async (request, response) => {
    const body = await bodyOf(request);
    requests.push({ url: request.url, headers: request.headers, body });
    decode(body).forEach((span) => spans.put(span));
    response.writeHead(status).end("{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  scene.atEnd(() => server.close());
  const span = (kind, name = /^tools\/call/) =>
    spans.take((each) => each.kind === kind && name.test(each.name));
  return { url: `http://127.0.0.1:${server.address().port}`, requests, span };
}

for (const revision of eras) {
  test(`a call to a ${revision} server has two spans under the caller's, and passes the context on`, async (t) => {
    const scene = new Scene(t);
    const { url, span, requests } = await collector(scene);
    const { client, child } = await scene.simple({
      server: { revision },
      config: { tracing: { otlp_url: url } },
    });
    const _meta = { traceparent: `00-${trace}-${parent}-01`, tracestate: "a=1" };
    client.asks("tools/call", { name: "s__work", arguments: { private: "argument" }, _meta }, "seven");
    const call = await child.expects({ params: { _meta: { tracestate: "a=1" } } });
    child.answers(call, text("private result"));

    const [outer, inner] = [await span(serverKind), await span(clientKind)];
    assert.deepEqual([outer.name, outer.trace, outer.parent], ["tools/call s__work", trace, parent]);
    assert.deepEqual([inner.name, inner.trace, inner.parent], ["tools/call work", trace, outer.id]);
    assert.equal(call.params._meta.traceparent, `00-${trace}-${inner.id}-01`);
    assert.deepEqual(outer.attributes, {
      "mcp.method.name": "tools/call",
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": "s__work",
      "jsonrpc.request.id": "seven",
    });
    assert.ok(outer.start <= inner.start && inner.start < inner.end && inner.end <= outer.end);
    assert.ok(Math.abs(Number(outer.end / 1_000_000n) - Date.now()) < 60_000);
    assert.equal(outer.resource["service.name"], "mcp-gateway");
    assert.ok(requests.every(({ url, body }) => url === "/v1/traces" && !body.includes("private")));
  });
}

test("a failure marks the span, and the context may come in a header", async (t) => {
  const scene = new Scene(t);
  const { url, span } = await collector(scene);
  const server = scene.child("s", {
    on: { "tools/call": () => ({ error: { code: -32602, message: "no" } }) },
  });
  const gateway = await scene.serveHttp({ servers: { s: server.entry }, tracing: { otlp_url: url } });
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": eras[1],
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  await fetch(gateway.url, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      "mcp-protocol-version": eras[1],
      "mcp-method": "tools/call",
      "mcp-name": "s__work",
      traceparent: `00-${trace}-${parent}-01`,
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "s__work", _meta } }),
  });
  const outer = await span(serverKind);
  assert.deepEqual([outer.trace, outer.parent, outer.failed], [trace, parent, true]);
  assert.equal(outer.attributes["error.type"], "-32602");
});

test("OpenTelemetry's variables set it up, and a caller's choice to sample beats the share", async (t) => {
  const scene = new Scene(t);
  const { url, span, requests } = await collector(scene);
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: url,
    OTEL_EXPORTER_OTLP_HEADERS: "x-key=a%20b",
    OTEL_SERVICE_NAME: "mine",
    OTEL_TRACES_SAMPLER: "parentbased_traceidratio",
    OTEL_TRACES_SAMPLER_ARG: "0",
  };
  const { client } = scene.serve({ servers: { s: scene.child("s").entry } }, { env });
  await client.open();
  await client.call("s__echo");
  await client.call("s__echo", {}, { _meta: { traceparent: `00-${"1".repeat(32)}-${parent}-00` } });
  await client.call("s__echo", {}, { _meta: { traceparent: `00-${trace}-${parent}-01` } });
  const first = await span(serverKind);
  assert.deepEqual(
    [first.trace, first.resource["service.name"], requests[0].headers["x-key"]],
    [trace, "mine", "a b"],
  );
});

test("a collector that fails costs only a counter", async (t) => {
  const scene = new Scene(t);
  const { url } = await collector(scene, 503);
  const { client, gateway } = await scene.simple({
    config: { tracing: { otlp_url: url }, metrics: anyPort },
  });
  await eventually(
    "the list's span is counted",
    async () => (await gateway.metric("spans_dropped_total")) === 1,
  );
  assert.deepEqual((await client.call("s__echo")).result, text("{}"));
});
