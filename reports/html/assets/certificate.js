// The table of certificate.json, in which each requirement's findings have been reduced to their kinds.

const HEADLINE_WORK = ["allocations", "refusals", "threads", "forks", "checkpoints", "young", "mixed", "full"];

function requirementRow({ name, description, status, waived, reason, findings, work, seconds }) {
  const done = HEADLINE_WORK.filter((count) => work[count]).map((count) => `${formatCount(work[count])} ${count}`);
  return element("tr",
    element("td.word", badge(status), waived && [" ", badge("waived")]),
    element("td.name", element("b", name), element("p.muted", description)),
    element("td.prose", element("p.ink.broken", findings.join(", ")), reason ?? done.join(", ")),
    element("td.number", formatSeconds(seconds)));
}

function certificateVerdict({ verdict, requirements }) {
  if (verdict !== "passed") return element(`span.badge.large.${verdict}`, "Not certified");
  return requirements.some(({ status }) => status === "broken")
    ? element("span.badge.large.waived", "Certified with waivers") : element("span.badge.large.passed", "Certified");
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
  const { allocator, profile, seed, requirements, waivers, never_reached: neverReached } = certificate;
  section.querySelector("h2").after(certificateVerdict(certificate));
  section.append(
    facts([["allocator", allocator.name], ["library", allocator.path], ["flags", allocator.flags.join(" ")],
      ["profile", profile], ["seed", seed], ["build id", allocator.build_id], ["SHA-256", allocator.sha256],
      ["waived", waivers.map(({ kind, findings }) => `${kind} (${findings} found)`).join(", ")],
      ["never reached", neverReached.join(", ")]], "dl.facts.card.padded"),
    element("div.card.scrolls", element("table",
      element("thead", element("tr", element("th", "Status"), element("th", "Requirement"),
        element("th", "Findings and work"), element("th.number", "Time"))),
      element("tbody", requirements.map(requirementRow)))));
}
