#pragma once

#include <heapstress/tables.h>

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "harness/model/operation.hpp"
#include "harness/shadow/watched_changes.hpp"

namespace heapstress {

// One of a thread's strong roots, and what it must hold. The last three places are no roots, and only begin
// the path in a finding.
struct Root {
  enum class Place { kRegister, kPublished, kOfKind, kPin, kBlob, kEphemeronValue, kFinalizer, kWeak };

  Place place;
  uint32_t thread, number;
  uint32_t detail;  // the kind, or the index within a blob
  ShadowIndex object;
  const hs_ref* slot;  // null for a blob's root, which the plugin holds

  std::string name() const;
};

// Memory beside the heap that the harness has stamped.
struct StampedBlock {
  void* memory = nullptr;  // null if the plugin hides it
  uint64_t bytes = 0;
  uint64_t key = 0;

  void stamp() const;
  bool is_intact() const;
  // With a page for rounding, since a collector may give each loader pages of its own.
  uint64_t charged_bytes() const { return bytes + 4096; }
};

// Everything that one thread holds. Only that thread changes it, or a checkpoint while the thread is parked.
struct ThreadModel {
  struct RootBank {
    static constexpr uint32_t kSize = 1024;
    std::array<hs_ref, kSize> slots{};
    std::array<ShadowIndex, kSize> objects{};
  };
  // A weak reference has only a key. Both are null once a checkpoint has accepted that it was cleared.
  struct Reference {
    hs_token token = 0;
    ShadowIndex key = 0, value = 0;
    bool seen_cleared = false;
    bool may_be_cleared = false;     // its key has been unreachable since it was last seen to hold
    bool key_may_be_queued = false;  // for finalization, already when this was made
  };
  struct Pin {
    hs_ref address = nullptr;
    ShadowIndex object = 0;
  };
  struct Blob {
    hs_token token = 0;
    uint32_t type = 0;
    StampedBlock code;
    std::vector<ShadowIndex> roots;
  };
  struct Loader {
    hs_token token = 0;
    std::vector<StampedBlock> metadata;
    bool may_be_unloaded = false;  // its owner has been unreachable
  };

  uint32_t thread = 0;
  const hs_ref* register_slots = nullptr;
  std::array<ShadowIndex, kNullRegister + 1> registers{};
  hs_ref published_slot = nullptr;
  ShadowIndex published = 0;
  std::array<std::vector<std::unique_ptr<RootBank>>, HS_ROOT_KIND_COUNT> root_banks;
  std::vector<Pin> pins;
  std::vector<Blob> blobs;
  std::vector<Reference> weak_references, ephemerons;
  bool has_read_weakly = false;  // since the last checkpoint, and got an object that was in no register
  std::vector<ShadowIndex> finalizable;
  std::map<ShadowIndex, Loader> loaders_by_owner;
  // Held to resize any of the above, since a failing thread reads them to learn what holds an object.
  std::mutex resizing;

  std::vector<Loader> dead_loaders;  // not yet seen unloaded
  WatchedChanges watched_changes;

  // For other threads, which learn from these that a code heap was empty throughout a call of theirs.
  std::array<std::atomic<uint32_t>, HS_BLOB_ALL + 1> blobs_by_type{};
  std::atomic<uint64_t> blob_requests = 0;  // raised before and after each, so odd during one

  // Of metadata and code that the collector must still keep. Any thread may read the most.
  uint64_t native_bytes = 0;
  std::atomic<uint64_t> most_native_bytes = 0;

  void add_native_bytes(uint64_t bytes) {
    native_bytes += bytes;
    if (native_bytes > most_native_bytes) most_native_bytes = native_bytes;
  }

  template <typename Visitor>
  void for_each_root(Visitor&& visit) const;
};

using ThreadModels = std::span<ThreadModel* const>;

template <typename Visitor>
void ThreadModel::for_each_root(Visitor&& visit) const {
  using enum Root::Place;
  for (uint32_t number = 0; number < kNullRegister; ++number) {
    visit(Root{kRegister, thread, number, 0, registers[number], register_slots + number});
  }
  visit(Root{kPublished, thread, 0, 0, published, &published_slot});
  for (uint32_t kind = 0; kind < HS_ROOT_KIND_COUNT; ++kind) {
    uint32_t first = 0;
    for (const auto& bank : root_banks[kind]) {
      for (uint32_t index = 0; bank && index < RootBank::kSize; ++index) {
        visit(Root{kOfKind, thread, first + index, kind, bank->objects[index], &bank->slots[index]});
      }
      first += RootBank::kSize;
    }
  }
  for (uint32_t number = 0; number < pins.size(); ++number) {
    visit(Root{kPin, thread, number, 0, pins[number].object, &pins[number].address});
  }
  for (uint32_t number = 0; number < blobs.size(); ++number) {
    for (uint32_t index = 0; index < blobs[number].roots.size(); ++index) {
      visit(Root{kBlob, thread, number, index, blobs[number].roots[index], nullptr});
    }
  }
}

}  // namespace heapstress
