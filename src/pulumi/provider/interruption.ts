/** Aborted when the user interrupts Pulumi, so that work in other systems can be called off. */
export const interruption = new AbortController();
