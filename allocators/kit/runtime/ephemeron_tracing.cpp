// A round keeps alive the values of all live keys, and then traces. That nearly always settles at once, but
// a chain of n ephemerons can take n rounds of n steps. So after a few rounds we look ahead of the tracer:
// we walk the unreached objects behind each such value ourselves, and take along every ephemeron whose key
// we meet. One such round settles everything, in time proportional to what it keeps alive.
#include "allocators/kit/runtime/references.hpp"

#include <algorithm>
#include <unordered_set>

#include "allocators/kit/tracing/task.hpp"

namespace heapstress::kit {
namespace {

constexpr int kPlainRounds = 3;
using Ephemerons = std::vector<Ephemeron*>;

Ephemerons take_those_with_live_keys(Ephemerons& waiting, Liveness& liveness) {
  Ephemerons ready;
  std::erase_if(waiting, [&](Ephemeron* ephemeron) {
    if (liveness.survivor(ephemeron->key) == nullptr) return false;
    ready.push_back(ephemeron);
    return true;
  });
  return ready;
}

void add_those_that_follow(Ephemerons& ready, const Ephemerons& waiting, Liveness& liveness) {
  std::unordered_map<hs_ref, Ephemerons> by_key;
  for (Ephemeron* ephemeron : waiting) by_key[ephemeron->key].push_back(ephemeron);

  std::unordered_set<hs_ref> seen;
  std::vector<hs_ref> stack;
  const auto reach = [&](hs_ref object) {
    if (object == nullptr || liveness.survivor(object) != nullptr) return;
    if (seen.insert(object).second) stack.push_back(object);
  };
  for (const Ephemeron* ephemeron : ready) reach(ephemeron->value);
  while (!stack.empty()) {
    hs_ref object = stack.back();
    stack.pop_back();
    for (hs_ref target : slots_of(object)) reach(target);
    const auto keyed = by_key.find(object);
    if (keyed == by_key.end()) continue;
    for (Ephemeron* ephemeron : keyed->second) {
      ready.push_back(ephemeron);
      reach(ephemeron->value);
    }
  }
}

}  // namespace

void trace_ephemerons(std::deque<Ephemeron>& ephemerons, Tracer& tracer) {
  // A value that is its own survivor needs nothing. In a young pause, that leaves only the young ones.
  Ephemerons waiting = tracer.select(ephemerons, [&](const Ephemeron& ephemeron) {
    return ephemeron.value != nullptr && tracer.survivor(ephemeron.value) != ephemeron.value;
  });
  for (int round = 0; round <= kPlainRounds; ++round) {
    Ephemerons ready = take_those_with_live_keys(waiting, tracer);
    if (ready.empty()) return;
    if (round == kPlainRounds) add_those_that_follow(ready, waiting, tracer);
    for (Ephemeron* ephemeron : ready) tracer.keep_alive(&ephemeron->value);
    tracer.drain();
  }
}

}  // namespace heapstress::kit
