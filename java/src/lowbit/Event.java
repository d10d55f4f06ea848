package lowbit;

/** A piece of a reply. Each piece comes as TEXT, as the model wrote it, and then parsed. */
public final class Event {
  /** In the order of lowbit.h. CALL_CUT stands for CALL_ENDED if the reply ends first, and has the call's text. */
  public enum Kind { TEXT, REASONING, CONTENT, CALL_STARTED, CALL_ARGUMENTS, CALL_ENDED, CALL_CUT }

  /** The index of the request in its batch, or 0. */
  public final int request;
  public final Kind kind;
  /** Whole characters. For CALL_ARGUMENTS, the next piece of a JSON object. */
  public final String text;
  /** These three are for the four kinds of CALL. Else the strings are empty. */
  public final int callIndex;
  public final String callId;
  public final String callName;

  Event(int request, Kind kind, String text, int callIndex, String callId, String callName) {
    this.request = request;
    this.kind = kind;
    this.text = text;
    this.callIndex = callIndex;
    this.callId = callId;
    this.callName = callName;
  }
}
