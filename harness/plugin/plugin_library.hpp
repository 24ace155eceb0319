#pragma once

#include <heapstress/tables.h>

#include <filesystem>
#include <set>
#include <string>

#include "harness/model/allocator_info.hpp"

namespace heapstress {

// A plugin's optional tables; null where it has none.
struct PluginTables {
  const hs_weak_table* weak;
  const hs_ephemeron_table* ephemeron;
  const hs_finalizer_table* finalizer;
  const hs_pin_table* pin;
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
  const hs_recording_table* recording;
};

// A loaded plugin. It is never unloaded.
class PluginLibrary {
 public:
  // Takes a bundled name or a path. Throws a FileError that says why the library is no usable plugin.
  explicit PluginLibrary(const std::filesystem::path& name_or_path);

  const hs_plugin& core() const { return *core_; }
  const PluginTables& tables() const { return tables_; }
  const std::filesystem::path& path() const { return path_; }

  // The names of its tables, and of the given promises.
  std::set<std::string> capability_names(uint32_t promises) const;

 private:
  template <typename Table>
  void find_table(const char* name, const Table*& table);

  std::filesystem::path path_;
  const hs_plugin* core_;
  PluginTables tables_{};
  std::set<std::string> table_names_;
};

AllocatorInfo describe_plugin(const std::filesystem::path& name_or_path);

}  // namespace heapstress
