const QUANTITY = /^\+?(?=\.?\d)(\d{0,30})(?:\.(\d{0,30}))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([-+]?\d{1,2}))?$/;
const DECIMAL_EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

/** A quantity such as `500m` or `1Gi` in billionths, rounded up as Kubernetes does. Undefined if it is no quantity. */
export function parseQuantity(text: string): bigint | undefined {
  const match = QUANTITY.exec(text);
  if (!match) return undefined;
  const [, whole = "", fraction = "", binary, decimal = "", written = "0"] = match;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(binary ? "KMGTPE".indexOf(binary) + 1 : 0);
  const exponent = 9 - fraction.length + (DECIMAL_EXPONENTS[decimal] ?? Number(written));
  const scale = 10n ** BigInt(Math.abs(exponent));
  return exponent >= 0 ? digits * scale : (digits + scale - 1n) / scale;
}
