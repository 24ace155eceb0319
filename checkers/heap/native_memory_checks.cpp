// Memory beside the heap: what a collector may do, and what it must.

#include <fmt/format.h>

#include "checkers/heap/checks.hpp"

namespace heapstress {
namespace {

// Null if nothing is wrong.
const char* problem_with(const StampedBlock& block, AddressMap& addresses) {
  if (block.memory == nullptr) return nullptr;
  if (!addresses.claim(reinterpret_cast<uintptr_t>(block.memory), block.bytes))
    return "overlaps other live memory";
  return block.is_intact() ? nullptr : "has changed";
}

bool is_loaded(const Checkpoint& checkpoint, const ThreadModel::Loader& loader) {
  return checkpoint.heap.tables().metaspace->is_loaded(checkpoint.inspector.access().thread(),
                                                       loader.token) != 0;
}

void check_loader(const Checkpoint& checkpoint, ShadowIndex owner, ThreadModel::Loader& loader,
                  AddressMap& addresses) {
  const auto reject = [&](const char* kind, const std::string& problem) {
    throw HeapFault{
        kind, fmt::format("The loader {} {}.", describe_object(checkpoint.shadow, owner), problem), owner};
  };
  if (!is_loaded(checkpoint, loader)) {
    if (loader.may_be_unloaded) return;
    reject("early-unload", "was unloaded while reachable");
  }
  // No unloading is under way after full collections.
  if (checkpoint.reclaimed == Reclaim::kEverything) loader.may_be_unloaded = false;
  for (const StampedBlock& block : loader.metadata) {
    if (const char* problem = problem_with(block, addresses)) {
      reject("corrupted-metadata", fmt::format("has {} bytes of metadata, which {}", block.bytes, problem));
    }
  }
}

}  // namespace

uint64_t check_native_memory(Checkpoint& checkpoint, const GraphWalk& walk, AddressMap& addresses) {
  uint64_t blocks = 0;
  for (ThreadModel* thread : checkpoint.threads) {
    for (const ThreadModel::Blob& blob : thread->blobs) {
      if (const char* problem = problem_with(blob.code, addresses)) {
        throw HeapFault{"corrupted-code", fmt::format("Code blob {} of mutator-{} {}.",
                                                      &blob - thread->blobs.data(), thread->thread, problem)};
      }
      ++blocks;
    }
    for (auto& [owner, loader] : thread->loaders_by_owner) {
      // A loader has no token if the heap was too full to make one.
      if (loader.token == 0 || !walk.has_reached(owner)) continue;
      check_loader(checkpoint, owner, loader, addresses);
      blocks += loader.metadata.size();
    }
    std::erase_if(thread->loaders_by_owner, [&](const auto& entry) {
      const auto& [owner, loader] = entry;
      if (!checkpoint.shadow.is_kept(owner)) thread->dead_loaders.push_back(loader);
      return !checkpoint.shadow.is_kept(owner);
    });
    std::erase_if(thread->dead_loaders, [&](const ThreadModel::Loader& loader) {
      if (is_loaded(checkpoint, loader)) return false;
      for (const StampedBlock& block : loader.metadata) thread->native_bytes -= block.charged_bytes();
      return true;
    });
  }
  return blocks;
}

}  // namespace heapstress
