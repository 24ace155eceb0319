package heapstress;

import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.util.List;

/** What the JVM's management interface says of its heap. */
final class Beans {
  private static final List<GarbageCollectorMXBean> COLLECTORS = ManagementFactory.getGarbageCollectorMXBeans();
  private static final List<MemoryPoolMXBean> POOLS = ManagementFactory.getMemoryPoolMXBeans();
  private static final Runtime RUNTIME = Runtime.getRuntime();

  /** Null past the last one. */
  static String collectorName(int index) {
    return index < COLLECTORS.size() ? COLLECTORS.get(index).getName() : null;
  }

  static long collectionCount(int index) {
    return COLLECTORS.get(index).getCollectionCount();
  }

  static long shenandoahCycles() {
    // Not with an iterator, which would allocate.
    for (int index = 0; ; index++) {
      if (COLLECTORS.get(index).getName().equals("Shenandoah Cycles")) return collectionCount(index);
    }
  }

  static long heapCommitted() {
    return RUNTIME.totalMemory();
  }

  /** A pause between the two readings may resize the heap, so they are repeated until they agree. */
  static long heapUsed() {
    for (; ; ) {
      long committed = RUNTIME.totalMemory();
      long free = RUNTIME.freeMemory();
      if (committed == RUNTIME.totalMemory()) return Math.max(0, committed - free);
    }
  }

  static long metaspaceUsed() {
    return pool("Metaspace").getUsage().getUsed();
  }

  static long metaspaceCommitted() {
    return pool("Metaspace").getUsage().getCommitted();
  }

  /** Zero if there is no such pool. */
  static long poolCapacity(String name) {
    MemoryPoolMXBean pool = pool(name);
    return pool == null ? 0 : pool.getUsage().getMax();
  }

  private static MemoryPoolMXBean pool(String name) {
    for (MemoryPoolMXBean pool : POOLS) {
      if (pool.getName().equals(name)) return pool;
    }
    return null;
  }
}
