package lowbit;

/** Gets a reply as it comes, on the generating thread. What it throws ends the reply, and reaches the caller. */
public interface TextListener {
  /** Whole characters, and no part of a stop string. */
  void onText(String text);
}
