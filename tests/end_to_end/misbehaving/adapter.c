/* G1 behind the parts of ABI 1.1 that it has no need of. $ADAPT names one, used rightly or wrongly. */
#include <dlfcn.h>
#include <heapstress/tables.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static const hs_plugin* sound;

static bool adapts(const char* how) {
  const char* asked = getenv("ADAPT");
  return asked != NULL && strstr(asked, how) != NULL;
}

/* ---- Creation that collects ---- */

/* The root's object after a collection, which moves it if it is young. */
static hs_ref collect_and_read(hs_thread* thread, const hs_ref* root) {
  hs_object* const before = *root;
  sound->collect(thread, HS_COLLECT_YOUNG);
  return adapts("stale") ? before : *root;
}

static hs_token create_weak(hs_thread* thread, const hs_ref* target) {
  const hs_weak_table* table = sound->find_table(HS_TABLE_WEAK);
  return adapts("exhausted") ? 0 : table->create(thread, collect_and_read(thread, target));
}

static hs_token create_ephemeron(hs_thread* thread, const hs_ref* key, const hs_ref* value) {
  const hs_ephemeron_table* table = sound->find_table(HS_TABLE_EPHEMERON);
  hs_object* const moved_key = collect_and_read(thread, key);
  return table->create(thread, moved_key, *value);
}

static int register_finalizer(hs_thread* thread, const hs_ref* object) {
  const hs_finalizer_table* table = sound->find_table(HS_TABLE_FINALIZER);
  table->register_object(thread, collect_and_read(thread, object));
  return 1;
}

static hs_token create_loader(hs_thread* thread, const hs_ref* owner) {
  const hs_metaspace_table* table = sound->find_table(HS_TABLE_METASPACE);
  return table->create_loader(thread, collect_and_read(thread, owner));
}

/* ---- A barrier in two halves ---- */

/* Swapping a value for itself changes nothing, and runs G1's barriers on it. */
static void touch(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
  const hs_atomic_table* table = sound->find_table(HS_TABLE_ATOMIC);
  table->compare_exchange(thread, holder, slot, value, value);
}

static void before_write(hs_thread* thread, hs_ref holder, uint32_t slot) {
  touch(thread, holder, slot, sound->load(thread, holder, slot));
}

static const void* find_table(const char* name) {
  static const hs_creation_table kCreation = {sizeof kCreation, create_weak, create_ephemeron,
                                              register_finalizer, create_loader};
  static const hs_barrier_table kBarrier = {sizeof kBarrier, before_write, touch, 0};
  static const hs_barrier_table kHalfBarrier = {sizeof kBarrier, before_write, NULL, 0};
  if (adapts("creation") && strcmp(name, HS_TABLE_CREATION) == 0) return &kCreation;
  if (adapts("barrier")) {
    if (strcmp(name, HS_TABLE_BARRIER) == 0) return adapts("half") ? &kHalfBarrier : &kBarrier;
    if (strcmp(name, HS_TABLE_BULK) == 0 || strcmp(name, HS_TABLE_ATOMIC) == 0) return NULL;
  }
  return sound->find_table(name);
}

const hs_plugin* heapstress_plugin(void) {
  static hs_plugin plugin;
  void* library = dlopen(SOUND_PLUGIN, RTLD_NOW);
  if (library == NULL) return NULL;
  sound = ((const hs_plugin* (*)(void))dlsym(library, "heapstress_plugin"))();
  plugin = *sound;
  plugin.find_table = find_table;
  if (adapts("finalizes-first")) plugin.capabilities |= HS_FINALIZES_FIRST;
  return &plugin;
}
