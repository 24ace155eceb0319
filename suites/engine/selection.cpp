#include "suites/engine/selection.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "harness/base/errors.hpp"
#include "harness/base/text.hpp"
#include "suites/engine/discovery.hpp"

namespace heapstress::suites {
namespace {

bool is_platform(std::string_view field) {
  static const RE2 platform("(?i)(generic|linux|macosx|windows|solaris|aix|[a-z]*bsd)-.+");
  return RE2::FullMatch(std::string(field), platform);
}

// A space after a comma does not end a list, and '#' at the start of a word begins a comment.
std::vector<std::string> problem_fields(std::string_view line) {
  std::vector<std::string> fields;
  for (const std::string& word : split_escaped_words(line)) {
    if (word.starts_with('#')) break;
    if (fields.size() > 1 && fields.back().ends_with(',')) {
      fields.back() += word;
    } else {
      fields.push_back(word);
    }
  }
  return fields;
}

bool names_host(std::string_view platforms, const std::set<std::string>& host_platforms,
                const std::string& place, Warnings& warnings) {
  bool found = false;
  for (const std::string_view platform : split(platforms, ',')) {
    found |= host_platforms.contains(lower_case(platform));
    if (!is_platform(platform)) {
      warnings.push_back(fmt::format("{}: '{}' is not a platform such as generic-all or linux-x64", place,
                                     excerpt(platform)));
    }
  }
  return found;
}

std::string status_of(Verdict verdict) {
  switch (verdict) {
    case Verdict::kPassed:
      return "pass";
    case Verdict::kFailed:
    case Verdict::kCrashed:
    case Verdict::kFlaky:
      return "fail";
    case Verdict::kTimedOut:
    case Verdict::kError:
      return "error";
    default:
      return "notrun";
  }
}

std::set<std::string> keyword_forms(const TestDescription& test) {
  std::set<std::string> forms;
  for (const std::string& keyword : test.keywords) forms.insert(keyword_form(keyword));
  return forms;
}

std::vector<Expression> parse_keyword_expressions(const std::vector<std::string>& sources) try {
  std::vector<Expression> expressions;
  expressions.reserve(sources.size());
  for (const std::string& source : sources) expressions.push_back(Expression::parse_keywords(source));
  return expressions;
} catch (const TagError& fault) {
  throw FileError(fmt::format("bad keyword expression: {}", fault.what()));
}

void warn_of_unknown_keywords(const std::vector<Expression>& expressions, std::set<std::string> known,
                              const std::vector<TestDescription>& tests, Warnings& warnings) {
  known.insert({"othervm", "driver", "shell", "native", "ignore", "manual", "junit", "testng"});
  for (const TestDescription& test : tests) known.merge(keyword_forms(test));
  for (const Expression& expression : expressions) {
    for (const std::string& name : expression.names()) {
      if (known.contains(keyword_form(name))) continue;
      warnings.push_back(fmt::format("no suite declares the keyword '{}', and no test has it{}", name,
                                     suggestion(keyword_form(name), {known.begin(), known.end()})));
    }
  }
}

ProblemList read_problem_lists(const std::vector<std::filesystem::path>& files, bool refuse_stale_lines,
                               Discovery& discovery, Warnings& warnings) {
  ProblemList list;
  for (const auto& file : files) parse_problem_list(file, read_text(file), host_platforms(), list, warnings);
  for (const auto& [id, problem] : list) {
    const std::string cause = discovery.explain_missing(id);
    if (cause.empty()) continue;
    const std::string message = fmt::format("{}: stale line for {}: {}", problem.place, excerpt(id), cause);
    if (refuse_stale_lines) throw FileError(message);
    warnings.push_back(message);
  }
  return list;
}

// Lists know a test by its id within its own suite.
const Problem* listed_problem(const ProblemList& list, const TestDescription& test) {
  if (list.empty()) return nullptr;
  const auto line = list.find(std::filesystem::path(test.target()).lexically_relative(test.settings->root));
  return line != list.end() && line->second.applies_here ? &line->second : nullptr;
}

void exclude(Candidate& candidate, Exclusion exclusion, std::string reason) {
  if (candidate.exclusion != Exclusion::kNone && candidate.exclusion <= exclusion) return;
  candidate.exclusion = exclusion;
  candidate.reason = std::move(reason);
}

void apply_keywords(const std::vector<Expression>& expressions, Candidate& candidate) {
  const std::set<std::string> keywords = keyword_forms(candidate.test);
  const auto lookup = [&](const std::string& name) {
    return keywords.contains(keyword_form(name)) ? "true" : "false";
  };
  for (const Expression& expression : expressions) {
    if (!expression.holds(lookup)) {
      exclude(candidate, Exclusion::kKeywords, "does not match the keywords " + excerpt(expression.source()));
    }
  }
}

// A requirement that cannot be evaluated leaves the test selected, as an error.
void apply_requirements(const Platform& platform, Candidate& candidate) {
  const auto lookup = [&](const std::string& name) { return platform.value(name, candidate.test); };
  for (const auto& [expression, line] : candidate.test.requirements) {
    try {
      if (expression.holds(lookup)) continue;
      exclude(candidate, Exclusion::kRequirements, "@requires " + expression.explain_false(lookup));
    } catch (const TagError& fault) {
      candidate.test.set_error(line,
                               fmt::format("@requires {}: {}", excerpt(expression.source()), fault.what()));
    }
    return;
  }
}

// A header that we cannot read may have a @requires too.
std::optional<std::set<const TestDescription*>> ask_about_java_tests(
    const Criteria& criteria, const std::vector<TestDescription>& tests) {
  std::vector<const TestDescription*> in_question;
  for (const TestDescription& test : tests) {
    if (test.is_java() && (!test.requirements.empty() || !test.error.empty())) in_question.push_back(&test);
  }
  return criteria.ask_jtreg && !in_question.empty() ? criteria.ask_jtreg(in_question) : std::nullopt;
}

void apply_status(const StatusFilter& filter, Candidate& candidate) {
  const auto previous = filter.previous.find(candidate.test.id);
  const std::string status =
      status_of(previous == filter.previous.end() ? Verdict::kNotRun : previous->second);
  if (!filter.wanted.contains(status))
    exclude(candidate, Exclusion::kStatus, "its last status was " + status);
}

}  // namespace

void parse_problem_list(const std::filesystem::path& file, std::string_view text,
                        const std::set<std::string>& host_platforms, ProblemList& list, Warnings& warnings) {
  int number = 0;
  for (const std::string_view line : split(text, '\n')) {
    Problem problem{.place = fmt::format("{}:{}", file.string(), ++number)};
    const std::vector<std::string> fields = problem_fields(line);
    if (fields.empty()) continue;
    size_t next = 1;
    if (next < fields.size() && !is_platform(fields[next])) problem.bugs = fields[next++];
    if (next < fields.size()) {
      problem.applies_here = names_host(fields[next], host_platforms, problem.place, warnings);
    }
    if (const auto earlier = list.find(fields.front()); earlier != list.end()) {
      warnings.push_back(fmt::format("{}: this line replaces {}", problem.place, earlier->second.place));
    }
    list[fields.front()] = problem;
  }
}

bool is_in_shard(std::string_view id, const Shard& shard) {
  return shard.count == 0 || stable_hash(id) % shard.count == shard.index - 1;
}

Selection select(const Criteria& criteria, const Platform& platform, Warnings& warnings) {
  const std::vector<Expression> keywords = parse_keyword_expressions(criteria.keyword_expressions);
  Discovery discovery(criteria.bundled_suites, warnings);
  for (const std::string& target : criteria.targets) discovery.add_target(target);
  std::vector<TestDescription> tests = discovery.tests();
  if (!keywords.empty()) warn_of_unknown_keywords(keywords, discovery.declared_keys(), tests, warnings);
  const bool strict = criteria.refuse_stale_lines;
  const ProblemList excluded = read_problem_lists(criteria.exclude_lists, strict, discovery, warnings);
  const ProblemList matched = read_problem_lists(criteria.match_lists, strict, discovery, warnings);

  const auto refused = ask_about_java_tests(criteria, tests);
  Selection selection;
  uint64_t fingerprint = 0;
  for (TestDescription& description : tests) {
    Candidate& candidate = selection.candidates.emplace_back(Candidate{std::move(description)});
    const TestDescription& test = candidate.test;
    if (const Problem* problem = listed_problem(excluded, test)) {
      const std::string bugs = problem->bugs.empty() ? "" : " for " + problem->bugs;
      exclude(candidate, Exclusion::kProblemList, "excluded by " + problem->place + bugs);
    }
    if (!criteria.match_lists.empty() && listed_problem(matched, test) == nullptr) {
      exclude(candidate, Exclusion::kMatchList, "not in the match list");
    }
    apply_keywords(keywords, candidate);
    if (criteria.status) apply_status(*criteria.status, candidate);
    if (candidate.exclusion == Exclusion::kNone) fingerprint += stable_hash(test.id);
    if (!is_in_shard(test.id, criteria.shard)) exclude(candidate, Exclusion::kOtherShard, "in another shard");
    if (refused && refused->contains(&description)) {
      exclude(candidate, Exclusion::kRequirements, "jtreg finds that its @requires is not met");
    } else if (!refused || !test.is_java()) {
      apply_requirements(platform, candidate);
    }
  }
  selection.fingerprint = fmt::format("{:016x}", fingerprint);
  return selection;
}

}  // namespace heapstress::suites
