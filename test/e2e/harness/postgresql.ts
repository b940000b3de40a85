import { execFile, execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chownSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { ROOT } from "../../../dev/sandbox.ts";
import { eventually } from "./world.ts";

const exec = promisify(execFile);

export interface PostgreSql {
  readonly port: number;
  /** What a script needs to run psql as the superuser, as `psql "$ADMIN_URL"`. */
  readonly env: NodeJS.ProcessEnv;
  /** Runs psql as the superuser, and returns the rows. */
  psql(...args: string[]): Promise<string>;
  stop(): Promise<void>;
}

/** A server on loopback that asks every role for its password. */
export async function startPostgreSql(): Promise<PostgreSql> {
  const folder = mkdtempSync(join(tmpdir(), "nsjoin-postgresql-"));
  // It refuses to run as root, and nobody else can reach root's cache, so it is installed beside its data.
  const found = await exec(join(ROOT, "dev/run"), ["--node-only", "--with", "postgresql", "which", "postgres"], {
    env: { ...process.env, NSJOIN_CACHE: join(folder, "programs") },
  });
  const id = (flag: string) => Number(execFileSync("id", [flag, "nobody"]));
  const user = process.getuid?.() === 0 ? { uid: id("-u"), gid: id("-g") } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const [password, port] = [randomUUID(), await freePort()];
  const options = {
    ...user,
    cwd: folder,
    env: { PATH: process.env.PATH, LC_ALL: "C", TZ: "GMT", PGPASSWORD: password },
  };
  const program = (name: string) => join(dirname(found.stdout), name);

  writeFileSync(join(folder, "password"), password);
  const access = ["--username=postgres", "--pwfile=password", "--auth=scram-sha-256"];
  await exec(program("initdb"), ["--pgdata=data", "--no-sync", ...access], options);
  const settings = ["--listen_addresses=127.0.0.1", `--port=${port}`, "--unix_socket_directories=", "--fsync=off"];
  const server = spawn(program("postgres"), ["-D", "data", ...settings], { ...options, stdio: "pipe" });
  let log = "";
  server.stderr.on("data", (text) => {
    log += text;
  });
  const exited = once(server, "exit");
  const kill = () => server.kill("SIGQUIT");
  process.prependListener("exit", kill);
  await eventually("PostgreSQL is ready", async () => {
    if (server.exitCode !== null) throw new Error(`PostgreSQL did not start:\n${log}`);
    return log.includes("ready to accept connections");
  });

  const login = ["--host=127.0.0.1", `--port=${port}`, "--username=postgres", "--no-psqlrc", "-At"];
  return {
    port,
    env: {
      ...options.env,
      PATH: `${dirname(found.stdout)}:${process.env.PATH}`,
      ADMIN_URL: `postgres://postgres@127.0.0.1:${port}/postgres`,
    },
    psql: async (...args) => (await exec(program("psql"), [...login, ...args], { env: options.env })).stdout,
    async stop() {
      process.off("exit", kill);
      kill();
      await exited;
      rmSync(folder, { recursive: true });
    },
  };
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
