import { z } from "zod";
import { ANYONE, type Subject } from "../../kube/rbac.ts";
import { flag, object, oneOf, textWhere } from "./shapes.ts";
import { name } from "./values.ts";

const subjectName = textWhere((value) => {
  if (ANYONE.includes(value)) return "stands for anyone. Name a user, a group or a ServiceAccount.";
  return !/^[^\p{C}]{1,253}$/u.test(value) && "is not a subject's name: use 1 to 253 printable characters.";
});

export const subject = object({
  kind: oneOf("User", "Group", "ServiceAccount").describe("The kind of subject, as in a RoleBinding."),
  name: subjectName.describe("Its name."),
  namespace: name.optional().describe("The namespace of a ServiceAccount."),
})
  .refine(({ kind, namespace }) => (kind === "ServiceAccount") === (namespace !== undefined), {
    path: ["namespace"],
    message: "A ServiceAccount needs its namespace, and a User or Group has none.",
  })
  .transform((checked) => checked as Subject);

const callers = z.array(z.union([subjectName, subject]));

export const guard = z.union([
  flag,
  object({
    admins: callers
      .optional()
      .describe("Who may set trusted labels, lifetimes and owners, beside those who may delete the guard."),
    exempt: callers.optional().describe("Controllers that the guard never judges, such as Rancher's."),
  }),
]);
