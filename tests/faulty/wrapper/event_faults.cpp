// Faults in the events of a collector whose heap is sound. faults.json says what each one is.

#include <ucontext.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "tests/faulty/wrapper/wrapper.hpp"

namespace heapstress::faulty {
namespace {

constexpr const char* kCollection = "jdk.GarbageCollection";
constexpr const char* kHeapSummary = "jdk.GCHeapSummary";
constexpr const char* kTrigger = "jdk.AllocationRequiringGC";
constexpr const char* kMmu = "jdk.G1MMU";

// A copy of an event, which may be changed.
class Forgery {
 public:
  explicit Forgery(const hs_event& event)
      : event_(event), fields_(event.fields, event.fields + event.field_count) {}

  hs_field& operator[](std::string_view name) { return *std::ranges::find(fields_, name, &hs_field::name); }

  void emit() {
    event_.fields = fields_.data();
    real_host.emit(&event_);
  }

 private:
  hs_event event_;
  std::vector<hs_field> fields_;
};

bool is_of_type(const hs_event* event, std::string_view type) { return event->type == type; }

bool is_collection_named(const hs_event* event, std::string_view name) {
  return is_of_type(event, kCollection) && Forgery(*event)["name"].text == name;
}

void emit_on_other_stack(const hs_event* event) {
  if (!is_of_type(event, kTrigger)) return real_host.emit(event);
  thread_local const hs_event* pending = nullptr;
  pending = event;
  std::vector<char> stack(256 << 10);
  ucontext_t caller, coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = {.ss_sp = stack.data(), .ss_size = stack.size()};
  coroutine.uc_link = &caller;
  makecontext(
      &coroutine, [] { real_host.emit(pending); }, 0);
  swapcontext(&caller, &coroutine);
}

void emit_on_other_thread(const hs_event* event) {
  if (!is_of_type(event, kTrigger)) return real_host.emit(event);
  std::thread(real_host.emit, event).join();
}

void drop_mixed_collections(const hs_event* event) {
  thread_local bool is_mixed = false;
  if (is_of_type(event, "jdk.G1GarbageCollection")) {
    is_mixed = Forgery(*event)["type"].text == std::string_view("Mixed");
  }
  if (!is_mixed || !is_collection_named(event, "G1New")) real_host.emit(event);
}

void drop_one_summary(const hs_event* event) {
  static std::atomic<uint64_t> summaries = 0;
  if (!is_of_type(event, kHeapSummary) || ++summaries != 40) real_host.emit(event);
}

void double_full_collections(const hs_event* event) {
  real_host.emit(event);
  if (is_collection_named(event, "ParallelOld")) real_host.emit(event);
}

// The latest collection's three events, to be announced once more under the next id.
void invent_closing_collection() {
  static std::vector<Forgery> latest;
  shown_host.emit = [](const hs_event* event) {
    real_host.emit(event);
    if (!is_of_type(event, kCollection) && !is_of_type(event, kHeapSummary)) return;
    if (latest.size() == 3) latest.clear();
    hs_event instant = *event;
    instant.start_ns = instant.duration_ns = 0;
    latest.emplace_back(instant);
  };
  offered.core.shut_down = [](hs_heap* heap) {
    for (Forgery& event : latest) {
      ++event["gcId"].number;
      event.emit();
    }
    if (sound.core.shut_down != nullptr) sound.core.shut_down(heap);
  };
}

void swap_mmu_goal(const hs_event* event) {
  if (!is_of_type(event, kMmu)) return real_host.emit(event);
  Forgery forged(*event);
  std::swap(forged["timeSlice"].number, forged["pauseTarget"].number);
  forged.emit();
}

void halve_mmu_time(const hs_event* event) {
  if (!is_of_type(event, kMmu)) return real_host.emit(event);
  Forgery forged(*event);
  forged["gcTime"].number /= 2;
  forged.emit();
}

template <void (*emit)(const hs_event*)>
void filter_events() {
  shown_host.emit = emit;
}

constexpr Fault kEventFaults[] = {
    {"trigger-on-other-stack", "g1", filter_events<emit_on_other_stack>},
    {"trigger-on-other-thread", "parallel", filter_events<emit_on_other_thread>},
    {"mixed-collection-unannounced", "g1", filter_events<drop_mixed_collections>},
    {"one-heap-summary-missing", "semispace", filter_events<drop_one_summary>},
    {"full-collection-announced-twice", "parallel", filter_events<double_full_collections>},
    {"collection-invented-at-exit", "semispace", invent_closing_collection},
    {"mmu-goal-swapped", "g1", filter_events<swap_mmu_goal>},
    {"mmu-time-halved", "g1", filter_events<halve_mmu_time>},
};

}  // namespace

std::span<const Fault> event_faults() { return kEventFaults; }

}  // namespace heapstress::faulty
