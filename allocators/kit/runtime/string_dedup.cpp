#include "allocators/kit/runtime/string_dedup.hpp"

#include <algorithm>
#include <string_view>

#include "allocators/kit/runtime/world.hpp"

namespace heapstress::kit {
namespace {

constexpr hs_option kDedupOptions[] = {
    {"UseStringDeduplication", HS_OPTION_SWITCH, "make equal strings share one value"},
    {"StringDeduplicationAgeThreshold", HS_OPTION_NUMBER, "age at which a string is deduplicated (3)"}};

std::string_view contents_of(hs_ref value) {
  return {reinterpret_cast<const char*>(&value->shape), hs_object_bytes(value) - sizeof value->gc_word};
}

}  // namespace

std::span<const hs_option> StringDedup::options() { return kDedupOptions; }

StringDedup::StringDedup(const Options& options)
    : enabled_(options.enabled("UseStringDeduplication")),
      age_threshold_(options.number("StringDeduplicationAgeThreshold", 3, 1, 15)) {}

void StringDedup::enqueue(uint32_t worker, hs_ref string) {
  assert(world_is_stopped());
  Shard& shard = shards_[worker % kShards];
  const std::lock_guard lock(shard.queue_mutex);
  shard.queue.push_back(string);
}

void StringDedup::fix_queue(Liveness& liveness, uint32_t worker, uint32_t workers) {
  assert(world_is_stopped());
  for (size_t index = worker; index < kShards; index += workers) {
    std::vector<hs_ref>& queue = shards_[index].queue;
    for (hs_ref& string : queue) string = liveness.survivor(string);
    std::erase(queue, nullptr);
  }
}

void StringDedup::fix_table(Liveness& liveness, uint32_t worker, uint32_t workers) {
  assert(world_is_stopped());
  for (size_t index = worker; index < kShards; index += workers) {
    auto& values = shards_[index].values;
    for (auto entry = values.begin(); entry != values.end();) {
      entry->second = liveness.survivor(entry->second);
      entry = entry->second == nullptr ? values.erase(entry) : std::next(entry);
    }
  }
}

void StringDedup::for_each_slot(const SlotVisitor& visit) {
  for (Shard& shard : shards_) {
    for (hs_ref& string : shard.queue) visit(&string);
    for (auto& entry : shard.values) visit(&entry.second);
  }
}

bool StringDedup::has_work() const {
  return std::ranges::any_of(shards_, [](const Shard& shard) { return !shard.queue.empty(); });
}

DedupResult StringDedup::deduplicate(uint64_t most_strings, const Replace& replace) {
  DedupResult result;
  for (Shard& shard : shards_) {
    for (; !shard.queue.empty() && result.inspected_strings < most_strings; shard.queue.pop_back()) {
      deduplicate_one(shard.queue.back(), replace, result);
    }
  }
  return result;
}

void StringDedup::deduplicate_one(hs_ref string, const Replace& replace, DedupResult& result) {
  ++result.inspected_strings;
  hs_ref value = hs_slot_count(string) > 0 ? hs_slot_read(hs_slots(string)) : nullptr;
  if (value == nullptr) return;
  bool is_new = false;
  hs_ref shared = find_or_add(value, is_new);
  if (shared == value && !is_new) return;
  result.inspected_bytes += hs_object_bytes(value);
  if (!is_new && replace(string, value, shared)) result.shared_bytes += hs_object_bytes(value);
}

hs_ref StringDedup::find_or_add(hs_ref value, bool& is_new) {
  const std::string_view contents = contents_of(value);
  const uint64_t hash = std::hash<std::string_view>{}(contents);
  auto& values = shards_[hash % kShards].values;
  for (auto [entry, end] = values.equal_range(hash); entry != end; ++entry) {
    if (contents_of(entry->second) == contents) return entry->second;
  }
  is_new = true;
  values.emplace(hash, value);
  return value;
}

}  // namespace heapstress::kit
