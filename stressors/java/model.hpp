// What Mutator.java must see, worked out outside any JVM. The model follows one world through one cycle, with
// a salt of zero, and frees nothing.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "harness/base/random.hpp"

namespace heapstress::java {

constexpr uint32_t kWorldSlots = 13, kWorldArrays = 3, kNodeLocals = 4, kArrayLocals = 2;
constexpr std::array<const char*, 8> kPrimitiveTypes = {"boolean", "byte",  "char", "short",
                                                        "int",     "float", "long", "double"};

struct Node {
  uint32_t value = 0;
  std::array<Node*, 3> fields{};  // a, b and c, which are never null
};
using NodeArray = std::vector<Node*>;  // never empty

struct Model {
  Model() {
    head = strong = make_node(0, nullptr, nullptr);
    head->fields = {head, head, head};
    for (uint32_t slot = 0; slot < kWorldSlots; ++slot) slots.push_back(make_node(slot, head, head));
    for (NodeArray*& array : arrays) array = make_array(slots);
    primitives.fill({0});
  }

  Node* make_node(uint32_t value, Node* a, Node* b) {
    return &all_nodes.emplace_back(Node{value, {a, b, a}});
  }
  NodeArray* make_array(NodeArray elements) { return &all_arrays.emplace_back(std::move(elements)); }
  void see(uint64_t number) { digest = 31 * digest + number; }

  std::deque<Node> all_nodes;
  std::deque<NodeArray> all_arrays;

  // The fields of World.
  Node *head, *strong;
  NodeArray slots;
  std::array<NodeArray*, kWorldArrays> arrays{};
  std::array<std::vector<uint8_t>, kPrimitiveTypes.size()> primitives;

  // The locals of the running step.
  std::array<Node*, kNodeLocals> n{};
  std::array<NodeArray*, kArrayLocals> r{};
  uint32_t index = 0;  // the variable of the innermost loop, or else the step's place in the cycle
  uint64_t digest = 0;
};

// Java text, and what it does to the model.
struct Statement {
  std::string text;
  std::function<void(Model&)> run;
};

// Draws statements. Each maker favours kinds of its own choice, and leaves others out altogether.
class StatementMaker {
 public:
  explicit StatementMaker(Random& random);

  Statement any(uint32_t depth = 0);
  Statement first_of_method();  // declares the locals
  Statement last_of_method();   // digests them, stores some in the world, and returns
  Statement digest_of_world();

 private:
  struct Number {
    std::string text;
    std::function<uint32_t(const Model&)> of;
  };

  Number length();
  Number place();
  Statement block(uint32_t most_statements);
  std::string maybe_pause();
  static Statement digest_of_primitives(uint32_t type);

  Statement allocation();
  Statement field_access();
  Statement handle_access();
  Statement world_access();
  Statement new_array();
  Statement element_access();
  Statement array_copy();
  Statement new_primitives();
  Statement primitive_copy();
  Statement unknown_type();
  Statement array_of_any_size();
  Statement reference();
  Statement hiding();
  Statement observation();
  Statement interruption();
  Statement control_flow();

  Random& random_;
  std::vector<Statement (StatementMaker::*)()> urn_;
  uint32_t depth_ = 0;  // of blocks around the statement being made
  uint32_t loops_ = 0;  // of those, how many are loops
  uint32_t x_ = 0, y_ = 0, z_ = 0, field_ = 0, to_ = 0, from_ = 0;  // operands, drawn anew for each statement
};

}  // namespace heapstress::java
