// A local program that speaks Streamable HTTP at PORT, after DELAY ms. Each start is noted in STARTS.
import { appendFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";

import { text } from "../support/client.js";
import { RemoteServer } from "../support/http-server.js";
import { tool } from "../support/server.js";

appendFileSync(process.env.STARTS, `${process.pid}\n`);
if (process.env.STUBBORN) process.on("SIGTERM", () => {});
await delay(Number(process.env.DELAY ?? 0));
await new RemoteServer("hosted", {
  port: Number(process.env.PORT),
  tools: [tool("crash"), tool("pid")],
  on: {
    "tools/call": ({ params }) =>
      params.name === "crash" ? process.exit(3) : { result: text(String(process.pid)) },
  },
}).start();
