// What is shown of one case or one finding, among the failures and in the table alike.

// Only a file in the result folder becomes a link.
function fileLink(path, label) {
  const parts = path.split("/");
  if (parts[0] === "" || parts.includes("..")) return element("code", path);
  const link = element("a", label);
  link.href = `./${parts.map(encodeURIComponent).join("/")}`;
  return link;
}

function titled(title, ...children) {
  return element("div", element("h4", title), children);
}

function commandView(command, title = "Run it again") {
  const text = element("pre", words(command));
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(command);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Selected";  // pages served over plain HTTP have no clipboard
    }
  });
  return titled(title, element("div.command", text, copy));
}

function frameView([name, file, line, inlined]) {
  const place = [file && (line ? `${file}:${line}` : file), inlined && "(inlined)"].filter(Boolean).join(" ");
  return element("li", name, "  ", element("span.ink.note", place));
}

// The first stack is that of the thread at fault.
function stackView({ thread, frames }, index) {
  const view = element("details", element("summary.muted", thread ? `Stack of ${thread}` : "Stack"),
    element("ol", frames.shown.map(frameView)), leftOut(frames.shown.length, frames.count, "frames"));
  view.open = index === 0;
  return view;
}

function findingView({ kind, grade, message, reproducer, stacks, steps }) {
  return element("div.stack.finding",
    element("div.line", element("h3", kind), badge(grade), reproducer && fileLink(reproducer, reproducer)),
    element("p.message", message),
    stacks.shown.map(stackView),
    leftOut(stacks.shown.length, stacks.count, "stacks"),
    steps.count > 0 && titled("Shrunk steps", element("ol.steps", steps.shown.map((step) => element("li", step)))),
    leftOut(steps.shown.length, steps.count, "steps"));
}

// Commands that shrink leave steps. For the others, this is the way to get them.
function shrinkCommandView({ reproducer, steps }) {
  const needsNoQuotes = /^cases\/[\w.\/-]+\.replay$/.test(reproducer);
  const program = /^(.*?heapstress'?) [a-z]+( |$)/.exec(document.querySelector("header code").textContent)?.[1];
  return needsNoQuotes && steps.count === 0 &&
    commandView(`${program ?? "heapstress"} replay ${data.folder}/${reproducer} --shrink`, "Shrink it");
}

function outputView(output, open) {
  return output && Object.assign(
    element("details", element("summary.muted", "Output"), element("pre.output", output)), { open });
}

function whyNoCharts({ verdict, details, runs }) {
  if (!details || verdict === "skipped" || verdict === "not-run") return false;
  if (Object.keys(details.files).some((role) => /^(jfr|footprint)/.test(role))) {
    return "No charts: the page has room only for those of other cases.";
  }
  return data.nightly && runs > 0 ? "No charts: a night keeps the files only of each bug's first run."
    : "No charts: this case left no recording.";
}

// The files of each run lie in a folder of their own.
function linksView(one) {
  const paths = Object.values(one.details?.files ?? {}).map((path) => path.match(/^(.*?)\/?([^/]*)$/));
  const folders = [...new Set(paths.map(([, folder]) => folder))].sort(inNaturalOrder);
  const linksIn = (folder, index) => element("div.line",
    folders.length > 1 && element("span.muted", `Run ${index + 1}`),
    paths.filter((path) => path[1] === folder).map(([path, , name]) => fileLink(path, name)));
  const charts = one.charts.length === 0 ? element("span.muted", whyNoCharts(one)) : button("Show charts", () => {
    showChartsOf(one);
    document.getElementById("charts").scrollIntoView();
  });
  return element("div.line", charts, folders.map(linksIn));
}

function countFact([name, count]) {
  const words = name.replace(/_(ns|bytes)$/, "").replaceAll("_", " ");
  if (name.endsWith("_ns")) return [words, formatMs(count / 1e6)];
  return [words, name.endsWith("_bytes") ? formatBytes(count) : formatCount(count)];
}

function variablesText(variables) {
  return Object.entries(variables).map((pair) => pair.join("=")).join(" ");
}

function caseView(one) {
  const rerun = one.rerun && commandView(one.rerun);
  if (!one.details) {
    return element("div.stack", element("p.message", one.summary), rerun, facts([["seed", one.seed]]),
      element("p.muted", "The page had no room for more of this case. All of it is in result.json."),
      linksView(one));
  }
  const { reason, findings, output, flags, environment, identity, peak_resident_bytes: resident } = one.details;
  // The table has the one count of collections.
  const counts = Object.entries(one.details.counts).filter(([name]) => name !== "collections");
  return element("div.stack",
    reason && element("p.message", reason),
    findings.shown.map(findingView),
    leftOut(findings.shown.length, findings.count, "findings"),
    outputView(output, findings.shown.every(({ stacks }) => stacks.count === 0)),
    rerun,
    findings.shown.slice(0, 1).map(shrinkCommandView),
    facts([["library", one.library !== one.allocator && one.library], ["seed", one.seed],
      ["flags", flags.join(" ")], ["variables", variablesText(environment)], ...Object.entries(identity),
      ["keywords", one.keywords], ["peak resident", resident && formatBytes(resident)]]),
    counts.length > 0 &&
      element("details.counts", element("summary.muted", `${counts.length} counts`), facts(counts.map(countFact))),
    linksView(one));
}
