// Throughput and pause times across nights, for one case at a time.

const MEASURES = new Map([
  ["allocations_per_second", ["Allocations a second", (value) => compactNumbers.format(value)]],
  ["mean_pause_ms", ["Mean pause", formatMs]],
  ["longest_pause_ms", ["Longest pause", formatMs]],
]);

function measureNamed(name) {
  return MEASURES.get(name) ?? [name, (value) => shortNumbers.format(value)];
}

function comparison(points, format) {
  const earlier = points.slice(0, -1).map(([, value]) => value);
  const tonight = `tonight ${format(points.at(-1)[1])}`;
  if (earlier.length === 0) return tonight;
  const mean = earlier.reduce((sum, value) => sum + value) / earlier.length;
  return `${tonight}; mean of the ${earlier.length} before, ${format(mean)}`;
}

function trendPlot({ name, change, points }) {
  const [title, format] = measureNamed(name);
  const tonight = colour({ worse: "bad", better: "good" }[change] ?? "blue");
  const isTonight = ({ dataIndex }) => dataIndex === points.length - 1;
  const line = dataset(title, points.map(([, value]) => value), "blue", {
    borderWidth: 2, pointBorderWidth: 0,
    pointRadius: (point) => (isTonight(point) ? 5 : 3),
    pointBackgroundColor: (point) => (isTonight(point) ? tonight : colour("blue")),
  });
  const night = ([{ dataIndex }]) => formatUtc(points[dataIndex][0]);
  return {
    title, note: [comparison(points, format), " ", change && badge(change)],
    config: {
      type: "line", data: { labels: points.map(([started]) => started.slice(5, 10)), datasets: [line] },
      options: {
        interaction: { mode: "index", intersect: false },
        scales: { x: { offset: true, grid: { display: false }, ticks: { maxRotation: 0 } }, y: axis(format) },
        plugins: { legend: { display: false }, tooltip: { callbacks: { title: night, label: labelWith(format) } } },
      },
    },
  };
}

function changesIn({ measures }) {
  return measures.filter(({ change }) => change)
    .map(({ name, change }) => `${measureNamed(name)[0].toLowerCase()} ${change}`);
}

function showTrends() {
  const { shown, count } = data.trends;
  if (shown.length === 0) return;
  const changed = shown.filter((one) => changesIn(one).length > 0).length;
  const unjudged = shown.filter(({ measures }) => measures.every(({ points }) => points.length <= data.fewest_trend_nights));
  const judged = shown.length - unjudged.length;
  const dropped = cases.filter((one) => one.failed && one.runs > 0).map(({ id }) => id);
  const sentences = [
    changed > 0 && `Cases that changed beyond their noise: ${formatCount(changed)}, listed first.`,
    changed === 0 && judged > 0 && `No change is flagged in ${formatCount(judged)} cases.`,
    unjudged.length > 0 && `${formatCount(unjudged.length)} cases have too few nights to judge; ` +
      `that takes ${data.fewest_trend_nights} earlier ones.`,
    dropped.length > 0 && `Failed tonight, and so without a value: ${dropped.slice(0, 10).join(", ")}` +
      `${dropped.length > 10 ? ` and ${dropped.length - 10} more` : ""}.`,
  ];
  const note = element("div.line",
    element("span.muted", sentences.filter(Boolean).join(" ")),
    leftOut(shown.length, count, "cases fit this page"));
  showChooser("trends", shown.map((one) => [one.id, ...changesIn(one)].join(" · ")), note,
    (panel, index) => drawPlots(panel, [], shown[index].measures.map(trendPlot)));
}
