#include "harness/plugin/plugin_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/mapped_memory.hpp"
#include "harness/base/random.hpp"
#include "harness/base/units.hpp"
#include "harness/plugin/heap.hpp"
#include "harness/plugin/heap_flags.hpp"

namespace heapstress {
namespace {

namespace derived {

// The ABI's functions carry no context.
const hs_plugin* core = nullptr;
const hs_barrier_table* barrier = nullptr;

void copy_slots(hs_thread* thread, hs_ref from, uint32_t from_slot, hs_ref to, uint32_t to_slot,
                uint32_t count) {
  const bool goes_backwards = from == to && to_slot > from_slot;
  for (uint32_t step = 0; step < count; ++step) {
    const uint32_t offset = goes_backwards ? count - 1 - step : step;
    core->store(thread, to, to_slot + offset, core->load(thread, from, from_slot + offset));
  }
}

// The allocation may move the original, so the root is read again after it.
hs_ref clone(hs_thread* thread, const hs_ref* original) {
  const hs_shape shape = (*original)->shape;
  hs_object* const copy = core->allocate(thread, shape);
  if (copy == nullptr) return nullptr;
  copy_slots(thread, *original, 0, copy, 0, hs_shape_slot_count(shape));
  std::memcpy(hs_payload(copy), hs_payload(*original), sizeof(uint64_t) * hs_shape_payload_words(shape));
  return copy;
}

// Without `expected`, the exchange is unconditional.
hs_ref swap_slot(hs_thread* thread, hs_ref holder, uint32_t slot, const hs_ref* expected, hs_ref value) {
  for (;;) {
    hs_ref old = core->load(thread, holder, slot);
    if (expected != nullptr && old != *expected) return old;
    if (barrier->before_write != nullptr) barrier->before_write(thread, holder, slot);
    if (!std::atomic_ref(hs_slots(holder)[slot]).compare_exchange_strong(old, value)) continue;
    if (barrier->after_write != nullptr) barrier->after_write(thread, holder, slot, value);
    return old;
  }
}

uint32_t hash_of_address(hs_thread* /*thread*/, hs_ref object) {
  return mix(reinterpret_cast<uintptr_t>(object));
}

// From a counter, since addresses differ between two deterministic runs.
uint32_t hash_in_header(hs_thread* /*thread*/, hs_ref object) {
  static std::atomic<uint64_t> hashes_made = 0;
  const uint64_t mask = barrier->hash_mask;
  const int shift = std::countr_zero(mask);
  const std::atomic_ref header(object->gc_word);
  uint64_t word = header.load();
  while ((word & mask) == 0) {
    const uint64_t bits = std::max(mix(++hashes_made) & mask, uint64_t{1} << shift);
    if (header.compare_exchange_weak(word, word | bits)) word |= bits;
  }
  return (word & mask) >> shift;
}

constexpr hs_bulk_table kBulk = {sizeof(hs_bulk_table), copy_slots, clone};
constexpr hs_atomic_table kAtomic = {
    sizeof(hs_atomic_table),
    [](hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
      return swap_slot(thread, holder, slot, nullptr, value);
    },
    [](hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref expected, hs_ref value) {
      return swap_slot(thread, holder, slot, &expected, value);
    }};
constexpr hs_hash_table kHashOfAddress = {sizeof(hs_hash_table), hash_of_address};
constexpr hs_hash_table kHashInHeader = {sizeof(hs_hash_table), hash_in_header};

}  // namespace derived

// Fills in those of the tables bulk, atomic and identity-hash that `tables` lacks and that follow from its
// barrier table. They serve one plugin at a time.
void derive_tables(const hs_plugin& plugin, uint32_t promises, PluginTables& tables) {
  if (tables.barrier == nullptr) return;
  derived::core = &plugin;
  derived::barrier = tables.barrier;
  if (tables.bulk == nullptr) tables.bulk = &derived::kBulk;
  if (tables.atomic == nullptr) tables.atomic = &derived::kAtomic;
  if (tables.hash == nullptr && tables.barrier->hash_mask != 0) tables.hash = &derived::kHashInHeader;
  if (tables.hash == nullptr && (promises & HS_CAN_MOVE) == 0) tables.hash = &derived::kHashOfAddress;
}

constexpr std::pair<uint32_t, const char*> kPromiseNames[] = {{HS_CAN_MOVE, "moving"},
                                                              {HS_GENERATIONAL, "generational"},
                                                              {HS_CONCURRENT, "concurrent"},
                                                              {HS_CONSERVATIVE, "conservative"},
                                                              {HS_EMITS_EVENTS, "events"},
                                                              {HS_DEDUPLICATES, "string-dedup"},
                                                              {HS_JDK8_LOG, "jdk8-log"},
                                                              {HS_UNIFIED_LOG, "unified-log"},
                                                              {HS_FINALIZES_FIRST, "finalizes-first"},
                                                              {HS_IMMEDIATES, "immediates"},
                                                              {HS_OUTSIDE_OBJECTS, "outside-objects"}};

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

template <typename Tables, typename Visitor>
void for_each_table(Tables& tables, Visitor&& visit) {
  visit(HS_TABLE_WEAK, tables.weak);
  visit(HS_TABLE_EPHEMERON, tables.ephemeron);
  visit(HS_TABLE_FINALIZER, tables.finalizer);
  visit(HS_TABLE_PIN, tables.pin);
  visit(HS_TABLE_CREATION, tables.creation);
  visit(HS_TABLE_KINDS, tables.kinds);
  visit(HS_TABLE_BARRIER, tables.barrier);
  visit(HS_TABLE_BULK, tables.bulk);
  visit(HS_TABLE_ATOMIC, tables.atomic);
  visit(HS_TABLE_HASH, tables.hash);
  visit(HS_TABLE_METASPACE, tables.metaspace);
  visit(HS_TABLE_CODE_CACHE, tables.code_cache);
  visit(HS_TABLE_PLACEMENT, tables.placement);
  visit(HS_TABLE_COUNTERS, tables.counters);
  visit(HS_TABLE_PARTS, tables.parts);
  visit(HS_TABLE_BREAKPOINTS, tables.breakpoints);
  visit(HS_TABLE_FORCE, tables.force);
  visit(HS_TABLE_STEPPING, tables.stepping);
  visit(HS_TABLE_HANDLES, tables.handles);
  visit(HS_TABLE_SHORTCUTS, tables.shortcuts);
  visit(HS_TABLE_RECORDING, tables.recording);
  visit(HS_TABLE_EVENT_TYPES, tables.event_types);
  visit(HS_TABLE_JDK, tables.jdk);
}

// Null if nothing is wrong.
const char* problem_with(const PluginTables& tables, uint32_t promises) {
  const hs_creation_table creation = tables.creation != nullptr ? *tables.creation : hs_creation_table{};
  if ((tables.weak != nullptr && tables.weak->create == nullptr && creation.create_weak == nullptr) ||
      (tables.ephemeron != nullptr && tables.ephemeron->create == nullptr &&
       creation.create_ephemeron == nullptr) ||
      (tables.finalizer != nullptr && tables.finalizer->register_object == nullptr &&
       creation.register_finalizer == nullptr) ||
      (tables.metaspace != nullptr && tables.metaspace->create_loader == nullptr &&
       creation.create_loader == nullptr)) {
    return "a table lacks its function for creation, and '" HS_TABLE_CREATION "' has none in its place";
  }
  if (tables.handles != nullptr &&
      (tables.barrier != nullptr || (promises & (HS_IMMEDIATES | HS_OUTSIDE_OBJECTS)) != 0)) {
    return "a plugin with handles can have no barrier table, immediates or outside objects";
  }
  return nullptr;
}

class DeafObserver final : public HeapObserver {
 public:
  void emit(const hs_event& /*event*/) override {}
  bool wants_event(const char* /*type*/) override { return false; }
  void write_log(std::string_view /*text*/) override {}
  void name_thread(const char* /*name*/) override {}
};

// Only a heap knows. If the plugin refuses this one, each case reports that for its own.
PluginTables tables_under(const std::vector<std::string>& flags, const PluginLibrary& library) {
  constexpr uint64_t kUsualHeapBytes = 64 * kMiB;
  const auto is_heap_size = [](const std::string& flag) { return flag.starts_with("-Xmx"); };
  if (std::ranges::all_of(flags, is_heap_size) || library.core().abi_minor == 0) return library.tables();
  const ScratchFolder scratch;
  try {
    // Never destroyed, like any heap.
    static auto* const kObserver = new DeafObserver;
    static auto* const kHeap = new Heap(library,
                                        {.flags = flags,
                                         .max_heap_bytes = max_heap_bytes_for(flags, kUsualHeapBytes),
                                         .case_folder = scratch.path()},
                                        *kObserver);
    kHeap->shut_down();
    return kHeap->tables();
  } catch (const std::runtime_error&) {
    return library.tables();
  }
}

}  // namespace

std::set<std::string> capability_names(const PluginTables& tables, uint32_t promises) {
  std::set<std::string> names;
  for_each_table(tables, [&](const char* name, const void* table) {
    if (table != nullptr) names.insert(name);
  });
  for (const auto& [promise, name] : kPromiseNames) {
    if ((promises & promise) != 0) names.insert(name);
  }
  return names;
}

PluginLibrary::PluginLibrary(const std::filesystem::path& name_or_path)
    : path_(name_or_path.has_parent_path() ? name_or_path
                                           : installation::plugin_folder() / (name_or_path.string() + ".so")),
      core_(open_plugin(path_)) {
  share_malloc_arenas_if_limited();
  require_core_members(*core_, path_);
  tables_ = find_tables(core_->capabilities);
}

PluginLibrary::PluginLibrary(const hs_plugin& plugin)
    : path_("/proc/self/exe"), core_(&plugin), tables_(find_tables(plugin.capabilities)) {}

PluginTables PluginLibrary::find_tables(uint32_t promises) const {
  PluginTables tables{};
  if (core_->find_table == nullptr) return tables;
  for_each_table(tables, [&]<typename Table>(const char* name, const Table*& table) {
    table = static_cast<const Table*>(core_->find_table(name));
    if (table != nullptr && table->size < sizeof(Table)) {
      throw FileError(fmt::format("{}: the size of its '{}' table is too small", path_.string(), name));
    }
  });
  if (const char* problem = problem_with(tables, promises)) {
    throw FileError(fmt::format("{}: {}", path_.string(), problem));
  }
  derive_tables(*core_, promises, tables);
  return tables;
}

AllocatorInfo describe_plugin(const std::filesystem::path& name_or_path,
                              const std::vector<std::string>& flags) {
  const PluginLibrary library(name_or_path);
  const hs_plugin& core = library.core();
  AllocatorInfo info;
  info.name = core.name;
  info.summary = core.summary != nullptr ? core.summary : "";
  info.path = library.path();
  info.capabilities = capability_names(tables_under(flags, library), core.capabilities);
  for (const hs_option& option : declared_options(core)) {
    info.options.push_back({spelling_of(option), option.help != nullptr ? option.help : ""});
  }
  if (const hs_parts_table* parts = library.tables().parts) {
    for (const hs_part* part = parts->list(); part->name != nullptr; ++part)
      info.parts[part->name] = part->build;
  }
  if (library.tables().jdk != nullptr) info.jdk_home = library.tables().jdk->home();
  return info;
}

}  // namespace heapstress
