// certificate.json, as shown_certificate_json in page_data.cpp reduces it. Its answer opens the page, and the
// table of requirements follows the failures.

function requirementRow({ name, description, status, waived, unconfirmed, reason, findings, work, cases: ids, seconds }) {
  const done = Object.entries(work).map(([count, total]) => `${formatCount(total)} ${count}`);
  const kinds = Object.entries(findings).map(([kind, reproducer]) =>
    element("p.ink.broken", kind, " ", reproducer && fileLink(reproducer, reproducer.split("/").pop())));
  return element("tr",
    element("td.word", badge(status), waived && [" ", badge("waived")]),
    element("td.name", element("b", name), element("p.muted", description)),
    element("td.prose", kinds, reason ?? done.join(", "), unconfirmed && element("p.ink.untested", "situation unconfirmed")),
    element("td.number", ids.length > 0 && button(`${ids.length} ${ids.length === 1 ? "case" : "cases"}`, () => showCasesOf(name))),
    element("td.number", formatSeconds(seconds)));
}

function certificateVerdict({ verdict, requirements }) {
  if (verdict !== "passed") return element(`span.badge.large.${verdict}`, "Not certified");
  return requirements.some(({ status }) => status === "broken")
    ? element("span.badge.large.waived", "Certified with waivers") : element("span.badge.large.passed", "Certified");
}

function showAnswer() {
  const { certificate } = data;
  if (!certificate || certificate.too_large) return;
  const { allocator, requirements, waivers } = certificate;
  requirements.sort((first, second) => inNaturalOrder(first.name, second.name));
  const named = (holds) => requirements.filter(holds).map(({ name }) => name).join(", ");
  const bugs = cases.filter((one) => one.failed && !one.isRepeat);
  const answer = document.getElementById("answer");
  answer.hidden = false;
  answer.append(element("div.stack.card.padded",
    element("div.line", certificateVerdict(certificate), element("b", allocator.name.split("/").pop()),
      element("span.muted", `${requirements.filter(({ status }) => status === "met").length} of ${requirements.length} requirements met`)),
    bugs.length > 0 && element("ul", bugs.slice(0, FIRST_CARDS).map((one) => element("li", one.summary))),
    leftOut(Math.min(bugs.length, FIRST_CARDS), bugs.length, "distinct failures"),
    facts([...["broken", "untested", "unsupported"].map((wanted) => [wanted, named(({ status }) => status === wanted)]),
      ["situation unconfirmed", named(({ unconfirmed }) => unconfirmed)],
      ["waived", waivers.map(({ kind, requirement, findings }) =>
        `${[kind, requirement].filter(Boolean).join(" in ")} (${findings} found)`).join(", ")]])));
}

function showCertificate() {
  const { certificate } = data;
  if (!certificate) return;
  const section = openSection("certificate");
  section.firstElementChild.append(fileLink("certificate.json", "certificate.json"));
  if (certificate.too_large) {
    section.append(element("p.muted", "The certificate is too large for this page."));
    return;
  }
  const { allocator, profile, seed, requirements, never_reached: neverReached } = certificate;
  const served = allocator.largest_size_served_bytes;
  section.append(
    facts([["allocator", allocator.name], ["library", allocator.path], ["flags", allocator.flags.join(" ")],
      ["variables", variablesText(allocator.environment)], ...Object.entries(allocator.identity),
      ["profile", profile], ["seed", seed], ["build id", allocator.build_id], ["SHA-256", allocator.sha256],
      ["served", served && `sizes to ${formatBytes(served)}, alignments to ${formatBytes(allocator.largest_alignment_served_bytes)}`],
      ["never reached", neverReached.join(", ")],
      ["functions never reached", (certificate.unreached_functions ?? []).join(", ")]], "dl.facts.card.padded"),
    element("div.card.scrolls", element("table",
      element("thead", element("tr", element("th", "Status"), element("th", "Requirement"),
        element("th", "Findings and work"), element("th"), element("th.number", "Time"))),
      element("tbody", requirements.map(requirementRow)))));
}
