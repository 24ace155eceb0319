#include "harness/worker/registry.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/text.hpp"
#include "heapstress/release.hpp"

namespace heapstress {
namespace {

struct Registry {
  std::map<std::string, Stressor> workloads[2];  // by Catalog
  std::vector<CheckerKind> checkers;
  Catalogue catalogue;

  // Registrations are constructors of a library's constants, and so cannot throw.
  std::string loading;
  size_t entries = 0;
  std::string refusal;
};

// Never destroyed: the threads of a failed run still use it at exit.
Registry& registry() {
  static auto* const kRegistry = new Registry;
  return *kRegistry;
}

bool admit(const char* sort, const std::string& name, bool is_taken, bool has_function) {
  const bool is_plain =
      !name.empty() && name[0] != '-' &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") ==
          std::string::npos;
  const char* fault = !is_plain       ? "needs a name of letters, digits, '-' and '_'"
                      : is_taken      ? "has a name that is taken"
                      : !has_function ? "has no function to run"
                                      : nullptr;
  if (fault != nullptr) registry().refusal = fmt::format("its {} '{}' {}", sort, name, fault);
  ++registry().entries;
  return fault == nullptr;
}

// Read from the file, as the constructors of another release's library may crash.
void refuse_other_release(const std::string& path) {
  constexpr std::string_view kOurs = heapstress_release;
  const std::string_view label = kOurs.substr(0, kOurs.find('=') + 1);
  const std::string contents = read_file(path);
  const size_t mark = contents.find(label);
  if (mark == std::string::npos) {
    throw FileError(fmt::format("cannot load {}: it was not built against the headers of heapstress {}", path,
                                kOurs.substr(label.size())));
  }
  const std::string_view theirs = contents.c_str() + mark;
  if (theirs == kOurs) return;
  throw FileError(
      fmt::format("cannot load {}: it was built for heapstress {}, and this is {}; build it again", path,
                  excerpt(theirs.substr(label.size())), kOurs.substr(label.size())));
}

}  // namespace

Registration::Registration(Stressor stressor, Catalog catalog) {
  Registry& all = registry();
  auto& workloads = all.workloads[static_cast<size_t>(catalog)];
  if (!admit("stressor", stressor.name, workloads.contains(stressor.name), stressor.run != nullptr)) return;
  (catalog == Catalog::kStressors ? all.catalogue.stressors : all.catalogue.benchmarks)
      .push_back({stressor.name, stressor.summary, stressor.needs, stressor.options, stressor.threads,
                  stressor.heap_bytes, stressor.requirement, all.loading});
  workloads.emplace(std::string(stressor.name), std::move(stressor));
}

CheckerRegistration::CheckerRegistration(CheckerKind kind) {
  Registry& all = registry();
  const bool is_taken = std::ranges::count(all.checkers, kind.name, &CheckerKind::name) != 0;
  if (!admit("checker", kind.name, is_taken, kind.make != nullptr)) return;
  all.catalogue.checkers.push_back({kind.name, kind.summary, kind.needs, kind.finding_kinds, all.loading});
  all.checkers.push_back(std::move(kind));
}

void* load_library(const std::string& path) {
  refuse_other_release(path);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw FileError(fmt::format("cannot load {}: {}", path, dlerror()));
  return library;
}

void load_extension(const std::string& path) {
  // A library of malloc workloads is for the malloc worker, and serves in any release.
  if (read_file(path).find("heapstress_malloc_api_version") != std::string::npos) return;
  Registry& all = registry();
  all.loading = path;
  const size_t entries_before = all.entries;
  load_library(path);
  if (all.entries == entries_before) all.refusal = "it registers no stressor and no checker";
  if (!all.refusal.empty()) throw FileError(fmt::format("cannot load {}: {}", path, all.refusal));
}

const Stressor& find_in(Catalog catalog, const std::string& name) {
  const auto& workloads = registry().workloads[static_cast<size_t>(catalog)];
  if (const auto found = workloads.find(name); found != workloads.end()) return found->second;

  throw UsageError(fmt::format("unknown {} '{}'{}", catalog == Catalog::kStressors ? "stressor" : "benchmark",
                               name, suggestion(name, keys_of(workloads))));
}

const std::vector<CheckerKind>& registered_checkers() { return registry().checkers; }

Catalogue registered_catalogue() {
  Catalogue catalogue = registry().catalogue;
  std::ranges::sort(catalogue.stressors, {}, &StressorInfo::name);
  std::ranges::sort(catalogue.benchmarks, {}, &StressorInfo::name);
  return catalogue;
}

}  // namespace heapstress
