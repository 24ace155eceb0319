#include "stressors/catalog.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "harness/base/errors.hpp"
#include "harness/base/suggestion.hpp"

namespace heapstress {
namespace {

std::vector<Stressor>& entries_of(Catalog catalog) {
  static std::vector<Stressor> entries[2];
  return entries[static_cast<size_t>(catalog)];
}

}  // namespace

const std::vector<Stressor>& all_in(Catalog catalog) { return entries_of(catalog); }

const Stressor& find_in(Catalog catalog, const std::string& name) {
  std::vector<std::string> names;
  for (const Stressor& stressor : all_in(catalog)) {
    if (stressor.name == name) return stressor;
    names.push_back(stressor.name);
  }
  throw UsageError(fmt::format("unknown {} '{}'{}", catalog == Catalog::kStressors ? "stressor" : "benchmark",
                               name, suggestion(name, names)));
}

Registration::Registration(Stressor stressor, Catalog catalog) {
  auto& entries = entries_of(catalog);
  const auto place = std::find_if(entries.begin(), entries.end(),
                                  [&](const Stressor& other) { return other.name > stressor.name; });
  entries.insert(place, std::move(stressor));
}

}  // namespace heapstress
