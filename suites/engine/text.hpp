#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "harness/base/files.hpp"
#include "harness/base/text.hpp"
#include "harness/base/units.hpp"

namespace heapstress::suites {

constexpr uint64_t kMaxSuiteFileBytes = 64 * kMiB;

// Things that look like mistakes and stop nothing, one line each.
using Warnings = std::vector<std::string>;

// A fault in one tag or expression. Whoever catches it knows the file and line.
struct TagError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Without a byte-order mark, and with every line ending in "\n".
std::string normalize_text(std::string_view text);
// The normalized contents, with plain spaces for the no-break ones of text pasted from a web page. Throws a
// FileError for a file that is unreadable, too large or not text.
std::string read_text(const std::filesystem::path& file);

// In lower case, so that "x.TEST" is a test too.
inline std::string extension_of(const std::filesystem::path& file) {
  return lower_case(file.extension().native());
}

// As split_words, with the escapes of Java properties: "\ " is a space within a word.
std::vector<std::string> split_escaped_words(std::string_view text);

struct Property {
  std::string name;
  std::vector<std::string> words;
  int line = 0;
};

// Reads the syntax of Java properties, which TEST.ROOT, TEST.properties and group files share.
std::vector<Property> parse_properties(std::string_view text);

}  // namespace heapstress::suites
