#include "harness/trace/frames.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string_view>

namespace heapstress {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

int nesting_change(char letter) {
  if (letter == '<' || letter == '(' || letter == '{' || letter == '[') return 1;
  if (letter == '>' || letter == ')' || letter == '}' || letter == ']') return -1;
  return 0;
}

// The last place where `separator` stands outside all brackets. An operator's own name ends the search.
size_t find_last_outside_brackets(std::string_view text, std::string_view separator) {
  size_t found = kNowhere;
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = text.substr(i);
    if (depth == 0 && rest.starts_with(separator)) found = i;
    if (depth == 0 && (rest.starts_with("operator ") || rest.starts_with("operator<"))) break;
    depth = std::max(0, depth + nesting_change(text[i]));
  }
  return found;
}

// Drops template arguments, and spells every scope with a dot.
std::string comparable_name(std::string_view function) {
  std::string name;
  int depth = 0;
  for (size_t i = 0; i < function.size(); ++i) {
    if (function[i] == '<') ++depth;
    if (depth == 0) {
      const bool is_scope = function.substr(i).starts_with("::");
      name += is_scope ? '.' : function[i];
      i += is_scope ? 1 : 0;
    }
    if (function[i] == '>' && depth > 0) --depth;
  }
  return name;
}

std::string_view without_parameters(std::string_view name) {
  int depth = 0;
  for (size_t index = name.rfind(')'); index != std::string_view::npos; --index) {
    depth += (name[index] == ')') - (name[index] == '(');
    if (depth == 0) return name.substr(0, index);
  }
  return name;
}

// Only templates have one, and a space outside all brackets ends it.
std::string_view without_return_type(std::string_view name) {
  int depth = 0;
  size_t start = 0;
  for (size_t index = 0; index < name.size(); ++index) {
    const std::string_view rest = name.substr(index);
    if (depth == 0 && (rest.starts_with("operator") || rest.starts_with(" const::"))) break;
    depth += (rest[0] == '<' || rest[0] == '(') - (rest[0] == '>' || rest[0] == ')');
    if (depth == 0 && rest[0] == ' ') start = index + 1;
  }
  return name.substr(start);
}

}  // namespace

FunctionName split_function_name(std::string_view function) {
  for (const std::string_view separator : {"::", "."}) {
    const size_t at = find_last_outside_brackets(function, separator);
    if (at != kNowhere) return {function.substr(0, at), function.substr(at + separator.size())};
  }
  return {{}, function};
}

bool frame_matches(const Frame& frame, std::string_view expected) {
  return ("." + comparable_name(frame.function)).ends_with("." + comparable_name(expected));
}

bool stack_matches(const Stack& stack, const std::vector<std::string>& expected, FrameGaps gaps) {
  if (expected.empty()) return true;
  if (gaps == FrameGaps::kForbidden) {
    return std::search(stack.begin(), stack.end(), expected.begin(), expected.end(), frame_matches) !=
           stack.end();
  }
  auto next = expected.begin();
  for (const Frame& frame : stack) {
    if (frame_matches(frame, *next) && ++next == expected.end()) return true;
  }
  return false;
}

std::string function_name(const char* symbol) {
  const std::string_view whole = symbol;
  std::string bare(whole.substr(0, whole.find('.')));  // ".cold", ".isra.0"
  if (!bare.starts_with("_Z")) return bare;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(bare.c_str(), nullptr, nullptr, nullptr), std::free);
  return demangled ? std::string(without_return_type(without_parameters(demangled.get()))) : bare;
}

}  // namespace heapstress
