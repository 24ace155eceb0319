#include "harness/instrumented/runtime/holds.hpp"

#include <sys/prctl.h>
#include <sys/single_threaded.h>

#include <algorithm>
#include <utility>

#include "harness/base/random.hpp"
#include "harness/instrumented/runtime/system.hpp"

namespace heapstress::instrumented {
namespace {

constexpr uint32_t kLongestGapHits = 1 << 28;
constexpr uint32_t kRareHits = 8;
constexpr uint32_t kWindowsOfARareSite = 64;
constexpr uint32_t kLongestUsualHoldSteps = 8000;
constexpr uint32_t kLongestHoldSteps = 1 << 20;
constexpr uint32_t kMostStepsOfAPartner = 500;
// A hold takes about as long as this many steps. Beyond the first ones, holds get half of the time at most.
constexpr uint64_t kStepsForEachHold = 2000;
constexpr uint64_t kFreeHolds = 3000;
constexpr uint64_t kReportedHolds = 4;

struct Site {
  enum Heat : uint8_t { kCold, kShared, kRacy };

  uint32_t hits;  // at which another thread could run
  uint32_t gap;
  uint32_t windows_ended;
  uint16_t lonely_attempts;
  Heat heat;
  uint8_t reported_race_sorts;
};

std::array<Site, kSiteCount> sites;
ScheduleSettings settings;
Random choices(0);
uint64_t proposed_holds = 0;
uint64_t barriers_on_all_threads = 0;
// The seed leaves out most plain accesses in some runs, so that the rest get longer and undisturbed holds.
uint32_t plain_sites_for_each_held = 1;
uint32_t atomic_density = 4;
uint32_t holds_for_each_long_one = 2;
bool wakes_waiters_early = false;
// Some runs open far more windows, and hold threads less often otherwise.
bool favours_windows = false;

bool is_plain(Action action) { return action == Action::kRead || action == Action::kWrite; }
bool is_store(Action action) { return action == Action::kWrite || action == Action::kAtomicStore; }
bool is_write(Action action) { return action != Action::kRead && action != Action::kAtomicLoad; }

bool is_relaxed_load(const Access& access) {
  return access.action == Action::kAtomicLoad && access.order == __ATOMIC_RELAXED;
}

bool is_on_own_stack(const Thread& thread, uintptr_t address) {
  return address >= reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) && address < thread.stack_end;
}

bool overlap(uintptr_t address, uint32_t bytes, const Access& other) {
  return address / sizeof(uint64_t) == other.address / sizeof(uint64_t) &&
         address < other.address + other.bytes && other.address < address + bytes;
}

Sighting sighting_of(const Thread& thread, const Access& access) {
  Sighting sighting{.action = access.action};
  system_call(SYS_prctl, PR_GET_NAME, reinterpret_cast<long>(sighting.thread.data()));
  sighting.return_addresses[sighting.depth++] = access.caller;
  for (uint32_t depth = thread.depth; depth > 0 && sighting.depth < sighting.return_addresses.size(); --depth)
    sighting.return_addresses[sighting.depth++] = thread.callers[(depth - 1) % Thread::kKeptCallers];
  return sighting;
}

bool is_reported(uint64_t hold_number) { return settings.last_hold - hold_number < kReportedHolds; }

bool ignores_lock(const Thread& writer, const Access& write, const Thread& other, const Access& access) {
  return write.action == Action::kWrite && writer.mutexes_held <= 0 && is_plain(access.action) &&
         other.mutexes_held > 0;
}

void note_partner(Scheduled& scheduled, Thread& held, const Access& access, bool is_at_held_word) {
  Thread::Hold& hold = held.hold;
  Site& site = sites[hold.site];
  met_pairs[(mix(hold.site) + mix(site_of(access.caller))) % met_pairs.size()] = true;
  const bool is_race = is_at_held_word && (is_plain(hold.access.action) || is_plain(access.action)) &&
                       hold.access.action != Action::kSynchronize && access.action != Action::kSynchronize;
  if (is_race && !hold.partner_wrote_plainly) {
    const Thread& partner = scheduled.thread();
    hold.partner_wrote_plainly = access.action == Action::kWrite;
    if (!std::exchange(hold.is_data_race, true) || hold.partner_wrote_plainly) {
      hold.partner = sighting_of(partner, access);
      hold.ignores_a_lock = ignores_lock(held, hold.access, partner, access) ||
                            ignores_lock(partner, access, held, hold.access);
    }
    site.heat = Site::kRacy;
  }
  // The hold ends before the partner's access, or a little after it, or when it was due anyway.
  if (!hold.has_partner || is_write(access.action)) {
    const uint32_t ending = choices.below(4);
    if (ending < 3)
      end_hold_sooner(held, now_step() + (ending == 0 ? 0 : 1 + choices.skewed(kMostStepsOfAPartner)));
  }
  if (std::exchange(hold.has_partner, true)) return;

  ++statistics().holds_with_partner;
  site.heat = std::max(site.heat, Site::kShared);
  hits_until_hold[hold.site] /= 4;
  if (is_reported(hold.number)) {
    const Sighting partner = sighting_of(scheduled.thread(), access);
    scheduled.unlocked([&] { observer().on_partner(hold.number, partner); });
  }
}

// True if the access finds one of the held thread's stores hidden.
bool meet_delayed_stores(Thread& thread, Thread& held, const Access& access) {
  StoreWindow& window = held.window;
  const auto is_accessed = [&](const auto& other) { return overlap(other.address, other.bytes, access); };
  if (std::ranges::any_of(window.watched(), is_accessed)) {
    const bool was_hidden = window.is_hidden();
    if (!was_hidden || is_write(access.action)) window.reveal();
    return was_hidden;
  }
  if (window.watched().empty() || !is_accessed(held.hold.released)) return false;
  if (!is_relaxed_load(access)) {
    window.reveal();
  } else if (!window.is_hidden()) {
    window.hide_from(thread.window, access.caller);
  }
  return false;
}

// False if it has met none.
bool meet_held_threads(Scheduled& scheduled, const Access& access) {
  bool has_met = false;
  for (Thread* held : scheduled_threads()) {
    if (held->state != Thread::State::kHeld || !scheduled) continue;
    const bool is_at_hidden_word = meet_delayed_stores(scheduled.thread(), *held, access);
    const Access& pending = held->hold.access;
    const bool is_at_held_word = overlap(pending.address, pending.bytes, access) &&
                                 (is_write(pending.action) || is_write(access.action));
    if (!is_at_hidden_word && !is_at_held_word) continue;
    note_partner(scheduled, *held, access, is_at_held_word);
    has_met = true;
  }
  return has_met;
}

void report_data_race(Scheduled& scheduled, const Access& access, uint64_t value_before) {
  const Thread::Hold& hold = scheduled.thread().hold;
  const bool overwrites = access.action == Action::kWrite && hold.partner_wrote_plainly &&
                          access.bytes >= sizeof(uint32_t) &&
                          read_memory(access.address, access.bytes) != value_before;
  const RaceSort sort = overwrites            ? RaceSort::kOverwrite
                        : hold.ignores_a_lock ? RaceSort::kUnlockedWrite
                                              : RaceSort::kPerhapsIntended;
  uint8_t& reported = sites[hold.site].reported_race_sorts;
  const uint8_t bit = 1 << static_cast<int>(sort);
  if ((std::exchange(reported, reported | bit) & bit) != 0) return;
  const Sighting held = sighting_of(scheduled.thread(), access);
  scheduled.unlocked([&] { observer().on_data_race(held, hold.partner, sort); });
}

// False if the settings leave this hold out.
bool begin_hold(Scheduled& scheduled, uint32_t site, const Access& access, uintptr_t delayed_store) {
  const uint64_t number = ++proposed_holds;
  if (number < settings.first_hold || number > settings.last_hold) return false;
  ++statistics().holds;
  if (is_reported(number)) {
    const HoldReport report{number, site, sighting_of(scheduled.thread(), access), delayed_store};
    scheduled.unlocked([&] { observer().on_hold(report); });
  }
  scheduled.thread().hold = {.number = number, .site = site};
  return static_cast<bool>(scheduled);
}

void hold_with_stores_delayed(Scheduled& scheduled, uint32_t site, const Access& done, uint64_t due_step) {
  Thread& thread = scheduled.thread();
  if (!begin_hold(scheduled, site, done, thread.window.opened_at())) return;
  ++statistics().delayed_stores;
  thread.window.watch();
  if (is_write(done.action) && done.order >= __ATOMIC_RELEASE) {
    thread.hold.released = done;
  } else {
    thread.window.hide();
  }
  ++watchers_of(done.address);
  stand_still(scheduled, due_step);
  --watchers_of(done.address);
  thread.window.reveal();
}

void hold_before(Scheduled& scheduled, uint32_t site, const Access& access, uint64_t due_step) {
  if (!begin_hold(scheduled, site, access, 0)) return;
  Thread& thread = scheduled.thread();
  thread.hold.access = access;
  const uint64_t value_before =
      access.action == Action::kWrite ? read_memory(access.address, access.bytes) : 0;
  ++watchers_of(access.address);
  stand_still(scheduled, due_step);
  --watchers_of(access.address);
  if (scheduled && thread.hold.is_data_race) report_data_race(scheduled, access, value_before);
}

// A partner is likely to come by within the time that the site itself takes to recur.
uint64_t choose_due_step(const Site& site) {
  const uint64_t recurrence_steps = steps_taken() / std::max(site.hits, 1U);
  const uint32_t longest =
      std::clamp<uint64_t>(4 * recurrence_steps, kLongestUsualHoldSteps, kLongestHoldSteps);
  const bool is_long =
      site.heat != Site::kCold || settings.only_site != 0 || choices.one_in(holds_for_each_long_one);
  return now_step() + 16 + (is_long ? choices.below(longest) : choices.skewed(kLongestUsualHoldSteps));
}

// How many holds a site gets while its hits grow by a factor of e.
uint32_t density_of(const Site& site, Action action) {
  if (site.heat == Site::kRacy || settings.only_site != 0 || (favours_windows && is_store(action))) return 64;
  if (!is_plain(action)) return site.heat == Site::kShared ? 4 * atomic_density : atomic_density;
  return action == Action::kRead ? 1 : 2;
}

void set_gap(uint32_t number, uint64_t mean_hits) {
  hits_until_hold[number] = sites[number].gap =
      choices.below(std::min<uint64_t>(2 * mean_hits + 2, kLongestGapHits));
}

bool is_left_out(uint32_t site, Action action) {
  if (settings.only_site != 0) return site != settings.only_site;
  if (favours_windows) return action == Action::kRead;
  return is_plain(action) && derive_seed(settings.seed, site) % plain_sites_for_each_held != 0;
}

bool give_way_if_due(Scheduled& scheduled, const Access& access) {
  const auto is_reported_and_due = [](const Thread* thread) {
    return thread->state == Thread::State::kHeld && thread->due_step <= now_step() &&
           is_reported(thread->hold.number);
  };
  const auto threads = scheduled_threads();
  if (const auto held = std::ranges::find_if(threads, is_reported_and_due); held != threads.end()) {
    const uint64_t number = (*held)->hold.number;
    const Sighting interrupted = sighting_of(scheduled.thread(), access);
    scheduled.unlocked([&] { observer().on_hold_end(number, interrupted); });
  }
  return scheduled && pass_turn_if_overdue(scheduled);
}

bool can_afford_hold() { return proposed_holds < kFreeHolds + steps_taken() / kStepsForEachHold; }

bool are_any_stores_delayed() {
  return std::ranges::any_of(scheduled_threads(),
                             [](const Thread* thread) { return !thread->window.watched().empty(); });
}

// A copy of stores that are later hidden would let this thread's reads go back in time.
void hold_before_early_load(Scheduled& scheduled, uint32_t site, const Access& access, uint64_t due_step) {
  StoreWindow& window = scheduled.thread().window;
  EarlyLoad early_load;
  if (!are_any_stores_delayed()) early_load.copy_around(access.address);
  const uint64_t barriers_before = barriers_on_all_threads;
  hold_before(scheduled, site, access, due_step);
  if (!scheduled || window.is_open() || barriers_on_all_threads != barriers_before) return;
  window.open(access.caller, StoreWindow::Awaits::kLoad);
  window.early_load = early_load;
}

void consider_hold(Scheduled& scheduled, const Access& access) {
  Thread& thread = scheduled.thread();
  const uint32_t number = site_of(access.caller);
  Site& site = sites[number];
  if (is_left_out(number, access.action) || proposed_holds >= settings.last_hold) {
    hits_until_hold[number] = INT32_MAX;
    return;
  }
  const uint32_t density = density_of(site, access.action);
  const uint64_t due_step = choose_due_step(site);
  const bool is_private = is_on_own_stack(thread, access.address);
  // A waiter looks at its condition again, which makes it the partner of a write that forgets the mutex.
  // At shutdown there is no other partner.
  if ((wakes_waiters_early || thread.is_bystander) && !is_private && access.action == Action::kWrite &&
      thread.mutexes_held <= 0 && site.hits + site.lonely_attempts == 0)
    wake_early(scheduled);
  if (is_private || !could_another_run(scheduled, due_step)) {
    if (site.lonely_attempts < UINT16_MAX) ++site.lonely_attempts;
    const uint64_t attempts = site.lonely_attempts;
    return set_gap(number, site.hits / density / 4 + attempts * attempts / 16);
  }
  site.hits = std::min(site.hits + site.gap + 1, kLongestGapHits);
  site.lonely_attempts /= 2;
  set_gap(number, site.hits / density);
  const bool is_for_window =
      favours_windows && is_store(access.action) && !choices.one_in(access.action == Action::kWrite ? 64 : 8);
  if (!is_for_window && (site.hits <= kRareHits ? choices.one_in(2) : !can_afford_hold())) return;

  const uint32_t odds = access.action == Action::kWrite ? 3 : 2;
  if (is_store(access.action) && !thread.window.is_open() && (is_for_window || choices.one_in(odds))) {
    using Awaits = StoreWindow::Awaits;
    thread.window.open(access.caller, choices.one_in(odds) ? Awaits::kLoad : Awaits::kStore);
  } else if (is_relaxed_load(access) && access.bytes <= sizeof(uint64_t) && choices.one_in(2)) {
    hold_before_early_load(scheduled, number, access, due_step);
  } else if (!is_for_window) {
    hold_before(scheduled, number, access, due_step);
  }
}

}  // namespace

