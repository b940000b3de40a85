import { createReadStream, globSync, statSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { Failure } from "../../failure.ts";
import { type Surroundings, surroundingsOf } from "../../reach/snapshot/surroundings.ts";
import type { Recording } from "../../reach/traffic/recording.ts";
import { quote } from "../../wording.ts";
import { isCalico, readCalico } from "./calico.ts";
import { ConntrackReader } from "./conntrack.ts";
import { forEachRecord } from "./framing.ts";
import { HubbleReader, isHubble } from "./hubble.ts";
import { isNetObserv, readNetObserv } from "./netobserv.ts";
import { RecordingBuilder } from "./recording-builder.ts";
import { type JsonRecord, MalformedRecord } from "./sighting.ts";

/** The files of a folder that are read: these endings, with or without a rotation's number and `.gz`. */
const LOG_NAME = /\.(json|jsonl|ndjson|log|txt)([.-]\d+)?$|\.gz$/i;
const READ_IN_FOLDERS =
  "In a folder, nsjoin reads only the files that end in .json, .jsonl, .ndjson, .log, .txt or .gz.";
/** Each read of a file waits for another thread, so few large reads are faster than many of the default size. */
const FILE_CHUNK_BYTES = 2 ** 19;
/** A file whose first lines are all unreadable is refused there, and not at its end. */
const PATIENCE_LINES = 1000;
const KNOWN_FORMATS =
  "nsjoin reads the JSON of Hubble (hubble observe -o jsonpb), Network Observability and Calico, and the output of conntrack. A gzip file's name must end in .gz, and standard input must be unpacked.";

/** Reads flow logs as a stream. `source` gives names to addresses, and labels to pods. A path is a file, a folder or `-`. */
export async function readFlows(paths: readonly string[], source: Partial<Surroundings> = {}): Promise<Recording> {
  const builder = new RecordingBuilder(surroundingsOf(source));
  const reader = new RecordReader(builder);
  const files = new Set(paths.flatMap((path) => filesAt(path, builder.skippedFiles)));
  for (const file of files) await reader.readFile(file);
  if (builder.records === 0) {
    const advice = builder.skippedFiles.length > 0 ? ` ${READ_IN_FOLDERS}` : "";
    throw new Failure(`There is no flow record in ${paths.map(quote).join(", ")}.${advice}`);
  }
  return reader.finish();
}

function filesAt(path: string, skipped: string[]): string[] {
  if (path === "-") return [path];
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found) throw new Failure(`There is no file or folder ${quote(path)}.`);
  if (!found.isDirectory()) return [path];
  const names = globSync("**/*", { cwd: path }).map((name) => join(path, name));
  const files = names.filter((name) => statSync(name, { throwIfNoEntry: false })?.isFile()).sort();
  skipped.push(...files.filter((file) => !LOG_NAME.test(file)));
  return files.filter((file) => LOG_NAME.test(file));
}

/** Gives each record to the reader of its format. */
class RecordReader {
  readonly #builder: RecordingBuilder;
  readonly #hubble: HubbleReader;
  readonly #conntrack: ConntrackReader;

  constructor(builder: RecordingBuilder) {
    this.#builder = builder;
    this.#hubble = new HubbleReader(builder);
    this.#conntrack = new ConntrackReader(builder);
  }

  async readFile(path: string): Promise<void> {
    const name = path === "-" ? "(standard input)" : path;
    const bytes = path === "-" ? process.stdin : createReadStream(path, { highWaterMark: FILE_CHUNK_BYTES });
    const chunks = /\.gz$/i.test(path) ? pipeline(bytes, createGunzip(), () => {}) : bytes;
    let [read, unread, firstFault] = [0, 0, ""];
    const unknownFormat = () =>
      new Failure(`${name}\n  This is in no known format of flow log (${firstFault}). ${KNOWN_FORMATS}`);
    await forEachRecord(chunks, name, (text, line) => {
      // A list's brackets may stand on lines of their own, and a stream of events has lines that only keep it open.
      if (text.length < 20 && /^\s*(\[|\]|\[\]|:.*|event:.*)$/.test(text)) return;
      try {
        this.#readText(text);
        read++;
      } catch (error) {
        // A value of the wrong kind, such as a number where a list belongs, fails as a TypeError.
        if (!(error instanceof MalformedRecord || error instanceof SyntaxError || error instanceof TypeError))
          throw error;
        this.#builder.unreadable(`${name}:${line}`, causeOf(error));
        firstFault ||= `line ${line}: ${causeOf(error)}`;
        if (++unread >= PATIENCE_LINES && read === 0) throw unknownFormat();
      }
    }).catch((error: NodeJS.ErrnoException) => {
      // A recorder that is stopped leaves its last gzip block unfinished.
      if (error.code === "Z_BUF_ERROR" && read > 0) return this.#builder.unreadable(name, "the file is cut off");
      throw error.code ? new Failure(`${name}\n  Cannot read this file: ${error.message}`) : error;
    });
    if (read === 0 && unread > 0) throw unknownFormat();
  }

  finish(): Recording {
    this.#conntrack.flush();
    return this.#builder.finish();
  }

  #readText(text: string): void {
    // Files that were joined with cat keep their byte-order marks, which trimming removes.
    const item = (text.startsWith("data:") ? text.slice("data:".length) : text).trimStart();
    const json = item.endsWith(",") ? item.slice(0, -1) : item;
    if (this.#hubble.readUsualLine(json)) this.#builder.formats.add("Hubble");
    else if (/^(\[\s*)?\{/.test(json)) this.#readJson(JSON.parse(json));
    else if (this.#conntrack.read(text)) this.#builder.formats.add("conntrack");
    else throw new MalformedRecord(text.includes("\0") ? "not UTF-8 text" : "not a flow record");
  }

  #readJson(record: JsonRecord): void {
    if (isHubble(record)) {
      this.#hubble.read(record);
      this.#builder.formats.add("Hubble");
    } else if (isNetObserv(record)) {
      readNetObserv(record, this.#builder);
      this.#builder.formats.add("Network Observability");
    } else if (isCalico(record)) {
      readCalico(record, this.#builder);
      this.#builder.formats.add("Calico");
    } else {
      for (const inner of unwrapped(record)) this.#readJson(inner);
    }
  }
}

/** The records in a list, in an answer of Whisker or Goldmane, or in an answer of Loki. */
function unwrapped(value: JsonRecord): JsonRecord[] {
  // Whisker writes a list without records as null.
  if (value.items === null) return [];
  const list = Array.isArray(value) ? value : (value.items ?? value.flows);
  if (Array.isArray(list) && !list.some((item) => Array.isArray(item) || item?.items || item?.flows)) return list;
  // Loki keeps some of a record's fields as the labels of a stream, and the others as JSON text in each value.
  const streams: JsonRecord[] | undefined = value.data?.result ?? value.result;
  if (Array.isArray(streams)) {
    return streams.flatMap(({ stream, values }) =>
      values.map(([, line]: string[]) => ({ ...stream, ...JSON.parse(line ?? "") })),
    );
  }
  if (typeof value.line === "string") return [{ ...value.labels, ...JSON.parse(value.line) }];
  throw new MalformedRecord("not a flow record");
}

function causeOf(error: Error): string {
  if (error instanceof MalformedRecord) return error.message;
  return error instanceof SyntaxError ? "not valid JSON" : "a field has the wrong kind of value";
}
