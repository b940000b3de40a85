/** Whether some name matches both patterns, each of which has only `*` and `?`. A plain name is a pattern too. */
export function overlap(a: string, b: string): boolean {
  const seen = new Set<number>();
  const from = (i: number, j: number): boolean => {
    const state = i * (b.length + 2) + j;
    if (i > a.length || j > b.length || seen.has(state)) return false;
    seen.add(state);
    const [x, y] = [a[i], b[j]];
    if (x === "*" || y === "*") return from(i + 1, j) || from(i, j + 1);
    if (x === undefined || y === undefined) return x === y;
    return (x === y || x === "?" || y === "?") && from(i + 1, j + 1);
  };
  return from(0, 0);
}