std::array<int32_t, kSiteCount> hits_until_hold;
std::array<bool, 1 << 20> met_pairs;

void configure_holds(const ScheduleSettings& chosen) {
  settings = chosen;
  choices = Random(derive_seed(settings.seed, 1));
  const bool favours_atomics = choices.one_in(3);
  plain_sites_for_each_held = favours_atomics ? 32 : 1 << choices.below(3);
  atomic_density = favours_atomics ? 32 : 4;
  holds_for_each_long_one = 2 << choices.below(4);
  wakes_waiters_early = choices.one_in(4);
  favours_windows = settings.only_site == 0 && choices.one_in(4);
}

void attend_access(uintptr_t address, uint32_t bytes, Action action, int order, uintptr_t caller) {
  Scheduled scheduled;
  if (!scheduled) return;
  Thread& thread = scheduled.thread();
  const Access access{address, bytes, action, caller, order};
  if (thread.window.is_open()) thread.window.pass_hook(caller);
  give_way_if_due(scheduled, access);
  if (scheduled && hits_until_hold[site_of(caller)] < 0) consider_hold(scheduled, access);
  while (scheduled && watchers_of(address) != 0) {
    // A word that only shares its hash with a watched one must decide nothing, as that depends on addresses.
    if (!meet_held_threads(scheduled, access) || !scheduled || !give_way_if_due(scheduled, access)) break;
  }
  if (action == Action::kWrite && thread.window.is_open() && !is_on_own_stack(thread, address))
    thread.window.note_store(address, bytes, __ATOMIC_RELAXED);
}

