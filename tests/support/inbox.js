// A queue that tests wait on, so that none has to sleep.
import assert from "node:assert/strict";

const patience = 20_000;

export class Inbox {
  items = [];
  #waiters = [];

  constructor(name) {
    this.name = name;
  }

  put(item) {
    const at = this.#waiters.findIndex((waiter) => waiter.wants(item));
    if (at >= 0) this.#waiters.splice(at, 1)[0].resolve(item);
    else this.items.push(item);
  }

  // The next item, or the first that `wants` accepts.
  async take(wants = () => true, what = "anything") {
    const at = this.items.findIndex(wants);
    if (at >= 0) return this.items.splice(at, 1)[0];
    const { promise, resolve, reject } = Promise.withResolvers();
    this.#waiters.push({ wants, resolve });
    const held = () => JSON.stringify(this.items).slice(-3000);
    const timer = setTimeout(
      () => reject(new Error(`${this.name} never got ${what}. It has: ${held()}`)),
      patience,
    );
    return promise.finally(() => clearTimeout(timer));
  }
}

// For what announces itself nowhere, such as a process's end or a gauge: asks until the answer is truthy.
export async function eventually(what, probe, limit = patience) {
  const deadline = performance.now() + limit;
  for (;;) {
    const found = await probe();
    if (found) return found;
    assert.ok(performance.now() < deadline, `after ${limit} ms, still not so: ${what}`);
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}
