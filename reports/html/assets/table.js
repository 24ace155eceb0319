// The table of cases. It filters and sorts the data, and builds only the rows that are shown.

const FIRST_ROWS = 25;

const COLUMNS = [
  { title: "Verdict", key: "verdict", style: "word", view: badge },
  { title: "Case", key: "id", style: "name", view: (id) => element("button", words(id)) },
  { title: "Allocator", key: "allocator", style: "word", view: String },
  { title: "Runs", key: "runs", style: "number", view: formatCount },
  { title: "Time", key: "seconds", style: "number", view: formatSeconds },
  { title: "Allocations", key: "allocations", style: "number", view: formatCount },
  { title: "Collections", key: "collections", style: "number", view: formatCount },
  { title: "Longest pause", key: "longestPauseNs", style: "number", view: (ns) => formatMs(ns / 1e6) },
  { title: "Finding or reason", key: "summary", style: "prose", view: String },
].filter(({ key }) => cases.some((one) => one[key]));

function caseRow(one) {
  const row = element("tr.case",
    COLUMNS.map(({ key, style, view }) => element(`td.${style}`, one[key] && view(one[key]))));
  let opened = null;
  row.onclick = () => {
    opened ??= element("tr.opened", Object.assign(element("td", caseView(one)), { colSpan: COLUMNS.length }));
    row.after(opened);
    opened.hidden = !row.classList.toggle("open");
    row.querySelector("button")?.setAttribute("aria-expanded", !opened.hidden);
  };
  return row;
}

function requirementsOf({ id }) {
  return (data.certificate?.requirements ?? []).filter((each) => each.cases.includes(id)).map(({ name }) => name);
}

// What filters the table to the cases of one requirement, and of no other with a longer name.
function requirementWord(name) {
  return `requirement:${name.split(" ")[0].toLowerCase()}`;
}

function matchesWord(one, word) {
  return word.startsWith("requirement:") ? requirementsOf(one).map(requirementWord).includes(word)
    : one.searchText.includes(word);
}

function showCasesOf(requirement) {
  const filter = document.getElementById("filter");
  filter.value = requirementWord(requirement);
  document.getElementById("verdict-filter").value = "";
  filter.oninput();
  document.getElementById("cases").scrollIntoView();
}

function matchingCases(query, verdict) {
  const wanted = query.toLowerCase().split(/\s+/);
  return cases.filter((one) => {
    one.searchText ??= [one.id, one.allocator, one.verdict, one.seed, one.summary, one.keywords,
      ...requirementsOf(one)].join(" ").toLowerCase();
    return (!verdict || one.verdict === verdict) && wanted.every((word) => matchesWord(one, word));
  });
}

function sortableHeading({ title, key, style }, sortBy) {
  const heading = element(`th.${style}`, button(title, () => {
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : style === "number";
    for (const other of heading.parentNode.children) other.ariaSort = null;
    heading.ariaSort = descending ? "descending" : "ascending";
    sortBy((a, b) => ((a[key] > b[key]) - (a[key] < b[key])) * (descending ? -1 : 1));
  }));
  return heading;
}

function showTable() {
  if (data.case_count === 0) return;
  const section = openSection("cases");
  const filter = document.getElementById("filter");
  const verdict = document.getElementById("verdict-filter");
  const more = element("button.more");
  let order = (a, b) => b.failed - a.failed || a.place - b.place;
  const update = () => {
    const matches = matchingCases(filter.value, verdict.value).sort(order);
    document.getElementById("matches").textContent = `${formatCount(matches.length)} of ${formatCount(cases.length)}`;
    showInSteps(section.querySelector("tbody"), more, matches, FIRST_ROWS, caseRow);
  };
  const sortBy = (chosen) => {
    order = chosen;
    update();
  };
  section.querySelector("thead").append(element("tr", COLUMNS.map((column) => sortableHeading(column, sortBy))));
  section.append(more, leftOut(cases.length, data.case_count, "cases fit this page, failures first") || "");
  filter.oninput = verdict.onchange = update;
  update();
}
