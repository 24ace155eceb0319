#include "reports/certificate.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/base/text.hpp"
#include "harness/base/units.hpp"
#include "harness/model/model_json.hpp"

namespace heapstress {
namespace {

constexpr const char* kStatusNames[] = {"met", "unsupported", "untested", "broken"};
constexpr const char* kHeadlineWork[] = {"allocations", "refusals", "threads", "forks",         "checkpoints",
                                         "young",       "mixed",    "full",    "marking_cycles"};

const char* status_name(const RequirementResult& requirement) {
  return kStatusNames[static_cast<int>(requirement.status)];
}

// Its cases did their work, but the allocator has no count that shows that the situation came about.
bool is_unconfirmed(const RequirementResult& requirement) {
  return std::ranges::count(requirement.findings, "unconfirmed", &Finding::kind) != 0;
}

Arguments names_with(const Certificate& certificate, RequirementStatus status) {
  Arguments names;
  for (const RequirementResult& requirement : certificate.requirements) {
    if (requirement.status == status) names.push_back(requirement.name);
  }
  return names;
}

std::string line_of_names(std::string_view label, const Arguments& names) {
  return names.empty() ? "" : fmt::format("{}: {}\n", label, join(names, ", "));
}

Json requirement_json(const RequirementResult& requirement) {
  Json json = {{"name", requirement.name},           {"description", requirement.description},
               {"status", status_name(requirement)}, {"waived", requirement.waived},
               {"cases", requirement.case_ids},      {"seeds", Json::array()},
               {"seconds", requirement.seconds},     {"work", encode_json(requirement.work)},
               {"findings", Json::array()}};
  if (is_unconfirmed(requirement)) json["unconfirmed"] = true;
  if (!requirement.reason.empty()) json["reason"] = requirement.reason;
  for (const uint64_t seed : requirement.seeds) json["seeds"].push_back(std::to_string(seed));
  for (const Finding& finding : requirement.findings) json["findings"].push_back(encode_json(finding));
  return json;
}

std::string work_text(const Counts& work) {
  std::vector<std::string> parts;
  for (const char* name : kHeadlineWork) {
    if (count_in(work, name) != 0) parts.push_back(fmt::format("{} {}", work.at(name), name));
  }
  return join(parts, ", ");
}

std::string requirement_row(const RequirementResult& requirement, size_t name_columns) {
  std::set<std::string> kinds;
  for (const Finding& finding : requirement.findings) {
    if (finding.grade != Grade::kNote) kinds.insert(finding.kind);
  }
  std::string detail = requirement.reason.empty() ? work_text(requirement.work) : requirement.reason;
  if (!kinds.empty()) {
    detail = fmt::format("{}{}{}{}", fmt::join(kinds, ", "), requirement.waived ? " (waived)" : "",
                         detail.empty() ? "" : "; ", detail);
  }
  if (is_unconfirmed(requirement)) detail += "; situation unconfirmed";
  return fmt::format("  {:<{}}  {:<11}  {}\n", requirement.name, name_columns, status_name(requirement),
                     detail);
}

// C++ operators are known by their mangled names, which only the JSON lists.
std::string capabilities_row(const Certificate& certificate) {
  std::vector<std::string> names = certificate.capabilities;
  const size_t operators = std::erase_if(names, [](const auto& name) { return name.starts_with("_Z"); });
  if (operators != 0) names.push_back(fmt::format("{} C++ operators", operators));
  if (names.empty()) return "";
  return fmt::format("  {:<8}  {}\n", certificate.kind == "malloc" ? "owns" : "declares",
                     fmt::join(names, ", "));
}

size_t count_with(const Certificate& certificate, RequirementStatus status) {
  return names_with(certificate, status).size();
}

}  // namespace

Verdict verdict_of(const Certificate& certificate) {
  for (const RequirementResult& requirement : certificate.requirements) {
    if (requirement.status == RequirementStatus::kBroken && !requirement.waived) return Verdict::kFailed;
  }
  const bool tested = count_with(certificate, RequirementStatus::kUntested) == 0 &&
                      count_with(certificate, RequirementStatus::kMet) > 0;
  return tested && !certificate.is_partial ? Verdict::kPassed : Verdict::kNotRun;
}

std::string why_not_certified(const Certificate& certificate) {
  if (certificate.is_partial) return "not certified, as --only was given";
  const Arguments untested = names_with(certificate, RequirementStatus::kUntested);
  return untested.empty() ? "not certified, as no requirement is met"
                          : "not certified; untested: " + join(untested, ", ");
}

std::string certificate_json(const Certificate& certificate) {
  Json json = {{"format", 1},
               {"verdict", name_of(verdict_of(certificate))},
               {"allocator",
                {{"name", certificate.allocator},
                 {"kind", certificate.kind},
                 {"path", certificate.path},
                 {"sha256", certificate.sha256},
                 {"build_id", certificate.build_id},
                 {"identity", certificate.identity},
                 {"flags", certificate.flags},
                 {"environment", certificate.environment},
                 {"capabilities", certificate.capabilities}}},
               {"harness_version", certificate.harness_version},
               {"host", certificate.host},
               {"started", certificate.started},
               {"profile", certificate.profile},
               {"seed", std::to_string(certificate.seed)},
               {"extensions", certificate.extensions},
               {"requirements", Json::array()},
               {"waivers", Json::array()},
               {"never_reached", certificate.never_reached},
               {"combinations",
                {{"reached", certificate.combinations_reached},
                 {"not_reached", certificate.combinations_not_reached}}}};
  if (certificate.identity.contains("coverage"))
    json["unreached_functions"] = certificate.unreached_functions;
  if (certificate.largest_size_served_bytes != 0) {
    json["allocator"]["largest_size_served_bytes"] = certificate.largest_size_served_bytes;
    json["allocator"]["largest_alignment_served_bytes"] = certificate.largest_alignment_served_bytes;
  }
  for (const RequirementResult& requirement : certificate.requirements)
    json["requirements"].push_back(requirement_json(requirement));
  for (const Waiver& waiver : certificate.waivers) {
    json["waivers"].push_back({{"kind", waiver.kind}, {"findings", waiver.findings}});
    if (!waiver.requirement.empty()) json["waivers"].back()["requirement"] = waiver.requirement;
  }
  return json_text(json, 2) + "\n";
}

std::string certificate_table(const Certificate& certificate) {
  std::string text = fmt::format(
      "\nCertificate for {}\n  library   {}\n  SHA-256   {}\n  build id  {}\n  tested    by heapstress {} on "
      "{}, profile {}, seed {}\n",
      certificate.allocator, certificate.path, certificate.sha256,
      certificate.build_id.empty() ? "none" : certificate.build_id, certificate.harness_version,
      certificate.host, certificate.profile, certificate.seed);
  if (!certificate.flags.empty()) text += fmt::format("  flags     {}\n", fmt::join(certificate.flags, " "));
  for (const auto& [part, build] : certificate.identity) text += fmt::format("  {:<8}  {}\n", part, build);
  for (const auto& [name, value] : certificate.environment)
    text += fmt::format("  with      {}={}\n", name, value);
  for (const std::string& path : certificate.extensions) text += fmt::format("  loaded    {}\n", path);
  if (certificate.largest_size_served_bytes != 0) {
    text += fmt::format("  served    sizes to {}, alignments to {}\n",
                        format_bytes(certificate.largest_size_served_bytes),
                        format_bytes(certificate.largest_alignment_served_bytes));
  }
  text += capabilities_row(certificate) + '\n';
  size_t name_columns = 0;
  for (const RequirementResult& requirement : certificate.requirements)
    name_columns = std::max(name_columns, requirement.name.size());
  for (const RequirementResult& requirement : certificate.requirements)
    text += requirement_row(requirement, name_columns);
  text += '\n';
  text += line_of_names("Never reached", certificate.never_reached);
  if (const size_t reached = certificate.combinations_reached.size(); reached != 0) {
    text += fmt::format(
        "Combinations of feature, object and path reached: {} of {}; certificate.json lists them\n", reached,
        reached + certificate.combinations_not_reached.size());
  }
  if (const size_t count = certificate.unreached_functions.size(); count != 0)
    text += fmt::format("Functions never reached: {}; certificate.json lists them\n", count);
  text += line_of_names("Unsupported", names_with(certificate, RequirementStatus::kUnsupported));
  text += line_of_names("Untested", names_with(certificate, RequirementStatus::kUntested));
  for (const Waiver& waiver : certificate.waivers) {
    text += fmt::format("Waived: {}{}{} ({} found)\n", waiver.kind.empty() ? "everything" : waiver.kind,
                        waiver.requirement.empty() ? "" : " in ", waiver.requirement, waiver.findings);
  }

  const bool passed = verdict_of(certificate) == Verdict::kPassed;
  const bool with_waivers = passed && count_with(certificate, RequirementStatus::kBroken) > 0;
  return text + fmt::format("{}: {} met, {} broken, {} unsupported, {} untested\n",
                            with_waivers ? "Certified with waivers"
                            : passed     ? "Certified"
                                         : "Not certified",
                            count_with(certificate, RequirementStatus::kMet),
                            count_with(certificate, RequirementStatus::kBroken),
                            count_with(certificate, RequirementStatus::kUnsupported),
                            count_with(certificate, RequirementStatus::kUntested));
}

}  // namespace heapstress
