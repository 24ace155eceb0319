#include "harness/base/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <numeric>
#include <utility>

#include "harness/base/random.hpp"

namespace heapstress {
namespace {

std::string shell_word(const std::string& word) {
  if (!word.empty() && boost::all(word, boost::is_alnum() || boost::is_any_of("_-+=:,./@%"))) return word;
  const bool is_text = valid_utf8(word) == word;
  std::string quoted = "'";
  for (const unsigned char byte : word) {
    if (byte == '\'') {
      quoted += R"('\'')";
    } else if (byte >= 0x80 && !is_text) {
      quoted += fmt::format(R"sh('"$(printf '\{:o}')"')sh", byte);
    } else {
      quoted += static_cast<char>(byte);
    }
  }
  return quoted + "'";
}

size_t edit_distance_ignoring_case(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column < row.size(); ++column) {
      const bool same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(to[column - 1]));
      const size_t best = std::min({diagonal + (same ? 0 : 1), row[column] + 1, row[column - 1] + 1});
      diagonal = std::exchange(row[column], best);
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) { return boost::trim_copy(text); }

std::string lower_case(std::string_view text) { return boost::to_lower_copy(std::string(text)); }

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  return boost::split(parts, text, [separator](char letter) { return letter == separator; });
}

Arguments split_words(std::string_view text) {
  Arguments words;
  boost::split(words, text, boost::is_space(), boost::token_compress_on);
  std::erase(words, "");
  return words;
}

std::string join(const Arguments& words, std::string_view separator) {
  return fmt::to_string(fmt::join(words, separator));
}

std::string excerpt(std::string_view text) {
  constexpr size_t kLongest = 160;
  return text.size() <= kLongest ? std::string(text) : std::string(text.substr(0, kLongest)) + "...";
}

std::string end_of_output(const std::string& output) {
  constexpr size_t kKeptBytes = 4096;
  return output.substr(output.size() - std::min(output.size(), kKeptBytes));
}

uint64_t stable_hash(std::string_view bytes) {
  uint64_t hash = 0;
  for (const unsigned char byte : bytes) hash = derive_seed(hash, byte);
  return hash;
}

std::string digest_of(std::string_view bytes) { return fmt::format("{:016x}", stable_hash(bytes)); }

std::string environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

std::string valid_utf8(const std::string& bytes) {
  namespace utf = boost::locale::utf;
  std::string text;
  for (auto next = bytes.begin(); next != bytes.end();) {
    const auto start = next;
    if (utf::is_valid_codepoint(utf::utf_traits<char>::decode(next, bytes.end()))) {
      text.append(start, next);
    } else {
      text += "\uFFFD";
      next = start + 1;
    }
  }
  return text;
}

std::string shell_words(const Arguments& words) {
  Arguments quoted(words.size());
  std::ranges::transform(words, quoted.begin(), shell_word);
  return join(quoted);
}

std::string suggestion(std::string_view typed, const std::vector<std::string>& valid_names) {
  const std::string* nearest = nullptr;
  size_t nearest_distance = std::max<size_t>(2, typed.size() / 3) + 1;
  for (const std::string& name : valid_names) {
    const bool abbreviates = typed.size() >= 3 && name.starts_with(typed);
    const size_t distance = std::min(edit_distance_ignoring_case(typed, name), abbreviates ? 2 : SIZE_MAX);
    if (distance < nearest_distance) {
      nearest = &name;
      nearest_distance = distance;
    }
  }
  return nearest != nullptr ? "; did you mean '" + *nearest + "'?" : "";
}

}  // namespace heapstress
