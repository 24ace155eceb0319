// A heap that never collects, under the real Mutator and the real oracle. A test plays the collector: it
// moves, damages, clears and queues by hand, and then asks what the oracle makes of it.
#pragma once

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <string_view>
#include <utility>

#include "checkers/heap/heap_oracle.hpp"
#include "harness/base/units.hpp"
#include "harness/mutator/checked_mutator.hpp"
#include "harness/run/checkpoint.hpp"

namespace heapstress {

class FakeHeap : HeapObserver, MutatorHooks {
 public:
  static constexpr uint64_t kBytes = 16 * kMiB;

  explicit FakeHeap(uint32_t threads = 1, uint32_t promises = HS_CAN_MOVE)
      : plugin_(describe(promises)),
        library_(plugin_),
        heap_(library_, {.max_heap_bytes = kBytes}, (current = this, *static_cast<HeapObserver*>(this))),
        shadow_(kBytes, threads) {
    for (uint32_t index = 0; index < threads; ++index) {
      mutators_.emplace_back(heap_, &shadow_, index, *static_cast<MutatorHooks*>(this));
      models_.push_back(&mutators_.back().checked()->model());
    }
  }

  Mutator& mutator(uint32_t thread = 0) { return mutators_[thread]; }
  hs_ref object(Reg reg, uint32_t thread = 0) {
    return reinterpret_cast<hs_ref>(*mutator(thread).address(reg));
  }

  // The kind of the finding that `steps` lead to, or "sound".
  std::string verdict_on(const std::function<void()>& steps) {
    try {
      steps();
      return "sound";
    } catch (const Rejection& rejection) {
      fault = rejection.fault;
      return fault.kind;
    }
  }
  std::string verdict() {
    return verdict_on([&] { mutator().check(); });
  }
  // As if after a collection, at which the harness chose to check.
  std::string verdict_after_collection() {
    follows_collection_ = true;
    std::string kind = verdict();
    follows_collection_ = false;
    return kind;
  }
  std::string path_to_fault() { return describe_path(shadow_, models_, fault.victim); }

  // Leaves the original as it is, and all references to it.
  hs_ref copy(hs_ref original) {
    return static_cast<hs_ref>(std::memcpy(allocate(original->shape), original, hs_object_bytes(original)));
  }
  void redirect_roots(hs_ref from, hs_ref to) {
    uint32_t count = 0;
    const hs_root_range* ranges = heap_.roots().read(&count);
    for (const hs_root_range& range : std::span(ranges, count))
      std::replace(range.slots, range.slots + range.count, from, to);
  }

  std::deque<hs_ref> references;  // what each weak reference or ephemeron yields, in the order of creation
  std::vector<hs_ref> finalizer_queue;
  std::deque<bool> loaders;  // whether each is loaded
  std::function<hs_ref(hs_ref fresh)> spoil_allocation = [](hs_ref fresh) { return fresh; };
  uint64_t most_held_bytes = 0;  // what other threads may have held when an allocation failed
  HeapFault fault;
  bool was_partial = false;  // the last checkpoint

 private:
  struct Rejection {
    HeapFault fault;
  };

  static inline FakeHeap* current = nullptr;

  hs_ref allocate(hs_shape shape) {
    const uint64_t start = std::exchange(used_bytes_, used_bytes_ + hs_shape_bytes(shape));
    if (used_bytes_ > kBytes) return used_bytes_ = start, nullptr;
    const auto fresh = reinterpret_cast<hs_ref>(memory_.as<char>() + start);
    fresh->shape = shape;
    return fresh;
  }

  static hs_token add_reference(hs_ref yielded) {
    current->references.push_back(yielded);
    return current->references.size();
  }

