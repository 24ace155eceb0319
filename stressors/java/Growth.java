import com.sun.management.ThreadMXBean;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;

/**
 * Makes a heap that starts small grow, shrink and grow again. What is alive never passes 60% of the space that
 * the JVM itself gives for long-lived objects, so an OutOfMemoryError means that the heap failed to grow.
 * So do full collections without end in a heap that stays small.
 */
public class Growth {
  // GENERATED

  record Piece(byte[] bytes, Piece next) {}

  static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
  static final long ROOM_BYTES = roomBytes();
  static final int MOST_FULL_COLLECTIONS_WITHOUT_GROWTH = 100;
  static final List<GarbageCollectorMXBean> FULL_COLLECTORS = ManagementFactory.getGarbageCollectorMXBeans().stream()
      .filter(bean -> bean.getName().contains("MarkSweep") || bean.getName().equals("G1 Old Generation")).toList();
  static Piece kept;
  static Object garbage;
  static long keptBytes, askedBytes, mostCommittedBytes, committedAtLastGrowth, fullAtLastGrowth;

  /** Less a few megabytes for the JVM's own objects. Beyond a gigabyte there is nothing new to see. */
  static long roomBytes() {
    long largest = 0;
    for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
      if (pool.getType() == MemoryType.HEAP) largest = Math.max(largest, pool.getUsage().getMax());
    }
    return Math.min(largest - (8 << 20), 1 << 30);
  }

  static void keep(int length) {
    askedBytes = length;
    long before = THREADS.getCurrentThreadAllocatedBytes();
    kept = new Piece(new byte[length], kept);
    keptBytes += Math.max(length, THREADS.getCurrentThreadAllocatedBytes() - before);
    Arrays.fill(kept.bytes, (byte) length);
  }

  static void watchGrowth(int wave) {
    long full = FULL_COLLECTORS.isEmpty() ? 0 : FULL_COLLECTORS.get(0).getCollectionCount();
    long committedBytes = Runtime.getRuntime().totalMemory();
    if (committedBytes > committedAtLastGrowth + (1 << 20) || committedBytes > ROOM_BYTES) {
      committedAtLastGrowth = committedBytes;
      fullAtLastGrowth = full;
    } else if (full - fullAtLastGrowth > MOST_FULL_COLLECTIONS_WITHOUT_GROWTH) {
      fail("thrashing", "In wave " + wave + " the heap has stayed at " + (committedBytes >> 20) + " of "
          + (Runtime.getRuntime().maxMemory() >> 20) + " MiB through " + (full - fullAtLastGrowth)
          + " full collections, with " + (keptBytes >> 20) + " MiB alive.");
    }
  }

  static void wave(int number, SplittableRandom random) {
    committedAtLastGrowth = 0;
    if (number % 3 == 2) {
      // A collector that never moves large objects may find no larger gap among the JVM's own.
      keep((int) (ROOM_BYTES * random.nextInt(10, 26) / 100));
    } else {
      int longest = 256 << random.nextInt(8), garbageForEachPiece = random.nextInt(3);
      while (keptBytes < ROOM_BYTES * 60 / 100) {
        keep(random.nextInt(longest / 4, longest));
        if (random.nextInt(16) == 0) watchGrowth(number);
        for (int count = 0; count < garbageForEachPiece; count++) garbage = new byte[random.nextInt(longest)];
      }
    }
    mostCommittedBytes = Math.max(mostCommittedBytes, Runtime.getRuntime().totalMemory());
    for (; kept != null; kept = kept.next) {
      byte[] bytes = kept.bytes;
      if (bytes[0] != (byte) bytes.length || Arrays.mismatch(bytes, 1, bytes.length, bytes, 0, bytes.length - 1) >= 0) {
        fail("corrupted-object", "An array of " + bytes.length + " bytes has changed in wave " + number + ".");
      }
    }
    keptBytes = 0;
  }

  static void fail(String kind, String message) {
    System.out.println("\nFAILED " + kind + " " + message);
    Runtime.getRuntime().halt(1);
  }

  public static void main(String[] arguments) {
    if (ROOM_BYTES < 8 << 20) fail("out-of-memory", "the heap has under 16 MiB for long-lived objects");
    long seed = Long.getLong("seed", 0), committedAtStart = Runtime.getRuntime().totalMemory();
    for (int place = 0; place < WAVES.length; place++) {
      int number = WAVES[(int) ((seed + place) % WAVES.length)];
      try {
        wave(number, new SplittableRandom(seed + number));
      } catch (OutOfMemoryError exhausted) {
        long committedBytes = Runtime.getRuntime().totalMemory();
        kept = null;
        fail("false-exhaustion", "In wave " + number + " there was no room for " + askedBytes + " bytes, with "
            + (keptBytes >> 20) + " MiB alive in a heap that had grown to " + (committedBytes >> 20) + " of "
            + (Runtime.getRuntime().maxMemory() >> 20) + " MiB: " + exhausted);
      }
      System.gc();
      System.out.print('.');
      System.out.flush();
    }
    System.out.println("\nPASSED java_waves=" + WAVES.length + " java_heaps_grown=" + (mostCommittedBytes > committedAtStart ? 1 : 0));
  }
}
