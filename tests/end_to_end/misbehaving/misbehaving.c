/* A collector that puts the supervisor to the test. It is the plugin SOUND_PLUGIN, except that it first does
 * what $MISBEHAVE names. */
#include <dlfcn.h>
#include <fcntl.h>
#include <heapstress/plugin.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))

static const hs_plugin* sound;
static int* volatile nowhere;
static volatile bool forever = true;

static bool is_asked_to(const char* deed) {
  const char* asked = getenv("MISBEHAVE");
  return asked != NULL && strcmp(asked, deed) == 0;
}

__attribute__((always_inline)) static inline void store_to_nowhere(void) { *nowhere = 1; }

OWN_FRAME static void crash(void) { store_to_nowhere(); }

OWN_FRAME static void call_nothing(void) {
  static void (*volatile nothing)(void);
  nothing();
}

OWN_FRAME static void* recurse(void* outer) {
  void* volatile frame[32] = {outer};
  if (forever) recurse((void*)frame);
  return frame[0];
}

OWN_FRAME static void abort_with_last_words(void) {
  fputs("the last words \xff\n", stderr);
  abort();
}

OWN_FRAME static void* wait_in_thread(void* unused) {
  while (forever) pause();
  return unused;
}

OWN_FRAME static void run_in_thread(void* (*body)(void*)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, body, NULL) == 0) pthread_join(thread, NULL);
}

/* Its child leaves the session and ignores the polite signals, as a daemon would. */
static void hang(void) {
  const pid_t child = fork();
  if (child == 0) {
    setsid();
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    wait_in_thread(NULL);
  }
  dprintf(STDOUT_FILENO, "hanging: %d %d\n", getpid(), child);
  run_in_thread(wait_in_thread);
}

static bool has_run_here_before(void) { return open("has-run", O_CREAT | O_EXCL | O_WRONLY, 0600) < 0; }

static void eat_memory(void) {
  enum { kBiteBytes = 16 << 20, kBites = 16 };
  static void* volatile bites[kBites];
  for (int bite = 0; bite < kBites; ++bite) bites[bite] = memset(malloc(kBiteBytes), 1, kBiteBytes);
  wait_in_thread(bites[0]);
}

static hs_status create_heap(const hs_host* host, const hs_config* config, hs_heap** heap, hs_heap_info* info,
                             char* error, size_t error_capacity) {
  if (is_asked_to("crash")) crash();
  if (is_asked_to("call-nothing")) call_nothing();
  if (is_asked_to("overflow")) run_in_thread(recurse);
  if (is_asked_to("abort")) abort_with_last_words();
  if (is_asked_to("exit")) exit(0);
  if (is_asked_to("hang") || (is_asked_to("hang-second-time") && has_run_here_before())) hang();
  if (is_asked_to("eat-memory")) eat_memory();
  return sound->create_heap(host, config, heap, info, error, error_capacity);
}

static void store_but_not_to_slot_one(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
  if (slot != 1) sound->store(thread, holder, slot, value);
}

static void hang_in_store(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
  wait_in_thread(NULL);
  sound->store(thread, holder, slot, value);
}

const hs_plugin* heapstress_plugin(void) {
  static hs_plugin plugin;
  void* library = dlopen(SOUND_PLUGIN, RTLD_NOW);
  if (library == NULL) return NULL;
  sound = ((const hs_plugin* (*)(void))dlsym(library, "heapstress_plugin"))();
  plugin = *sound;
  plugin.create_heap = create_heap;
  if (is_asked_to("lose-stores")) plugin.store = store_but_not_to_slot_one;
  if (is_asked_to("hang-in-store")) plugin.store = hang_in_store;
  if (is_asked_to("other-abi")) ++plugin.abi_major;
  return &plugin;
}
