#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include "harness/base/text.hpp"
#include "reports/html/html_report.hpp"

namespace heapstress::html {
namespace {

// The last place up to `place` at which a character starts.
size_t character_start(std::string_view text, size_t place) {
  constexpr int kMostContinuationBytes = 3;
  for (int step = 0; step < kMostContinuationBytes && place > 0 && (text[place] & 0xC0) == 0x80; ++step)
    --place;
  return place;
}

std::string without_middle(std::string_view text, size_t most_bytes) {
  if (text.size() <= most_bytes) return std::string(text);
  return std::string(text.substr(0, character_start(text, most_bytes / 2)))
      .append(" … ")
      .append(text.substr(character_start(text, text.size() - most_bytes / 2)));
}

}  // namespace

std::string readable(std::string_view bytes, size_t most_bytes) {
  std::string text;
  for (const char letter : boost::replace_all_copy(without_middle(bytes, most_bytes), "\r\n", "\n")) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < ' ' && letter != '\n' && letter != '\t') {
      text += {'\xE2', '\x90', static_cast<char>(0x80 + code)};  // its Control Picture, from U+2400
    } else if (letter == '\x7F') {
      text += "␡";
    } else {
      text += letter;
    }
  }
  return valid_utf8(text);
}

std::string readable_start(std::string_view bytes, size_t most_bytes) {
  const std::string_view line = bytes.substr(0, bytes.find_first_of("\r\n"));
  if (line.size() <= most_bytes) return readable(line, most_bytes);
  return readable(line.substr(0, character_start(line, most_bytes)), most_bytes) + "…";
}

std::string script_json(const Json& json) { return boost::replace_all_copy(json_text(json), "<", "\\u003c"); }

Room& Room::widen(size_t bytes) {
  bytes_left_ += bytes;
  return *this;
}

bool Room::take(const Json& json) {
  constexpr size_t kKeyBytes = 12;  // and punctuation
  const size_t bytes = script_json(json).size() + kKeyBytes;
  if (bytes > bytes_left_) return false;
  bytes_left_ -= bytes;
  return true;
}

}  // namespace heapstress::html
