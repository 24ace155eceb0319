#include "harness/model/operation.hpp"

#include "harness/base/random.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress {

TEST_CASE("every operation survives being written and read") {
  Random random(1);
  Script script;
  for (uint32_t count = 0; count < 2000; ++count) {
    Operation operation{static_cast<OpCode>(count % (static_cast<uint32_t>(OpCode::kCollected) + 1))};
    operation.thread = random.below(1024);
    const std::string_view kinds = argument_kinds(operation.code);
    for (size_t index = 0; index < kinds.size(); ++index) {
      const uint32_t names = kinds[index] == 'a' ? 2 : 3;
      const uint32_t limit = kinds[index] == 'r'   ? kNullRegister + 1
                             : kinds[index] == 'n' ? UINT32_MAX
                                                   : names;
      operation.arguments[index] = random.below(limit);
    }
    script.push_back(operation);
  }
  CHECK(parse_script(format_script(script)) == script);
}

TEST_CASE("a script reads the same however it was saved") {
  const Script clean = parse_script("t0 allocate r1 2 0\nt1 collect young\n");
  REQUIRE(clean.size() == 2);
  CHECK(parse_script("\xEF\xBB\xBFt0 allocate r1 2 0\r\n\r\n\tt1  collect young ") == clean);
  CHECK(parse_script("T0 Allocate R1 2 0 # a holder\rt1 collect YOUNG\r") == clean);
}

TEST_CASE("a bad script names the line and the cause") {
  CHECK_THROWS_WITH(parse_script("\r\nt0 alocate r1 2 0"),
                    ContainsSubstring("line 2") && ContainsSubstring("'allocate'"));
  CHECK_THROWS_WITH(parse_script("t0 drop"), ContainsSubstring("takes 1 arguments"));
  CHECK_THROWS_WITH(parse_script("t0 drop r126"), ContainsSubstring("r0 to r125"));
  CHECK_THROWS_WITH(parse_script("t1024 check"), ContainsSubstring("t0 to t1023"));
  CHECK_THROWS_WITH(parse_script("t0 churn 4294967296 1"), ContainsSubstring("4294967295"));
}

}  // namespace heapstress
