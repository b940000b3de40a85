/**
 * Runs `register` with stack traces turned off, and turns them back on before it returns. Pulumi's SDK takes and
 * source-maps a stack trace for every resource, which is much of a large stack's time in this process. Resources that
 * come from a stack file have no place in code worth recording. NSJOIN_TRACES keeps the traces.
 */
export function withoutStackTraces<T>(register: () => T): T {
  if (process.env.NSJOIN_TRACES) return register();
  const { stackTraceLimit, prepareStackTrace } = Error;
  Error.stackTraceLimit = 0;
  Error.prepareStackTrace = (error) => String(error);
  try {
    return register();
  } finally {
    Object.assign(Error, { stackTraceLimit, prepareStackTrace });
  }
}

let isSkipping = false;

/**
 * Pulumi's SDK also source-maps a stack trace for each promise that it makes, and prints those only to debug a leak.
 * This skips them until `register` settles. The program's own code runs in that time too, and its errors keep their traces.
 */
export async function withoutPromiseTraces<T>(register: () => Promise<T>): Promise<T> {
  const format = Error.prepareStackTrace;
  if (!format || isSkipping || process.env.NSJOIN_TRACES || process.env.PULUMI_DEBUG_PROMISE_LEAKS) return register();
  const skip: typeof format = (error, frames) =>
    frames[0]?.getFunctionName() === "debuggablePromise" ? String(error) : format(error, frames);
  Error.prepareStackTrace = skip;
  isSkipping = true;
  try {
    return await register();
  } finally {
    isSkipping = false;
    if (Error.prepareStackTrace === skip) Error.prepareStackTrace = format;
  }
}