  static const void* find_table(const char* name) {
    constexpr auto kGet = [](hs_thread*, hs_token token) { return current->references[token - 1]; };
    constexpr auto kDestroy = [](hs_thread*, hs_token) {};
    static constexpr hs_weak_table kWeak{
        sizeof kWeak, [](hs_thread*, hs_ref target) { return add_reference(target); }, kGet, kDestroy};
    static constexpr hs_ephemeron_table kEphemeron{
        sizeof kEphemeron, [](hs_thread*, hs_ref, hs_ref value) { return add_reference(value); }, kGet,
        kDestroy};
    static constexpr hs_finalizer_table kFinalizer{sizeof kFinalizer, [](hs_thread*, hs_ref) {},
                                                   [](hs_thread*) -> hs_ref {
                                                     if (current->finalizer_queue.empty()) return nullptr;
                                                     hs_object* const taken = current->finalizer_queue.back();
                                                     current->finalizer_queue.pop_back();
                                                     return taken;
                                                   }};
    static constexpr hs_metaspace_table kMetaspace{
        sizeof kMetaspace,
        [](hs_thread*, hs_ref) -> hs_token {
          return current->loaders.push_back(true), current->loaders.size();
        },
        [](hs_thread*, hs_token, uint32_t, uint64_t, void**) -> hs_status { return HS_OK; },
        [](hs_thread*, hs_token loader) { return current->loaders[loader - 1] ? 1 : 0; }, nullptr};
    static constexpr hs_pin_table kPin{sizeof kPin, [](hs_thread*, hs_ref) { return 1; },
                                       [](hs_thread*, hs_ref) {}};
    static constexpr hs_barrier_table kBarrier{.size = sizeof kBarrier, .hash_mask = UINT32_MAX};
    std::map<std::string_view, const void*> tables = {{HS_TABLE_WEAK, &kWeak},
                                                      {HS_TABLE_EPHEMERON, &kEphemeron},
                                                      {HS_TABLE_FINALIZER, &kFinalizer},
                                                      {HS_TABLE_METASPACE, &kMetaspace},
                                                      {HS_TABLE_PIN, &kPin},
                                                      {HS_TABLE_BARRIER, &kBarrier}};
    return tables[name];
  }

  static hs_plugin describe(uint32_t promises) {
    return {.size = sizeof(hs_plugin),
            .abi_major = HS_ABI_MAJOR,
            .abi_minor = HS_ABI_MINOR,
            .name = "fake",
            .capabilities = promises,
            .create_heap = [](const hs_host*, const hs_config*, hs_heap**, hs_heap_info* info, char*,
                              size_t) -> hs_status {
              info->start = reinterpret_cast<uintptr_t>(current->memory_.as<char>());
              info->end = info->start + kBytes;
              return HS_OK;
            },
            .run_blocking = [](hs_thread*, void (*body)(void*), void* data) { body(data); },
            .poll = [](hs_thread*) {},
            .allocate = [](hs_thread*,
                           hs_shape shape) { return current->spoil_allocation(current->allocate(shape)); },
            .load = [](hs_thread*, hs_ref holder,
                       uint32_t slot) { return hs_slot_read(hs_slots(holder) + slot); },
            .store = [](hs_thread*, hs_ref holder, uint32_t slot,
                        hs_ref value) { hs_slot_write(hs_slots(holder) + slot, value); },
            .read_stats = [](hs_thread*, hs_stats*) {},
            .find_table = find_table};
  }

  void emit(const hs_event& /*event*/) override {}
  bool wants_event(const char* /*type*/) override { return false; }
  void write_log(std::string_view /*text*/) override {}
  void name_thread(const char* /*name*/) override {}

  const std::atomic<uint32_t>& attention() const override { return attention_; }
  void attend(const Operation& /*next*/) override {}
  void after_slow_path(const Operation& /*done*/) override {}
  void run_parked(const std::function<void()>& body) override { body(); }
  void run_on_new_thread(const std::function<void()>& body) override { body(); }
  ThreadModels thread_models() const override { return models_; }
  bool tolerates_misuse() const override { return false; }
  void report_fault(const HeapFault& found) override { throw Rejection{found}; }
  void report_skip(const std::string& reason) override { throw Rejection{{"skipped", reason}}; }

  // The test has done whatever collecting was asked for.
  CheckpointResult checkpoint(const CheckpointRequest& request) override {
    Checkpoint checkpoint{heap_, shadow_, mutator().checked()->inspector(), models_};
    checkpoint.most_finalized = request.reclaim == Reclaim::kEverything ? UINT64_MAX : request.most_finalized;
    checkpoint.reclaimed = request.reclaim;
    checkpoint.may_watch_objects = true;
    checkpoint.may_be_partial = checkpoint.follows_collection = follows_collection_;
    was_partial = false;
    oracle_->on_checkpoint(checkpoint);
    was_partial = checkpoint.result.was_partial;
    shadow_.end_epoch();
    return checkpoint.result;
  }

  Exhaustion stop_at_exhaustion() override {
    const uint64_t held_bytes = checkpoint({}).held_bytes;
    return {held_bytes, std::max(held_bytes, most_held_bytes)};
  }

  const MappedMemory memory_{kBytes};
  uint64_t used_bytes_ = 0;
  bool follows_collection_ = false;
  const std::atomic<uint32_t> attention_ = 0;
  const hs_plugin plugin_;
  const PluginLibrary library_;
  Heap heap_;
  ShadowHeap shadow_;
  std::deque<Mutator> mutators_;
  std::vector<ThreadModel*> models_;
  const RunFacts facts_;
  const std::unique_ptr<Checker> oracle_ = make_heap_oracle(facts_, nullptr);
};

}  // namespace heapstress
