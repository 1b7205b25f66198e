// The fixture passes the suite with no gateway in between, so a failure in server.test.js is the gateway's.
import assert from "node:assert/strict";
import { test } from "node:test";

import { inScratchFolder, startHttpFixture } from "./processes.js";
import { revisions, scoreServer } from "./suite.js";

for (const suite of revisions) {
  test(`${suite.revision} suite, fixture alone`, { timeout: 300_000 }, (t) =>
    inScratchFolder(t, async (folder) => {
      const url = await startHttpFixture(t, suite.era).url();
      assert.deepEqual(await scoreServer(t, folder, suite, url), []);
    }),
  );
}
