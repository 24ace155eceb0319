#include "suites/engine/description.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "suites/engine/text.hpp"

namespace heapstress::suites {

bool TestDescription::is_java() const {
  const std::string extension = file.extension();
  return extension == ".java" || extension == ".jasm" || extension == ".jcod" || extension == ".html";
}

bool TestDescription::is_exclusive() const {
  return std::ranges::any_of(settings->exclusive_folders,
                             [&](const std::filesystem::path& folder) { return is_within(file, folder); });
}

std::string TestDescription::target() const {
  return id.ends_with("#" + variant) ? file.string() + "#" + variant : file.string();
}

void TestDescription::set_error(int at_line, std::string_view cause) {
  if (error.empty()) error = fmt::format("{}:{}: {}", file.string(), at_line, cause);
}

std::string keyword_form(std::string_view keyword) {
  std::string form = lower_case(keyword);
  std::ranges::replace(form, '-', '_');
  return form;
}

}  // namespace heapstress::suites
