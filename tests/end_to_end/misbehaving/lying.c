/* G1 with one lie, which $LIE names. Each is one that only a single check of the oracle can see. */
#include <dlfcn.h>
#include <heapstress/tables.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static const hs_plugin* sound;
static const hs_metaspace_table* sound_metaspace;
static const hs_code_cache_table* sound_code_cache;
static unsigned char* victim; /* the next collection damages it */

static bool tells(const char* lie) {
  const char* asked = getenv("LIE");
  return asked != NULL && strcmp(asked, lie) == 0;
}

static hs_ref allocate(hs_thread* thread, hs_shape shape) {
  hs_ref object = sound->allocate(thread, shape);
  if (tells("corrupted-object")) victim = (unsigned char*)object + hs_shape_bytes(shape) - 1;
  return tells("misplaced-object") ? (hs_ref)((char*)object + 4) : object;
}

static hs_status collect(hs_thread* thread, uint32_t kind) {
  if (victim != NULL) *victim ^= 0x80;
  victim = NULL;
  return tells("broken-promise") ? HS_OK : sound->collect(thread, kind);
}

static hs_ref get_nothing(hs_thread* thread, hs_token weak) {
  (void)thread;
  (void)weak;
  return NULL;
}

static int is_loaded(hs_thread* thread, hs_token loader) {
  return !tells("early-unload") && sound_metaspace->is_loaded(thread, loader);
}

static hs_status allocate_metadata(hs_thread* thread, hs_token loader, uint32_t type, uint64_t bytes,
                                   void** memory) {
  const hs_status status = sound_metaspace->allocate(thread, loader, type, bytes, memory);
  if (tells("corrupted-metadata")) victim = *memory;
  return status;
}

static hs_status allocate_blob(hs_thread* thread, uint32_t type, uint64_t bytes, uint32_t roots,
                               hs_blob* blob) {
  if (tells("false-exhaustion")) return HS_OUT_OF_MEMORY;
  const hs_status status = sound_code_cache->allocate(thread, type, bytes, roots, blob);
  if (tells("wrong-code-heap")) blob->blob_type = HS_BLOB_NON_NMETHOD;
  if (tells("corrupted-code")) victim = blob->memory;
  return status;
}

static const void* find_table(const char* name) {
  static hs_weak_table weak;
  static hs_metaspace_table metaspace;
  static hs_code_cache_table code_cache;
  const void* table = sound->find_table(name);
  if (strcmp(name, HS_TABLE_WEAK) == 0 && tells("wrong-weak")) {
    weak = *(const hs_weak_table*)table;
    weak.get = get_nothing;
    return &weak;
  }
  if (strcmp(name, HS_TABLE_METASPACE) == 0) {
    metaspace = *(sound_metaspace = table);
    metaspace.is_loaded = is_loaded;
    metaspace.allocate = allocate_metadata;
    return &metaspace;
  }
  if (strcmp(name, HS_TABLE_CODE_CACHE) == 0) {
    code_cache = *(sound_code_cache = table);
    code_cache.allocate = allocate_blob;
    return &code_cache;
  }
  return table;
}

const hs_plugin* heapstress_plugin(void) {
  static hs_plugin plugin;
  void* library = dlopen(SOUND_PLUGIN, RTLD_NOW);
  if (library == NULL) return NULL;
  sound = ((const hs_plugin* (*)(void))dlsym(library, "heapstress_plugin"))();
  plugin = *sound;
  plugin.allocate = allocate;
  plugin.collect = collect;
  plugin.find_table = find_table;
  return &plugin;
}
