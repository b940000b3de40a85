interface Series {
  readonly name: string;
  readonly colour: string;
  readonly points: readonly (readonly [number, number])[];
}

const [LEFT, RIGHT, TOP, BOTTOM] = [40, 500, 60, 260];

/** An SVG of a few lines from zero, with the value written at every point. */
export function lineChart(title: string, xLabel: string, series: readonly Series[]): string {
  const all = series.flatMap(({ points }) => points);
  const x = (value: number) => Math.round(LEFT + (value / Math.max(...all.map(([x]) => x))) * (RIGHT - LEFT));
  const y = (value: number) => Math.round(BOTTOM - (value / Math.max(...all.map(([, y]) => y))) * (BOTTOM - TOP));
  const lines = series.flatMap(({ name, colour, points }) => [
    `<polyline fill="none" stroke="${colour}" stroke-width="2" points="${points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ")}"/>`,
    ...points.map(
      ([a, b]) =>
        `<circle cx="${x(a)}" cy="${y(b)}" r="3" fill="${colour}"/><text x="${x(a)}" y="${y(b) - 9}" fill="${colour}">${b}</text>`,
    ),
    `<text x="${RIGHT + 14}" y="${y(points.at(-1)?.[1] ?? 0) + 4}" fill="${colour}" text-anchor="start">${name}</text>`,
  ]);
  return [
    '<svg xmlns="http://www.w3.org/2000/svg" width="620" height="310" font-family="sans-serif" font-size="13" text-anchor="middle">',
    '<rect width="620" height="310" fill="white"/>',
    `<text x="${LEFT}" y="26" font-size="15" font-weight="bold" text-anchor="start">${title}</text>`,
    `<path d="M${LEFT} ${BOTTOM}H${RIGHT}" stroke="#888"/>`,
    ...[...new Set(all.map(([a]) => a))].map((a) => `<text x="${x(a)}" y="${BOTTOM + 18}">${a}</text>`),
    `<text x="${(LEFT + RIGHT) / 2}" y="${BOTTOM + 38}">${xLabel}</text>`,
    ...lines,
    "</svg>\n",
  ].join("\n");
}
