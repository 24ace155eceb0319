#include "checkers/heap/graph_walk.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/base/parallel.hpp"

namespace heapstress {
namespace {

constexpr uint32_t kSlotsInOneScan = 32;
constexpr uint32_t kSmallObjectBytes = 48;
// Long enough that starting a round costs little, and that a small heap is never shared out.
constexpr uint64_t kEdgesBeforeSharing = 20'000, kEdgesInOneRound = 50'000;

}  // namespace

GraphWalk::GraphWalk(Checkpoint& checkpoint, std::span<Claims> claims, WatchedObjects* watched,
                     const ReadGuard* guard)
    : inspector_(checkpoint.inspector),
      access_(inspector_.access()),
      shadow_(checkpoint.shadow),
      records_(shadow_.records()),
      claims_(claims),
      watched_(watched),
      guard_(guard),
      walk_(shadow_.walk()),
      large_object_bytes_(checkpoint.heap.info().large_object_bytes),
      objects_stay_put_(access_.is_direct() && (checkpoint.heap.info().capabilities & HS_CAN_MOVE) == 0),
      may_run_in_parallel_(checkpoint.may_run_in_parallel && access_.loads_need_no_thread()),
      follows_collection_(checkpoint.follows_collection) {
  for (Claims& of_task : claims_) {
    of_task.unwatched.clear();
    of_task.watched.clear();
  }
  if (guard_ == nullptr) return;
  loose_slots_.swap(watched_->loose_slots);
  for (size_t first = 0; first < loose_slots_.size(); first += kSlotsInOneScan)
    pending_.emplace_back(nullptr, kLooseSlots, 0, first);
}

GraphWalk::~GraphWalk() {
  // After a fault, the plugin is not called again.
  if (std::uncaught_exceptions() > 0) return;
  for (hs_object* const handle : handles_) access_.release(handle);
}

void GraphWalk::start_from(hs_ref ref, ShadowIndex object) {
  if (object != 0) pending_.emplace_back(ref, object, 0, 0);
}

hs_ref GraphWalk::ref_at(Sighting sighting) const {
  return access_.is_direct() ? reinterpret_cast<hs_ref>(sighting.address())
                             : handles_[sighting.place() - Sighting::kFirstSeen];
}

hs_ref GraphWalk::ref_of(ShadowIndex reached_object) const {
  return ref_at(records_[reached_object].read_sighting());
}

// A vector that grows leaves as much behind as it takes, and edges lie on a stack and in `pending_` at once.
uint64_t GraphWalk::scratch_bytes() const {
  uint64_t bytes = 2 * ((deepest_stack_ + pending_.capacity()) * sizeof(Edge) +
                        totals_.hashed.capacity() * sizeof(ShadowIndex));
  // The plugin needs memory for each handle too.
  bytes += 4 * handles_.capacity() * sizeof(hs_ref);
  for (const Claims& claims : claims_)
    bytes += claims.unwatched.touched_bytes() + claims.watched.touched_bytes();
  if (watched_ != nullptr)
    bytes += watched_->addresses.touched_bytes() +
             4 * (watched_->loose_slots.capacity() + loose_slots_.capacity()) * sizeof(LooseSlot);
  return bytes;
}

void GraphWalk::complete() {
  Task first{.stack = std::move(pending_), .claims = claims_.data()};
  run_guarded(first, may_run_in_parallel_ ? kEdgesBeforeSharing : UINT64_MAX);
  pending_.clear();
  absorb(first);
  while (!pending_.empty()) run_round();
  merge_addresses();
}

void GraphWalk::merge_addresses() {
  const auto reject_shared = [](uintptr_t address) {
    if (address != 0) throw HeapFault{"overlap", fmt::format("Two live objects overlap at {:#x}.", address)};
  };
  for (Claims& other : claims_.subspan(1))
    reject_shared(claims_.front().unwatched.take_over(other.unwatched));
  if (watched_ == nullptr) return;
  for (Claims& other : claims_) reject_shared(watched_->addresses.take_over(other.watched));
  reject_shared(claims_.front().unwatched.first_shared_with(watched_->addresses));
}

void GraphWalk::run_round() {
  constexpr size_t kMostEdgesForTask = 4096;
  std::vector<Task> tasks(std::min(claims_.size(), pending_.size()), Task{.racing = pending_.size() > 1});
  // Dealt in turn, because neighbours on a stack lead to subgraphs of like size.
  const size_t first = pending_.size() - std::min(pending_.size(), kMostEdgesForTask * tasks.size());
  for (size_t index = first; index < pending_.size(); ++index)
    tasks[index % tasks.size()].stack.push_back(pending_[index]);
  pending_.erase(pending_.begin() + first, pending_.end());
  parallel_for(tasks.size(), [&](size_t index) {
    Task task = std::move(tasks[index]);
    task.claims = &claims_[index];
    run_guarded(task, kEdgesInOneRound);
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
  if (watched_ == nullptr) return;
  watched_->bytes += task.watched_bytes;
  watched_->digest += task.digest;
  watched_->loose_slots.insert(watched_->loose_slots.end(), task.loose_slots.begin(), task.loose_slots.end());
}

void GraphWalk::run_guarded(Task& task, uint64_t most_edges) {
  if (guard_ == nullptr) return run(task, most_edges);
  if (!guard_->attempt([&] { run(task, most_edges); }))
    throw HeapFault{"stale-edge", "An edge leads to unmapped memory."};
}

// Field by field, since one wide load of an edge that was just pushed would wait for its stores to retire.
[[gnu::flatten]] void GraphWalk::run(Task& task, uint64_t most_edges) {
  for (; most_edges > 0 && !task.stack.empty(); --most_edges) {
    const Edge& top = task.stack.back();
    const Edge edge(top.ref, top.object, top.holder, top.slot);
    task.stack.pop_back();
    if (edge.object > kLooseSlots) [[likely]] {
      follow(task, edge);
    } else if (edge.object == kRestOfArray) {
      scan(task, edge.ref, edge.holder, edge.slot);
    } else {
      scan_loose_slots(task, edge.slot);
    }
  }
}

inline void GraphWalk::follow(Task& task, const Edge& edge) {
  const std::atomic_ref stored(records_[edge.object].sighting);
  Sighting sighting = stored.load(std::memory_order_relaxed);
  if (guard_ != nullptr && sighting.is_watched() &&
      sighting.address() == reinterpret_cast<uintptr_t>(edge.ref))
    return;
  if (edge.holder != 0 && !inspector_.is(edge.ref, edge.object)) [[unlikely]] {
    inspector_.reject_slot(edge.holder, edge.slot, edge.ref, edge.object);
  }
  bool is_first = !is_of_this_walk(sighting) && (guard_ == nullptr || !sighting.is_watched());
  if (is_first) {
    const Sighting next = next_sighting(sighting, edge.ref, edge.object);
    if (task.racing) {
      is_first = stored.compare_exchange_strong(sighting, next);
    } else {
      stored.store(next, std::memory_order_relaxed);
    }
    if (is_first) sighting = next;
  }
  if (watched_ != nullptr && !sighting.is_watched() && records_[edge.holder].read_sighting().is_watched()) {
    task.loose_slots.push_back({edge.holder, edge.slot});
    task.digest -= watch_term(WatchedChanges::address_of(records_, {edge.holder, edge.slot}),
                              reinterpret_cast<uintptr_t>(edge.ref));
  }
  is_first ? visit(task, edge.ref, edge.object, sighting) : check_is_same_copy(edge, sighting);
}

// What other threads change, and what only a call can check, is never watched.
inline Sighting GraphWalk::next_sighting(Sighting earlier, hs_ref ref, ShadowIndex object) const {
  const ShadowObject& record = records_[object];
  if (!access_.is_direct() || record.constant) [[unlikely]] {
    return {walk_, Sighting::kFirstSeen + handles_.size(), false};
  }
  const bool has_stayed = earlier.address() == reinterpret_cast<uintptr_t>(ref);
  if (objects_stay_put_ && !has_stayed && earlier.place() >= Sighting::kFirstSeen &&
      shadow_.is_standing(earlier)) [[unlikely]] {
    reject_move(object);
  }
  const bool is_watched = watched_ != nullptr && has_stayed &&
                          (follows_collection_ || earlier.is_watched()) && shadow_.is_standing(earlier) &&
                          !record.contended && !record.shared && !record.is_string();
  return {walk_, reinterpret_cast<uintptr_t>(ref) / 8, is_watched};
}

void GraphWalk::check_is_same_copy(Edge edge, Sighting sighting) const {
  if (!records_[edge.object].constant && !access_.same(ref_at(sighting), edge.ref)) [[unlikely]] {
    const std::string route =
        edge.holder == 0 ? "a root"
                         : fmt::format("slot {} of {}", edge.slot, describe_object(shadow_, edge.holder));
    throw HeapFault{"duplicated-object",
                    fmt::format("There are two copies of {}: one at {}, and one at {} through {}.",
                                describe_object(shadow_, edge.object), static_cast<void*>(ref_at(sighting)),
                                static_cast<void*>(edge.ref), route),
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

inline void GraphWalk::visit(Task& task, hs_ref ref, ShadowIndex object, Sighting sighting) {
  const ShadowObject& record = records_[object];
  const uint64_t bytes = hs_shape_bytes(record.shape);
  const auto address = reinterpret_cast<uintptr_t>(ref);
  shadow_.count_kept(object, sighting.is_watched());
  if (!access_.is_direct()) handles_.push_back(ref);
  if (record.constant) [[unlikely]] {
    return;
  }
  AddressMap& claimed = sighting.is_watched() ? task.claims->watched : task.claims->unwatched;
  if (access_.is_direct() && !claimed.claim(address, bytes)) [[unlikely]] {
    reject_overlap(ref, object);
  }
  if (sighting.is_watched()) {
    uint64_t digest = 0;
    for (uintptr_t at = address; at < address + bytes; at += 8)
      digest += watch_term(at, *reinterpret_cast<const uint64_t*>(at));
    task.digest += digest;
    task.watched_bytes += bytes;
  }
  inspector_.check_payload(ref, object);

  ++task.totals.objects;
  task.totals.bytes += bytes;
  if (large_object_bytes_ != 0 && bytes >= large_object_bytes_) ++task.totals.large_objects;
  if (record.is_hashed) task.totals.hashed.push_back(object);
  if (record.is_string()) [[unlikely]] {
    inspector_.check_string_value(ref, object);
    task.totals.bytes += hs_shape_bytes(hs_make_shape(0, string_value_words(record.string_contents())));
  } else if (access_.is_direct() || !scan_by_count(task, ref, object)) {
    scan(task, ref, object, 0);
  }
}

// If an object has as many references as it should, and each where it should, its other slots are null.
// Otherwise the ordinary scan names the slot.
bool GraphWalk::scan_by_count(Task& task, hs_ref ref, ShadowIndex holder) {
  const ShadowObject& record = records_[holder];
  if (access_.shortcuts() == nullptr || record.contended) return false;
  const std::span expected(record.slots(), record.edge_count());
  const size_t nulls = std::ranges::count(expected, 0);
  if (nulls < 2 || access_.shortcuts()->count_references(access_.thread(), ref) != expected.size() - nulls)
    return false;
  for (uint32_t slot = expected.size(); slot-- > 0;) {
    if (expected[slot] != 0) push_edge(task, ref, holder, slot);
  }
  return true;
}

// Pushes in reverse, so that objects are visited in slot order, which is often their order in memory.
inline void GraphWalk::scan(Task& task, hs_ref ref, ShadowIndex holder, uint32_t first_slot) {
  const ShadowObject& record = records_[holder];
  const uint32_t end_slot = std::min(record.edge_count(), first_slot + kSlotsInOneScan);
  if (end_slot < record.edge_count()) task.stack.emplace_back(ref, kRestOfArray, holder, end_slot);
  for (uint32_t slot = end_slot; slot-- > first_slot;) push_edge(task, ref, holder, slot);
}

void GraphWalk::scan_loose_slots(Task& task, size_t first) {
  for (size_t index = std::min(loose_slots_.size(), first + kSlotsInOneScan); index-- > first;) {
    const LooseSlot loose = loose_slots_[index];
    push_edge(task, ref_of(loose.holder), loose.holder, loose.slot);
  }
}

inline void GraphWalk::push_edge(Task& task, hs_ref ref, ShadowIndex holder, uint32_t slot) {
  const ShadowObject& record = records_[holder];
  hs_object* const found = access_.load(ref, slot);
  const ShadowIndex expected = record.slots()[slot];
  if (record.contended) [[unlikely]] {
    check_contended_slot(holder, slot, found);
  }
  if (expected != 0) {
    __builtin_prefetch(found);
    __builtin_prefetch(reinterpret_cast<const char*>(found) + kSmallObjectBytes - 1);
    __builtin_prefetch(&records_[expected], 1);
    __builtin_prefetch(records_[expected].slots() + 1);
    task.stack.emplace_back(found, expected, holder, slot);
  } else if (found != nullptr) [[unlikely]] {
    inspector_.reject_slot(holder, slot, found, 0);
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
