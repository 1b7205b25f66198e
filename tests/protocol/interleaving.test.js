// Clients with colliding ids share one child, and a seed decides who does what next: calls, progress,
// cancellations, questions and crashes. Each call ends once, and nothing reaches the wrong client.
//
// SEED=n runs that seed alone. A seed fixes the choices, though not how the processes' messages overtake each other.
import assert from "node:assert/strict";
import { test } from "node:test";

import { eras, stateless, text } from "../support/client.js";
import { eventually } from "../support/inbox.js";
import { Scene } from "../support/scene.js";
import { able, form } from "./asking.js";
import { sharing } from "./sharing.js";
import { cancel, handshake, isStateless } from "./stage.js";

const seeds = process.env.SEED ? [Number(process.env.SEED)] : [1, 2];
const steps = 400;
const crashesAt = [130, 260];
const ids = [1, "1", 2];

function generator(seed) {
  let state = seed;
  return (items) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return items[Math.floor((state / 2 ** 32) * items.length)];
  };
}

// Every call has a tag, which all that the child says about it repeats.
class Play {
  calls = [];
  running = new Map(); // the child's view: tag -> { request, child, progress, asking }
  runs = [];
  faults = [];
  seen = { progress: 0, questions: 0, refusals: 0 };
  #lastQuestion = 0;
  #asked = new Map();

  constructor(pick, server, clients) {
    Object.assign(this, { pick, server, clients });
    server.on = {
      "tools/call": (request, child) => this.#childGets(request, child),
      "notifications/cancelled": ({ params }, child) => this.#childIsCancelled(params.requestId, child),
    };
    for (const client of clients) client.handles = (message) => this.#clientGets(client, message);
  }

  check(holds, fault) {
    if (!holds) this.faults.push(fault);
  }

  get open() {
    return this.calls.filter(({ ends, isCancelled }) => ends.length === 0 && !isCancelled);
  }

  // A client's id stays taken by a cancelled call, whose reply may be on its way.
  call(clients) {
    const client = this.pick(clients);
    const isFree = (id) =>
      !this.calls.some((each) => each.client === client && each.id === id && each.ends.length === 0);
    const free = ids.filter(isFree);
    const id =
      free.length > 0 ? this.pick(free) : this.calls.filter((each) => each.client === client).length + 2;
    const tag = `call ${this.calls.length}`;
    const params = { name: "s__work", arguments: { tag }, _meta: { progressToken: id } };
    this.calls.push({ client, id, tag, params, ends: [] });
    client.asks("tools/call", params, id);
  }

  // Not while its client is being asked: the question may have come on that call, and would stay open.
  cancel() {
    const asked = this.calls.filter(({ tag }) => this.running.get(tag)?.asking).map(({ client }) => client);
    const call = this.pick(
      this.open.filter(({ tag, client }) => this.running.has(tag) && !asked.includes(client)),
    );
    if (!call) return;
    call.isCancelled = true;
    cancel(call.client, call.id);
  }

