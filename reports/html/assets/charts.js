// Chart.js in the page's colours. A plot is { title, note, wide, config }.

const darkScheme = matchMedia("(prefers-color-scheme: dark)");

function colour(name, opacity = 1) {
  const rgb = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  return rgb + Math.round(opacity * 255).toString(16).padStart(2, "0");
}

function applyChartTheme() {
  Object.assign(Chart.defaults, {
    animation: false, maintainAspectRatio: false, color: colour("muted"), borderColor: colour("rule", 0.7),
  });
  Object.assign(Chart.defaults.font, { family: getComputedStyle(document.body).fontFamily, size: 11 });
  Chart.defaults.plugins.legend.align = "end";
  Object.assign(Chart.defaults.plugins.legend.labels, { boxWidth: 9, boxHeight: 9 });
}

function pointsOf(series) {
  return series.map(([x, y]) => ({ x, y }));
}

function dataset(label, points, hue, more) {
  return {
    label, data: points, borderColor: colour(hue), backgroundColor: colour(hue), borderWidth: 1.3,
    pointRadius: points.length < 30 ? 2 : 0, ...more,
  };
}

function axis(format, more) {
  return { type: "linear", beginAtZero: true, ticks: { callback: format, maxTicksLimit: 6 }, ...more };
}

// Ticks at powers of ten, and between them if the range is small.
function logAxis(format, min, max) {
  const factors = max / min > 300 ? [1] : [1, 2, 5];
  const values = [];
  for (let power = 10 ** Math.floor(Math.log10(min)); power <= max; power *= 10) {
    values.push(...factors.map((factor) => factor * power).filter((value) => value >= min && value <= max));
  }
  return {
    type: "logarithmic", min, max, ticks: { callback: format, maxRotation: 0 },
    afterBuildTicks: (scale) => { scale.ticks = values.map((value) => ({ value })); },
  };
}

function bytesAxis(...serieses) {
  const most = Math.max(1, ...serieses.flat().map(([, bytes]) => bytes));
  return axis(formatBytes, { ticks: { callback: formatBytes, stepSize: 2 ** Math.ceil(Math.log2(most / 5)) } });
}

// All plots against time have the same margins, so that they line up.
function timeOptions(seconds, y, label) {
  return {
    interaction: { mode: "nearest", intersect: false },
    scales: {
      x: {
        type: "linear", min: 0, max: seconds, afterFit: (scale) => { scale.paddingRight = 16; },
        ticks: { callback: (at) => `${+at.toPrecision(6)} s`, includeBounds: false, maxRotation: 0 },
      },
      y: { ...y, afterFit: (scale) => { scale.width = 64; } },
    },
    plugins: { tooltip: { callbacks: { title: ([item]) => `${item.parsed.x.toFixed(3)} s`, label } } },
  };
}

function labelWith(format, coordinate = "y") {
  return (item) => `${item.dataset.label}: ${format(item.parsed[coordinate])}`;
}

function plotView({ title, note }) {
  const canvas = Object.assign(element("canvas"), { role: "img", ariaLabel: title });
  return element("figure.card.padded",
    element("figcaption.line", element("h3", title), element("span.muted", note)), element("div.plot", canvas));
}

// Replaces what `panel` shows with `lead` and those of the plots that are not false.
function drawPlots(panel, lead, plots) {
  for (const canvas of panel.querySelectorAll("canvas")) Chart.getChart(canvas).destroy();
  const drawn = plots.filter(Boolean).map((plot) => ({ ...plot, view: plotView(plot) }));
  const views = (wide) => drawn.filter((plot) => Boolean(plot.wide) === wide).map((plot) => plot.view);
  panel.replaceChildren(element("div.stack", lead, views(true), element("div.grid", views(false))));
  for (const { view, config } of drawn) new Chart(view.querySelector("canvas"), config);
}

// Opens a section whose list chooses the item to draw.
function showChooser(id, labels, note, draw) {
  const section = openSection(id);
  const select = section.querySelector("select");
  const panel = element("div");
  select.append(...labels.map((label) => element("option", label)));
  select.after(note || "");
  section.append(panel);
  select.onchange = () => {
    applyChartTheme();
    draw(panel, select.selectedIndex);
  };
  darkScheme.addEventListener("change", select.onchange);
  select.onchange();
}
