#include "harness/run/controller.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/base/text.hpp"
#include "harness/run/execution.hpp"
#include "harness/run/mutator_thread.hpp"

namespace heapstress {

bool Controller::next_iteration() {
  Execution& execution = thread_.execution();
  if ((execution.attention & kAttendEnd) != 0) MutatorHooks::freeze();
  // A loop without operations must not keep a checkpoint or a pause waiting.
  if (!execution.plan.spec.modes.deterministic) {
    execution.scheduler->offer_turn(thread_.mutator(), thread_index());
    thread_.mutator().access().poll();
  }
  const bool granted =
      execution.limit.grants_iteration(iterations_, [&] { return execution.prove(thread_.mutator()); });
  if (granted) ++iterations_;
  return granted;
}

uint32_t Controller::thread_index() const { return thread_.index(); }
uint32_t Controller::thread_count() const { return thread_.execution().plan.spec.threads; }
uint64_t Controller::seed() const { return thread_.execution().plan.spec.seed; }
bool Controller::is_deterministic() const { return thread_.execution().plan.spec.modes.deterministic; }
void Controller::barrier() { thread_.execution().scheduler->barrier(thread_.mutator(), thread_index()); }

void Controller::hand_over(uint32_t next_thread) {
  thread_.execution().scheduler->hand_over(thread_.mutator(), thread_index(), next_thread);
}

uint64_t Controller::option(const std::string& name) const {
  return thread_.execution().plan.options.at(name);
}
const std::vector<std::string>& Controller::arguments() const {
  return thread_.execution().plan.spec.arguments;
}
const std::vector<std::string>& Controller::flags() const { return thread_.execution().heap.flags(); }
bool Controller::has(const std::string& capability) const { return thread_.execution().heap.has(capability); }
const hs_heap_info& Controller::heap() const { return thread_.execution().heap.info(); }

uint64_t Controller::live_bytes() const {
  const auto& checkpointer = thread_.execution().checkpointer;
  return checkpointer ? checkpointer->held_bytes() : 0;
}

uint64_t Controller::checkpoints() const {
  const auto& checkpointer = thread_.execution().checkpointer;
  return checkpointer ? checkpointer->whole_count() : 0;
}

uint64_t Controller::partial_checkpoints() const {
  const auto& checkpointer = thread_.execution().checkpointer;
  return checkpointer ? checkpointer->count() - checkpointer->whole_count() : 0;
}

CollectionCounts Controller::collections() { return collections_of(thread_.mutator().stats()); }

uint64_t Controller::collector_count(const std::string& name) {
  if (!has(HS_TABLE_COUNTERS))
    skip(fmt::format("the allocator lacks the capability '{}'", HS_TABLE_COUNTERS));
  const std::string current_name = name == "G1 Young"  ? "G1 Young Generation"
                                   : name == "G1 Full" ? "G1 Old Generation"
                                                       : name;
  const Counts counts = thread_.execution().collector_counts(thread_.mutator());
  if (counts.contains(current_name)) return counts.at(current_name);
  fail("unknown-collector",
       fmt::format("There is no collector '{}'{}", name, suggestion(name, keys_of(counts))));
}

std::optional<uint64_t> Controller::situation_count(std::string_view name) {
  const hs_counters_table* table = thread_.execution().heap.tables().counters;
  if (table == nullptr) return std::nullopt;
  std::vector<hs_counter> counters(128);
  const uint32_t count =
      table->situations(thread_.mutator().access().thread(), counters.data(), counters.size());
  counters.resize(std::min<size_t>(count, counters.size()));
  const auto found = std::ranges::find(counters, name, &hs_counter::name);
  return found == counters.end() ? std::nullopt : std::optional(found->count);
}

EventStream& Controller::events() { return thread_.execution().observer.events(); }
void Controller::flush_events() { thread_.execution().flush_events(thread_.mutator()); }
std::string Controller::gc_log() { return thread_.execution().observer.log().whole_text(); }

std::optional<bool> Controller::offers_event(const std::string& type) {
  const hs_event_types_table* table = thread_.execution().heap.tables().event_types;
  if (table == nullptr) return std::nullopt;
  return table->enable(thread_.mutator().access().thread(), type.c_str()) != 0;
}

void Controller::enable_event(const std::string& type) {
  if (offers_event(type) == false)
    skip(fmt::format("{} has no event {}", thread_.execution().heap.core().name, type));
}

const std::filesystem::path& Controller::case_folder() const { return thread_.execution().case_folder(); }

std::filesystem::path Controller::jdk_home() {
  if (!has(HS_TABLE_JDK)) skip(fmt::format("the allocator lacks the capability '{}'", HS_TABLE_JDK));
  return thread_.execution().heap.tables().jdk->home();
}

void Controller::fail(const Finding& finding) {
  thread_.execution().outcome.report(finding);
  MutatorHooks::freeze();
}

void Controller::add(const std::string& count_name, uint64_t amount) {
  thread_.execution().add_count(count_name, amount);
}

void Controller::fail(const std::string& kind, const std::string& message) { thread_.fail({kind, message}); }
void Controller::skip(const std::string& reason) { thread_.skip(reason); }
void Controller::leave_untested(const std::string& reason) { thread_.leave_untested(reason); }

}  // namespace heapstress
