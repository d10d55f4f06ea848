package lowbit;

/** Gets replies' events on the generating thread. What it throws ends every reply, and reaches the caller. */
public interface ReplyListener {
  void onEvent(Event event);
}
