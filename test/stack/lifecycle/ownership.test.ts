import { expect, test } from "vitest";
import type { NamespaceObject } from "../../../src/kube/objects.ts";
import { ownershipFault } from "../../../src/stack/lifecycle/ownership.ts";
import { namespaceObject } from "../../e2e/harness/objects.ts";

const ADOPTS = [false, true, { from: "p/them" }, { from: "p/third" }];

test.each([
  [{}, [false, true, false, false]],
  [{ "nsjoin/owner": "p/me" }, [true, true, true, true]],
  [{ "nsjoin/owner": "p/them" }, [false, false, false, false]],
  [{ "nsjoin/owner": "p/them", "nsjoin/hand-to": "p/me" }, [false, false, true, false]],
  [{ "nsjoin/owner": "p/them", "nsjoin/hand-to": "p/third" }, [false, false, false, false]],
  [{ "nsjoin/owner": "p/them", "nsjoin/released": "p/me" }, [false, false, false, false]],
  [{ "nsjoin/released": "p/me" }, [true, true, true, true]],
  [{ "nsjoin/released": "p/them" }, [false, false, true, false]],
])("a namespace marked %j may be had with no adopt, true, from them, from a third: %j", (annotations, allowed) => {
  const live = namespaceObject("a", { annotations }) as NamespaceObject;
  expect(ADOPTS.map((adopt) => ownershipFault(live, "p/me", { adopt }) === undefined)).toEqual(allowed);
});
