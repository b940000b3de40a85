/** An error whose message is written for the user, and is shown whole and without a stack trace. */
export class Failure extends Error {}

/** What `work` gives, or else the Failure that it throws. Any other error is a fault of nsjoin's, and is thrown on. */
export function orFailure<Result>(work: () => Result): Result | Failure {
  try {
    return work();
  } catch (error) {
    if (error instanceof Failure) return error;
    throw error;
  }
}