bool joins_window(uintptr_t address, uint32_t bytes, uint64_t value, int order) {
  const Scheduled scheduled;
  if (!scheduled || is_on_own_stack(scheduled.thread(), address)) return false;
  StoreWindow& window = scheduled.thread().window;
  const bool could_end_window = order == __ATOMIC_RELAXED
                                    ? window.can_be_overtaken_by_store(address)
                                    : window.is_first_released_by(address) && !may_be_pointer(value);
  if (could_end_window && !choices.one_in(3)) return false;
  window.note_store(address, bytes, order);
  return true;
}

void after_access_in_window(const Access& access) {
  Scheduled scheduled;
  if (!scheduled) return;
  StoreWindow& window = scheduled.thread().window;
  const bool is_load = access.action == Action::kAtomicLoad;
  const bool can_hold = is_load ? window.can_be_overtaken_by_load(access.address, access.order)
                        : access.order < __ATOMIC_RELEASE
                            ? window.can_be_overtaken_by_store(access.address)
                            : window.is_first_released_by(access.address) &&
                                  !may_be_pointer(read_memory(access.address, access.bytes));
  const uint32_t site = site_of(window.first_hook());
  if (can_hold && (settings.only_site == 0 || settings.only_site == site) &&
      choices.one_in(2 + sites[site_of(access.caller)].windows_ended++ / kWindowsOfARareSite)) {
    const uint64_t due_step = choose_due_step(sites[site]);
    // If the window opened within a loop, the next one opens at its start.
    if (!is_load && choices.one_in(2)) hits_until_hold[site] = 0;
    if (could_another_run(scheduled, due_step)) hold_with_stores_delayed(scheduled, site, access, due_step);
  }
  is_load ? window.pass_load(access.order) : window.pass_update(access.address, access.order);
}

