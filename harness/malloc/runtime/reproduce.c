#include "harness/malloc/runtime/reproduce.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 10000, STALLED_POLLS = 500 };

static uint64_t total_steps(void) {
  uint64_t steps = 0;
  for (size_t i = 0; i < ACTOR_COUNT; ++i)
    steps += __atomic_load_n(&state->actors[i].steps, __ATOMIC_RELAXED);
  return steps;
}

static size_t resident_bytes_of(int process) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/statm", process);
  return process == 0 ? 0 : statm_bytes(path, 1);
}

static const char* text_of_fault(enum fault fault) {
  for (size_t family = 0; fault < FAULT_COUNT && family < FAMILY_COUNT; ++family) {
    const struct sighting* sighting = &state->sightings[fault][family];
    if (__atomic_load_n(&sighting->written, __ATOMIC_ACQUIRE)) return sighting->text;
  }
  return NULL;
}

/* What went wrong, or null. */
static const char* watch(int process, const struct reproduction* plan) {
  const time_t start = time(NULL);
  uint64_t steps = 0;
  int status = 0;
  for (int stalled_polls = 0; waitpid(process, &status, WNOHANG) == 0; usleep(POLL_MICROSECONDS)) {
    stalled_polls = total_steps() == steps ? stalled_polls + 1 : 0;
    steps = total_steps();
    if (text_of_fault(plan->fault)) return text_of_fault(plan->fault);
    if (stalled_polls == STALLED_POLLS) return "no call has returned for five seconds";
    if (time(NULL) - start > plan->longest_seconds) return "the workload does not end";
    if (resident_bytes_of(state->child ? state->child : process) > plan->resident_limit_bytes) {
      return "resident memory has passed its limit";
    }
  }
  if (text_of_fault(plan->fault)) return text_of_fault(plan->fault);
  if (WIFSIGNALED(status)) return strsignal(WTERMSIG(status));
  if (state->crash.signal != 0) return strsignal(state->crash.signal);
  return state->stage == FINISHED ? NULL : "the process exited in the middle of the workload";
}

int reproduce(struct reproduction plan, char** arguments) {
  const long first_try = arguments[1] ? atol(arguments[1]) : time(NULL);
  if (!find_entry(MALLOC, plan.settings.prefix)) plan.settings.prefix[0] = '\0'; /* nothing is preloaded */
  state = mmap(STATE_ADDRESS, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  state->settings = plan.settings;
  const int process = fork();
  if (process == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    run_workload(plan.workload);
    exit(0);
  }
  const char* failure = watch(process, &plan);
  if (failure) {
    fprintf(stderr, "FAILED: %s\n", failure);
    return 1;
  }
  if (time(NULL) - first_try >= plan.trying_seconds) return 0;
  char since[32];
  snprintf(since, sizeof since, "%ld", first_try);
  return execl("/proc/self/exe", arguments[0], since, (char*)NULL);
}
