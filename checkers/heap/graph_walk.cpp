#include "checkers/heap/graph_walk.hpp"

#include <fmt/format.h>

#include "harness/base/parallel.hpp"

namespace heapstress {
namespace {

constexpr uint32_t kSlotsInOneScan = 32;
constexpr uint32_t kSmallObjectBytes = 48;
// Long enough that starting a round costs little, and that a small heap is never shared out.
constexpr uint64_t kEdgesInOneRound = 50'000;

}  // namespace

// Every kept record gets a new sighting at every checkpoint, so 16 bits tell this walk from the last.
GraphWalk::GraphWalk(Checkpoint& checkpoint, std::span<AddressMap> addresses)
    : inspector_(checkpoint.inspector),
      access_(inspector_.access()),
      shadow_(checkpoint.shadow),
      addresses_(addresses),
      walk_tag_(shadow_.epoch() % 0xffff + 1),
      large_object_bytes_(checkpoint.heap.info().large_object_bytes),
      objects_stay_put_(access_.is_direct() && (checkpoint.heap.info().capabilities & HS_CAN_MOVE) == 0),
      may_run_in_parallel_(checkpoint.may_run_in_parallel && access_.loads_need_no_thread()) {}

GraphWalk::~GraphWalk() {
  // After a fault, the plugin is not called again.
  if (std::uncaught_exceptions() > 0) return;
  for (hs_object* const handle : handles_) access_.release(handle);
}

void GraphWalk::start_from(hs_ref ref, ShadowIndex object) {
  if (object != 0) pending_.emplace_back(ref, object, 0, 0);
}

hs_ref GraphWalk::ref_of(ShadowIndex reached_object) const {
  const uint64_t sighting = __atomic_load_n(&shadow_[reached_object].sighting, __ATOMIC_RELAXED);
  const uint64_t place = sighting & ((uint64_t{1} << kPlaceBits) - 1);
  return access_.is_direct() ? reinterpret_cast<hs_ref>(place) : handles_[place];
}

// A vector that grows leaves as much behind as it takes, and edges lie on a stack and in `pending_` at once.
uint64_t GraphWalk::scratch_bytes() const {
  uint64_t bytes = 2 * ((deepest_stack_ + pending_.capacity()) * sizeof(Edge) +
                        totals_.hashed.capacity() * sizeof(ShadowIndex));
  // The plugin needs memory for each handle too.
  bytes += 4 * handles_.capacity() * sizeof(hs_ref);
  for (const AddressMap& map : addresses_) bytes += map.touched_bytes();
  return bytes;
}

void GraphWalk::complete() {
  Task first{.stack = std::move(pending_), .addresses = addresses_.data()};
  run(first, may_run_in_parallel_ ? kEdgesInOneRound : UINT64_MAX);
  pending_.clear();
  absorb(first);
  while (!pending_.empty()) run_round();
  merge_addresses();
}

void GraphWalk::merge_addresses() {
  for (AddressMap& other : addresses_.subspan(1)) {
    if (const uintptr_t address = addresses_.front().take_over(other)) {
      throw HeapFault{"overlap", fmt::format("Two live objects overlap at {:#x}.", address)};
    }
  }
}

void GraphWalk::run_round() {
  constexpr size_t kMostEdgesForTask = 4096;
  std::vector<Task> tasks(std::min(addresses_.size(), pending_.size()), Task{.racing = pending_.size() > 1});
  // Dealt in turn, because neighbours on a stack lead to subgraphs of like size.
  const size_t first = pending_.size() - std::min(pending_.size(), kMostEdgesForTask * tasks.size());
  for (size_t index = first; index < pending_.size(); ++index)
    tasks[index % tasks.size()].stack.push_back(pending_[index]);
  pending_.erase(pending_.begin() + first, pending_.end());
  parallel_for(tasks.size(), [&](size_t index) {
    Task task = std::move(tasks[index]);
    task.addresses = &addresses_[index];
    run(task, kEdgesInOneRound);
    tasks[index] = std::move(task);
  });
  for (Task& task : tasks) absorb(task);
}

void GraphWalk::absorb(Task& task) {
  pending_.insert(pending_.end(), task.stack.begin(), task.stack.end());
  deepest_stack_ = std::max(deepest_stack_, task.stack.capacity());
  totals_.objects += task.totals.objects;
  totals_.bytes += task.totals.bytes;
  totals_.large_objects += task.totals.large_objects;
  totals_.hashed.insert(totals_.hashed.end(), task.totals.hashed.begin(), task.totals.hashed.end());
}

// Field by field, since one wide load of an edge that was just pushed would wait for its stores to retire.
[[gnu::flatten]] void GraphWalk::run(Task& task, uint64_t most_edges) {
  for (; most_edges > 0 && !task.stack.empty(); --most_edges) {
    const Edge& top = task.stack.back();
    hs_object* const ref = top.ref;
    const ShadowIndex object = top.object;
    const ShadowIndex holder = top.holder;
    const uint32_t slot = top.slot;
    task.stack.pop_back();
    if (object == kRestOfArray) [[unlikely]] {
      scan(task, ref, holder, slot);
    } else if (holder != 0 && !inspector_.is(ref, object)) [[unlikely]] {
      inspector_.reject_slot(holder, slot, ref, object);
    } else if (note_sighting(task, ref, object)) {
      visit(task, ref, object);
    } else {
      check_is_same_copy({ref, object, holder, slot});
    }
  }
}

void GraphWalk::check_is_same_copy(const Edge& edge) const {
  if (!access_.same(ref_of(edge.object), edge.ref)) [[unlikely]] {
    const std::string route =
        edge.holder == 0 ? "a root"
                         : fmt::format("slot {} of {}", edge.slot, describe_object(shadow_, edge.holder));
    throw HeapFault{"duplicated-object",
                    fmt::format("There are two copies of {}: one at {}, and one at {} through {}.",
                                describe_object(shadow_, edge.object),
                                static_cast<void*>(ref_of(edge.object)), static_cast<void*>(edge.ref), route),
                    edge.object};
  }
  access_.release(edge.ref);
}

void GraphWalk::reject_move(ShadowIndex object) const {
  throw HeapFault{"broken-promise",
                  fmt::format("The plugin does not declare HS_CAN_MOVE, but {} has moved.",
                              describe_object(shadow_, object)),
                  object};
}

void GraphWalk::reject_overlap(hs_ref ref, ShadowIndex object) const {
  throw HeapFault{"overlap",
                  fmt::format("Another live object overlaps {} at {}.", describe_object(shadow_, object),
                              static_cast<void*>(ref)),
                  object};
}

// True for the first sighting in this walk.
inline bool GraphWalk::note_sighting(const Task& task, hs_ref ref, ShadowIndex object) {
  const std::atomic_ref sighting(shadow_[object].sighting);
  uint64_t earlier = sighting.load(std::memory_order_relaxed);
  if (earlier >> kPlaceBits == walk_tag_) return false;
  const uint64_t place = access_.is_direct() ? reinterpret_cast<uintptr_t>(ref) : handles_.size();
  if (objects_stay_put_ && earlier != 0 && ref_of(object) != ref && !has_reached(object)) [[unlikely]] {
    reject_move(object);
  }
  if (task.racing) return sighting.compare_exchange_strong(earlier, walk_tag_ << kPlaceBits | place);
  sighting.store(walk_tag_ << kPlaceBits | place, std::memory_order_relaxed);
  if (!access_.is_direct()) handles_.push_back(ref);
  return true;
}

inline void GraphWalk::visit(Task& task, hs_ref ref, ShadowIndex object) {
  const ShadowObject& record = shadow_[object];
  const uint64_t bytes = hs_shape_bytes(record.shape);
  if (!shadow_.is_kept(object)) shadow_.keep(object);
  if (record.constant) [[unlikely]] {
    return;
  }
  if (access_.is_direct() && !task.addresses->claim(reinterpret_cast<uintptr_t>(ref), bytes)) [[unlikely]] {
    reject_overlap(ref, object);
  }
  inspector_.check_payload(ref, object);

  ++task.totals.objects;
  task.totals.bytes += bytes;
  if (large_object_bytes_ != 0 && bytes >= large_object_bytes_) ++task.totals.large_objects;
  if (record.identity_hash != 0) task.totals.hashed.push_back(object);
  if (record.is_string()) [[unlikely]] {
    inspector_.check_string_value(ref, object);
    task.totals.bytes += hs_shape_bytes(hs_make_shape(0, string_value_words(record.string_contents())));
  } else {
    scan(task, ref, object, 0);
  }
}

// Pushes in reverse, so that objects are visited in slot order, which is often their order in memory.
inline void GraphWalk::scan(Task& task, hs_ref ref, ShadowIndex holder, uint32_t first_slot) {
  const ShadowObject& record = shadow_[holder];
  const uint32_t end_slot = std::min(record.edge_count(), first_slot + kSlotsInOneScan);
  if (end_slot < record.edge_count()) task.stack.emplace_back(ref, kRestOfArray, holder, end_slot);
  for (uint32_t slot = end_slot; slot-- > first_slot;) {
    hs_object* const found = access_.load(ref, slot);
    const ShadowIndex expected = record.slots()[slot];
    if (record.contended) [[unlikely]] {
      check_contended_slot(holder, slot, found);
    }
    if (expected != 0) {
      __builtin_prefetch(found);
      __builtin_prefetch(reinterpret_cast<const char*>(found) + kSmallObjectBytes - 1);
      __builtin_prefetch(&shadow_[expected], 1);
      __builtin_prefetch(shadow_[expected].slots() + 1);
      task.stack.emplace_back(found, expected, holder, slot);
    } else if (found != nullptr) [[unlikely]] {
      inspector_.reject_slot(holder, slot, found, 0);
    }
  }
}

// After a lost write the folded value names no record, so it must not be followed.
void GraphWalk::check_contended_slot(ShadowIndex holder, uint32_t slot, hs_ref found) const {
  const ShadowIndex actual = inspector_.identify(found);
  if (actual == shadow_[holder].slots()[slot]) return;
  const bool is_dangling = actual == 0 && found != nullptr;
  throw HeapFault{is_dangling ? "stale-edge" : "lost-write",
                  fmt::format("Slot {} of {} holds {}, which its exchanges do not add up to.", slot,
                              describe_object(shadow_, holder), inspector_.describe(found)),
                  holder};
}

}  // namespace heapstress
