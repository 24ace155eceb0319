package heapstress;

import java.io.Serializable;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;

/**
 * The harness's objects as Java arrays. Accesses are written in Java so that they run the barriers of the
 * interpreter and of both compilers, as a program's do.
 *
 * <pre>
 * no slots     byte[8 * payload words]
 * with slots   Object[] { payload, slot 0, slot 1, ... }
 * a string     Serializable[] { payload, a java.lang.String whose value is slot 0 }
 * </pre>
 */
final class Graph {
  private static final VarHandle ELEMENT = MethodHandles.arrayElementVarHandle(Object[].class);
  private static final VarHandle WORD = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.nativeOrder());
  private static final long STRING_FLAG = 1L << 60;

  // Linking a call allocates, so each is linked now, while the heap has room.
  static {
    Object[] holder = (Object[]) allocate(1, 1);
    store(holder, 0, load(holder, 0));
    compareExchange(holder, 0, exchange(holder, 0, null), null);
    copySlots(holder, 0, (Object[]) copyOf(holder), 0, 1);
    shapeOf(allocateString(1, ""));
    firstPayloadWord(holder, shapeOf(holder));
  }

  static Object allocate(int slots, int payloadWords) {
    byte[] payload = new byte[8 * payloadWords];
    if (slots == 0) return payload;
    Object[] holder = new Object[1 + slots];
    holder[0] = payload;
    return holder;
  }

  static Object allocateString(int payloadWords, String string) {
    return new Serializable[] {new byte[8 * payloadWords], string};
  }

  static Object copyOf(Object original) {
    if (original instanceof byte[] payload) return payload.clone();
    Object[] copy = ((Object[]) original).clone();
    copy[0] = ((byte[]) copy[0]).clone();
    return copy;
  }

  /** As hs_shape. Zero for anything that is not one of ours, which only a broken heap yields. */
  static long shapeOf(Object object) {
    if (object instanceof byte[] payload) return (long) (payload.length / 8) << 32;
    if (object instanceof Object[] holder && holder.length > 1 && holder[0] instanceof byte[] payload) {
      return shapeOf(payload) | (holder.length - 1) | (holder instanceof Serializable[] ? STRING_FLAG : 0);
    }
    return 0;
  }

  static int countReferences(Object[] holder) {
    int count = 0;
    for (int index = 1; index < holder.length; index++) count += holder[index] != null ? 1 : 0;
    return count;
  }

  static long firstPayloadWord(Object object, long shape) {
    if (shapeOf(object) != shape) return 0;
    return (long) WORD.get((byte[]) (object instanceof Object[] holder ? holder[0] : object), 0);
  }

  static Object load(Object[] holder, int slot) {
    return ELEMENT.getAcquire(holder, 1 + slot);
  }

  static void store(Object[] holder, int slot, Object value) {
    ELEMENT.setRelease(holder, 1 + slot, value);
  }

  static Object exchange(Object[] holder, int slot, Object value) {
    return ELEMENT.getAndSet(holder, 1 + slot, value);
  }

  static Object compareExchange(Object[] holder, int slot, Object expected, Object value) {
    return ELEMENT.compareAndExchange(holder, 1 + slot, expected, value);
  }

  static void copySlots(Object[] from, int fromSlot, Object[] to, int toSlot, int count) {
    System.arraycopy(from, 1 + fromSlot, to, 1 + toSlot, count);
  }
}
