#include "suites/runner/spellings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "harness/base/units.hpp"

namespace heapstress {
namespace {

enum class Takes { kNothing, kValue, kAttachedValue };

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
    {"-e", "--env"},
    {"-dir", "--dir"},
    {"-w -workdir", "--out"},
    {"-listtests", "--list", Takes::kNothing},
    {"-automatic", "--keywords !manual", Takes::kNothing},
    {"-manual", "--keywords manual", Takes::kNothing},
    {"-retain", "--retain", Takes::kAttachedValue},
    {"-r -reportdir -jdk -testjdk -compilejdk -nativepath", ""},
    {"-v -v1 -va -vp -vf -ve -vt -verbose -xml -agentvm -othervm -nr -noreport -ea -esa", "",
     Takes::kAttachedValue},
};

constexpr Spelling kStressSpellings[] = {
    {"-stresstime", "--time"},
    {"-iterations", "--iterations"},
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
      return std::ranges::count(suites::split(candidate.theirs, ' '), suites::lower_case(name)) > 0;
    });
    if (spelling == std::end(spellings)) {
      translated.push_back(*word);
      continue;
    }
    Arguments ours = suites::split_words(spelling->ours);
    std::string value = mark == std::string::npos ? "" : word->substr(mark + 1);
    if (spelling->takes == Takes::kValue) {
      if (mark == std::string::npos && word + 1 != arguments.end()) value = *++word;
      if (value.empty()) throw UsageError(fmt::format("{} needs a value", name));
      if (!ours.empty()) ours.back() += "=" + value;
    }
    translated.insert(translated.end(), ours.begin(), ours.end());
  }
  return translated;
}

// Words of a file of arguments: quotes hold spaces, and '#' at the start of a word begins a comment.
Arguments read_argument_file(const std::string& file) {
  Arguments words;
  const std::string text = suites::read_text(file);
  for (const std::string_view line : suites::split(text, '\n')) {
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
  return translate_options(expanded, kJtregSpellings);
}

Arguments translate_stress_options(const Arguments& arguments) {
  return translate_options(arguments, kStressSpellings);
}

void add_factor_option(OptionParser& parser, const std::string& name, double& factor,
                       const std::string& help) {
  constexpr double kLargestFactor = 1e6;
  const auto store = [&factor, name](const std::string& value) {
    const char* end = value.data() + value.size();
    const auto [stop, error] = std::from_chars(value.data(), end, factor);
    if (error == std::errc{} && stop == end && factor > 0 && factor <= kLargestFactor) return;
    throw UsageError(fmt::format("--{}: '{}' is not a factor above 0, such as 4 or 0.5", name, value));
  };
  parser.add_value(name, "F", store, help);
}

void add_stress_options(OptionParser& parser, StressScale& scale) {
  parser.add_count("threads,t", scale.threads, "threads of each stressor and threaded test", 1, kMaxThreads);
  const auto store_time = [&scale](const std::string& value) {
    scale.seconds = parse_duration_seconds(value, "--time");
  };
  parser.add_value("time", "TIME", store_time, "how long each main loop may run (-stressTime)");
  parser.add_count("iterations", scale.iterations, "rounds of each main loop (-iterations)");
  add_factor_option(parser, "threads-factor", scale.threads_factor,
                    "multiplies threads (-stressThreadsFactor)");
  add_factor_option(parser, "iterations-factor", scale.iterations_factor,
                    "multiplies rounds (-stressIterationsFactor)");
}

StressScale take_stress_options(Arguments& arguments) {
  StressScale scale;
  OptionParser parser;
  add_stress_options(parser, scale);
  const Arguments translated = translate_stress_options(arguments);
  Arguments taken;
  arguments.clear();
  for (auto word = translated.begin(); word != translated.end(); ++word) {
    const std::string name = word->substr(0, word->find('='));
    const bool is_ours = *word == "-t" || (name.starts_with("--") && parser.has(name.substr(2)));
    (is_ours ? taken : arguments).push_back(*word);
    if (is_ours && *word == name && word + 1 != translated.end()) taken.push_back(*++word);
  }
  parser.parse(taken);
  return scale;
}

}  // namespace heapstress