  // The child does something for one of its calls, cancelled or not.
  serve(action, tag = this.pick([...this.running.keys()].filter((each) => !this.running.get(each).asking))) {
    const run = this.running.get(tag);
    if (!run) return;
    const { request, child } = run;
    const question = { method: form.method, params: { ...form.params, message: tag } };
    if (action === "progress") {
      const { progressToken } = request.params._meta;
      child.sends({
        method: "notifications/progress",
        params: { progressToken, progress: ++run.progress, message: tag },
      });
    } else if (action === "answer") {
      this.running.delete(tag);
      child.answers(request, text(tag));
    } else if (isStateless(child)) {
      this.running.delete(tag);
      child.answers(request, {
        resultType: "input_required",
        inputRequests: { q: question },
        requestState: tag,
      });
    } else {
      run.asking = true;
      this.#asked.set(++this.#lastQuestion, tag);
      child.sends({ id: this.#lastQuestion, ...question });
    }
  }

  // The answers to a handshake-era child's questions.
  readAnswers() {
    for (const { id, result } of this.server.instances.flatMap((child) => child.inbox.items.splice(0))) {
      const tag = this.#asked.get(id);
      this.check(this.#asked.delete(id), `question ${id} was answered twice`);
      if (result) this.check(result.content.tag === tag, `${tag} got the answer for ${result.content.tag}`);
      else this.seen.refusals++;
      if (this.running.has(tag)) this.running.get(tag).asking = false;
    }
  }

  async crash() {
    const child = this.server.instances.at(-1);
    child.orders("exit", 1);
    await child.ended;
    this.running.clear();
    await this.server.started();
  }

  #childGets(request, child) {
    const { name, arguments: args, requestState, inputResponses } = request.params;
    if (name === "echo") return { result: text("echo") };
    if (requestState) {
      const answered = inputResponses.q.content.tag;
      this.check(
        requestState === args.tag && answered === args.tag,
        `${args.tag} got ${requestState}, ${answered}`,
      );
    } else {
      this.check(!this.runs.includes(args.tag), `${args.tag} ran twice`);
      this.runs.push(args.tag);
    }
    this.running.set(args.tag, { request, child, progress: 0 });
    this.calls.find(({ tag }) => tag === args.tag).reached = child;
  }

  #childIsCancelled(requestId, child) {
    const { tag } = child.received.find(({ id, method }) => id === requestId && method === "tools/call")
      .params.arguments;
    this.check(this.calls.find((call) => call.tag === tag).isCancelled, `${tag} was cancelled by another`);
  }

  #clientGets(client, message) {
    const { id, method, params, result } = message;
    const own = this.calls.filter((call) => call.client === client);
    const about = (tag) => {
      const call = own.find((each) => each.tag === tag);
      this.check(call, `client ${this.clients.indexOf(client)} got another's ${message.raw}`);
      return call;
    };
    const answer = (question) => {
      this.seen.questions++;
      about(question.params.message);
      return { action: "accept", content: { tag: question.params.message } };
    };

    if (method === "notifications/progress") {
      this.seen.progress++;
      const call = about(params.message);
      this.check(
        call?.id === params.progressToken && call.ends.length === 0,
        `stray progress ${message.raw}`,
      );
    } else if (method === form.method) {
      client.answers(message, answer(message));
    } else if (!method) {
      const call = own.findLast((each) => each.id === id);
      if (!call) return false; // the reply to an echo
      if (result?.resultType !== "input_required") {
        call.ends.push(message);
      } else if (!call.isCancelled) {
        const answers = Object.entries(result.inputRequests).map(([key, each]) => [key, answer(each)]);
        const { requestState } = result;
        client.asks(
          "tools/call",
          { ...call.params, inputResponses: Object.fromEntries(answers), requestState },
          id,
        );
      }
    }
    return true;
  }
}

for (const behind of eras) {
  for (const seed of seeds) {
    test(`calls end once and reach only their own client (a ${behind} child, seed ${seed})`, async (t) => {
      const revisions = [handshake, handshake, stateless, stateless];
      const { clients, server } = await sharing(new Scene(t), revisions, behind, { capabilities: able });
      const pick = generator(seed);
      const play = new Play(pick, server, clients);
      const finish = () =>
        eventually("every call has ended", () => {
          play.readAnswers();
          for (const [tag, { asking }] of play.running) if (!asking) play.serve("answer", tag);
          return play.faults.length > 0 || play.open.length + play.running.size === 0;
        });

      // Spells of one client alone, in which questions have a sure owner, alternate with spells of all.
      let active = clients;
      for (let step = 0; step < steps; step++) {
        if (step % 50 === 0) {
          await finish();
          active = step % 100 === 0 ? clients : [pick(clients)];
        }
        if (crashesAt.includes(step)) await play.crash();
        const action = pick([
          "call",
          "call",
          "call",
          "progress",
          "progress",
          "answer",
          "answer",
          "ask",
          "cancel",
          "trip",
        ]);
        if (action === "call") play.call(active);
        else if (action === "cancel") play.cancel();
        else if (action !== "trip") play.serve(action);
        if (action === "trip" || pick([true, false])) await pick(active).call("s__echo");
        play.readAnswers();
      }
      await finish();
      for (const client of clients) await client.call("s__echo");

      assert.deepEqual(play.faults, []);
      for (const { tag, ends, isCancelled, reached } of play.calls) {
        assert.ok(
          ends.length === 1 || (isCancelled && ends.length === 0),
          `${tag} ended ${ends.length} times`,
        );
        const [{ result, raw } = {}] = ends;
        if (!raw) continue;
        const isLost = result?.isError && reached !== server.instances.at(-1);
        assert.ok(isLost || result?.content[0].text === tag, `${tag} ended with ${raw}`);
      }
      t.diagnostic(JSON.stringify({ calls: play.calls.length, ...play.seen }));
      assert.ok(play.seen.progress > 0 && play.seen.questions > 0, "the seed exercises too little");
    });
  }
}
