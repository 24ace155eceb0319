// The page's data, and what all its sections share. Text reaches the page only through `element` and
// textContent, and so is never read as markup.

const data = JSON.parse(document.getElementById("data").textContent);

// Maps each library's path to its file's name, unless another library has that name too.
function shortNames(allocators) {
  const paths = [...new Set(allocators)];
  const names = paths.map((path) => path.split("/").pop());
  const isUnique = (name) => names.indexOf(name) === names.lastIndexOf(name);
  return new Map(paths.map((path, index) => [path, isUnique(names[index]) ? names[index] : path]));
}

// In the order of their interest. Rows are packed by row_json in page_data.cpp.
function readCases() {
  const reruns = new Map(data.reruns);
  const details = new Map(data.details);
  const allocators = shortNames(data.rows.map(([, row]) => row[1]));
  return data.rows.map(([place, row]) => {
    const [id, library, verdict, seed, seconds, allocations, collections, longestPauseNs, runs, summary,
      keywords, isRepeat] = row;
    return {
      place, id, library, verdict, seed, seconds, allocations, collections, longestPauseNs, runs, summary,
      keywords, isRepeat, allocator: allocators.get(library),
      failed: !["passed", "skipped", "not-run"].includes(verdict),
      rerun: reruns.get(place), details: details.get(place), charts: data.charts.shown.filter((one) => one.case === place),
    };
  });
}

const cases = readCases();
const casesByPlace = new Map(cases.map((one) => [one.place, one]));

// element("p.muted", ...children). Children may be nested in arrays, and false or empty ones are left out.
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.className = classes.join(" ");
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

// A name or a flag, which moves to the next line whole unless it is longer than a line.
function words(text) {
  return text.split(" ").flatMap((word, index) => [index > 0 && " ", word && element("span.whole", word)]);
}

function inNaturalOrder(first, second) {
  return first.localeCompare(second, "en", { numeric: true });
}

function button(label, onclick) {
  return Object.assign(element("button", label), { onclick });
}

function badge(state) {
  return element(`span.badge.${state}`, state);
}

// Pairs without a value are left out.
function facts(pairs, selector = "dl.facts") {
  const known = pairs.filter(([, value]) => value);
  return known.length > 0 &&
    element(selector, known.map(([name, value]) => element("div", element("dt", name), element("dd", typeof value === "string" ? words(value) : value))));
}

function leftOut(shown, count, what) {
  return shown < count &&
    element("p.muted", `${formatCount(shown)} of ${formatCount(count)} ${what}. All are in result.json.`);
}

// Shows a section, and gives it a link in the header.
function openSection(id) {
  const section = document.getElementById(id);
  section.hidden = false;
  const link = element("a", section.querySelector("h2").textContent);
  link.href = `#${id}`;
  document.querySelector("nav").append(link);
  return section;
}

// Fills `parent` with the first items, and lets the button `more` add further ones.
function showInSteps(parent, more, items, firstStep, toNode) {
  let shown = 0;
  more.onclick = () => {
    const end = Math.min(items.length, shown + Math.max(firstStep, Math.min(shown * 3, 1000)));
    for (; shown < end; ++shown) parent.append(toNode(items[shown], shown));
    more.hidden = shown === items.length;
    more.textContent = `Show more (${formatCount(items.length - shown)} left)`;
  };
  parent.replaceChildren();
  more.onclick();
}

const wholeNumbers = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const shortNumbers = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const compactNumbers = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3, notation: "compact" });

function formatCount(count) {
  return wholeNumbers.format(count);
}

function formatPercent(share) {
  return `${shortNumbers.format(share * 100)}%`;
}

// `units` are [name, size], from the smallest up.
function formatIn(units, amount) {
  if (amount === 0) return "0";
  const [name, size] = units.findLast((unit) => amount >= unit[1]) ?? units[0];
  return `${shortNumbers.format(amount / size)} ${name}`;
}

function formatBytes(bytes) {
  return formatIn([["B", 1], ["KiB", 2 ** 10], ["MiB", 2 ** 20], ["GiB", 2 ** 30]], bytes);
}

function formatMs(ms) {
  return formatIn([["µs", 1e-3], ["ms", 1], ["s", 1e3]], ms);
}

function formatSeconds(seconds) {
  return formatIn([["ms", 1e-3], ["s", 1], ["min", 60], ["h", 3600]], seconds);
}

function formatUtc(time) {
  return time.replace(/T(\d\d:\d\d).*Z$/, " $1 UTC");
}
