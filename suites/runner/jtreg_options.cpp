#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "harness/base/errors.hpp"
#include "suites/engine/text.hpp"
#include "suites/runner/test_runner.hpp"

namespace heapstress {
namespace {

enum class Takes {
  kNothing,
  kValue,
  kAttachedValue,
  kList,
  kPath,
  kValueOrZero
};  // zero leaves a number to the test

struct Spelling {
  std::string_view theirs;  // in lower case, as jtreg ignores case
  std::string_view ours;    // words; none for an option that means nothing here
  Takes takes = Takes::kValue;
};

constexpr Spelling kJtregSpellings[] = {
    {"-k -keywords", "--keywords"},
    {"-conc -concurrency", "--jobs"},
    {"-exclude", "--exclude"},
    {"-match", "--match"},
    {"-status", "--status"},
    {"-timeout -timeoutfactor", "--timeout-factor"},
    {"-vmoption -vmoptions -javaoption -javaoptions", "--vm-options"},
    {"-ignore", "--ignore"},
    {"-e", "--env", Takes::kList},
    {"-dir", "--dir"},
    {"-w -workdir", "--out"},
    {"-listtests", "--list", Takes::kNothing},
    {"-automatic", "--keywords !manual", Takes::kNothing},
    {"-manual", "--keywords manual", Takes::kNothing},
    {"-retain", "--retain", Takes::kAttachedValue},
    {"-jdk -testjdk", "--env=JAVA_HOME", Takes::kPath},
    {"-nativepath", "--env=TESTNATIVEPATH", Takes::kPath},
    {"-ea", "--vm-options=-ea", Takes::kNothing},
    {"-esa", "--vm-options=-esa", Takes::kNothing},
    {"-r -reportdir -compilejdk", ""},
    {"-v -v1 -va -vp -vf -ve -vt -verbose -xml -agentvm -othervm -nr -noreport", "", Takes::kAttachedValue},
};

constexpr Spelling kStressSpellings[] = {
    {"-stresstime", "--time", Takes::kValueOrZero},
    {"-iterations", "--iterations", Takes::kValueOrZero},
    {"-stressiterationsfactor", "--iterations-factor"},
    {"-stressthreadsfactor", "--threads-factor"},
};

// A value follows ':' or '=', or is the next argument.
template <size_t Count>
Arguments translate_options(const Arguments& arguments, const Spelling (&spellings)[Count]) {
  Arguments translated;
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    const size_t mark = word->find_first_of(":=");
    const std::string name = word->substr(0, mark);
    const auto spelling = std::ranges::find_if(spellings, [&](const Spelling& candidate) {
      return std::ranges::count(split(candidate.theirs, ' '), lower_case(name)) > 0;
    });
    if (spelling == std::end(spellings)) {
      translated.push_back(*word);
      continue;
    }
    const Arguments ours = split_words(spelling->ours);
    if (spelling->takes == Takes::kNothing || spelling->takes == Takes::kAttachedValue) {
      translated.insert(translated.end(), ours.begin(), ours.end());
      continue;
    }
    std::string value = mark == std::string::npos ? "" : word->substr(mark + 1);
    if (mark == std::string::npos && word + 1 != arguments.end()) value = *++word;
    if (value.empty()) throw UsageError(fmt::format("{} needs a value", name));
    if (spelling->takes == Takes::kPath) value = std::filesystem::absolute(value);
    if (ours.empty() || (spelling->takes == Takes::kValueOrZero && value == "0")) continue;
    for (const std::string_view part : split(value, spelling->takes == Takes::kList ? ',' : '\0')) {
      translated.push_back(fmt::format("{}={}", ours.front(), part));
    }
  }
  return translated;
}

// Words of a file of arguments: quotes hold spaces, and '#' at the start of a word begins a comment.
Arguments read_argument_file(const std::string& file) {
  Arguments words;
  const std::string text = suites::read_text(file);
  for (const std::string_view line : split(text, '\n')) {
    char quote = 0;
    bool in_word = false;
    for (const char letter : line) {
      if (!in_word && letter == '#') break;
      const bool was_in_word = std::exchange(in_word, quote != 0 || (letter != ' ' && letter != '\t'));
      if (!in_word) continue;
      if (!was_in_word) words.emplace_back();
      if (letter == quote || (quote == 0 && (letter == '"' || letter == '\''))) {
        quote = letter == quote ? '\0' : letter;
      } else {
        words.back() += letter;
      }
    }
  }
  return words;
}

}  // namespace

Arguments translate_jtreg_options(const Arguments& arguments) {
  Arguments expanded;
  for (const std::string& word : arguments) {
    const Arguments words = word.starts_with('@') ? read_argument_file(word.substr(1)) : Arguments{word};
    expanded.insert(expanded.end(), words.begin(), words.end());
  }
  return translate_stress_options(translate_options(expanded, kJtregSpellings));
}

Arguments translate_stress_options(const Arguments& arguments) {
  return translate_options(arguments, kStressSpellings);
}

}  // namespace heapstress
