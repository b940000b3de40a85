import { Gate, Join, Namespace } from "nsjoin";

// The benchmarks' usual stack, declared with the components.

const payments = new Namespace("payments", { lifetime: "long-lived" });
new Gate("payments", { namespace: payments });
for (let index = 0; index < Number(process.env.PREVIEWS); index++) {
  const joiner = new Namespace(`pr-${index}`, { lifetime: "short-lived" });
  new Join(`pr-${index}`, { joiner, to: payments });
}
