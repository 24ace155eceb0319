#pragma once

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
// Sixteen hex digits that are the same on every machine and in every release.
std::string digest_of(std::string_view bytes);

// Bytes that are not UTF-8 become U+FFFD.
std::string valid_utf8(const std::string& bytes);
// One line of valid text that a POSIX shell splits into the same words, whatever bytes they hold.
std::string shell_words(const Arguments& words);

// "; did you mean 'NAME'?" for the valid name nearest to a mistyped one, or "" if none is close.
std::string suggestion(std::string_view typed, const Arguments& valid_names);

}  // namespace heapstress
