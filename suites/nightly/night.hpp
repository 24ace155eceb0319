#pragma once

#include "harness/campaign/campaign.hpp"

namespace heapstress {

class History;

// `heapstress nightly`. Returns the exit code.
int run_night(Options options, ResultConsumers consumers);

// Closes the history's night, if there is a history, prints the morning's summary, and finishes the campaign.
int finish_night(Campaign& campaign, History* history);

}  // namespace heapstress
