import type { CommonOptions } from "./command.ts";

/** What `loadSource` takes, as the command line gives it. */
export interface SourceOptions extends CommonOptions {
  readonly stack?: string[];
  readonly files?: string[];
  readonly exclude?: string[];
  readonly cluster?: boolean;
  readonly context?: string;
}
