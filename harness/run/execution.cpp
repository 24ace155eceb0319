#include "harness/run/execution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "harness/base/errors.hpp"
#include "harness/model/finding.hpp"
#include "harness/mutator/checked_mutator.hpp"
#include "harness/run/mutator_thread.hpp"
#include "harness/run/proof.hpp"

namespace heapstress {
namespace {

bool keeps_only_pauses(const CaseSpec& spec) {
  return spec.kind == CaseKind::kBenchmark || !spec.checks_events;
}

// A test may read its whole log back, up to 1 GiB.
CaseLog::Limits log_limits(const CaseSpec& spec) {
  return {.readable_files = spec.kind == CaseKind::kProgram ? 63U : 1U};
}

// Before the plugin sees the flags, since it may crash on them.
RunPlan announced(RunPlan plan, CaseReporter& reporter) {
  reporter.set_flags(plan.spec.flags);
  return plan;
}

Counts read_counters(uint32_t (*read)(hs_thread*, hs_counter*, uint32_t), Mutator& mutator,
                     const std::string& prefix) {
  std::vector<hs_counter> counters(128);
  counters.resize(
      std::min<size_t>(counters.size(), read(mutator.access().thread(), counters.data(), counters.size())));
  Counts counts;
  for (const hs_counter& counter : counters) counts[prefix + counter.name] = counter.count;
  return counts;
}

}  // namespace

Execution::Execution(RunPlan run_plan, const PluginLibrary& library, const std::filesystem::path& case_folder,
                     CaseReporter& reporter, const CheckerFactory& make_checkers)
    : plan(announced(std::move(run_plan), reporter)),
      outcome(reporter, attention),
      observer(case_folder, keeps_only_pauses(plan.spec), log_limits(plan.spec)),
      guest_indexes(plan.spec.threads,
                    plan.stressor.starts_threads != nullptr && plan.stressor.starts_threads(plan.options),
                    library.core().abi_minor > 0),
      heap(library,
           {plan.spec.flags, plan.heap_bytes, guest_indexes.all_threads(),
            plan.spec.modes.deterministic && library.tables().stepping != nullptr, case_folder},
           observer),
      limit(plan),
      case_folder_(case_folder),
      reporter_(reporter),
      plugin_file_bytes_(std::filesystem::file_size(library.path())) {
  const CaseSpec& spec = plan.spec;
  describe_run();
  checkers_ = make_checkers(heap, facts_, [this](const Finding& finding) { outcome.report(finding); });
  observer.events().subscribe([this](const Event& event) {
    for (const auto& checker : checkers_) checker->on_event(event);
  });
  observer.events().start();
  if (spec.checked) {
    shadow = std::make_unique<ShadowHeap>(plan.heap_bytes, spec.threads);
    checkpointer = std::make_unique<Checkpointer>(plan, heap, *shadow, checkers_);
  }
  scheduler = spec.modes.deterministic
                  ? make_seeded_scheduler(spec.threads, derive_seed(spec.seed, UINT32_MAX - 2))
                  : make_free_scheduler(spec.threads, attention);
  if (spec.record_operations && spec.modes.deterministic)
    operation_log = std::make_unique<OperationLog>(case_folder, spec, heap.tables().breakpoints != nullptr);
  if (spec.modes.deterministic || spec.modes.collect_every != 0 || spec.modes.delay_one_in != 0) {
    attention |= kAttendAlways;
  }
  for (uint32_t index = 0; index < spec.threads; ++index) {
    threads_.push_back(std::make_unique<MutatorThread>(*this, index));
    if (spec.checked) thread_models.push_back(&threads_.back()->mutator().checked()->model());
  }
}

Execution::~Execution() = default;

void Execution::describe_run() {
  facts_.mutator_threads = plan.spec.threads;
  facts_.flags = plan.spec.flags;
  if (heap.info().collector != nullptr) facts_.collector = heap.info().collector;
  facts_.own_recording = heap.tables().recording != nullptr;
  facts_.has_all_events = !keeps_only_pauses(plan.spec);
  facts_.is_concurrent = (heap.info().capabilities & HS_CONCURRENT) != 0;
  facts_.max_heap_bytes = heap.info().max_heap_bytes;
  facts_.max_young_bytes = heap.info().max_young_bytes;
  facts_.large_object_bytes = heap.info().large_object_bytes;
  if (!plan.stressor.trigger.frames.empty()) facts_.expected_trigger = plan.stressor.trigger;
  facts_.gc_log = observer.log().path();

  if (const hs_parts_table* parts = heap.tables().parts) {
    for (const hs_part* part = parts->list(); part->name != nullptr; ++part) {
      reporter_.identify(part->name, part->build);
    }
  }
  reporter_.add_file("gc_log", CaseLog::kName);
  reporter_.add_file("earlier_gc_log", CaseLog::kEarlierName);
  reporter_.add_file("jfr", CaseObserver::kRecordingName);
}

void Execution::run() {
  constexpr std::chrono::milliseconds kProgressPeriod(200);
  if (const auto need = missing_capability(plan, heap.capabilities())) {
    return reporter_.skip(
        fmt::format("with these flags, {} lacks the capability '{}'", heap.core().name, *need));
  }
  const HeapInfoProblems problems = judge_heap_info(heap.info(), plan.heap_bytes);
  if (!problems.broken_rule.empty())
    return outcome.report(make_finding("broken-promise", problems.broken_rule));
  if (!problems.too_little_room.empty()) return reporter_.leave_untested(problems.too_little_room);

  // On a thread of its own, so that a failure while threads attach is still reported.
  std::thread([this] { start_threads(); }).detach();
  CaseOutcome::State state = CaseOutcome::State::kRunning;
  while (state == CaseOutcome::State::kRunning) {
    state = outcome.wait_for(kProgressPeriod);
    if (state != CaseOutcome::State::kCutShort) {
      watch_progress();
      watch_footprint();
      pass_log_to_checkers();
    }
    reporter_.update_counts(counts());
  }
  outcome.rethrow_error();
  if (state == CaseOutcome::State::kCompleted) {
    finish_checks();
  } else {
    observer.events().close();
  }
}

// One by one, so that the plugin meets them in the same order in every run.
void Execution::start_threads() {
  std::vector<std::thread> running;
  try {
    for (const auto& thread : threads_) {
      running.emplace_back([&thread] { thread->run(); });
      attached.acquire();
    }
  } catch (const std::system_error& error) {
    const UsageError refusal(fmt::format("cannot start {} threads: {}", threads_.size(), error.what()));
    if (outcome.claim()) outcome.cut_short(std::make_exception_ptr(refusal));
    MutatorHooks::freeze();
  }
  for (std::thread& thread : running) thread.join();
  outcome.complete();
}

void Execution::finish_checks() {
  heap.shut_down();
  observer.close();
  pass_log_to_checkers();
  facts_.dropped_events = observer.events().dropped_events();
  Counts all = counts();
  for (const auto& checker : checkers_) checker->finish(all);
  reporter_.update_counts(all);
}

uint64_t Execution::work_words() const {
  uint64_t words = 0;
  for (const auto& thread : threads_) {
    const CheckedMutator::Work& work = thread->mutator().checked()->work();
    words += work.operations.read() + (work.allocated_bytes.read() - work.large_bytes.read()) / 8;
  }
  return words;
}

uint64_t Execution::keepable_bytes() const {
  uint64_t bytes = 0;
  for (const auto& thread : threads_) {
    const CheckedMutator::Work& work = thread->mutator().checked()->work();
    bytes += work.allocated_bytes.read() - work.churned_bytes.read();
  }
  return bytes;
}

void Execution::pass_log_to_checkers() {
  observer.log().pass_on([&](std::string_view text) {
    for (const auto& checker : checkers_) checker->on_log(text);
  });
}

uint64_t Execution::total_operations() const {
  uint64_t operations = 0;
  for (const auto& thread : threads_) operations += thread->mutator().checked()->work().operations.read();
  return operations;
}

// Threads read at different times, so an older reading may arrive later.
void Execution::note_stats(const hs_stats& stats) {
  const std::lock_guard lock(counting_);
  collections_ = {std::max(collections_.young, stats.young), std::max(collections_.mixed, stats.mixed),
                  std::max(collections_.full, stats.full),
                  std::max(collections_.marking_cycles, stats.marking_cycles)};
}

void Execution::add_count(const std::string& name, uint64_t amount) {
  const std::lock_guard lock(counting_);
  counts_[name] += amount;
}

Counts Execution::counts() const {
  Counts all = observer.counts();
  all["iterations"] = limit.iterations();
  if (limit.has_expired()) all["iterations_at_limit"] = limit.iterations();
  if (most_footprint_bytes_ != 0) all["footprint_max_bytes"] = most_footprint_bytes_;
  if (checkpointer) {
    checkpointer->add_counts(all);
    all["operations"] = total_operations();
    for (const auto& thread : threads_) {
      all["allocations"] += thread->mutator().checked()->work().allocations.read();
      all["allocated_bytes"] += thread->mutator().checked()->work().allocated_bytes.read();
    }
  }
  const std::lock_guard lock(counting_);
  all["young"] = collections_.young;
  all["mixed"] = collections_.mixed;
  all["full"] = collections_.full;
  all["marking_cycles"] = collections_.marking_cycles;
  all["collections"] = collections_.pauses();
  for (const auto& [name, count] : counts_) all[name] = count;
  return all;
}

void Execution::flush_events(Mutator& mutator) {
  if (const hs_recording_table* recording = heap.tables().recording) {
    const auto dump = case_folder_ / fmt::format("own-recording-{}.jfr", gettid());
    if (recording->dump(mutator.access().thread(), dump.c_str()) != HS_OK) {
      throw FileError(fmt::format("{} cannot write its recording to {}", heap.core().name, dump.string()));
    }
    observer.events().import_recording(dump);
    std::filesystem::remove(dump);
  }
  mutator.leave_heap_for([&] { observer.events().flush(); });
}

void Execution::try_to_flush_events(Mutator& mutator) {
  try {
    flush_events(mutator);
  } catch (const FileError&) {
    // A finding stands without the events that led to it.
  }
}

Counts Execution::collector_counts(Mutator& mutator) {
  const hs_counters_table* counters = heap.tables().counters;
  return counters == nullptr ? Counts{} : read_counters(counters->collectors, mutator, "");
}

void Execution::read_plugin_counts(Mutator& mutator) {
  note_stats(mutator.stats());
  const hs_counters_table* counters = heap.tables().counters;
  Counts readings =
      counters == nullptr ? Counts{} : read_counters(counters->situations, mutator, "situation.");
  if (heap.tables().metaspace != nullptr)
    readings["loaders_unloaded"] = mutator.metaspace_stats().loaders_unloaded;
  const std::lock_guard lock(counting_);
  for (const auto& [name, count] : readings) counts_[name] = count;
}

Proof Execution::prove(Mutator& mutator) {
  if (plan.stressor.prove == nullptr) return {{}, heap};
  read_plugin_counts(mutator);
  // The final readings ask again, after the checks that may find out why it failed.
  try_to_flush_events(mutator);
  Proof proof(counts(), heap);
  plan.stressor.prove(proof);
  return proof;
}

void Execution::take_final_readings(Mutator& mutator) {
  read_plugin_counts(mutator);
  const CollectionCounts collections = collections_of(mutator.stats());
  const Counts collectors = collector_counts(mutator);
  flush_events(mutator);
  facts_.collections = collections;
  facts_.collectors = collectors;
  for (const auto& thread : threads_) {
    if (const CheckedMutator* checked = thread->mutator().checked()) {
      facts_.allocated_bytes += checked->work().allocated_bytes.read();
      facts_.allocated_small_bytes +=
          checked->work().allocated_bytes.read() - checked->work().large_bytes.read();
    }
  }
}

void Execution::fail(const HeapFault& fault, Mutator& mutator) {
  if (!outcome.claim()) return;
  Finding finding{.kind = fault.kind, .message = fault.message};
  if (fault.victim != 0) {
    const std::string path = describe_path(*shadow, thread_models, fault.victim);
    finding.message += path.empty() ? "\nNo root leads to it." : "\nPath: " + path;
    for (const ShadowIndex object : std::set{fault.victim, fault.missing}) {
      const std::string holds = object == 0 ? "" : describe_other_holds(*shadow, thread_models, object);
      if (!holds.empty()) finding.message += "\n" + holds;
    }
    finding.message += "\n" + checkpointer->describe_history(collections_of(mutator.stats()));
  }
  if (plan.spec.modes.deterministic && checkpointer) {
    finding.message += fmt::format("\nThis was at operation {}.", total_operations());
    add_count("failed_at_operation", total_operations());
  }
  reporter_.add_finding(finding);
  note_stats(mutator.stats());
  if (heap.tables().recording != nullptr) try_to_flush_events(mutator);
  outcome.cut_short();
}

void Execution::skip(const std::string& reason) {
  if (!outcome.claim()) return;
  reporter_.skip(reason);
  outcome.cut_short();
}

// What the main thread looks for while the mutators run. It never calls the plugin, which may be stuck.

// Progress is the workload's alone. What the collector does by itself, or says of itself, is none.
void Execution::watch_progress() {
  ThrashingDetector::Look now{.steps = limit.iterations() + (checkpointer ? checkpointer->count() : 0),
                              .collections = heap.collections_observed()};
  std::string waiter;
  for (const auto& thread : threads_) {
    now.steps += thread->mutator().steps();
    const char* const awaited = thread->mutator().awaited();
    // The thread that causes the pauses says more than those that sit them out.
    if (awaited != nullptr && (waiter.empty() || waiter.ends_with("pause"))) {
      waiter = fmt::format("mutator-{} waits for {}", thread->index(), awaited);
    }
  }
  now.is_waiting = !waiter.empty();
  if (std::exchange(steps_reported_, now.steps) != now.steps) reporter_.note_progress();
  if (const auto since = thrashing_.look(now)) {
    outcome.report(make_finding(
        "thrashing", fmt::format("The collector goes on collecting while {}: {} collections for {} steps of "
                                 "the workload.",
                                 waiter, since->collections, since->steps)));
  }
}

// Each part is the most that it has ever been, since memory that is freed may stay resident.
uint64_t Execution::harness_bytes() {
  // Symbols are read from the plugin's file.
  uint64_t bytes = bytes_before_heap + plugin_file_bytes_;
  // Each root has a slot and a shadow, and the collector may copy it.
  bytes += uint64_t{heap.roots().size()} * 2 * sizeof(ThreadModel::RootBank);
  if (checkpointer) bytes += shadow->touched_bytes() + checkpointer->scratch_bytes();
  if (operation_log) bytes += operation_log->written_bytes();
  for (const ThreadModel* model : thread_models) bytes += 2 * model->most_native_bytes;
  return bytes;
}

void Execution::watch_footprint() {
  // A test's own code may keep any amount of memory.
  static const bool kIsMeasurable = !is_memory_instrumented();
  if (!kIsMeasurable || plan.spec.kind == CaseKind::kProgram) return;

  const auto checkpoint_phase = [&] { return checkpointer ? checkpointer->starts_and_ends() : 0; };
  const uint64_t phase = checkpoint_phase();
  const ProcessMemory process = ProcessMemory::read();
  if (phase % 2 != 0 || checkpoint_phase() != phase) return;

  const uint64_t bytes = process.bytes - std::min(process.bytes, harness_bytes());
  most_footprint_bytes_ = std::max<uint64_t>(most_footprint_bytes_, bytes);
  const FootprintLimit most{plan.heap_bytes, heap.tables().handles != nullptr};
  if (const auto finding = most.judge(bytes, process.threads, counts().at("collections"))) {
    outcome.report(*finding);
  }
}

}  // namespace heapstress
