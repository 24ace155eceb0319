#include "suites/engine/problem_list.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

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

}  // namespace heapstress::suites
