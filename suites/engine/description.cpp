// From the tags that comments.cpp finds in a file to test descriptions and their actions.

#include "suites/engine/description.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "harness/base/errors.hpp"
#include "harness/base/text.hpp"
#include "suites/engine/platform.hpp"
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
  const auto* found = std::ranges::find(kActionSyntaxes, name, &ActionSyntax::name);
  if (found != std::end(kActionSyntaxes)) return *found;
  const Arguments names = names_from(kActionSyntaxes, &ActionSyntax::name);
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

// Reads the words after @run, as "main/othervm/timeout=30", "-Xmx32m", "Name". Throws TagError.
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

// Turns the tags of one comment into a description. A faulty tag does not stop the others from being read,
// so that keywords and requirements still select a broken test as they would a sound one.
class TagReader {
 public:
  TagReader(TestDescription& test, Warnings& warnings) : test_(test), warnings_(warnings) {}

  void read(const TagComment& comment) {
    if (comment.form == TagComment::Form::kUnclosedBlock)
      test_.set_error(test_.line, "the comment has no '*/'");
    for (const Tag& tag : comment.tags) guarded(tag.line, [&] { read_tag(tag); });
    if (test_.actions.empty()) guarded(test_.line, [&] { add_default_action(); });
    if (!test_.actions.empty() && test_.actions.back().type == ActionType::kBuild) {
      test_.set_error(test_.actions.back().line, "no action follows @build");
    }
    test_.keywords.insert(keys_.begin(), keys_.end());
  }

 private:
  void guarded(int line, const std::function<void()>& step) {
    try {
      step();
    } catch (const TagError& fault) {
      test_.set_error(line, fault.what());
    }
  }

  void read_tag(const Tag& tag) {
    static const std::vector<std::string> known = split_words(
        "test bug summary author comment key requires modules library enablePreview run build compile clean "
        "ignore");
    // Abbreviated actions take options as @run does: "@compile/fail".
    const std::string name = excerpt(tag.name.substr(0, tag.name.find('/')));
    if (name == "build" || name == "compile" || name == "clean" || name == "ignore") {
      std::vector<std::string> words = tag.words;
      words.insert(words.begin(), tag.name);
      return add_action(words, tag.line);
    }
    if (std::ranges::find(known, tag.name) == known.end()) {
      throw TagError(
          fmt::format("unknown tag @{}{}", excerpt(tag.name), suggestion(lower_case(name), known)));
    }
    if (name == "run") return add_action(tag.words, tag.line);
    if (name == "summary") test_.summary = join(tag.words);
    if (name == "bug") read_bugs(required_words(tag));
    if (name == "key") read_keys(required_words(tag), tag.line);
    if (name == "requires") read_requirement(join(required_words(tag)), tag.line);
    if (name == "modules") required_words(tag);
    if (name == "library") read_libraries(required_words(tag));
  }

  static const std::vector<std::string>& required_words(const Tag& tag) {
    if (tag.words.empty()) throw TagError(fmt::format("@{} needs a value", tag.name));
    return tag.words;
  }

  void read_bugs(const std::vector<std::string>& bugs) {
    static const RE2 bug_id("([A-Z]+-)?[0-9]{7}|14[0-9]{6}");
    for (const std::string& bug : bugs) {
      if (test_.settings->checks_bug_ids && !RE2::FullMatch(bug, bug_id)) {
        throw TagError(fmt::format(
            "bug id '{}' is not seven digits; checkBugId=false in TEST.ROOT allows any", excerpt(bug)));
      }
      test_.keywords.insert("bug" + bug);
    }
  }

  void read_keys(const std::vector<std::string>& keys, int line) {
    if (!keys_.empty()) {
      warnings_.push_back(
          fmt::format("{}:{}: this @key replaces the earlier one", test_.file.string(), line));
    }
    keys_ = keys;
    const std::set<std::string>& declared = test_.settings->keys;
    for (const std::string& key : keys) {
      if (key.find(',') != std::string::npos) throw TagError("keys are separated by spaces, not commas");
      if (test_.settings->checks_keys && !declared.contains(keyword_form(key))) {
        throw TagError(fmt::format("key '{}' is not among the keys of TEST.ROOT{}", excerpt(key),
                                   suggestion(excerpt(key), {declared.begin(), declared.end()})));
      }
    }
  }

  void read_requirement(const std::string& source, int line) {
    Expression expression = Expression::parse_requirement(source);
    for (const std::string& name : expression.names()) {
      if (!Platform::defines(name) && !test_.settings->requirement_names.contains(name)) {
        throw TagError(fmt::format("unknown name '{}' in @requires{}", excerpt(name),
                                   suggestion(excerpt(name), Platform::names())));
      }
    }
    test_.requirements.push_back({std::move(expression), line});
  }

  void read_libraries(const std::vector<std::string>& libraries) {
    if (!test_.actions.empty()) throw TagError("@library must come before the first action");
    test_.libraries.insert(test_.libraries.end(), libraries.begin(), libraries.end());
  }

  void add_action(const std::vector<std::string>& words, int line) {
    const Action& action = test_.actions.emplace_back(parse_action(words, line));
    test_.keywords.insert(action.keywords.begin(), action.keywords.end());
  }

