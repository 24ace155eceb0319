// All that the JVM prints passes through one hook. Its standard output becomes the case's gc.log.
//
// The management beans tell neither mixed pauses from young ones nor when a cycle has ended. So the JVM also
// gets a log of the plugin's own, whose lines are counted and dropped. That leaves the beans and the
// recording as two further witnesses for the checkers to compare.
#pragma once

#include <heapstress/plugin.h>

#include <cstdarg>
#include <cstdio>
#include <functional>
#include <string>

namespace heapstress::hotspot {

// Returns the -Xlog flag for the plugin's own log.
std::string set_up_output(const hs_host& host);
int print_for_jvm(FILE* stream, const char* format, va_list arguments);

// What the JVM has said so far apart from its log, on one line. Later words are not kept.
std::string take_start_up_messages();
// Drops what the calling thread prints within `body`.
void silently(const std::function<void()>& body);

// Since the JVM started. Only the four counts are set. Of Shenandoah, `young` counts the cycles begun.
hs_stats logged_collections();

}  // namespace heapstress::hotspot
