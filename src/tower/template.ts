import { Failure } from "../failure.ts";
import { quote } from "../wording.ts";
import type { TowerApi } from "./api.ts";

interface LaunchNeeds {
  readonly ask_variables_on_launch?: boolean;
  readonly survey_enabled?: boolean;
  readonly variables_needed_to_start?: string[];
  readonly passwords_needed_to_start?: string[];
  readonly inventory_needed_to_start?: boolean;
}

/** The path of the one template of this name. Throws unless it would start with exactly these variables. */
export async function launchableTemplate(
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

export function ignoredMessage(template: string, variables: readonly string[]): string {
  return (
    `The job template ${quote(template)} ignores the variables ${variables.join(", ")}. ` +
    'Turn on "Prompt on launch" for its variables, add them to its survey, or correct tower.variables.'
  );
}
