package lowbit;

/** A file, name or text that cannot be used, or a lack of memory. The message is one line that names the cause. */
public final class LowbitException extends RuntimeException {
  public static final int BAD_INPUT = 2;
  public static final int OUT_OF_MEMORY = 5;
  public static final int INTERNAL_ERROR = 6;

  private static final long serialVersionUID = 1;

  public final int status;

  LowbitException(int status, String message) {
    super(message);
    this.status = status;
  }
}
