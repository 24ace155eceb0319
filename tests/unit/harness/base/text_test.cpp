#include "harness/base/text.hpp"

#include "tests/unit/catch.hpp"

namespace heapstress {

TEST_CASE("only a near name is suggested") {
  const std::vector<std::string> names = {"eden-fill", "old-fill", "remembered-set"};
  CHECK(suggestion("Eden_fil", names) == "; did you mean 'eden-fill'?");
  CHECK(suggestion("remem", names) == "; did you mean 'remembered-set'?");
  CHECK(suggestion("zebra", names).empty());
}

}  // namespace heapstress
