/**
 * Pulumi's SDK takes and source-maps a stack trace for every resource and every promise that it makes, which is about
 * two fifths of a large stack's time in this process. Resources that come from a stack file have no place in code worth
 * recording, so the program does without, unless NSJOIN_TRACES is set.
 */
export function dropStackTraces(): void {
  if (process.env.NSJOIN_TRACES) return;
  Error.stackTraceLimit = 0;
  Error.prepareStackTrace = (error) => String(error);
}
