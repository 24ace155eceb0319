// litmus-runner LIBRARY FUNCTION SEED: calls the function on the seed's schedule, and prints what happens.

#include <dlfcn.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <string>

#include "harness/instrumented/runtime_interface.hpp"

using namespace heapstress::instrumented;

namespace {

class Printer final : public ScheduleObserver {
  void on_hold(const HoldReport& /*hold*/) override {}
  void on_partner(uint64_t /*hold_number*/, const Sighting& /*partner*/) override {}
  void on_hold_end(uint64_t /*hold_number*/, const Sighting& /*interrupted*/) override {}
  void on_data_race(const Sighting& /*held*/, const Sighting& /*partner*/, RaceSort sort) override {
    std::puts(sort == RaceSort::kOverwrite       ? "overwrite"
              : sort == RaceSort::kUnlockedWrite ? "unlocked write"
                                                 : "racy access");
  }
  void on_blocked_thread(const char* awaited) override { std::printf("blocked on %s\n", awaited); }
  void on_deadlock() override {
    std::puts("deadlock");
    std::fflush(stdout);
    _exit(0);
  }
  void on_schedule_abandoned(const char* reason) override { std::printf("abandoned: %s\n", reason); }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const Runtime& runtime = *reinterpret_cast<const Runtime* (*)()>(dlsym(RTLD_DEFAULT, kRuntimeSymbol))();
  static Printer printer;
  runtime.begin_schedule({.seed = std::stoull(argv[3])}, printer);
  const auto test = reinterpret_cast<unsigned (*)()>(dlsym(dlopen(argv[1], RTLD_NOW), argv[2]));
  if (test == nullptr) return 2;
  const unsigned outcomes = test();
  const ScheduleStatistics totals = runtime.statistics();
  std::printf("outcomes %u\nschedule %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", outcomes, totals.steps,
              totals.switches, totals.holds);
}
