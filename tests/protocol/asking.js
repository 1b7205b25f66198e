// A server's questions, put and answered as each era has it.
import { assertMatches } from "../support/peer.js";
import { isStateless } from "./stage.js";

export const able = { sampling: { tools: {} }, elicitation: { form: {}, url: {} }, roots: {} };

export const form = {
  method: "elicitation/create",
  params: { message: "Sure?", requestedSchema: { type: "object", properties: { ok: { type: "boolean" } } } },
  answer: { action: "accept", content: { ok: true } },
};
export const visit = {
  method: "elicitation/create",
  params: { mode: "url", message: "Log in.", url: "https://login.example/start" },
  answer: { action: "accept" },
};
export const sampling = {
  method: "sampling/createMessage",
  params: { messages: [{ role: "user", content: { type: "text", text: "Hello" } }], maxTokens: 5 },
  answer: { role: "assistant", model: "m", content: { type: "text", text: "Hi" } },
};
export const roots = { method: "roots/list", params: {}, answer: { roots: [{ uri: "file:///project" }] } };

export const serverState = 'own "state" é';
let lastQuestion = 0;

// The child asks during `call`. `answered()` gives the answer, and the request that is now to be finished.
export function poses(child, call, { method, params }) {
  const key = `question-${++lastQuestion}`;
  if (!isStateless(child)) {
    child.sends({ id: key, method, params: params.url ? { ...params, elicitationId: key } : params });
    return {
      key,
      async answered() {
        const { result, error } = await child.awaits({ id: key, method: undefined });
        return { answer: result, error, call };
      },
    };
  }
  const inputRequests = { [key]: { method, params } };
  child.answers(call, { resultType: "input_required", inputRequests, requestState: serverState });
  return {
    key,
    async answered() {
      const again = await child.awaits({ method: call.method, params: { inputResponses: { [key]: {} } } });
      const { name, uri, arguments: args } = call.params;
      assertMatches(again.params, { name, uri, arguments: args, requestState: serverState });
      return { answer: again.params.inputResponses[key], call: again };
    },
  };
}

// The client gets a question during its `request` ({ method, params }) of this id.
// `answers(result)` returns the id under which the request goes on.
export async function isAsked(client, id, request) {
  if (!isStateless(client)) {
    const question = await client.inbox.take((each) => each.method && "id" in each, "a question");
    return {
      question,
      answers(result) {
        client.answers(question, result);
        return id;
      },
    };
  }
  const reply = await client.replyTo(id);
  assertMatches(reply, { result: { resultType: "input_required" } });
  const { inputRequests, requestState } = reply.result;
  const [[key, question]] = Object.entries(inputRequests);
  const retry = (result) => ({ ...request.params, inputResponses: { [key]: result }, requestState });
  return { question, retry, answers: (result) => client.asks(request.method, retry(result)) };
}

export const working = { method: "tools/call", params: { name: "s__work" } };
