// The charts of one case. Their data is written by charts_json in page_data.cpp.

const PAUSE_HUES = ["blue", "amber", "violet", "red", "grey"];  // by PauseKind
const PHASE_HUES = ["blue", "teal", "amber", "violet", "pink", "green"];
const REGION_TYPES = [["Eden", "teal"], ["Survivor", "amber"], ["Old", "blue"], ["Humongous", "pink"]];
const REGION_SHADES = [0.3, 0.55, 0.8, 1];

const chartedRuns = cases.flatMap((one) => one.charts.map((charts) => ({ one, charts })));

function phaseTotals(phaseLists) {
  const totals = new Map();
  for (const [name, ms] of phaseLists.flat()) totals.set(name, (totals.get(name) ?? 0) + ms);
  return [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a));
}

// A phase has one colour on the whole page: a hue by its rank over all runs, and paler once those are used up.
const phaseRanks = new Map([
  phaseTotals(chartedRuns.map(({ charts }) => charts.timeline.pause_phases)),
  phaseTotals(chartedRuns.flatMap(({ charts }) => charts.timeline.worker_phases.map(([, phases]) => phases))),
].flatMap((names) => names.map((name, rank) => [name, rank])));

function phaseColour(name) {
  const rank = phaseRanks.get(name);
  return colour(PHASE_HUES[rank % PHASE_HUES.length], 0.55 ** Math.floor(rank / PHASE_HUES.length));
}

function legendEntry(label, hue, opacity = 1) {
  return dataset(label, [], hue, { backgroundColor: colour(hue, opacity), borderWidth: 0 });
}

function heapPlot({ seconds, used_before: before, used_after: after, committed, marking_cycles: cycles }) {
  const shadeCycles = ({ ctx, chartArea, scales: { x } }) => {
    ctx.fillStyle = colour("violet", 0.13);
    for (const [from, to] of cycles) {
      const left = x.getPixelForValue(from);
      ctx.fillRect(left, chartArea.top, Math.max(1, x.getPixelForValue(to) - left), chartArea.height);
    }
  };
  const datasets = [
    dataset("After collection", pointsOf(after), "blue", { fill: "origin", backgroundColor: colour("blue", 0.2) }),
    dataset("Before collection", pointsOf(before), "teal"),
  ];
  // Far above what is used, the committed size would flatten the rest.
  const highest = (series) => Math.max(0, ...series.map(([, bytes]) => bytes));
  const showsCommitted = highest(committed) <= 1.5 * highest([...before, ...after]);
  if (showsCommitted) datasets.push(dataset("Committed", pointsOf(committed), "grey", { stepped: true, pointRadius: 0 }));
  if (cycles.length > 0) datasets.push(legendEntry("Marking cycle", "violet", 0.25));
  return committed.length > 0 && {
    title: "Heap occupancy", wide: true, note: !showsCommitted && `up to ${formatBytes(highest(committed))} committed`,
    config: {
      type: "line", data: { datasets }, plugins: [{ id: "cycles", beforeDatasetsDraw: shadeCycles }],
      options: timeOptions(seconds, bytesAxis(showsCommitted ? committed : after, before), labelWith(formatBytes)),
    },
  };
}

function pausesPlot({ seconds, pauses, pause_kinds: kinds, statistics }) {
  if (pauses.length === 0) return false;
  const SHORTEST_MS = 1e-4;  // a logarithmic axis has no zero
  const points = pauses.map(([x, ms, kind, id, cause]) => ({ x, y: Math.max(ms, SHORTEST_MS), kind, id, cause }));
  const datasets = kinds
    .map((name, kind) => dataset(name, points.filter((point) => point.kind === kind), PAUSE_HUES[kind],
      { pointRadius: points.length < 60 ? 3.5 : 2, borderWidth: 0, clip: 4 }))
    .filter((one) => one.data.length > 0);
  const heights = points.map((point) => point.y);
  const y = logAxis(formatMs, Math.min(...heights) / 1.6, Math.max(...heights) * 1.6);
  const label = ({ dataset: { label: kind }, raw }) => `GC(${raw.id}) ${kind}: ${formatMs(raw.y)}  ${raw.cause}`;
  return {
    title: "Pauses", wide: true,
    note: pauses.length < statistics.count && "the longest and shortest of each kind in each slice of time",
    config: { type: "scatter", data: { datasets }, options: timeOptions(seconds, y, label) },
  };
}

