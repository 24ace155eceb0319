// Metaspace and the code cache.

#include <fmt/core.h>

#include <algorithm>

#include "harness/mutator/checked_mutator.hpp"

namespace heapstress {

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

// Zero if the code cache is full, and otherwise one more than the type of the heap that had room.
uint64_t CheckedMutator::allocate_blob(uint32_t number, uint32_t type, uint32_t bytes) {
  const hs_code_cache_table& table = require(tables_.code_cache, HS_TABLE_CODE_CACHE);
  ThreadModel::Blob* entry = entry_at(model_.blobs, number, kBlobCount);
  if (entry == nullptr || !allows(type <= HS_BLOB_ALL, "a blob has an HS_BLOB_ type")) return 0;
  free_blob(number);
  hs_blob blob{};
  if (table.allocate(access_->thread(), type, bytes, kRootsInBlob, &blob) != HS_OK) return 0;
  const std::lock_guard lock(model_.resizing);
  *entry = {blob.token,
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
