#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace heapstress {

using Arguments = std::vector<std::string>;

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);  // keeps empty parts
Arguments split_words(std::string_view text);
std::string join(const Arguments& words, std::string_view separator = " ");
// The start of a long text, for a message.
std::string excerpt(std::string_view text);
// As much of the end of a program's output as a result holds.
std::string end_of_output(const std::string& output);
// The same on every machine and in every release, unlike std::hash.
uint64_t stable_hash(std::string_view bytes);
std::string digest_of(std::string_view bytes);              // that hash as sixteen hex digits
std::string environment_variable(const std::string& name);  // "" if it is not set

// What `name_of_item`, a member or a function, gives for each item.
Arguments names_from(const auto& items, const auto& name_of_item) {
  Arguments names;
  names.reserve(std::size(items));
  for (const auto& item : items) names.emplace_back(std::invoke(name_of_item, item));
  return names;
}
Arguments keys_of(const auto& map) {
  return names_from(map, [](const auto& entry) { return entry.first; });
}

// Bytes that are not UTF-8 become U+FFFD.
std::string valid_utf8(const std::string& bytes);
// One line of valid text that a POSIX shell splits into the same words, whatever bytes they hold.
std::string shell_words(const Arguments& words);

// "; did you mean 'NAME'?" for the valid name nearest to a mistyped one, or "" if none is close.
std::string suggestion(std::string_view typed, const Arguments& valid_names);

}  // namespace heapstress
