import { mapOf, object, oneOf, text, textWhere } from "./shapes.ts";
import { duration, filled } from "./values.ts";

export const strategy = oneOf("native", "tower", "OPENSHIFT", "ANSIBLE_TOWER").transform((word) =>
  word === "native" || word === "OPENSHIFT" ? ("native" as const) : ("tower" as const),
);

const url = text.refine((value) => {
  const { protocol, hostname, username, password, search, hash } = URL.parse(value) ?? {};
  const isPrivate =
    protocol === "https:" || (protocol === "http:" && ["127.0.0.1", "[::1]", "localhost"].includes(hostname ?? ""));
  return isPrivate && !(username || password || search || hash);
  // The message does not quote the value, which may hold a password.
}, "Write Tower's address as https://tower.example.com, with no user, password or query.");

const variables = mapOf(
  textWhere((name) => !/^[A-Za-z_]\w*$/.test(name) && "is not the name of an Ansible variable."),
  text,
).refine(
  (map) => ["{{into}}", "{{from}}"].every((mark) => Object.values(map).some((value) => value.includes(mark))),
  'A job must be told both ends: give one variable the value "{{into}}", and one "{{from}}".',
);

export const tower = object({
  url: url.describe("The address of Tower, AWX or Ansible Automation Platform."),
  apiPath: textWhere((value) => !/^(\/[\w-]+)+\/?$/.test(value) && "is not a path such as /api/v2/.")
    .optional()
    .describe("/api/controller/v2/ from Automation Platform 2.5 on. Default: /api/v2/."),
  organization: filled.optional().describe("Needed where several organizations have a template of the same name."),
  joinTemplate: filled.describe("The job template that puts allow-from-<from> into a namespace."),
  leaveTemplate: filled.optional().describe("The job template that removes it. Default: nsjoin deletes it itself."),
  variables: variables
    .optional()
    .describe('The jobs\' variables. Default: { target_namespace: "{{into}}", source_namespace: "{{from}}" }.'),
  timeout: duration.optional().describe("How long a job may wait and run before it is cancelled. Default: 10m."),
});
