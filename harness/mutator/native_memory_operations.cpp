// Metaspace and the code cache.

#include <fmt/format.h>

#include <algorithm>

#include "harness/base/units.hpp"
#include "harness/mutator/checked_mutator.hpp"

namespace heapstress {
namespace {

// Only a huge request is worth a look at the flags.
void check_fits_metaspace(const Heap& heap, uint64_t granted_bytes) {
  if (granted_bytes < kMiB || heap.has(HS_TABLE_HANDLES)) return;
  const std::optional<std::string> limit = value_of_option(heap.flags(), "MaxMetaspaceSize");
  if (!limit || granted_bytes / 2 <= parse_size_bytes(*limit, "MaxMetaspaceSize")) return;
  throw HeapFault{"broken-promise", fmt::format("{} bytes were allocated in a metaspace of at most {}.",
                                                granted_bytes, *limit)};
}

}  // namespace

// As in a JVM, a class is a small structure in the class space and the rest elsewhere.
bool CheckedMutator::define_class(uint32_t loader_reg, uint32_t bytes) {
  constexpr uint32_t kClassStructureBytes = 512;
  const hs_metaspace_table& table = require(tables_.metaspace, HS_TABLE_METASPACE);
  const Value owner = get(loader_reg);
  if (!owns(owner)) return false;
  std::unique_lock resizing(model_.resizing);
  ThreadModel::Loader& loader = model_.loaders_by_owner[owner.object];
  resizing.unlock();
  if (loader.token == 0) {
    loader.token = creation_.create_loader != nullptr
                       ? accept_creation(creation_.create_loader(access_->thread(), &registers_[loader_reg]))
                       : table.create_loader(access_->thread(), owner.ref);
  }
  if (table.is_loaded(access_->thread(), loader.token) == 0) {
    if (loader.may_be_unloaded) return false;
    throw HeapFault{
        "early-unload",
        fmt::format("The loader {} was unloaded while reachable.", describe_object(shadow_, owner.object)),
        owner.object};
  }

  took_slow_path_ = true;
  const uint32_t class_bytes = std::min(bytes, kClassStructureBytes);
  for (const auto& [type, part_bytes] :
       {std::pair(HS_METADATA_CLASS, class_bytes), std::pair(HS_METADATA_OTHER, bytes - class_bytes)}) {
    if (part_bytes == 0) continue;
    StampedBlock block{nullptr, part_bytes, derive_seed(shadow_.id_of(owner.object), loader.metadata.size())};
    if (table.allocate(access_->thread(), loader.token, type, part_bytes, &block.memory) != HS_OK)
      return false;
    check_fits_metaspace(heap_, part_bytes);
    const auto* memory = static_cast<const uint8_t*>(block.memory);
    if (memory != nullptr && std::count(memory, memory + part_bytes, 0) != part_bytes) {
      throw HeapFault{"not-zeroed", fmt::format("{} bytes of new metadata are not all zero.", part_bytes)};
    }
    block.stamp();
    loader.metadata.push_back(block);
    model_.add_native_bytes(block.charged_bytes());
  }
  return true;
}

// Nothing if any thread has a blob of that type, or another is asking for one of any type.
std::optional<uint64_t> CheckedMutator::others_blob_requests(uint32_t empty_type) const {
  uint64_t sum = 0;
  for (const ThreadModel* thread : hooks_.thread_models()) {
    const uint64_t requests = thread == &model_ ? 0 : thread->blob_requests.load();
    if (requests % 2 != 0 || thread->blobs_by_type[empty_type] != 0) return std::nullopt;
    sum += requests;
  }
  return sum;
}

// `given` is null for a refusal. A full heap may pass a request on to a heap for methods. An empty one is in
// one piece, except in a JVM, which keeps code of its own there.
void CheckedMutator::check_blob_answer(uint32_t type, uint32_t bytes, const hs_blob* given, bool was_empty) {
  if (code_heaps_.empty()) {
    code_heaps_.resize(HS_BLOB_ALL + 1);
    code_heaps_.resize(
        tables_.code_cache->list_heaps(access_->thread(), code_heaps_.data(), code_heaps_.size()));
  }
  const auto asked = std::ranges::find(code_heaps_, type, &hs_code_heap::blob_type);
  if (given != nullptr) {
    const auto source = std::ranges::find(code_heaps_, given->blob_type, &hs_code_heap::blob_type);
    const bool may_overflow = type != HS_BLOB_ALL && given->blob_type <= HS_BLOB_PROFILED;
    if (source == code_heaps_.end() || given->blob_type > HS_BLOB_ALL ||
        (asked != code_heaps_.end() && source != asked && !may_overflow)) {
      throw HeapFault{"wrong-code-heap", fmt::format("A blob of type {} came from the heap of type {}.", type,
                                                     given->blob_type)};
    }
    if (bytes > source->capacity_bytes) {
      throw HeapFault{"broken-promise", fmt::format("{} bytes were allocated in {}, which has only {}.",
                                                    bytes, source->name, source->capacity_bytes)};
    }
  }
  if (!was_empty || asked == code_heaps_.end() || !access_->is_direct() ||
      bytes > asked->capacity_bytes * 9 / 10)
    return;
  if (given == nullptr || (given->blob_type != type && bytes > asked->capacity_bytes / 2)) {
    throw HeapFault{"false-exhaustion",
                    fmt::format("{} is empty, but has no room for {}.", asked->name, format_bytes(bytes))};
  }
}

// Zero if the code cache is full, and otherwise one more than the type of the heap that had room.
uint64_t CheckedMutator::allocate_blob(uint32_t number, uint32_t type, uint32_t bytes) {
  const hs_code_cache_table& table = require(tables_.code_cache, HS_TABLE_CODE_CACHE);
  ThreadModel::Blob* entry = entry_at(model_.blobs, number, kBlobCount);
  if (entry == nullptr || !allows(type <= HS_BLOB_ALL, "a blob has an HS_BLOB_ type")) return 0;
  free_blob(number);
  const std::optional<uint64_t> requests_before = others_blob_requests(type);
  ++model_.blob_requests;
  hs_blob blob{};
  const bool is_granted = table.allocate(access_->thread(), type, bytes, kRootsInBlob, &blob) == HS_OK;
  check_blob_answer(type, bytes, is_granted ? &blob : nullptr,
                    requests_before && requests_before == others_blob_requests(type));
  if (is_granted) ++model_.blobs_by_type[blob.blob_type];
  ++model_.blob_requests;
  if (!is_granted) return 0;
  const std::lock_guard lock(model_.resizing);
  *entry = {blob.token,
            blob.blob_type,
            {blob.memory, bytes, derive_seed(model_.thread, work_.operations.read())},
            std::vector<ShadowIndex>(std::min(blob.root_count, kRootsInBlob))};
  entry->code.stamp();
  model_.add_native_bytes(entry->code.charged_bytes());
  return blob.blob_type + 1;
}

void CheckedMutator::free_blob(uint32_t number) {
  ThreadModel::Blob* entry = entry_at(model_.blobs, number, kBlobCount);
  if (entry == nullptr || entry->token == 0) return;
  if (!entry->code.is_intact()) {
    throw HeapFault{"corrupted-code",
                    fmt::format("Code blob {} of mutator-{} has changed.", number, model_.thread)};
  }
  tables_.code_cache->free(access_->thread(), entry->token);
  --model_.blobs_by_type[entry->type];
  model_.native_bytes -= entry->code.charged_bytes();
  const std::lock_guard lock(model_.resizing);
  *entry = {};
}

// Null for a free blob, and where blobs hold no roots.
ThreadModel::Blob* CheckedMutator::blob_with_root(uint32_t number, uint32_t index) {
  ThreadModel::Blob* entry = entry_at(model_.blobs, number, kBlobCount);
  const bool is_proper = allows(index < kRootsInBlob, "a blob has kRootsInBlob roots");
  return is_proper && entry != nullptr && index < entry->roots.size() ? entry : nullptr;
}

void CheckedMutator::set_blob_root(uint32_t number, uint32_t index, uint32_t reg) {
  const Value value = get_object(reg);
  if (ThreadModel::Blob* blob = blob_with_root(number, index)) {
    tables_.code_cache->set_root(access_->thread(), blob->token, index, value.ref);
    blob->roots[index] = value.object;
  }
}

void CheckedMutator::get_blob_root(uint32_t to, uint32_t number, uint32_t index) {
  const ThreadModel::Blob* blob = blob_with_root(number, index);
  if (blob == nullptr) return set(to, {});
  set_from_root(to, {Root::Place::kBlob, model_.thread, number, index, blob->roots[index], nullptr},
                tables_.code_cache->get_root(access_->thread(), blob->token, index));
}

}  // namespace heapstress
