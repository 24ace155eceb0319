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
  const text = element("pre", command);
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
  return needsNoQuotes && steps.count === 0 &&
    commandView(`heapstress replay ${reproducer} --shrink`, "Shrink it, from the result folder");
}

function outputView(output, open) {
  return output && Object.assign(
    element("details", element("summary.muted", "Output"), element("pre.output", output)), { open });
}

function linksView(one) {
  const files = Object.entries(one.details?.files ?? {});
  const charts = one.charts && button("Show charts", () => {
    showChartsOf(one);
    document.getElementById("charts").scrollIntoView();
  });
  return (files.length > 0 || charts) &&
    element("div.line", charts, files.map(([, path]) => fileLink(path, path.split("/").pop())));
}

function countFact([name, count]) {
  const words = name.replace(/_(ns|bytes)$/, "").replaceAll("_", " ");
  if (name.endsWith("_ns")) return [words, formatMs(count / 1e6)];
  return [words, name.endsWith("_bytes") ? formatBytes(count) : formatCount(count)];
}

function caseView(one) {
  const rerun = one.rerun && commandView(one.rerun);
  if (!one.details) {
    return element("div.stack", element("p.message", one.summary), rerun, facts([["seed", one.seed]]),
      element("p.muted", "The page had no room for more of this case. All of it is in result.json."),
      linksView(one));
  }
  const { reason, findings, output, flags, keywords, counts, peak_resident_bytes: resident } = one.details;
  return element("div.stack",
    reason && element("p.message", reason),
    findings.shown.map(findingView),
    leftOut(findings.shown.length, findings.count, "findings"),
    outputView(output, findings.shown.every(({ stacks }) => stacks.count === 0)),
    rerun,
    findings.shown.slice(0, 1).map(shrinkCommandView),
    facts([["library", one.library !== one.allocator && one.library], ["seed", one.seed],
      ["flags", flags.join(" ")], ["keywords", keywords.join(" ")],
      ["peak resident", resident && formatBytes(resident)], ...Object.entries(counts).map(countFact)]),
    linksView(one));
}
