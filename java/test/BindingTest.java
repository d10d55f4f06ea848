import java.io.FileDescriptor;
import java.io.RandomAccessFile;
import java.lang.reflect.Field;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import lowbit.Cancellation;
import lowbit.LowbitException;
import lowbit.Message;
import lowbit.Model;
import lowbit.Reply;
import lowbit.ReplyOptions;
import lowbit.Session;
import lowbit.TextListener;

/** tests/cli/test_java.py runs this on a folder with models, and with what `lowbit run --json` made of them. */
public final class BindingTest {
  private static final int ASSET_OFFSET = 5;

  private final Path folder;
  private final List<Message> chat;

  private BindingTest(Path folder) throws Exception {
    this.folder = folder;
    chat = Collections.singletonList(Message.user(read("question.txt")));
  }

  public static void main(String[] arguments) throws Exception {
    BindingTest test = new BindingTest(Paths.get(arguments[0]));
    test.repliesAsTheProgramDoes();
    test.streamsEmojiWhole();
    test.loadsFromADescriptor();
    test.cancels();
    test.letsAListenerThrow();
    test.trimsSavesAndRestores();
    test.survivesClosing();
    test.refusesBadInput();
    System.out.println("passed");
  }

  private void repliesAsTheProgramDoes() throws Exception {
    try (Model model = load(); Session session = model.newSession()) {
      same(read("prompt_ids.txt"), Arrays.toString(model.applyTemplate(chat, options())));
      session.setThermalStatus(3);
      session.setThermalHeadroom(Float.NaN);
      session.setThermalHeadroom(0.95f);
      StringBuilder streamed = new StringBuilder();
      Reply reply = session.chat(chat, options(), streamed::append);
      isExpected(reply);
      same(reply.text, streamed.toString());
      same(7L, reply.seed);
      same(true, model.hasChatTemplate() && model.notices().toString().contains("int8"));
      same(true, session.takeNotices().toString().contains("KV cache") && session.takeNotices().isEmpty());
    }
  }

  private void streamsEmojiWhole() throws Exception {
    try (Model model = Model.load(path("emoji")); Session session = model.newSession()) {
      same(chat.get(0).content + "\0", model.detokenize(model.tokenize(chat.get(0).content + "\0")));
      List<String> pieces = new ArrayList<>();
      ReplyOptions greedy = new ReplyOptions().temperature(0).maxTokens(12);
      same("😀😀😀", session.complete("😀", greedy, pieces::add).text);
      same(Collections.nCopies(3, "😀"), pieces);
      same(Reply.Finish.STOP_STRING, session.complete("😀", greedy.stop("😀😀"), null).finish);
    }
  }

  private void loadsFromADescriptor() throws Exception {
    Model model;
    try (RandomAccessFile file = new RandomAccessFile(path("app.apk"), "r")) {
      Field number = FileDescriptor.class.getDeclaredField("fd");
      number.setAccessible(true);
      model = Model.load(number.getInt(file.getFD()), ASSET_OFFSET, Files.size(folder.resolve("model.lowbit")));
    }
    try (Session session = model.newSession()) {
      model.close();
      isExpected(session.chat(chat, options(), null));
    }
  }

  private void cancels() throws Exception {
    try (Model model = load(); Session session = model.newSession()) {
      same(Reply.Finish.CANCELLED, session.chat(chat, options(), onAnotherThread(session::cancel)).finish);
      Cancellation cancellation = new Cancellation();
      ReplyOptions options = options().cancellation(cancellation);
      same(Reply.Finish.CANCELLED, session.chat(chat, options, onAnotherThread(cancellation::cancel)).finish);
      same(0, session.chat(chat, options, null).tokens.length);
      session.cancel();
      isExpected(session.chat(chat, options(), null));
    }
  }

  private void letsAListenerThrow() throws Exception {
    try (Model model = load(); Session session = model.newSession()) {
      throwsWith(ArithmeticException.class, "mine", () -> session.chat(chat, options(), text -> {
        throw new ArithmeticException("mine");
      }));
      throwsWith(IllegalStateException.class, "another call",
          () -> session.chat(chat, options(), text -> session.tokens()));
      isExpected(session.chat(chat, options(), null));
    }
  }

