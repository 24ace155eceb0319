#pragma once

#include <string>
#include <vector>

#include "harness/run/stressor.hpp"

namespace heapstress {

enum class Catalog { kStressors, kBenchmarks };

// Sorted by name.
const std::vector<Stressor>& all_in(Catalog catalog);
// Throws a UsageError with the nearest valid name.
const Stressor& find_in(Catalog catalog, const std::string& name);

// A constant of this type adds a workload when the program starts.
struct Registration {
  explicit Registration(Stressor stressor, Catalog catalog = Catalog::kStressors);
};

}  // namespace heapstress
