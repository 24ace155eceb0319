#pragma once

#include <string_view>

// The parts that reproducers are put together from. All are valid C++, and those without threads are C too.
namespace heapstress::malloc_worker {

// A program gets each template whose `use` occurs in it, or in a later template that it gets.
struct ProgramTemplate {
  std::string_view use;
  std::string_view text;
};

inline constexpr ProgramTemplate kProgramTemplates[] = {
    {"CHECK(", R"(#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "FAILED: %s\n", #x), _exit(1))))"},
    {"ERRNO", "#define ERRNO (*(volatile int*)&errno)"},
    {"(null", "static void* volatile null;"},
    {"q = ", "static __thread void* volatile q;"},
    {"size[", "static size_t size[sizeof p / sizeof *p];"},
    {"for (i = ", "static int i;"},
    {"do_nothing", "static void do_nothing(void) {}"},
    {"fill(", "static void fill(int n, size_t bytes) { if (p[n]) memset(p[n], 0xA5, bytes); }"},
    {"touch(",
     "static void touch(int n, size_t bytes) { for (int k = 0; p[n] && k < 8; k++) ((char*)p[n])[(bytes - 1) "
     "* k / 7] = 1; }"},
    {"check_zero(",
     "static void check_zero(int n, size_t bytes) { for (size_t k = 0; p[n] && k < bytes; k++) "
     "CHECK(((char*)p[n])[k] == 0); }"},
    {"claim(", R"(static void claim(int n, size_t bytes) {  // no two live blocks may overlap
  const uintptr_t start = (uintptr_t)p[n], end = start + (size[n] = bytes ? bytes : 1);
  for (int k = 0; start && k < (int)(sizeof p / sizeof *p); k++) CHECK(k == n || !p[k] || end <= (uintptr_t)p[k] || (uintptr_t)p[k] + size[k] <= start);
})"},
    {"stamp(",
     "static void stamp(int n, size_t bytes) { for (size[n] = 0; p[n] && size[n] < bytes; size[n]++) "
     "((char*)p[n])[size[n]] = (n + size[n]) % 127 + 1; }"},
    {"check_stamps(",
     "static void check_stamps(int n, size_t most) { for (size_t k = 0; p[n] && k < size[n] && k < most; "
     "k++) CHECK(((char*)p[n])[k] == (char)((n + k) % 127 + 1)); }"},
    {"drop(", "static void* drop(int n) { void* block = p[n]; p[n] = NULL; return block; }"},
    {"guard(",
     R"(// Makes the pages beside a block fault, where they are unmapped or lie within another live block.
static char* hidden[2];
static void guard(int n) {
  char* const pages[] = {(char*)((uintptr_t)p[n] & -4096) - 4096, (char*)(((uintptr_t)p[n] + size[n] + 4095) & -4096)};
  for (int side = 0; side < 2; side++) {
    mmap(pages[side], 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    for (size_t k = 0; k < sizeof p / sizeof *p; k++)
      if (p[k] && (char*)p[k] <= pages[side] && pages[side] + 4096 <= (char*)p[k] + size[k]) mprotect(hidden[side] = pages[side], 4096, PROT_NONE);
  }
}
static void unguard(void) { for (int side = 0; side < 2; hidden[side++] = NULL) mprotect(hidden[side], 4096, PROT_READ | PROT_WRITE); })"},
    {"kib_in(", R"(static long kib_in(const char* path, const char* field) {
  char text[4096] = {0};
  const int file = open(path, O_RDONLY);
  return read(file, text, sizeof text - 1) > 0 && close(file) == 0 ? atol(strstr(text, field) + strlen(field)) : 0;
})"},
    {"resident_kib(",
     R"(static long resident_kib(void) { return kib_in("/proc/self/smaps_rollup", "\nRss:"); })"},
    {"mapped_kib(", R"(static long mapped_kib(void) { return kib_in("/proc/self/status", "\nVmSize:"); })"},
    {"limit_address_space(", R"(static void limit_address_space(rlim_t bytes) {
  struct rlimit limit;
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
  setrlimit(RLIMIT_AS, &limit);
})"},
    {"handler_calls", "static int handler_calls;"},
    {"go_on_in_child(", R"(static void go_on_in_child(void) {
  int status = 0;
  if (fork() == 0) alarm(2); else wait(&status), CHECK(status == 0), _exit(0);
})"},
    {"start(", R"(// Each thread runs the jobs that main() gives it, and main() waits for each.
static struct Thread { pthread_t id; sem_t go; void (*job)(); } threads[THREADS];
static sem_t done;
static void* serve(void* thread) {
  Thread* self = (Thread*)thread;
  do if (sem_post(&done), sem_wait(&self->go), self->job) self->job(); while (self->job);
  return nullptr;
}
static void start(int t) { CHECK(pthread_create(&threads[t].id, nullptr, serve, &threads[t]) == 0); sem_wait(&done); })"},
    {"on(",
     "static void on(int t, void (*job)()) { threads[t].job = job; sem_post(&threads[t].go); "
     "sem_wait(&done); }"},
    {" end(",
     "static void end(int t) { threads[t].job = nullptr; sem_post(&threads[t].go); "
     "pthread_join(threads[t].id, nullptr); }"},
    {"key", "static pthread_key_t key;"},
    {"next_destructor_round(",
     R"(static void next_destructor_round(int t) {  // the thread takes its next jobs in the key's destructor
  static Thread* ending;
  ending = &threads[t];
  on(t, [] { pthread_setspecific(key, ending); });
  on(t, nullptr);
})"},
    {"single_step(",
     R"(// x86's trap flag holds a thread after some instructions, as the scheduler may. main() goes on meanwhile.
static volatile int instructions_left;
static sem_t resumed;
static void on_trap(int, siginfo_t*, void* context) {
  extern char __executable_start, etext;
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  const char* next = (const char*)registers[REG_RIP];
  const bool blocks_signals = next[0] == 0x0F && next[1] == 0x05 && registers[REG_RAX] == SYS_rt_sigprocmask;
  if (next < &__executable_start || next >= &etext) instructions_left = instructions_left - 1;
  if (instructions_left > 0 && !blocks_signals) return;
  registers[REG_EFL] &= ~0x100;
  sem_post(&done);
  for (int waits = 0, value = 0; waits < 30 && value == 0; waits++) usleep(1000), sem_getvalue(&resumed, &value);
}
static void single_step() { __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | 0x100); }
static void hold_after_each(int fewest, int most, char** argv) {  // returns once in a child for each number
  if (!getenv("LD_BIND_NOW")) setenv("LD_BIND_NOW", "1", 1), execv("/proc/self/exe", argv);
  struct sigaction action = {};
  action.sa_sigaction = on_trap, action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, nullptr);
  for (int status = 0; (instructions_left = fewest++, fewest) <= most; wait(&status), CHECK(status == 0)) if (fork() == 0) return;
  _exit(0);
})"},
    {"await_resume(", "static void await_resume() { instructions_left = 0; sem_wait(&resumed); }"},
    {"FINISHED", R"(enum { FINISHED = 42 };
static void check_limits(int signal) {
  static int ticks;
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  if (++ticks == 60 || usage.ru_maxrss > MOST_KIB) _exit(128 + signal);
}
static void watch(void) {  // runs before any library's constructor, and fails unless main() comes to its end
  int status = 0;
  if (fork() > 0 && wait(&status) > 0) _exit(!WIFEXITED(status) || WEXITSTATUS(status) != FINISHED);
  signal(SIGALRM, check_limits);
  ualarm(50000, 50000);
}
__attribute__((section(".preinit_array"), used)) static void (*early)(void) = watch;)"},
};

