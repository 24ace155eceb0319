/* A sketch is a short program for one common fault that takes more than one call to show. Each is also built
 * into the subject, with the parameters below, and is handed out as a reproducer only if it fails there. The
 * reproducer has constants in place of this file. */
#pragma once

#include "harness/malloc/runtime/subject.h"

#define PREFIX (state->settings.prefix)
#define SIZE (state->settings.probe.size)
#define ALIGNMENT (state->settings.probe.alignment)
#define MARGIN 1 /* a reproducer tries and waits several times as long */
