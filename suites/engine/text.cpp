#include "suites/engine/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <charconv>
#include <tao/pegtl/contrib/unescape.hpp>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"

namespace heapstress::suites {
namespace {

constexpr std::string_view kBlanks = " \t\n\f\v\r";

bool is_blank(char letter) { return kBlanks.find(letter) != std::string_view::npos; }

// Appends what follows a backslash, and returns how many characters that took.
size_t append_escaped(std::string_view escaped, std::string& word) {
  constexpr size_t kUnicodeLength = 5;
  if (escaped.front() == 'u' && escaped.size() >= kUnicodeLength) {
    unsigned code_point = 0;
    const char* end = escaped.data() + kUnicodeLength;
    if (std::from_chars(escaped.data() + 1, end, code_point, 16).ptr == end &&
        tao::pegtl::unescape::utf8_append_utf32(word, code_point)) {
      return kUnicodeLength;
    }
  }
  word += escaped.front();
  return 1;
}

bool continues_on_next_line(std::string_view line) {
  const size_t backslashes = line.size() - (line.find_last_not_of('\\') + 1);
  return backslashes % 2 == 1;
}

Property parse_property(std::string_view entry, int line) {
  const size_t name_end = std::min(entry.find_first_of("=: \t"), entry.size());
  std::string_view value = trim(entry.substr(name_end));
  if (value.starts_with('=') || value.starts_with(':')) value.remove_prefix(1);
  return {std::string(entry.substr(0, name_end)), split_escaped_words(value), line};
}

}  // namespace

std::vector<std::string> split_escaped_words(std::string_view text) {
  std::vector<std::string> words;
  for (size_t at = text.find_first_not_of(kBlanks); at < text.size();
       at = text.find_first_not_of(kBlanks, at)) {
    std::string& word = words.emplace_back();
    while (at < text.size() && !is_blank(text[at])) {
      const char letter = text[at++];
      if (letter == '\\' && at < text.size()) {
        at += append_escaped(text.substr(at), word);
      } else {
        word += letter;
      }
    }
  }
  return words;
}

std::string normalize_text(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::string lines = boost::replace_all_copy(std::string(text), "\r\n", "\n");
  std::ranges::replace(lines, '\r', '\n');
  return lines;
}

std::string read_text(const std::filesystem::path& file) {
  std::error_code unknown_size;
  if (const uint64_t bytes = std::filesystem::file_size(file, unknown_size);
      !unknown_size && bytes > kMaxSuiteFileBytes) {
    throw FileError(
        fmt::format("{}: larger than the limit of {}", file.string(), format_bytes(kMaxSuiteFileBytes)));
  }
  const std::string contents = read_file(file);
  if (contents.substr(0, contents.find('\n')).find('\0') != std::string::npos) {
    throw FileError(fmt::format("{}:1: not UTF-8 text, as it holds a NUL byte", file.string()));
  }
  return boost::replace_all_copy(normalize_text(contents), "\u00A0", " ");
}

std::vector<Property> parse_properties(std::string_view text) {
  std::vector<Property> properties;
  const std::vector<std::string_view> lines = split(text, '\n');
  for (size_t index = 0; index < lines.size(); ++index) {
    std::string_view line = trim(lines[index]);
    if (line.empty() || line.starts_with('#') || line.starts_with('!')) continue;
    const int first_line = static_cast<int>(index) + 1;
    std::string entry;
    while (continues_on_next_line(line)) {
      entry.append(line.substr(0, line.size() - 1));
      line = ++index < lines.size() ? trim(lines[index]) : "";
    }
    properties.push_back(parse_property(entry.append(line), first_line));
  }
  return properties;
}

}  // namespace heapstress::suites
