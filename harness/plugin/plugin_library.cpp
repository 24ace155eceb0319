#include "harness/plugin/plugin_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "harness/base/errors.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/mapped_memory.hpp"
#include "harness/plugin/heap_flags.hpp"

namespace heapstress {
namespace {

constexpr std::pair<uint32_t, const char*> kPromiseNames[] = {
    {HS_CAN_MOVE, "moving"},           {HS_GENERATIONAL, "generational"}, {HS_CONCURRENT, "concurrent"},
    {HS_CONSERVATIVE, "conservative"}, {HS_EMITS_EVENTS, "events"},       {HS_DEDUPLICATES, "string-dedup"},
    {HS_JDK8_LOG, "jdk8-log"},         {HS_UNIFIED_LOG, "unified-log"}};

const hs_plugin* open_plugin(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw FileError(fmt::format("cannot load the plugin: {}", dlerror()));
  auto* entry = reinterpret_cast<const hs_plugin* (*)()>(dlsym(library, "heapstress_plugin"));
  if (entry == nullptr) throw FileError(fmt::format("{} does not export heapstress_plugin", path));
  const hs_plugin* plugin = entry();
  if (plugin == nullptr) throw FileError(fmt::format("{}: heapstress_plugin returned null", path));
  if (plugin->abi_major != HS_ABI_MAJOR || plugin->abi_minor > HS_ABI_MINOR) {
    throw FileError(fmt::format("{} was built for plugin ABI version {}.{}, and this heapstress has {}.{}",
                                path, plugin->abi_major, plugin->abi_minor, HS_ABI_MAJOR, HS_ABI_MINOR));
  }
  if (plugin->size < sizeof(hs_plugin)) throw FileError(fmt::format("{}: hs_plugin.size is too small", path));
  return plugin;
}

void require_core_members(const hs_plugin& plugin, const std::string& path) {
  const std::pair<const char*, bool> members[] = {
      {"name", plugin.name},  {"create_heap", plugin.create_heap}, {"run_thread", plugin.run_thread},
      {"poll", plugin.poll},  {"allocate", plugin.allocate},       {"run_blocking", plugin.run_blocking},
      {"load", plugin.load},  {"collect", plugin.collect},         {"read_stats", plugin.read_stats},
      {"store", plugin.store}};
  for (const auto& [name, present] : members) {
    if (!present) throw FileError(fmt::format("{}: hs_plugin.{} is null", path, name));
  }
}

}  // namespace

template <typename Table>
void PluginLibrary::find_table(const char* name, const Table*& table) {
  table = static_cast<const Table*>(core_->find_table(name));
  if (table == nullptr) return;
  if (table->size < sizeof(Table)) {
    throw FileError(fmt::format("{}: the size of its '{}' table is too small", path_.string(), name));
  }
  table_names_.insert(name);
}

PluginLibrary::PluginLibrary(const std::filesystem::path& name_or_path)
    : path_(name_or_path.has_parent_path() ? name_or_path
                                           : installation::plugin_folder() / (name_or_path.string() + ".so")),
      core_(open_plugin(path_)) {
  share_malloc_arenas_if_limited();
  require_core_members(*core_, path_);
  if (core_->find_table == nullptr) return;
  find_table(HS_TABLE_WEAK, tables_.weak);
  find_table(HS_TABLE_EPHEMERON, tables_.ephemeron);
  find_table(HS_TABLE_FINALIZER, tables_.finalizer);
  find_table(HS_TABLE_PIN, tables_.pin);
  find_table(HS_TABLE_BULK, tables_.bulk);
  find_table(HS_TABLE_ATOMIC, tables_.atomic);
  find_table(HS_TABLE_HASH, tables_.hash);
  find_table(HS_TABLE_METASPACE, tables_.metaspace);
  find_table(HS_TABLE_CODE_CACHE, tables_.code_cache);
  find_table(HS_TABLE_PLACEMENT, tables_.placement);
  find_table(HS_TABLE_COUNTERS, tables_.counters);
  find_table(HS_TABLE_EVENT_TYPES, tables_.event_types);
  find_table(HS_TABLE_JDK, tables_.jdk);
  find_table(HS_TABLE_PARTS, tables_.parts);
  find_table(HS_TABLE_BREAKPOINTS, tables_.breakpoints);
  find_table(HS_TABLE_FORCE, tables_.force);
  find_table(HS_TABLE_STEPPING, tables_.stepping);
  find_table(HS_TABLE_HANDLES, tables_.handles);
  find_table(HS_TABLE_RECORDING, tables_.recording);
}

std::set<std::string> PluginLibrary::capability_names(uint32_t promises) const {
  std::set<std::string> names = table_names_;
  for (const auto& [promise, name] : kPromiseNames) {
    if ((promises & promise) != 0) names.insert(name);
  }
  return names;
}

AllocatorInfo describe_plugin(const std::filesystem::path& name_or_path) {
  const PluginLibrary library(name_or_path);
  const hs_plugin& core = library.core();
  AllocatorInfo info;
  info.name = core.name;
  info.summary = core.summary != nullptr ? core.summary : "";
  info.path = library.path();
  info.capabilities = library.capability_names(core.capabilities);
  for (const hs_option& option : declared_options(core)) {
    info.options.push_back({spelling_of(option), option.help != nullptr ? option.help : ""});
  }
  return info;
}

}  // namespace heapstress
