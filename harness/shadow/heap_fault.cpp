#include "harness/shadow/heap_fault.hpp"

#include <fmt/core.h>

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

}  // namespace

std::string describe_object(const ShadowHeap& shadow, ShadowIndex object) {
  if (object == 0) return "null";
  const ShadowObject& record = shadow[object];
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
  for (ThreadModel* thread : threads) {
    const std::lock_guard lock(thread->resizing);
    thread->for_each_root([&](const Root& root) {
      if (arrive(root.object, {0, static_cast<uint32_t>(roots.size())})) roots.push_back(root);
    });
  }
  for (; !frontier.empty() && !arrivals.contains(object); frontier.pop_front()) {
    const ShadowObject& holder = shadow[frontier.front()];
    for (uint32_t slot = 0; slot < holder.edge_count(); ++slot) {
      arrive(holder.read_slot(slot), {frontier.front(), slot});
    }
  }
  return arrivals.contains(object) ? format_path(shadow, arrivals, roots, object) : "";
}

}  // namespace heapstress
