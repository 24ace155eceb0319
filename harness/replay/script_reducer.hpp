#pragma once

#include "harness/model/operation.hpp"
#include "harness/replay/list_reducer.hpp"

namespace heapstress {

using ScriptJudge = ListJudge<Operation>;

// Makes a failing script as small as it can in the time. The result has failed too.
Script reduce_script(Script failing, ScriptJudge& judge);

}  // namespace heapstress
