// One card for each failed case or, in a nightly run and a certification, for each bug.

const OPEN_CARDS = 3;
const FIRST_CARDS = 10;

function failureCard({ state, title, note, summary, body }, index) {
  const card = element(`details.card.failure.${state}`, element("summary",
    badge(state), element("b", words(title)), element("span.muted", note), element("span.muted.summary", summary)));
  const fill = () => card.children.length === 1 && card.append(body());
  card.ontoggle = fill;
  card.open = index < OPEN_CARDS && state !== "fixed";
  if (card.open) fill();
  return card;
}

function failureOfCase(one) {
  return { state: one.verdict, title: one.id, note: one.allocator, summary: one.summary, body: () => caseView(one) };
}

function rateOf({ hits, attempts }) {
  if (attempts === 0) return "not run this time";
  return `${formatCount(hits)} of ${formatCount(attempts)} runs (${formatPercent(hits / attempts)})`;
}

function groupView(group) {
  const holder = casesByPlace.get(group.case);
  const { shown, count } = group.cases;
  return element("div.stack",
    facts([["first seen", formatUtc(group.first_seen)], ["last seen", formatUtc(group.last_seen)],
      ["rate", rateOf(group)], ["first seen in build", group.first_build_id],
      ["cases", shown.join(", ") + (count > shown.length ? ` and ${count - shown.length} more` : "")]]),
    group.finding ? findingView(group.finding) : element("p.message", group.message),
    holder?.rerun === group.rerun && outputView(holder.details?.output, false),
    group.rerun && commandView(group.rerun),
    holder && linksView(holder));
}

function failureOfGroup(group) {
  return {
    state: group.state, title: group.signature, note: rateOf(group),
    summary: group.state === "fixed" ? `last seen ${formatUtc(group.last_seen)}` : `since ${formatUtc(group.first_seen)}`,
    body: () => groupView(group),
  };
}

function stateTotals(groups) {
  return ["new", "known", "flaky", "fixed"].map((state) => {
    const count = groups.filter((group) => group.state === state).length;
    return count > 0 && element("span.total", element(`b.ink.${state}`, formatCount(count)), ` ${state}`);
  });
}

function showFailures() {
  const groups = data.groups.shown;
  const failed = cases.filter((one) => one.failed);
  // A night's failed runs all have a group, but a task that died has none.
  const ungrouped = failed.filter((one) => !one.isRepeat && (groups.length === 0 || one.runs === 0));
  const repeats = failed.filter((one) => one.isRepeat).length;
  const failures = [
    ...groups.filter((group) => group.state !== "fixed").map(failureOfGroup),
    ...ungrouped.map(failureOfCase),
    ...groups.filter((group) => group.state === "fixed").map(failureOfGroup),
  ];
  if (failures.length === 0) return;
  const section = openSection("failures");
  const list = element("div.stack");
  const more = element("button.more");
  section.firstElementChild.append(element("div.line", stateTotals(groups),
    repeats > 0 && element("span.muted", `${formatCount(repeats)} more cases repeat these; the table has them.`),
    leftOut(groups.length, data.groups.count, "failure groups fit this page"),
    leftOut(failed.length, data.failure_count, "failed cases fit this page")));
  section.append(list, more);
  showInSteps(list, more, failures, FIRST_CARDS, failureCard);
}