// One pixel for each cell of a RegionMap.
function regionImage(rows) {
  const image = Object.assign(element("canvas"), { width: rows[0].length, height: rows.length });
  const context = image.getContext("2d");
  const fills = REGION_TYPES.flatMap(([, hue]) => REGION_SHADES.map((shade) => colour(hue, shade)));
  rows.forEach((letters, row) => [...letters].forEach((letter, column) => {
    if (letter === ".") return;
    context.fillStyle = fills[letter.charCodeAt(0) - "a".charCodeAt(0)];
    context.fillRect(column, rows.length - 1 - row, 1, 1);
  }));
  return image;
}

function regionsPlot({ seconds, region_rows: rows, regions_per_row: perRow }, onlyTheEnd) {
  if (rows.length === 0) return false;
  const image = regionImage(rows);
  const drawMap = ({ ctx, chartArea: { left, top, width, height } }) => {
    ctx.imageSmoothingEnabled = false;
    ctx.drawImage(image, left, top, width, height);
  };
  const options = timeOptions(seconds, axis(formatCount, { max: rows.length * perRow }));
  options.scales.x.grid = options.scales.y.grid = { drawOnChartArea: false };
  options.scales.y.ticks.precision = 0;
  options.events = [];
  return {
    title: "Region map", wide: true,
    note: `regions by index; paler where in use for part of the time, and blank where ${
      onlyTheEnd ? "free or never changed" : "free"}`,
    config: {
      type: "scatter", data: { datasets: REGION_TYPES.map(([name, hue]) => legendEntry(name, hue)) }, options,
      plugins: [{ id: "regions", beforeDatasetsDraw: drawMap }],
    },
  };
}

function distributionPlot({ pause_kinds: kinds, statistics: { histogram } }) {
  if (histogram.length === 0) return false;
  const bars = (kind) => histogram.map(([from, to, counts]) => ({ x: Math.sqrt(from * to), y: counts[kind] || null }));
  const datasets = kinds
    .map((name, kind) => dataset(name, bars(kind), PAUSE_HUES[kind],
      { borderWidth: 0, categoryPercentage: 1, minBarLength: 2, maxBarThickness: 36 }))
    .filter((one) => one.data.some((bar) => bar.y));
  const title = ([{ dataIndex }]) => histogram[dataIndex].slice(0, 2).map(formatMs).join(" to ");
  const x = logAxis(formatMs, histogram[0][0] / 1.5, histogram.at(-1)[1] * 1.5);
  return {
    title: "Pause distribution", note: "pauses by length",
    config: {
      type: "bar", data: { datasets },
      options: {
        interaction: { mode: "index", intersect: false },
        scales: {
          x: { ...x, stacked: true, offset: false, grid: { offset: false } },
          y: { stacked: true, ticks: { precision: 0, maxTicksLimit: 6 } },
        },
        plugins: { tooltip: { callbacks: { title } } },
      },
    },
  };
}

function utilisationPlot({ statistics: { utilisation } }) {
  if (utilisation.length === 0) return false;
  const curve = dataset("Utilisation", pointsOf(utilisation), "blue",
    { fill: "origin", backgroundColor: colour("blue", 0.15), borderWidth: 2 });
  const title = ([item]) => `In any ${formatMs(item.parsed.x)}`;
  return {
    title: "Minimum mutator utilisation", note: "by window",
    config: {
      type: "line", data: { datasets: [curve] },
      options: {
        interaction: { mode: "index", intersect: false },
        scales: {
          x: logAxis(formatMs, utilisation[0][0] / 2, utilisation.at(-1)[0]), y: axis(formatPercent, { max: 1 }),
        },
        plugins: { legend: { display: false }, tooltip: { callbacks: { title, label: labelWith(formatPercent) } } },
      },
    },
  };
}

