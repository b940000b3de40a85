/** An error whose message is written for the user, and is shown whole and without a stack trace. */
export class Failure extends Error {}
