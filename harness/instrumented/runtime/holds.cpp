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
  uint16_t lonely_attempts;
  Heat heat;
  uint8_t reported_race_sorts;
};

std::array<Site, kSiteCount> sites;
ScheduleSettings settings;
Random choices(0);
uint64_t proposed_holds = 0;
// The seed leaves out most plain accesses in some runs, so that the rest get longer and undisturbed holds.
uint32_t plain_sites_for_each_held = 1;
uint32_t atomic_density = 4;
uint32_t holds_for_each_long_one = 2;

bool is_plain(Action action) { return action == Action::kRead || action == Action::kWrite; }
bool is_write(Action action) { return action != Action::kRead && action != Action::kAtomicLoad; }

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

void reveal_stores(Thread& thread) {
  for (const StoreWindow::Store& store : thread.window.hidden()) --watchers_of(store.address);
  thread.window.reveal();
}

bool ignores_lock(const Thread& writer, const Access& write, const Thread& other, const Access& access) {
  return write.action == Action::kWrite && writer.mutexes_held <= 0 && is_plain(access.action) &&
         other.mutexes_held > 0;
}

void note_partner(Scheduled& scheduled, Thread& held, const Access& access, bool is_at_held_word) {
  Thread::Hold& hold = held.hold;
  Site& site = sites[hold.site];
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

// False if it has met none.
bool meet_held_threads(Scheduled& scheduled, const Access& access) {
  bool has_met = false;
  for (Thread* held : scheduled_threads()) {
    if (held->state != Thread::State::kHeld || !scheduled) continue;
    const auto hidden = held->window.hidden();
    const bool is_at_hidden_word = std::ranges::any_of(
        hidden, [&](const StoreWindow::Store& store) { return overlap(store.address, store.bytes, access); });
    if (is_at_hidden_word && is_write(access.action)) reveal_stores(*held);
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

// Before `access`, or with the window's stores hidden after it.
void hold_thread(Scheduled& scheduled, uint32_t site, const Access& access, uint64_t due_step,
                 bool hides_stores) {
  const uint64_t number = ++proposed_holds;
  if (number < settings.first_hold || number > settings.last_hold) return;
  Thread& thread = scheduled.thread();
  ++statistics().holds;
  if (is_reported(number)) {
    const HoldReport report{number, site, sighting_of(thread, access),
                            hides_stores ? thread.window.opened_at() : 0};
    scheduled.unlocked([&] { observer().on_hold(report); });
    if (!scheduled) return;
  }
  thread.hold = {.number = number, .site = site, .access = hides_stores ? Access{} : access};
  if (hides_stores) {
    ++statistics().delayed_stores;
    thread.window.hide();
    for (const StoreWindow::Store& store : thread.window.hidden()) ++watchers_of(store.address);
    stand_still(scheduled, due_step);
    return reveal_stores(thread);
  }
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
  if (site.heat == Site::kRacy || settings.only_site != 0) return 64;
  if (!is_plain(action)) return site.heat == Site::kShared ? 4 * atomic_density : atomic_density;
  return action == Action::kRead ? 1 : 2;
}

void set_gap(uint32_t number, uint64_t mean_hits) {
  hits_until_hold[number] = sites[number].gap =
      choices.below(std::min<uint64_t>(2 * mean_hits + 2, kLongestGapHits));
}

bool is_left_out(uint32_t site, Action action) {
  if (settings.only_site != 0) return site != settings.only_site;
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

void consider_hold(Scheduled& scheduled, const Access& access, int order) {
  Thread& thread = scheduled.thread();
  const uint32_t number = site_of(access.caller);
  Site& site = sites[number];
  if (is_left_out(number, access.action) || proposed_holds >= settings.last_hold) {
    hits_until_hold[number] = INT32_MAX;
    return;
  }
  const uint32_t density = density_of(site, access.action);
  const uint64_t due_step = choose_due_step(site);
  if (is_on_own_stack(thread, access.address) || !could_another_run(scheduled, due_step)) {
    if (site.lonely_attempts < UINT16_MAX) ++site.lonely_attempts;
    const uint64_t attempts = site.lonely_attempts;
    return set_gap(number, site.hits / density / 4 + attempts * attempts / 16);
  }
  site.hits = std::min(site.hits + site.gap + 1, kLongestGapHits);
  site.lonely_attempts /= 2;
  set_gap(number, site.hits / density);
  const bool can_afford = proposed_holds < kFreeHolds + steps_taken() / kStepsForEachHold;
  if (site.hits <= kRareHits ? choices.one_in(2) : !can_afford) return;

  const bool can_be_delayed =
      access.action == Action::kWrite || (access.action == Action::kAtomicStore && order != __ATOMIC_SEQ_CST);
  if (can_be_delayed && !thread.window.is_open() && choices.one_in(access.action == Action::kWrite ? 4 : 2)) {
    thread.window.open(access.caller);
  } else {
    hold_thread(scheduled, number, access, due_step, false);
  }
}

}  // namespace

std::array<int32_t, kSiteCount> hits_until_hold;
std::array<uint16_t, 2048> watchers;

void configure_holds(const ScheduleSettings& chosen) {
  settings = chosen;
  choices = Random(derive_seed(settings.seed, 1));
  const bool favours_atomics = choices.one_in(3);
  plain_sites_for_each_held = favours_atomics ? 32 : 1 << choices.below(3);
  atomic_density = favours_atomics ? 32 : 4;
  holds_for_each_long_one = 2 << choices.below(4);
}

void attend_access(uintptr_t address, uint32_t bytes, Action action, int order, uintptr_t caller) {
  Scheduled scheduled;
  if (!scheduled) return;
  Thread& thread = scheduled.thread();
  const Access access{address, bytes, action, caller};
  if (thread.window.is_open()) thread.window.pass_hook(caller);
  give_way_if_due(scheduled, access);
  if (scheduled && hits_until_hold[site_of(caller)] < 0) consider_hold(scheduled, access, order);
  while (scheduled && watchers_of(address) != 0) {
    // A word that only shares its hash with a watched one must decide nothing, as that depends on addresses.
    if (!meet_held_threads(scheduled, access) || !scheduled || !give_way_if_due(scheduled, access)) break;
  }
  if (action == Action::kWrite && thread.window.is_open() && !is_on_own_stack(thread, address))
    thread.window.note_store(address, bytes);
}

bool joins_window(uintptr_t address, uint32_t bytes, int order) {
  const Scheduled scheduled;
  if (!scheduled || is_on_own_stack(scheduled.thread(), address)) return false;
  StoreWindow& window = scheduled.thread().window;
  if (order == __ATOMIC_RELAXED && window.can_be_overtaken_by_store(address) && !choices.one_in(3))
    return false;
  window.note_store(address, bytes);
  return true;
}

void after_access_in_window(uintptr_t address, uint32_t bytes, Action action, int order, uintptr_t caller) {
  Scheduled scheduled;
  if (!scheduled) return;
  StoreWindow& window = scheduled.thread().window;
  const bool releases = order >= __ATOMIC_RELEASE;
  const bool overtakes = action == Action::kAtomicLoad
                             ? window.can_be_overtaken_by_load(address)
                             : !releases && window.can_be_overtaken_by_store(address);
  if (overtakes && (action != Action::kAtomicLoad || choices.one_in(2))) {
    const uint32_t site = site_of(window.opened_at());
    const uint64_t due_step = choose_due_step(sites[site]);
    if (could_another_run(scheduled, due_step))
      hold_thread(scheduled, site, {address, bytes, action, caller}, due_step, true);
  }
}

void reveal_all_stores() {
  for (Thread* thread : scheduled_threads()) reveal_stores(*thread);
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
