import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

/** A stand-in for Ansible Tower, which cannot run in tests. It keeps the parts of the API's contract that bite. */

export interface Template {
  readonly name: string;
  readonly organization?: string;
  /** Default: true. Without it, only the survey's variables reach the playbook. */
  readonly askVariables?: boolean;
  readonly survey?: { variable: string; required: boolean }[];
  /** Describes itself as asking for variables, and has stopped by the time of the launch. */
  readonly changesItsMind?: boolean;
  readonly sliced?: boolean;
  /** What befalls the answer to a launch that was accepted. */
  readonly launchAnswer?: "lost" | "gateway-error";
  /** The job's work. It fails if this throws, and the error's message is its output. */
  readonly playbook?: (variables: Record<string, string>) => Promise<unknown>;
}

export interface Job {
  readonly template: Template;
  readonly variables: Record<string, string>;
  status: string;
  output: string;
  /** Looks at the job since it ended. Its output is complete only after the first. */
  looks: number;
}

export const TOKEN = "tower-token-do-not-print";

export class StandInTower {
  readonly jobs: Job[] = [];
  readonly templates: Template[];
  /** How many looks at a job fail before the next succeeds. */
  failingLooks = 0;
  readonly #prefix: string;
  readonly #server = createServer((request, response) => void this.#serve(request, response));

  constructor(templates: Template[], prefix = "/api/v2/") {
    this.templates = templates;
    this.#prefix = prefix;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  async start(): Promise<this> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return this;
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(request.url ?? "", this.url);
    const send = (status: number, body?: unknown) =>
      void response.writeHead(status).end(typeof body === "string" ? body : JSON.stringify(body));
    if (!url.pathname.endsWith("/") || url.pathname.startsWith("/moved/")) {
      return void response.writeHead(301, { location: url.pathname.replace("/moved", "").replace(/\/?$/, "/") }).end();
    }
    if (!url.pathname.startsWith(this.#prefix)) return send(404, { detail: "Not found." });
    if (request.headers.authorization !== `Bearer ${TOKEN}`) return send(401, { detail: "Invalid token." });
    const [collection, id, action] = url.pathname.slice(this.#prefix.length).split("/");
    if (collection === "job_templates" && !id) return send(200, this.#search(url.searchParams));

    const template = collection === "job_templates" && this.templates[Number(id) - 1];
    if (template && action === "survey_spec") return send(200, { spec: template.survey });
    if (template && action === "launch" && request.method === "GET") {
      return send(200, {
        ask_variables_on_launch: template.askVariables ?? true,
        survey_enabled: Boolean(template.survey),
        variables_needed_to_start: (template.survey ?? [])
          .filter(({ required }) => required)
          .map(({ variable }) => variable),
      });
    }
    if (template && action === "launch") {
      if (request.headers["content-type"] !== "application/json") return send(415, {});
      const answer = this.#launch(template, JSON.parse(await text(request)).extra_vars);
      if (template.launchAnswer === "lost") return void response.destroy();
      return template.launchAnswer ? send(502, "Bad Gateway") : send(201, answer);
    }

    const job = this.jobs[Number(id) - 1];
    if (!job || collection !== collectionOf(job.template)) return send(404, { detail: "Not found." });
    if (action === "cancel") {
      if (job.status !== "running") return send(403, {});
      job.status = "canceled";
      return send(202);
    }
    if (action === "stdout") {
      const isTooLarge = url.searchParams.get("format") !== "txt_download" && job.output.length > 2 ** 20;
      return send(200, isTooLarge ? "Standard Output too large to display" : job.looks > 1 ? job.output : "");
    }
    if (this.failingLooks-- > 0) return send(503, "Unavailable");
    if (job.status !== "running") job.looks++;
    send(200, this.#describe(job));
  }

  #search(query: URLSearchParams) {
    const results = this.templates
      .map((template, index) => ({ ...template, id: index + 1 }))
      .filter(({ name }) => name === query.get("name"))
      .filter(({ organization }) => organization === (query.get("organization__name") ?? organization));
    return { count: results.length, next: null, previous: null, results };
  }

  #launch(template: Template, given: Record<string, string>) {
    const asks = (template.askVariables ?? true) && !template.changesItsMind;
    const { accepted = [], ignored = [] } = Object.groupBy(Object.entries(given), ([name]) =>
      asks || template.survey?.some(({ variable }) => variable === name) ? "accepted" : "ignored",
    );
    const job: Job = { template, variables: Object.fromEntries(accepted), status: "running", output: "", looks: 0 };
    const end = (status: string, output: string) => job.status === "running" && Object.assign(job, { status, output });
    (template.playbook?.(job.variables) ?? Promise.resolve()).then(
      () => end("successful", "ok"),
      (error) => end("failed", error.message),
    );
    const id = this.jobs.push(job);
    return {
      [template.sliced ? "workflow_job" : "job"]: id,
      ignored_fields: ignored.length > 0 ? { extra_vars: Object.fromEntries(ignored) } : {},
      ...this.#describe(job),
      status: "pending",
    };
  }

  #describe(job: Job) {
    const [id, collection] = [this.jobs.indexOf(job) + 1, collectionOf(job.template)];
    const { status, looks } = job;
    return {
      id,
      type: collection.slice(0, -1),
      url: `${this.#prefix}${collection}/${id}/`,
      status,
      event_processing_finished: looks > 1,
    };
  }
}

function collectionOf({ sliced }: Template): string {
  return sliced ? "workflow_jobs" : "jobs";
}
