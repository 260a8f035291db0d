// A user's program. .ci/package type-checks and runs it against the installed package.
import assert from "node:assert/strict";
import * as duet from "duet";
import { connect, type SessionView } from "duet/client";
import * as testing from "duet/testing";
import { startWorker } from "duet/worker";

assert.equal(duet.connect, connect);
assert.equal(duet.startWorker, startWorker);
assert.notDeepEqual(Object.keys(testing), []);

// @ts-expect-error This would pass only if the package's types had decayed to `any`.
export const unknownStatus: SessionView["status"] = "no such status";
