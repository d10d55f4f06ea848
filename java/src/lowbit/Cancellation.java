package lowbit;

import java.util.HashSet;
import java.util.Set;

/** Stops every reply that has it in its options, even one that has not begun yet. Thread-safe. */
public final class Cancellation {
  private final Set<Long> running = new HashSet<>();
  private boolean isCancelled;

  public synchronized void cancel() {
    isCancelled = true;
    for (long cancel : running) Native.requestCancel(cancel);
  }

  public synchronized boolean isCancelled() {
    return isCancelled;
  }

  synchronized void attach(long cancel) {
    running.add(cancel);
    if (isCancelled) Native.requestCancel(cancel);
  }

  synchronized void detach(long cancel) {
    running.remove(cancel);
  }
}
