/* @test
 * @requires allocator.generational & allocator.events
 * @run main/othervm -Xmn16m YoungStack */
#include <heapstress/test.hpp>
using namespace heapstress;

void fill_eden(Mutator& mutator) { mutator.in_frame(__func__, [&] { mutator.allocate(r0, 0, 1024); }); }

HEAPSTRESS_TEST(mutator, controller) {
  Recording recording(controller);
  recording.enable("jdk.AllocationRequiringGC").start();
  while (controller.collections().young == 0) fill_eden(mutator);
  assert_stack(recording.stop().at(0), {"fill_eden"});
}
