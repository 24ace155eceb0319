#pragma once

#include <heapstress/tables.h>

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "harness/model/catalogue.hpp"

namespace heapstress {

// A plugin's optional tables; null where it has none.
struct PluginTables {
  const hs_weak_table* weak;
  const hs_ephemeron_table* ephemeron;
  const hs_finalizer_table* finalizer;
  const hs_pin_table* pin;
  const hs_creation_table* creation;
  const hs_kinds_table* kinds;
  const hs_barrier_table* barrier;
  const hs_bulk_table* bulk;
  const hs_atomic_table* atomic;
  const hs_hash_table* hash;
  const hs_metaspace_table* metaspace;
  const hs_code_cache_table* code_cache;
  const hs_placement_table* placement;
  const hs_counters_table* counters;
  const hs_event_types_table* event_types;
  const hs_jdk_table* jdk;
  const hs_parts_table* parts;
  const hs_breakpoints_table* breakpoints;
  const hs_force_table* force;
  const hs_stepping_table* stepping;
  const hs_handles_table* handles;
  const hs_shortcuts_table* shortcuts;
  const hs_recording_table* recording;
};

// The names of those tables, and of those promises.
std::set<std::string> capability_names(const PluginTables& tables, uint32_t promises);

// A loaded plugin. It is never unloaded.
class PluginLibrary {
 public:
  // Takes a bundled name or a path. Throws a FileError that says why the library is no usable plugin.
  explicit PluginLibrary(const std::filesystem::path& name_or_path);

  // One that is part of this program.
  explicit PluginLibrary(const hs_plugin& plugin);

  const hs_plugin& core() const { return *core_; }
  // All that it offers under any flags. Heap has those that are left under the flags of a case.
  const PluginTables& tables() const { return tables_; }
  const std::filesystem::path& path() const { return path_; }

  std::set<std::string> capability_names(uint32_t promises) const {
    return heapstress::capability_names(tables_, promises);
  }
  // Asks the plugin anew. Throws a FileError for a table that cannot be used.
  PluginTables find_tables(uint32_t promises) const;

 private:
  std::filesystem::path path_;
  const hs_plugin* core_;
  PluginTables tables_{};
};

// With flags, the capabilities leave out the tables that those rule out. To learn that, it makes a heap.
AllocatorInfo describe_plugin(const std::filesystem::path& name_or_path,
                              const std::vector<std::string>& flags = {});

}  // namespace heapstress
