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
