#pragma once

#include <memory>
#include <string>
#include <vector>

#include "harness/model/catalogue.hpp"
#include "harness/run/checker.hpp"
#include "harness/run/stressor.hpp"

// The worker's stressors and checkers. Ours register when it starts, and others when --load opens them.
namespace heapstress {

enum class Catalog { kStressors, kBenchmarks };

// A constant of this type adds a workload.
struct Registration {
  explicit Registration(Stressor stressor, Catalog catalog = Catalog::kStressors);
};

struct CheckerKind {
  std::string name;
  std::string summary;
  std::vector<std::string> needs;          // capabilities, or "A|B"; without them it stays out of a run
  std::vector<std::string> finding_kinds;  // those of its own, which heapstress does not know
  // Null to stay out of this run. `facts` outlives the checker.
  std::unique_ptr<Checker> (*make)(const RunFacts& facts, const FindingSink& sink) = nullptr;
};

// A constant of this type adds a checker to every case on a collector.
struct CheckerRegistration {
  explicit CheckerRegistration(CheckerKind kind);
};

// Opens a library that was built against this release's headers. Throws a FileError that says why it cannot.
void* load_library(const std::string& path);
// The same for --load: the library must register something, and take no name that is in use.
void load_extension(const std::string& path);

// Throws a UsageError with the nearest valid name.
const Stressor& find_in(Catalog catalog, const std::string& name);
const std::vector<CheckerKind>& registered_checkers();
Catalogue registered_catalogue();

}  // namespace heapstress
