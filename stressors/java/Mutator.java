import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.lang.invoke.VarHandle;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.concurrent.ThreadFactory;
import java.util.zip.DataFormatException;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/**
 * Many worlds, each a small graph of objects, go through the same cycle of steps. A step returns a digest of
 * what it saw, which must be the one in EXPECTED. Those were worked out on a model, outside any JVM.
 *
 * <p>The worlds take turns, so their objects live through collections and grow old. Each adds a salt of its own
 * to its numbers, so an object of another world looks wrong.
 */
public class Mutator {
  // GENERATED

  static final VarHandle A, B, C;
  static final VarHandle ELEMENT = MethodHandles.arrayElementVarHandle(Node[].class);
  static final Method CLONE;
  /** Compiled steps depend on its target, so setting that deoptimises them, even while they run. */
  static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(long.class, 0L));
  static final MethodHandle ZERO = SITE.dynamicInvoker();
  static final Object LOCK = new Object();
  static final Node[] NULLS = new Node[3];
  static final int LARGE_SIZE = (int) Math.min(300_000, Runtime.getRuntime().maxMemory() / 400);
  static Node staticNode;

  static {
    try {
      A = MethodHandles.lookup().findVarHandle(Node.class, "a", Node.class);
      B = MethodHandles.lookup().findVarHandle(Node.class, "b", Node.class);
      C = MethodHandles.lookup().findVarHandle(Node.class, "c", Node.class);
      CLONE = Object.class.getDeclaredMethod("clone");
      CLONE.setAccessible(true);
    } catch (ReflectiveOperationException failure) {
      throw new ExceptionInInitializerError(failure);
    }
  }

  static class Node implements Cloneable {
    int value, hash;
    Node a, b;
    volatile Node c;

    Node(int value, Node a, Node b) {
      this.value = value;
      this.a = a;
      this.b = b;
      this.c = a;
    }

    int read() {
      return value;
    }

    final Node copy() throws CloneNotSupportedException {
      Node copy = (Node) clone();
      copy.hash = 0;
      return copy;
    }
  }

  /** Too large to be cloned field by field. */
  static final class Wide extends Node {
    long first, p1, p2, p3, p4, last;
    byte[] guard, sameGuard;
    byte tail;

    Wide(int value, Node a, Node b) {
      super(value, a, b);
      first = value;
      last = ~first;
      tail = (byte) value;
      sameGuard = guard = new byte[] {0, 0, tail};
    }

    @Override
    int read() {
      boolean isIntact = last == ~first && (p1 | p2 | p3 | p4) == 0 && guard == sameGuard && guard[2] == tail;
      return isIntact ? value : ~value;
    }
  }

  static final class Escape extends Exception {
    final transient Node carried;

    Escape(Node carried) {
      super(null, null, false, false);
      this.carried = carried;
    }
  }

  static final class World {
    final int salt;
    final Node[] nodes = new Node[SLOTS];
    final Node[][] arrays = new Node[ARRAYS][];
    Node head, strong, rescued;
    Reference<Node> toStrong, toAnyPair = new WeakReference<>(null);
    boolean[] booleans;
    byte[] bytes;
    char[] chars;
    short[] shorts;
    int[] ints;
    float[] floats;
    long[] longs;
    double[] doubles;
    Turn turn;
    int cycle, traps;
    volatile double half = 0.5;

    // Two old objects, each of which is either at home or with a young courier. A marker that does not hear of
    // one leaving home never finds it, and clears the weak reference that watches it.
    final Node fieldHome = new Node(0, null, new Node(0, null, null));
    final Node[] arrayHome = {null, new Node(0, null, null), null};
    final Reference<Node> toFieldGuest = new WeakReference<>(fieldHome.b);
    final Reference<Node> toArrayGuest = new WeakReference<>(arrayHome[1]);
    Node fieldCourier, arrayCourier;

    World(int salt) {
      this.salt = salt;
    }

    void begin(Turn newTurn) {
      turn = newTurn;
      cycle++;
      head = strong = new Node(salt, null, null);
      head.a = head.b = head.c = head;
      toStrong = new WeakReference<>(strong);
      for (int slot = 0; slot < SLOTS; slot++) nodes[slot] = new Node(salt + slot, head, head);
      for (int slot = 0; slot < ARRAYS; slot++) arrays[slot] = nodes.clone();
      booleans = new boolean[1];
      bytes = new byte[1];
      chars = new char[1];
      shorts = new short[1];
      ints = new int[1];
      floats = new float[1];
      longs = new long[1];
      doubles = new double[1];
    }
  }

  /** One thread's work in one cycle. */
  static final class Turn implements Runnable {
    final World[] worlds;
    final boolean isFirst, deoptimises;
    final Deflater deflater = new Deflater(Deflater.NO_COMPRESSION);
    final Inflater inflater = new Inflater();
    int untilDisturbance, disturbances, sizes;
    byte[] garbage;
    Node[] large;

    Turn(World[] worlds, boolean isFirst, boolean isLastCycle) {
      this.worlds = worlds;
      this.isFirst = isFirst;
      deoptimises = isFirst && isLastCycle;
    }

    @Override
    public void run() {
      for (World world : worlds) world.begin(this);
      for (int index = 0; index < EXPECTED.length; index++) {
        for (World world : worlds) check(world, index);
      }
      if (large != null) checkEnds(large);
      large = null;
      deflater.end();
      inflater.end();
    }

    int nextSize() {
      return 2 + ++sizes % 11 + (isFirst && sizes % 1024 == 100 ? LARGE_SIZE : 0);
    }

    /** A large array alone leads to its nodes, until the next one comes. */
    void keep(Node[] array) {
      checkEnds(array);
      if (array.length < LARGE_SIZE) return;
      if (large != null) checkEnds(large);
      large = array;
    }

    void disturb() throws DataFormatException {
      untilDisturbance = 50 + ++disturbances % 97;
      // Memory that is used again without being cleared must not look clear.
      for (int count = 0; count < 8; count++) {
        Arrays.fill(garbage = new byte[1000 * count + disturbances % 8], (byte) (disturbances | 1));
      }
      if (disturbances % 4 == 0) Thread.yield(); // moves the frames of a virtual thread into the heap
      if (disturbances % 16 == 0) pin();
      if (disturbances == 100) System.gc();
      if (disturbances == 150 && deoptimises) SITE.setTarget(MethodHandles.constant(long.class, 0L));
    }

    /** zlib works on the arrays in place, in JNI critical sections. */
    void pin() throws DataFormatException {
      byte[] original = new byte[8191], packed = new byte[9001], unpacked = new byte[8191];
      Arrays.fill(original, (byte) disturbances);
      deflater.reset();
      deflater.setInput(original);
      deflater.finish();
      inflater.reset();
      inflater.setInput(packed, 0, deflater.deflate(packed));
      inflater.inflate(unpacked);
      if (!Arrays.equals(original, unpacked)) fail("broken-pin", "an array changed while native code used it");
    }
  }

  static void check(World world, int index) {
    try {
      long digest = step(world, index);
      if (digest == EXPECTED[index]) return;
      fail("wrong-digest", "step" + METHODS[index] + " saw " + digest + " instead of " + EXPECTED[index]
          + ", as step " + index + " of cycle " + world.cycle);
    } catch (OutOfMemoryError exhausted) {
      throw exhausted;
    } catch (Throwable thrown) {
      thrown.printStackTrace();
      fail("exception", "step" + METHODS[index] + " threw " + thrown);
    }
  }

  /** Now and then a real call, across which the caller's locals must survive whatever happens. */
  static void pause(World world) throws DataFormatException {
    if (--world.turn.untilDisturbance < 0) world.turn.disturb();
  }

  static Node descend(World world, Node node, int depth) throws DataFormatException {
    if (depth == 0) {
      pause(world);
      return node;
    }
    Node link = new Node(depth, node, null);
    return descend(world, link, depth - 1).a;
  }

  static Object cloneOfAny(Object original) throws ReflectiveOperationException {
    return CLONE.invoke(original);
  }

  static Object copyOfAny(Object array) {
    Object copy = Array.newInstance(array.getClass().getComponentType(), Array.getLength(array));
    System.arraycopy(array, 0, copy, 0, Array.getLength(array));
    return copy;
  }

  static void checkEnds(Node[] array) {
    int size = array.length;
    if (array[0].value != size || array[size - 1].value != ~size || size > 2 && array[size / 2] != null) {
      fail("stale-edge", "a new array of " + size + " references has changed");
    }
  }

  static void checkHash(Node node) {
    int hash = System.identityHashCode(node);
    if (node.hash != 0 && node.hash != hash) fail("hash-changed", "an identity hash has changed");
    node.hash = hash;
  }

  /** A weak reference may be cleared at any time, but what it still yields is whole and stays so. */
  static void rescuePair(World world) {
    Node pair = world.rescued;
    if (pair != null && (pair.a.value != ~pair.value || pair.a.a != pair)) {
      fail("wrong-weak", "an object that a weak reference yielded is damaged");
    }
    world.rescued = pair == null ? world.toAnyPair.get() : null;
    if (pair != null || world.rescued != null) return;
    pair = new Node(world.salt, null, null);
    pair.a = new Node(~world.salt, pair, null);
    world.toAnyPair = new WeakReference<>(pair);
  }

  static Node guestOf(Node courier, Reference<Node> watch) {
    if (!watch.refersTo(courier.b)) fail("wrong-weak", "a weak reference to a reachable object was cleared");
    return courier.b;
  }

  static long walk(Node node, int depth, int salt) {
    long digest = node.read() - salt;
    if (depth == 0) return digest;
    digest = 31 * digest + walk(node.a, depth - 1, salt);
    digest = 31 * digest + walk(node.b, depth - 1, salt);
    return 31 * digest + walk(node.c, depth - 1, salt);
  }

  static synchronized void fail(String kind, String message) {
    System.out.println("\nFAILED " + kind + " " + message);
    Runtime.getRuntime().halt(1);
  }

  static ThreadFactory virtualThreadsIfAny() throws ReflectiveOperationException {
    if (Runtime.version().feature() < 21) return Thread::new;
    Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
    return (ThreadFactory) Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
  }

  public static void main(String[] arguments) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, thrown) ->
        fail(thrown instanceof OutOfMemoryError ? "out-of-memory" : "exception", thrown.toString()));
    int worldsOfThread = (int) Math.max(2, Math.min(400, Runtime.getRuntime().maxMemory() / 10 / WORLD_BYTES / THREADS));
    World[][] worlds = new World[THREADS][worldsOfThread];
    for (int index = 0; index < THREADS * worldsOfThread; index++) {
      worlds[index % THREADS][index / THREADS] = new World(100_000 * index);
    }
    long stepsInCycle = (long) THREADS * worldsOfThread * EXPECTED.length;
    long steps = System.getProperty("java.vm.info").contains("interpreted") ? STEPS / 10 : STEPS;
    long cycles = Math.max(2, steps / stepsInCycle);
    for (long cycle = 0; cycle < cycles; cycle++) {
      ThreadFactory factory = cycle % 3 == 1 ? virtualThreadsIfAny() : Thread::new;
      Thread[] threads = new Thread[THREADS];
      for (int index = 0; index < THREADS; index++) {
        threads[index] = factory.newThread(new Turn(worlds[index], index == 0, cycle == cycles - 1));
        threads[index].start();
      }
      for (Thread thread : threads) thread.join();
      System.out.print('.');
      System.out.flush();
    }
    long collections = 0;
    for (GarbageCollectorMXBean bean : ManagementFactory.getGarbageCollectorMXBeans()) {
      if (!bean.getName().endsWith("Pauses")) collections += bean.getCollectionCount();
    }
    System.out.println("\nPASSED java_steps_checked=" + cycles * stepsInCycle + " java_collections=" + collections);
  }
}
