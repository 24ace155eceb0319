// A libFuzzer target for tags, expressions, properties and problem lists. suite_parsers.sh runs it.
#include <cstdlib>

#include "suites/engine/description.hpp"
#include "suites/engine/selection.hpp"
#include "suites/engine/text.hpp"

namespace heapstress::suites {
namespace {

void try_expression(Expression (*parse)(std::string_view), std::string_view source) try {
  const auto lookup = [](const std::string& name) {
    constexpr const char* kValues[] = {"true", "false", "null", "-1", "-9223372036854775808"};
    return kValues[name.size() % std::size(kValues)];
  };
  const Expression expression = parse(source);
  if (!expression.holds(lookup) && expression.explain_false(lookup).empty()) std::abort();
} catch (const TagError&) {
  // The one way in which an expression may be refused.
}

void try_descriptions(const char* file, std::string_view text) {
  static const auto settings =
      std::make_shared<FolderSettings>(FolderSettings{.root = "/", .checks_keys = true});
  Warnings warnings;
  std::set<std::string> ids;
  for (const TestDescription& test : parse_descriptions(file, text, settings, warnings)) {
    if (!ids.insert(test.id).second || (test.error.empty() && test.actions.empty())) std::abort();
  }
}

void try_parsers(const std::string& text) {
  try_expression(Expression::parse_requirement, text);
  try_expression(Expression::parse_keywords, text);
  for (const char* file : {"/a.cpp", "/a.sh", "/a.test"}) try_descriptions(file, text);
  parse_properties(text);
  ProblemList list;
  Warnings warnings;
  parse_problem_list("list", text, {"generic-all"}, list, warnings);
}

}  // namespace
}  // namespace heapstress::suites

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  heapstress::suites::try_parsers(heapstress::suites::normalize_text({data, size}));
  return 0;
}
