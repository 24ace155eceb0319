import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.Stream;

/**
 * Keeps classes alive by one edge each, and watches them and their loaders through weak references. Most of
 * these edges are known only to the JVM, so a collector that forgets one unloads a class that is in use.
 */
public class Loaders {
  // GENERATED

  /** Each loader defines a copy of its own. */
  public static class Specimen implements IntFunction<Object>, Consumer<Semaphore[]> {
    public static int field;

    public static void rest() {}

    @Override
    public Object apply(int what) {
      if (what == 0) return new Throwable();
      return StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE).walk(FIRST_FRAME);
    }

    @Override
    public void accept(Semaphore[] gates) {
      gates[0].release();
      gates[1].acquireUninterruptibly();
    }
  }

  public static class Heir extends Specimen {}

  /** Makes a class's own lookup. */
  public static class Door implements IntFunction<Object> {
    @Override
    public Object apply(int unused) {
      return MethodHandles.lookup();
    }
  }

  public static final Function<Stream<StackWalker.StackFrame>, Object>
      FIRST_FRAME = frames -> frames.findFirst().get();

  static final class Loader extends ClassLoader {
    Class<?> borrowed;

    Loader() {
      super(Loaders.class.getClassLoader());
    }

    Class<?> define(String name) throws Exception {
      byte[] file = classFile(name);
      return defineClass(null, file, 0, file.length);
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
      return borrowed != null && name.equals(borrowed.getName()) ? borrowed : super.loadClass(name, resolve);
    }
  }

  interface Anchor {
    Object of(Class<?> type) throws Exception;
  }

  record Edge(String name, boolean fitsHiddenClass, Anchor anchor) {}

  record Watch(int edge, String subject, Object anchor, WeakReference<Object> weak) {}

  static final Semaphore END_OF_ROUND = new Semaphore(0);
  static final List<Thread> WAITING = new ArrayList<>();
  static Object garbage;

  static final List<Edge> EDGES = List.of(
      new Edge("its Class object", true, type -> type),
      new Edge("an instance", true, Loaders::instance),
      new Edge("an empty array of it", true, type -> Array.newInstance(type, 0)),
      new Edge("a short array of it", true, type -> Array.newInstance(type, 3)),
      new Edge("a long array of it", true, type -> Array.newInstance(type, 9001)),
      new Edge("a huge array of it", false, type -> Array.newInstance(type, (int) Math.min(300_000, Runtime.getRuntime().maxMemory() / 128))),
      new Edge("the clone of an array of it", true, type -> ((Object[]) Array.newInstance(type, 5)).clone()),
      new Edge("a two-dimensional array of it", true, type -> Array.newInstance(type, 0, 0)),
      new Edge("the Class object of its array", true, Class::arrayType),
      new Edge("a reflected method", true, type -> type.getMethod("rest")),
      new Edge("a reflected field", true, type -> type.getField("field")),
      new Edge("a method handle", true, type -> MethodHandles.lookup().unreflect(type.getMethod("rest"))),
      new Edge("a variable handle", true, type -> MethodHandles.lookup().unreflectVarHandle(type.getField("field"))),
      new Edge("a method type", true, MethodType::methodType),
      new Edge("the stack trace of an exception", false, type -> ((IntFunction<?>) instance(type)).apply(0)),
      new Edge("a walked stack frame", false, type -> ((IntFunction<?>) instance(type)).apply(1)),
      new Edge("a hidden class of the same loader", false, type -> hiddenSpecimen((Loader) type.getClassLoader())),
      new Edge("another loader, which has a subclass", false, Loaders::loaderOfHeir),
      new Edge("a frame of a thread", true, type -> waitWithin(type, Thread::new)),
      new Edge("a frame of a virtual thread", true, type -> waitWithin(type, virtualThreadsIfAny())));

  static byte[] classFile(String name) throws Exception {
    try (InputStream in = Loaders.class.getResourceAsStream("Loaders$" + name + ".class")) {
      return in.readAllBytes();
    }
  }

  static Object instance(Class<?> type) throws Exception {
    return type.getConstructor().newInstance();
  }

  static Class<?> hiddenSpecimen(Loader loader) throws Exception {
    var lookup = (MethodHandles.Lookup) ((IntFunction<?>) instance(loader.define("Door"))).apply(0);
    return lookup.defineHiddenClass(classFile("Specimen"), true).lookupClass();
  }

  static Object loaderOfHeir(Class<?> type) throws Exception {
    Loader loader = new Loader();
    loader.borrowed = type;
    loader.define("Heir");
    loader.borrowed = null;
    return loader;
  }

  @SuppressWarnings("unchecked")
  static Object waitWithin(Class<?> type, ThreadFactory factory) throws Exception {
    var handOver = new AtomicReference<>((Consumer<Semaphore[]>) instance(type));
    Semaphore[] gates = {new Semaphore(0), END_OF_ROUND};
    Thread thread = factory.newThread(() -> handOver.getAndSet(null).accept(gates));
    WAITING.add(thread);
    thread.start();
    gates[0].acquire();
    return thread;
  }

  static ThreadFactory virtualThreadsIfAny() throws ReflectiveOperationException {
    if (Runtime.version().feature() < 21) return Thread::new;
    Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
    return (ThreadFactory) Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
  }

  static void addWatches(int number, List<Watch> watches) throws Exception {
    Edge edge = EDGES.get(number);
    Loader loader = new Loader();
    Object anchor = edge.anchor.of(loader.define("Specimen"));
    watches.add(new Watch(number, "the loader of a class", anchor, new WeakReference<>(loader)));
    if (!edge.fitsHiddenClass) return;
    Class<?> hidden = hiddenSpecimen(new Loader());
    watches.add(new Watch(number, "a hidden class", edge.anchor.of(hidden), new WeakReference<>(hidden)));
  }

  static void check(List<Watch> watches, String after) {
    for (Watch watch : watches) {
      if (!watch.weak.refersTo(null)) continue;
      fail("early-unload", "After " + after + ", " + watch.subject + " is gone, though the class is kept alive by "
          + EDGES.get(watch.edge).name + " (edge " + watch.edge + ").");
    }
  }

  static void fail(String kind, String message) {
    System.out.println("\nFAILED " + kind + " " + message);
    Runtime.getRuntime().halt(1);
  }

  /** The anchors are young at the first requested collection of one round, and old in the next. */
  static List<Reference<?>> round(boolean agesFirst) throws Exception {
    List<Watch> watches = new ArrayList<>();
    for (int number : CHOSEN_EDGES) {
      if (number < EDGES.size()) addWatches(number, watches);
    }
    for (int collection = 0; collection < 3; collection++) {
      if (agesFirst || collection > 0) {
        long bytes = Math.min(Runtime.getRuntime().maxMemory() / 2, 64 << 20);
        for (; bytes > 0; bytes -= 4000) garbage = new byte[4000];
        check(watches, "allocating garbage");
      }
      System.gc();
      check(watches, "System.gc()");
    }
    END_OF_ROUND.release(WAITING.size());
    for (Thread thread : WAITING) thread.join();
    WAITING.clear();
    List<Reference<?>> references = new ArrayList<>();
    for (Watch watch : watches) references.add(watch.weak);
    Reference.reachabilityFence(watches);
    return references;
  }

  public static void main(String[] arguments) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, thrown) -> {
      thrown.printStackTrace();
      fail(thrown instanceof OutOfMemoryError ? "out-of-memory" : "exception", thrown.toString());
    });
    List<Reference<?>> references = round(false);
    references.addAll(round(true));
    // That they go once their anchors do shows that nothing else kept them.
    System.gc();
    System.gc();
    long unloaded = references.stream().filter(reference -> reference.refersTo(null)).count();
    System.out.println("\nPASSED java_classes_kept=" + references.size() + " java_classes_unloaded=" + unloaded);
  }
}
