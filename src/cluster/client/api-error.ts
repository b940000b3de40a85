import { Failure } from "../../failure.ts";
import { quote } from "../../wording.ts";

/** The API server's refusal of a request. */
export class ApiError extends Failure {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** The status of an ApiError for a path that the server does not serve at all, such as an API group it lacks. */
export const NOT_SERVED = -404;

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** For `catch`: gives `value` if the identity lacks the right, and passes every other error on. */
export function ifForbidden<T>(value: T): (error: unknown) => Promise<T> {
  return (error) => (hasStatus(error, 403) ? Promise.resolve(value) : Promise.reject(error));
}

const DENIAL =
  /User "(.*)" cannot (\S+) resource "(.*?)" in API group "(.*?)" (?:in the namespace "(.*?)"|at the cluster scope)/;

/** What to do about a refused login or a missing right. An admission policy's refusal gives its own reason. */
export function adviceFor(status: number, message: string): string | undefined {
  if (status === 401)
    return "The cluster does not accept this context's credentials. They may have expired: log in again.";
  const [, user, verb, resource, group, namespace] = (status === 403 && DENIAL.exec(message)) || [];
  if (!user) return undefined;
  if (user === "system:anonymous")
    return "The request carried no credentials. Give this context a user in the kubeconfig.";
  const what = `${verb} ${resource}${group ? ` (API group ${group})` : ""}`;
  // The server names a Namespace as its own namespace, but only a ClusterRole can grant rights over it.
  const grant =
    namespace && resource !== "namespaces"
      ? `${what} in the namespace ${quote(namespace)}, with a Role and a RoleBinding there`
      : `${what} across the cluster, with a ClusterRole and a ClusterRoleBinding`;
  return `Ask the cluster's administrators to let "${user}" ${grant}.`;
}

/** Reads, decides and writes again if someone else wrote in between. */
export async function retryOnConflict<T>(attempt: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (!hasStatus(error, 409) || tries === 10) throw error;
    }
  }
}
