import { Failure } from "../../failure.ts";
import { counted, printable } from "../../wording.ts";

/** Collects the files that cannot be read, so that one run names them all. */
export class Unreadable {
  readonly #faults: { path: string; message: string }[] = [];

  /** Runs `read`, and notes its failure against `path`, which is what `--exclude` would have to match. */
  async attempt<Result>(path: string, read: () => Promise<Result>): Promise<Result | undefined> {
    try {
      return await read();
    } catch (error) {
      if (error instanceof Failure) this.add(path, error.message);
      else if (error instanceof Error && "syscall" in error) {
        this.add(path, printable(`${path}\n  Cannot be read: ${error.message}.`));
      } else throw error;
      return undefined;
    }
  }

  add(path: string, message: string): void {
    this.#faults.push({ path, message });
  }

  /** A file that was passed over could hold a policy or a Namespace, so no answer is given without it. */
  refuseIfAny(named: readonly string[]): void {
    if (this.#faults.length === 0) return;
    const messages = this.#faults.map(({ message }) => message);
    const found = [...new Set(this.#faults.map(({ path }) => path))].filter((path) => !named.includes(path));
    if (found.length > 0) {
      const options = found.map((path) => `--exclude ${shellWord(path.replace(/[\\*?[\]{}()|+@!"^$]/g, "\\$&"))}`);
      messages.push(
        `Nothing was judged, since ${counted(found.length, "path")} above could hold a policy or a Namespace. ` +
          `To go on without ${found.length === 1 ? "it" : "them"}, add:\n  ${printable(options.join(" "))}`,
      );
    }
    throw new Failure(messages.join("\n"));
  }
}

/** A word that a POSIX shell reads as exactly this text. */
export function shellWord(text: string): string {
  return /^[\w./=:,@+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
