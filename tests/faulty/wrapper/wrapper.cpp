#include "tests/faulty/wrapper/wrapper.hpp"

#include <dlfcn.h>

#include <filesystem>

namespace heapstress::faulty {
namespace {

Fault fault_named(const std::string& name) {
  for (const auto faults : {heap_faults(), corner_faults(), root_faults(), event_faults()}) {
    for (const Fault& fault : faults) {
      if (fault.name == name) return fault;
    }
  }
  return {"", "g1", [] {}};
}

template <typename Visit>
void for_each_table(Tables& tables, Visit visit) {
  visit(HS_TABLE_WEAK, tables.weak);
  visit(HS_TABLE_EPHEMERON, tables.ephemeron);
  visit(HS_TABLE_FINALIZER, tables.finalizer);
  visit(HS_TABLE_METASPACE, tables.metaspace);
  visit(HS_TABLE_PIN, tables.pin);
  visit(HS_TABLE_BULK, tables.bulk);
  visit(HS_TABLE_ATOMIC, tables.atomic);
  visit(HS_TABLE_HASH, tables.hash);
}

const void* find_offered_table(const char* wanted) {
  const void* found = sound.core.find_table(wanted);
  for_each_table(offered, [&](std::string_view name, const auto& table) {
    if (found != nullptr && name == wanted) found = &table;
  });
  return found;
}

hs_status create_wrapped_heap(const hs_host* host, const hs_config* config, hs_heap** heap,
                              hs_heap_info* info, char* error, size_t error_capacity) {
  const hs_host replaced = shown_host;
  real_host = shown_host = *host;
  if (replaced.roots != nullptr) shown_host.roots = replaced.roots;
  if (replaced.emit != nullptr) shown_host.emit = replaced.emit;
  return sound.core.create_heap(&shown_host, config, heap, info, error, error_capacity);
}

void run_wrapped_thread(hs_heap* heap, const hs_thread_config* config, hs_thread_body body, void* data) {
  hs_fast_paths unread{.size = sizeof(hs_fast_paths)};
  hs_thread_config shown = *config;
  if (hides_fast_paths) shown.fast_paths = &unread;
  sound.core.run_thread(heap, &shown, body, data);
}

// Null if the sound plugin cannot be loaded.
const hs_plugin* wrap() {
  Dl_info self;
  dladdr(reinterpret_cast<const void*>(&wrap), &self);
  const std::filesystem::path link = self.dli_fname;
  const Fault fault = fault_named(link.stem());
  const auto path = link.parent_path().parent_path() / (std::string(fault.plugin) + ".so");
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return nullptr;

  sound.core = *reinterpret_cast<const hs_plugin* (*)()>(dlsym(library, "heapstress_plugin"))();
  for_each_table(sound, []<typename Table>(const char* name, Table& table) {
    if (const void* found = sound.core.find_table(name)) table = *static_cast<const Table*>(found);
  });
  offered = sound;
  offered.core.find_table = find_offered_table;
  offered.core.create_heap = create_wrapped_heap;
  offered.core.run_thread = run_wrapped_thread;
  fault.inject();
  return &offered.core;
}

}  // namespace
}  // namespace heapstress::faulty

const hs_plugin* heapstress_plugin() {
  static const hs_plugin* const kPlugin = heapstress::faulty::wrap();
  return kPlugin;
}
