/** The values of `nsjoin:resources`. */
export const FORMS = ["separate", "compact"] as const;
