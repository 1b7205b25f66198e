// Tasks, as each era has them.
import { mcp, stateless } from "../support/client.js";
import { isStateless, relayed } from "./stage.js";

const extension = { extensions: { [mcp("tasks")]: {} } };

export const taskCapabilities = (revision) => (revision === stateless ? extension : {});

// The options of a server that runs tasks.
export const withTasks = (revision) => ({
  capabilities:
    revision === stateless
      ? extension
      : { tasks: { list: {}, cancel: {}, requests: { tools: { call: {} } } } },
});

export const task = (revision, taskId, status = "working") => ({
  taskId,
  status,
  createdAt: "2026-01-01T00:00:00Z",
  lastUpdatedAt: "2026-01-01T00:00:00Z",
  [revision === stateless ? "ttlMs" : "ttl"]: 60_000,
});

export const related = (taskId) => ({ _meta: { [mcp("related-task")]: { taskId } } });

// Returns the id under which the client knows the child's task.
export async function startTask(client, child, ownId, more = {}) {
  const created = task(client.revision, ownId);
  if (isStateless(client))
    return (await relayed(client, child, { resultType: "task", ...created }, more)).result.taskId;
  return (await relayed(client, child, { task: created }, { task: { ttl: 60_000 }, ...more })).result.task
    .taskId;
}