  private void trimsSavesAndRestores() throws Exception {
    try (Model model = load(); Session first = model.newSession(); Session second = model.newSession()) {
      isExpected(first.chat(chat, options(), onAnotherThread(first::trimMemory)));
      same(0, first.chat(chat, options(), null).reusedTokens);
      first.save(path("😀.state"));
      second.restore(path("😀.state"));
      same(true, Arrays.equals(first.tokens(), second.tokens()));
      second.pace(1e6, 0);
      Reply reply = second.chat(chat, options(), null);
      isExpected(reply);
      same(reply.promptTokens - 1, reply.reusedTokens);
    }
  }

  private void survivesClosing() {
    Model model = load();
    Session session = model.newSession();
    TextListener closer = onAnotherThread(() -> {
      session.close();
      model.close();
    });
    same(Reply.Finish.CANCELLED, session.chat(chat, options(), closer).finish);
    session.close();
    model.close();
    session.cancel();
    session.trimMemory();
    session.setThermalStatus(2);
    throwsWith(IllegalStateException.class, "closed", () -> session.chat(chat, options(), null));
    throwsWith(IllegalStateException.class, "closed", () -> model.tokenize("a"));
    throwsWith(IllegalStateException.class, "closed", model::newSession);
  }

  private void refusesBadInput() {
    throwsWith(LowbitException.class, "😀.gguf", () -> Model.load(path("😀.gguf")));
    throwsWith(IllegalArgumentException.class, "U+0000", () -> Model.load("a\0b"));
    throwsWith(IllegalArgumentException.class, "length", () -> Model.load(0, 0, -1));
    try (Model model = load(); Session session = model.newSession(new Session.Options().context(4))) {
      throwsWith(LowbitException.class, "q3", () -> model.newSession(new Session.Options().kv("q3")));
      throwsWith(LowbitException.class, "too long", () -> session.chat(chat, options(), null));
      throwsWith(LowbitException.class, "not a conversation", () -> session.restore(path("question.txt")));
      throwsWith(IllegalArgumentException.class, "thermal status", () -> session.setThermalStatus(9));
      throwsWith(IllegalArgumentException.class, "top_p",
          () -> session.complete("a", new ReplyOptions().topP(2), null));
      throwsWith(NullPointerException.class, "prompt", () -> session.generate(null, options(), null));
    }
  }

  private static ReplyOptions options() {
    return new ReplyOptions().temperature(1.3).topK(90).topP(0.9).minP(0.05).repeatPenalty(1.2).presencePenalty(0.3)
        .frequencyPenalty(-0.2).penaltyWindow(20).seed(7).maxTokens(100).ignoreStopTokens(true);
  }

  private static TextListener onAnotherThread(Runnable action) {
    return text -> CompletableFuture.runAsync(action).join();
  }

  private Model load() {
    return Model.load(path("model.lowbit"), new Model.Options().threads(1));
  }

  /** Not through a Path, which may not hold emoji in the C locale. */
  private String path(String name) {
    return folder + "/" + name;
  }

  private String read(String name) throws Exception {
    return new String(Files.readAllBytes(folder.resolve(name)), StandardCharsets.UTF_8);
  }

  private void isExpected(Reply reply) throws Exception {
    same(read("ids.txt"), Arrays.toString(reply.tokens));
    same(read("text.txt"), reply.text);
    same(Reply.Finish.MAX_TOKENS, reply.finish);
  }

  private static void same(Object expected, Object actual) {
    if (!Objects.equals(expected, actual)) throw new AssertionError("expected " + expected + ", but got " + actual);
  }

  private static void throwsWith(Class<?> type, String part, Runnable action) {
    try {
      action.run();
    } catch (RuntimeException exception) {
      if (type.isInstance(exception) && exception.getMessage().contains(part)) return;
      throw exception;
    }
    throw new AssertionError("expected " + type.getName());
  }
}