// `bars` are [label, [[phase, milliseconds]]]. The largest phases get a colour each.
function phasesPlot(title, note, bars) {
  const names = phaseTotals(bars.map(([, phases]) => phases));
  const sums = (label, backgroundColor, members) => dataset(label,
    bars.map(([, phases]) => phases.reduce((sum, [name, ms]) => sum + (members.includes(name) ? ms : 0), 0)),
    "grey", { backgroundColor, borderWidth: 0, maxBarThickness: 36 });
  const datasets = names.slice(0, PHASE_HUES.length).map((name) => sums(name, phaseColour(name), [name]));
  if (names.length > datasets.length) datasets.push(sums("Others", colour("grey"), names.slice(datasets.length)));
  return names.length > 0 && {
    title, note,
    config: {
      type: "bar", data: { labels: bars.map(([label]) => label), datasets },
      options: {
        indexAxis: "y",
        scales: { x: axis(formatMs, { stacked: true }), y: { stacked: true, grid: { display: false } } },
        plugins: { tooltip: { callbacks: { label: labelWith(formatMs, "x") } } },
      },
    },
  };
}

function footprintPlot({ resident, live }) {
  const datasets = [
    dataset("Live", pointsOf(live), "blue", { fill: "origin", backgroundColor: colour("blue", 0.2) }),
    dataset("Resident", pointsOf(resident), "amber", { borderWidth: 2 }),
  ];
  return resident.length > 1 && {
    title: "Resident against live bytes", wide: true, note: "samples of the process under test alone; a block is resident only where it was touched",
    config: {
      type: "line", data: { datasets },
      options: timeOptions(resident.at(-1)[0] || 1, bytesAxis(resident, live), labelWith(formatBytes)),
    },
  };
}

function headlineFigures({ timeline: { seconds, statistics, used_after: after }, live }) {
  const peak = (series) => series.length > 0 && formatBytes(Math.max(...series.map(([, bytes]) => bytes)));
  const pauses = statistics.count === 0 ? [] : [
    ["Pauses", formatCount(statistics.count)], ["Median", formatMs(statistics.median_ms)],
    ["99th percentile", formatMs(statistics.p99_ms)], ["Longest", formatMs(statistics.longest_ms)],
    ["Total", formatMs(statistics.total_ms)],
    ["Share of time", seconds > 0 && formatPercent(statistics.total_ms / 1e3 / seconds)],
  ];
  return facts([...pauses, ["Peak after collection", peak(after)], ["Peak live", peak(live)]],
    `dl.facts.card.padded${pauses.length > 0 ? ".figures" : ""}`);
}

function drawCase(panel, { one, charts }) {
  const { timeline, problem } = charts;
  // A recording that outgrows its limit loses its start too, and a JVM collects before it records.
  const onlyTheEnd = charts.only_the_end || timeline.first_gc_id > 1;
  const plots = [
    heapPlot(timeline), pausesPlot(timeline), regionsPlot(timeline, onlyTheEnd), footprintPlot(charts),
    distributionPlot(timeline), utilisationPlot(timeline),
    phasesPlot("Phases by worker", "summed over the pauses",
      timeline.worker_phases.map(([worker, phases]) => [`#${worker}`, phases])),
    phasesPlot("Phases of pauses", "summed over the pauses that report them", [["", timeline.pause_phases]]),
  ];
  drawPlots(panel, [
    charts.runs > 1 && element("p.notice",
      `This is run ${charts.run} of the ${charts.runs} that this case has files of. The list above has the others.`),
    one.runs > charts.runs && element("p.notice",
      `The case ran ${formatCount(one.runs)} times, and its counts are of all. Only this run's recording is charted.`),
    problem && element("p.notice", `This case's file could not be read to its end: ${problem}`),
    onlyTheEnd && element("p.notice",
      `These figures and charts cover the last ${formatSeconds(timeline.seconds)}, from GC(${timeline.first_gc_id}) on.`),
    !problem && !plots.some(Boolean) && element("p.muted", "This case ended before it recorded anything to chart."),
    headlineFigures(charts),
  ], plots);
}

function showChartsOf(one) {
  const select = document.querySelector("#charts select");
  select.selectedIndex = chartedRuns.findIndex((run) => run.one === one);
  select.onchange();
}

function showCharts() {
  if (chartedRuns.length === 0) return;
  const note = chartedRuns.length < data.chartable_count && element("span.muted",
    `${chartedRuns.length} of ${formatCount(data.chartable_count)} recordings are charted: ` +
    "failures first, then those that paused or ran longest.");
  const label = ({ one, charts }) => [one.id, charts.runs > 1 && `run ${charts.run} of ${charts.runs}`, one.allocator,
    one.verdict].filter(Boolean).join(" · ");
  showChooser("charts", chartedRuns.map(label), note, (panel, index) => drawCase(panel, chartedRuns[index]));
}