  void add_default_action() {
    const std::filesystem::path& file = test_.file;
    if (extension_of(file) == ".test") throw TagError("no action; add one such as '@run stress eden-fill'");
    if (extension_of(file) == ".sh") return add_action({"shell", file.filename()}, test_.line);
    add_action({"main", file.stem()}, test_.line);
  }

  TestDescription& test_;
  Warnings& warnings_;
  std::vector<std::string> keys_;
};

std::string variant_of(const Tag& test_tag, size_t position) {
  static const RE2 id_word("id=([A-Za-z0-9_-]+).*");
  std::string variant;
  if (!test_tag.words.empty() && RE2::FullMatch(test_tag.words.front(), id_word, &variant)) return variant;
  return fmt::format("id{}", position);
}

void give_ids(std::vector<TestDescription>& tests, Warnings& warnings) {
  std::set<std::string> taken;
  std::map<std::string, size_t> repeats;
  for (TestDescription& test : tests) {
    const std::string wanted = test.variant;
    while (!taken.insert(test.variant).second)
      test.variant = fmt::format("{}__{}", wanted, ++repeats[wanted]);
    if (test.variant != wanted) {
      warnings.push_back(fmt::format("{}:{}: id '{}' is taken, so this test is '{}'", test.file.string(),
                                     test.line, wanted, test.variant));
    }
    if (tests.size() > 1) test.id += "#" + test.variant;
  }
}

// jtreg passes over these in silence, and a test that never runs never fails.
void warn_of_lookalike(const std::filesystem::path& file, const TagComment& comment, Warnings& warnings) {
  const auto warn = [&](const Tag& tag, std::string_view cause) {
    warnings.push_back(fmt::format("{}:{}: not part of a test, as {}", file.string(), tag.line, cause));
  };
  const Tag& first = comment.tags.front();
  if (comment.form == TagComment::Form::kRemark) {
    if (first.name == "test")
      warn(first, extension_of(file) == ".test" ? "it is commented out" : "@test must be in a /* */ comment");
    return;
  }
  const auto telling = std::ranges::find_if(comment.tags, [](const Tag& tag) {
    return lower_case(tag.name) == "test" || tag.name == "run" || tag.name == "requires";
  });
  if (telling != comment.tags.end()) warn(*telling, "the first tag of its comment is not @test");
}

TestDescription blank_description(const std::filesystem::path& file, int line,
                                  const std::shared_ptr<const FolderSettings>& settings) {
  return {.id = file.lexically_relative(settings->root), .file = file, .line = line, .settings = settings};
}

bool is_framework_class(const std::filesystem::path& file, const FolderSettings& settings) {
  return extension_of(file) == ".java" && file.filename() != "module-info.java" &&
         std::ranges::any_of(settings.framework_folders,
                             [&](const std::filesystem::path& folder) { return is_within(file, folder); });
}

}  // namespace

bool TestDescription::is_java() const {
  const std::string extension = extension_of(file);
  return extension == ".java" || extension == ".jasm" || extension == ".jcod" || extension == ".html";
}

bool TestDescription::is_exclusive() const {
  return std::ranges::any_of(settings->exclusive_folders,
                             [&](const std::filesystem::path& folder) { return is_within(file, folder); });
}

std::string TestDescription::target() const {
  return id.ends_with("#" + variant) ? file.string() + "#" + variant : file.string();
}

void TestDescription::set_error(int at_line, std::string_view cause) {
  if (error.empty()) error = fmt::format("{}:{}: {}", file.string(), at_line, cause);
}

std::string keyword_form(std::string_view keyword) {
  std::string form = lower_case(keyword);
  std::ranges::replace(form, '-', '_');
  return form;
}

std::vector<TestDescription> parse_descriptions(const std::filesystem::path& file, std::string_view text,
                                                const std::shared_ptr<const FolderSettings>& settings,
                                                Warnings& warnings) {
  std::vector<TestDescription> tests;
  for (const TagComment& comment : find_tag_comments(file, text)) {
    const Tag& first = comment.tags.front();
    if (first.name != "test" || comment.form == TagComment::Form::kRemark) {
      warn_of_lookalike(file, comment, warnings);
      continue;
    }
    TestDescription& test = tests.emplace_back(blank_description(file, first.line, settings));
    test.variant = variant_of(first, tests.size() - 1);
    TagReader(test, warnings).read(comment);
  }
  if (tests.empty() && extension_of(file) == ".test") {
    tests.emplace_back(blank_description(file, 1, settings)).set_error(1, "the first tag must be @test");
  }
  if (tests.empty() && is_framework_class(file, *settings))
    tests.push_back(blank_description(file, 1, settings));
  give_ids(tests, warnings);
  return tests;
}

std::vector<TestDescription> read_descriptions(const std::filesystem::path& file,
                                               const std::shared_ptr<const FolderSettings>& settings,
                                               Warnings& warnings) {
  try {
    return parse_descriptions(file, read_text(file), settings, warnings);
  } catch (const FileError& fault) {
    if (extension_of(file) == ".html") return {};  // few pages are tests, and a report may be huge
    TestDescription unreadable = blank_description(file, 1, settings);
    unreadable.error = fault.what();
    return {unreadable};
  }
}

}  // namespace heapstress::suites