// For a race that no single hold brings about. SIZE, TAKE() and GIVE(block) are defined before it.
inline constexpr std::string_view kRacingThreads =
    R"(// Threads swap blocks, each of which holds its own address while it is live.
static void* trade(void* seed) {
  for (unsigned random = (uintptr_t)seed;;) {
    void* volatile* hand[32];
    const int count = 1 + rand_r(&random) % (SIZE > 65536 ? 4 : 32);
    for (int k = 0; k < count; k++) if ((hand[k] = (void**)TAKE())) CHECK(*hand[k] != (char*)hand[k] + 1), *hand[k] = (char*)hand[k] + 1;
    for (int k = 0; k < count; k++) hand[k] = (void**)__atomic_exchange_n(&p[rand_r(&random) % 64], (void*)hand[k], __ATOMIC_ACQ_REL);
    for (int k = 0; k < count; k++) if (hand[k]) CHECK(*hand[k] == (char*)hand[k] + 1), *hand[k] = NULL, GIVE((void*)hand[k]);
  }
  return NULL;
}
static void race(int forks) {
  pthread_t thread;
  for (uintptr_t t = 0; t < 6; t++) pthread_create(&thread, NULL, trade, (void*)t);
  for (int round = 0, status = 0; round < 600; round++) {
    usleep(3000);
    if (forks && fork() == 0) alarm(2), p[0] = TAKE(), GIVE(p[0]), _exit(0);
    if (forks) wait(&status), CHECK(status == 0);
  }
  _exit(0);
})";

// The header that each name needs.
inline constexpr ProgramTemplate kProgramIncludes[] = {
    {"dlsym(", "dlfcn.h"},        {"errno", "errno.h"},        {"EINVAL", "errno.h"},
    {"ENOMEM", "errno.h"},        {"open(", "fcntl.h"},        {"memalign", "malloc.h"},
    {"pvalloc", "malloc.h"},      {"usable_size", "malloc.h"}, {"std::", "new"},
    {"pthread_", "pthread.h"},    {"sem_", "semaphore.h"},     {"signal", "signal.h"},
    {"uintptr_t", "stdint.h"},    {"SIZE_MAX", "stdint.h"},    {"fprintf(", "stdio.h"},
    {"main(", "stdlib.h"},        {"memset(", "string.h"},     {"strstr(", "string.h"},
    {"mmap(", "sys/mman.h"},      {"prctl(", "sys/prctl.h"},   {"RLIMIT_", "sys/resource.h"},
    {"rusage", "sys/resource.h"}, {"SYS_", "sys/syscall.h"},   {"wait(&status)", "sys/wait.h"},
    {"_exit(", "unistd.h"},       {"alarm(", "unistd.h"},      {"usleep(", "unistd.h"},
    {"close(", "unistd.h"}};

}  // namespace heapstress::malloc_worker
