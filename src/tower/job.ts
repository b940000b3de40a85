import { poll } from "../cluster/read/termination.ts";
import { Failure } from "../failure.ts";
import { durationMs } from "../stack/model/expiry.ts";
import type { Tower } from "../stack/model/stack.ts";
import { quote } from "../wording.ts";
import { TowerApi } from "./api.ts";

interface Job {
  readonly id: number;
  readonly type: string;
  readonly url: string;
  readonly status: string;
  readonly job_explanation?: string;
  readonly result_traceback?: string;
  readonly event_processing_finished?: boolean;
  readonly ignored_fields?: { readonly extra_vars?: object };
}

const FINAL = ["successful", "failed", "error", "canceled"];
/** How long a job gets to stop once it is cancelled, and to finish its output once it has stopped. */
const GRACE_MS = 30_000;
const OUTPUT_LINES = 60;

/** Launches a template once and waits for its job. Throws, with the job's output, unless it succeeds. */
export async function runJob(
  tower: Tower,
  token: string,
  template: string,
  variables: Record<string, string>,
  interrupted?: AbortSignal,
): Promise<void> {
  const api = new TowerApi(tower.url, tower.apiPath, token);
  const path = await launchableTemplate(api, template, tower.organization, Object.keys(variables));
  const launched = await launch(api, path, template, variables);
  const ignored = Object.keys(launched.ignored_fields?.extra_vars ?? {});
  const deadline = Date.now() + (durationMs(tower.timeout) ?? 0);
  let job =
    ignored.length > 0
      ? launched
      : await watch(api, launched, deadline, (now) => isFinal(now) || Boolean(interrupted?.aborted));

  const title = `Tower job ${job.id} (${quote(template)})`;
  if (ignored.length > 0 || !isFinal(job)) {
    const late = interrupted?.aborted
      ? "The run was interrupted."
      : `It did not finish within ${tower.timeout} (tower.timeout).`;
    job = await cancel(api, job);
    if (job.status === "successful" && ignored.length === 0) return;
    const outcome = isFinal(job) ? `ended as ${job.status}` : "could not be cancelled, and may still run";
    throw new Failure(`${title} ${outcome}. ${ignored.length > 0 ? ignoredMessage(template, ignored) : late}`);
  }
  if (job.status === "successful") return;
  const details = [job.job_explanation, job.result_traceback, await output(api, job)];
  throw new Failure([`${title} ended as ${job.status}.`, ...details].filter(Boolean).join("\n"));
}

interface LaunchNeeds {
  readonly ask_variables_on_launch?: boolean;
  readonly survey_enabled?: boolean;
  readonly variables_needed_to_start?: string[];
  readonly passwords_needed_to_start?: string[];
  readonly inventory_needed_to_start?: boolean;
}

/** The path of the one template of this name. Throws unless it would start with exactly these variables. */
async function launchableTemplate(
  api: TowerApi,
  name: string,
  organization: string | undefined,
  variables: readonly string[],
): Promise<string> {
  const query = new URLSearchParams({ name, ...(organization && { organization__name: organization }) });
  const { count, results } = await api.get<{ count: number; results: { id: number }[] }>(`job_templates/?${query}`);
  if (count === 0) {
    throw new Failure(`Tower has no job template ${quote(name)}${organization ? ` in ${quote(organization)}` : ""}.`);
  }
  if (count !== 1) throw new Failure(`${count} job templates are called ${quote(name)}. Set tower.organization.`);

  const path = `job_templates/${Number(results[0]?.id)}/`;
  const needs = await api.get<LaunchNeeds>(`${path}launch/`);
  const missing = [
    ...(needs.variables_needed_to_start ?? []).filter((variable) => !variables.includes(variable)),
    ...(needs.passwords_needed_to_start ?? []),
    ...(needs.inventory_needed_to_start ? ["an inventory"] : []),
  ];
  if (missing.length > 0)
    throw new Failure(`The job template ${quote(name)} cannot start without: ${missing.join(", ")}.`);

  const ignored = await ignoredVariables(api, path, needs, variables);
  if (ignored.length > 0) throw new Failure(ignoredMessage(name, ignored));
  return path;
}

/** Tower drops a variable that a template does not ask for, and starts the job all the same. */
async function ignoredVariables(api: TowerApi, path: string, needs: LaunchNeeds, variables: readonly string[]) {
  if (needs.ask_variables_on_launch) return [];
  if (!needs.survey_enabled) return variables;
  const optional = variables.filter((variable) => !needs.variables_needed_to_start?.includes(variable));
  if (optional.length === 0) return [];
  const { spec = [] } = await api.get<{ spec?: { variable: string }[] }>(`${path}survey_spec/`);
  return optional.filter((variable) => !spec.some((question) => question.variable === variable));
}

function ignoredMessage(template: string, variables: readonly string[]): string {
  return (
    `The job template ${quote(template)} ignores the variables ${variables.join(", ")}. ` +
    'Turn on "Prompt on launch" for its variables, add them to its survey, or correct tower.variables.'
  );
}

/** Each POST that Tower accepts makes a job, so one whose answer is lost is never repeated. */
async function launch(api: TowerApi, path: string, template: string, variables: object): Promise<Job> {
  const unsure = `The job may have started, so it was not launched again. Look at the jobs of ${quote(template)} before you rerun.`;
  const answer = await api.send("POST", `${path}launch/`, { extra_vars: variables }).catch((error: Error) => {
    throw new Failure(`${error.message}\n${unsure}`);
  });
  if (answer.status >= 500) throw new Failure(`Tower answered the launch with ${answer.status}.\n${unsure}`);
  return api.expect(201, answer, `the launch of ${quote(template)}`);
}

function isFinal({ status }: Job): boolean {
  return FINAL.includes(status);
}

/** The job as last seen. It goes on whether or not one look at it succeeds, so a failed look is simply repeated. */
async function watch(api: TowerApi, job: Job, deadline: number, isDone: (job: Job) => boolean): Promise<Job> {
  let latest = job;
  await poll(deadline, async () => {
    latest = await api.get<Job>(job.url).catch(() => latest);
    return isDone(latest);
  });
  return latest;
}

async function cancel(api: TowerApi, job: Job): Promise<Job> {
  // A job that has just finished answers 403 or 405, so only its status tells what happened.
  await api.send("POST", `${job.url}cancel/`).catch(() => undefined);
  return watch(api, job, Date.now() + GRACE_MS, isFinal);
}

async function output(api: TowerApi, job: Job): Promise<string> {
  if (job.type === "workflow_job") return "Its slices' output is in Tower.";
  await watch(api, job, Date.now() + GRACE_MS, (now) => now.event_processing_finished !== false);
  // The plain txt format puts a notice in place of any output over 1 MiB.
  const { status, text } = await api
    .send("GET", `${job.url}stdout/?format=txt_download`)
    .catch(() => ({ status: 0, text: "" }));
  return status === 200 ? text.trimEnd().split("\n").slice(-OUTPUT_LINES).join("\n") : "Its output could not be read.";
}
