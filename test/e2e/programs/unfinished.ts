import { Namespace } from "nsjoin";

// Someone's own program, which with FAIL set fails once its first namespaces are in place, and so declares too few.
const namespaces = process.env.NAMES?.split(" ").map((name) => new Namespace(name, { lifetime: "short-lived" }));
if (process.env.FAIL) {
  await new Promise((done) => namespaces?.[0]?.name.apply(done));
  throw new Error("The look-up of the other namespaces failed.");
}
