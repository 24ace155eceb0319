#include "harness/base/function_name.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string_view>

namespace heapstress {
namespace {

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

std::string function_name(const char* symbol) {
  const std::string_view whole = symbol;
  std::string bare(whole.substr(0, whole.find('.')));  // ".cold", ".isra.0"
  if (!bare.starts_with("_Z")) return bare;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(bare.c_str(), nullptr, nullptr, nullptr), std::free);
  return demangled ? std::string(without_return_type(without_parameters(demangled.get()))) : bare;
}

}  // namespace heapstress
