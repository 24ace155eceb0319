#include "harness/replay/list_reducer.hpp"

#include "harness/base/random.hpp"
#include "harness/replay/script_edits.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress {
namespace {

// Stands for a collector that fails at a collection once some object has been stored into another.
class StoreThenCollect final : public ScriptJudge {
 public:
  explicit StoreThenCollect(size_t most_trials) : trials_left_(most_trials) {}

  static size_t operations_to_fail(const Script& script) {
    const auto flows = trace_flow(script);
    bool has_stored = false;
    for (size_t place = 0; place < script.size(); ++place) {
      const OperationFlow& flow = flows[place];
      has_stored |= script[place].code == OpCode::kStore && !flow.is_idle &&
                    flow.inputs[2] != OperationFlow::kNullObject && flow.inputs[2] != flow.inputs[0];
      if (has_stored && script[place].code == OpCode::kCollect) return place + 1;
    }
    return 0;
  }

  size_t width() const override { return 2; }
  bool is_out_of_time() const override { return trials_left_ == 0; }
  void note_progress(const Script& /*smallest*/) override {}

  std::optional<Failure> first_failure(std::span<const Script> candidates) override {
    --trials_left_;
    for (size_t index = 0; index < candidates.size(); ++index) {
      if (const size_t operations = operations_to_fail(candidates[index])) return Failure{index, operations};
    }
    return std::nullopt;
  }

 private:
  size_t trials_left_;
};

Script random_failing_script(uint64_t seed) {
  Random random(seed);
  Script script;
  for (uint32_t count = 0; count < 600; ++count) {
    const auto reg = [&] { return random.below(6); };
    const Operation choices[] = {{OpCode::kAllocate, {reg(), random.below(9), random.below(99)}},
                                 {OpCode::kStore, {reg(), random.below(8), reg()}},
                                 {OpCode::kLoad, {reg(), reg(), random.below(8)}},
                                 {OpCode::kMove, {reg(), reg()}}};
    script.push_back(choices[random.below(4)]);
    script.back().thread = random.below(3);
  }
  script.push_back({OpCode::kCollect});
  return script;
}

}  // namespace

TEST_CASE("hundreds of operations on three threads reduce to the few that matter") {
  StoreThenCollect judge(SIZE_MAX);
  const Script reduced = reduce_script(random_failing_script(GENERATE(1, 2, 3, 4)), judge);
  INFO(format_script(reduced));
  CHECK(StoreThenCollect::operations_to_fail(reduced) == reduced.size());
  CHECK(reduced.size() <= 5);
  CHECK(reduced.back().thread == 0);
}

TEST_CASE("when time runs out, the best script so far still fails") {
  StoreThenCollect judge(GENERATE(0, 1, 5, 12));
  CHECK(StoreThenCollect::operations_to_fail(reduce_script(random_failing_script(1), judge)) != 0);
}

}  // namespace heapstress
