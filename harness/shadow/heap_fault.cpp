#include "harness/shadow/heap_fault.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <deque>
#include <unordered_map>

namespace heapstress {
namespace {

std::string short_name(const ShadowHeap& shadow, ShadowIndex object) {
  return fmt::format("#{}:{}", shadow[object].birth_epoch, object);
}

struct Arrival {
  ShadowIndex holder;  // null at a root
  uint32_t slot;       // at a root, its place in the list of roots
};

std::string format_path(const ShadowHeap& shadow, const std::unordered_map<ShadowIndex, Arrival>& arrivals,
                        const std::vector<Root>& roots, ShadowIndex object) {
  constexpr size_t kHopsShownAtEachEnd = 4;
  std::deque<std::pair<ShadowIndex, uint32_t>> hops;
  for (; arrivals.at(object).holder != 0; object = arrivals.at(object).holder) {
    hops.emplace_front(object, arrivals.at(object).slot);
  }
  std::string path =
      fmt::format("{} -> {}", roots[arrivals.at(object).slot].name(), short_name(shadow, object));
  for (size_t hop = 0; hop < hops.size(); ++hop) {
    if (hop == kHopsShownAtEachEnd && hops.size() > 2 * kHopsShownAtEachEnd + 1) {
      path += fmt::format(" -> ({} more objects)", hops.size() - 2 * kHopsShownAtEachEnd);
      hop = hops.size() - kHopsShownAtEachEnd;
    }
    path += fmt::format("[{}] -> {}", hops[hop].second, short_name(shadow, hops[hop].first));
  }
  return path;
}

// As ThreadModel::for_each_root, for what may keep an object without being a root.
template <typename Visitor>
void for_each_weak_hold(const ThreadModel& thread, Visitor&& visit) {
  using enum Root::Place;
  for (uint32_t number = 0; number < thread.ephemerons.size(); ++number) {
    visit(Root{kEphemeronValue, thread.thread, number, 0, thread.ephemerons[number].value, nullptr});
  }
  for (const ShadowIndex object : thread.finalizable)
    visit(Root{kFinalizer, thread.thread, 0, 0, object, nullptr});
  for (uint32_t number = 0; number < thread.weak_references.size(); ++number) {
    visit(Root{kWeak, thread.thread, number, 0, thread.weak_references[number].key, nullptr});
  }
}

}  // namespace

std::string describe_object(const ShadowHeap& shadow, ShadowIndex object) {
  if (object == 0) return "null";
  const ShadowObject& record = shadow[object];
  if (record.constant) {
    const auto word = reinterpret_cast<uintptr_t>(record.constant_word());
    return fmt::format("the {} {:#x}", word % 2 != 0 ? "immediate" : "outside object at", word);
  }
  return fmt::format("{} {} ({} slots, {} bytes, from mutator-{})", record.is_string() ? "string" : "object",
                     short_name(shadow, object), record.edge_count(), hs_shape_bytes(record.shape),
                     uint32_t{record.owner});
}

std::string describe_path(const ShadowHeap& shadow, ThreadModels threads, ShadowIndex object) {
  std::vector<Root> roots;
  std::unordered_map<ShadowIndex, Arrival> arrivals;
  std::deque<ShadowIndex> frontier;
  const auto arrive = [&](ShadowIndex at, Arrival how) {
    // A contended slot holds no valid index while an exchange is under way.
    const bool is_new = shadow.is_valid(at) && arrivals.emplace(at, how).second;
    if (is_new) frontier.push_back(at);
    return is_new;
  };
  const auto start_at = [&](const Root& root) {
    if (arrive(root.object, {0, static_cast<uint32_t>(roots.size())})) roots.push_back(root);
  };
  for (const bool is_strong : {true, false}) {
    for (ThreadModel* thread : threads) {
      const std::lock_guard lock(thread->resizing);
      if (is_strong) thread->for_each_root(start_at);
      if (!is_strong) for_each_weak_hold(*thread, start_at);
    }
    for (; !frontier.empty() && !arrivals.contains(object); frontier.pop_front()) {
      const ShadowObject& holder = shadow[frontier.front()];
      for (uint32_t slot = 0; slot < holder.edge_count(); ++slot) {
        arrive(holder.read_slot(slot), {frontier.front(), slot});
      }
    }
    if (arrivals.contains(object)) return format_path(shadow, arrivals, roots, object);
  }
  return "";
}

std::string describe_other_holds(const ShadowHeap& shadow, ThreadModels threads, ShadowIndex object) {
  constexpr size_t kMostShown = 8;
  std::vector<std::string> holds;
  const auto note = [&](const Root& root) {
    if (root.object == object && root.place != Root::Place::kRegister) holds.push_back(root.name());
  };
  if (shadow[object].finalizer == FinalizerState::kRun) holds.emplace_back("a finalizer that has run");
  if (shadow[object].is_hashed) holds.emplace_back("an identity hash");
  for (ThreadModel* thread : threads) {
    const std::lock_guard lock(thread->resizing);
    if (thread->loaders_by_owner.contains(object)) holds.emplace_back("a loader's metadata");
    for_each_weak_hold(*thread, note);
    for (uint32_t number = 0; number < thread->ephemerons.size(); ++number) {
      if (thread->ephemerons[number].key != object) continue;
      holds.push_back(fmt::format("the key of ephemeron {} of mutator-{}", number, thread->thread));
    }
    thread->for_each_root(note);
  }
  if (holds.empty()) return "";
  if (holds.size() > kMostShown + 1) {
    holds[kMostShown] = fmt::format("{} more", holds.size() - kMostShown);
    holds.resize(kMostShown + 1);
  }
  return fmt::format("{} also has: {}.", short_name(shadow, object), fmt::join(holds, "; "));
}

}  // namespace heapstress
