#include "harness/trace/frames.hpp"

#include "tests/unit/catch.hpp"

namespace heapstress {

TEST_CASE("a symbol becomes a qualified name") {
  CHECK(function_name("main") == "main");
  CHECK(function_name("scan.isra.0") == "scan");
  CHECK(function_name("_ZNK2g14Heap4usedEi.cold") == "g1::Heap::used");
  CHECK(function_name("_ZN2g14copyIjEEjPFviE") == "g1::copy<unsigned int>");
  CHECK(function_name("_ZN12_GLOBAL__N_14markEv") == "(anonymous namespace)::mark");
  CHECK(function_name("_ZZNK4Heap4walkEvENKUliE_clEi") == "Heap::walk() const::{lambda(int)#1}::operator()");
  CHECK(function_name("_Znwm") == "operator new");
}

}  // namespace heapstress
