#include "suites/engine/actions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "harness/base/text.hpp"
#include "suites/engine/text.hpp"

namespace heapstress::suites {
namespace {

struct ActionSyntax {
  std::string_view name;
  ActionType type;
  std::string_view options;
  std::string_view operand;  // what must follow, if anything
  bool is_keyword = false;
};

// Options that mean something only to Java are here so that OpenJDK's headers parse.
constexpr std::string_view kProgramOptions =
    "othervm fail timeout native manual bootclasspath policy java.security.policy secure";

constexpr ActionSyntax kActionSyntaxes[] = {
    {"main", ActionType::kMain, kProgramOptions, "the name of a program"},
    {"driver", ActionType::kDriver, kProgramOptions, "the name of a program", true},
    {"stress", ActionType::kStress, "othervm fail timeout manual", "the name of a stressor"},
    {"shell", ActionType::kShell, "fail timeout manual", "the name of a script", true},
    {"build", ActionType::kBuild, "", "the name of a source"},
    {"compile", ActionType::kCompile, "fail timeout ref process module", "the name of a source"},
    {"clean", ActionType::kClean, "", "a name"},
    {"ignore", ActionType::kIgnore, "", "", true},
    {"junit", ActionType::kJavaOnly, kProgramOptions, "the name of a class", true},
    {"testng", ActionType::kJavaOnly, kProgramOptions, "the name of a class", true},
    {"applet", ActionType::kJavaOnly, kProgramOptions, "the name of a page"},
};

const ActionSyntax& find_action_syntax(std::string_view name) {
  std::vector<std::string> names;
  for (const ActionSyntax& syntax : kActionSyntaxes) {
    if (syntax.name == name) return syntax;
    names.emplace_back(syntax.name);
  }
  throw TagError(fmt::format("unknown action '{}'{}", excerpt(name), suggestion(excerpt(name), names)));
}

uint64_t parse_timeout(std::string_view value) {
  uint32_t seconds = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), seconds);
  if (error == std::errc{} && end == value.end()) return seconds;
  throw TagError(fmt::format("/timeout takes whole seconds, as in /timeout=30, not '{}'", excerpt(value)));
}

void apply_action_option(std::string_view option, const ActionSyntax& syntax, Action& action) {
  const std::string name = excerpt(option.substr(0, option.find('=')));
  const std::vector<std::string> allowed = split_words(syntax.options);
  if (std::ranges::find(allowed, name) == allowed.end()) {
    throw TagError(fmt::format("{} has no option '/{}'{}", syntax.name, name, suggestion(name, allowed)));
  }
  if (name == "fail" && option != name) throw TagError("/fail takes no value");
  if (name == "fail") action.expects_failure = true;
  if (name == "timeout") {
    action.timeout_seconds = parse_timeout(option.substr(std::min(name.size() + 1, option.size())));
  }
  if (name == "othervm" || name == "native" || name == "manual") action.keywords.insert(name);
  if (name == "bootclasspath") action.keywords.insert("othervm");
}

}  // namespace

Action parse_action(const std::vector<std::string>& words, int line) {
  if (words.empty()) throw TagError("@run needs an action, such as main, stress or shell");
  const std::vector<std::string_view> parts = split(words.front(), '/');
  const ActionSyntax& syntax = find_action_syntax(parts.front());
  Action action{.type = syntax.type, .text = join(words), .line = line};
  if (syntax.is_keyword) action.keywords.emplace(syntax.name);
  for (size_t index = 1; index < parts.size(); ++index) apply_action_option(parts[index], syntax, action);

  auto word = words.begin() + 1;
  if (syntax.type == ActionType::kMain || syntax.type == ActionType::kDriver) {
    while (word != words.end() && word->starts_with('-')) action.flags.push_back(*word++);
  }
  action.words.assign(word, words.end());
  if (action.words.empty() && !syntax.operand.empty()) {
    throw TagError(fmt::format("{} needs {}", syntax.name, syntax.operand));
  }
  if (syntax.type == ActionType::kMain && !action.flags.empty() && !action.keywords.contains("othervm")) {
    throw TagError(fmt::format("flags such as {} need main/othervm", excerpt(action.flags.front())));
  }
  return action;
}

}  // namespace heapstress::suites