void note_unpublished_word(const uint64_t* word) {
  const Scheduled scheduled;
  if (!scheduled) return;
  StoreWindow& window = scheduled.thread().window;
  window.close();
  if (word != nullptr && can_afford_hold() && choices.one_in(8))
    window.open_for_next_call(HS_CALLER, reinterpret_cast<uintptr_t>(word));
}

void reveal_all_stores() {
  ++barriers_on_all_threads;
  for (Thread* thread : scheduled_threads()) thread->window.reveal();
}

void delay_at_random(Action action, uintptr_t caller) {
  constexpr uint8_t kRarestLevel = 17;
  constexpr int64_t kLongestDelayNs = 200'000;
  // A site sleeps once in 2^level hits, and each sleep may raise its level.
  static std::array<std::atomic<uint8_t>, kSiteCount> levels;
  [[gnu::tls_model("initial-exec")]] static constinit thread_local uint64_t state = 0;
  if (__libc_single_threaded != 0 || turn.is_scheduled.load(std::memory_order_relaxed)) return;
  if (state == 0) state = mix(system_call(SYS_gettid));
  state = state * 6364136223846793005 + 1442695040888963407;
  std::atomic<uint8_t>& level = levels[site_of(caller)];
  const uint8_t rarity = level.load(std::memory_order_relaxed);
  if (state >> (63 - rarity) != 0) return;

  Random random(state);
  if (rarity < kRarestLevel && (action == Action::kWrite || random.one_in(2)))
    level.store(rarity + 1, std::memory_order_relaxed);
  really_sleep(1 + random.skewed(kLongestDelayNs));
}

}  // namespace heapstress::instrumented
