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
import lowbit.EmbedOptions;
import lowbit.Event;
import lowbit.LowbitException;
import lowbit.Message;
import lowbit.Model;
import lowbit.Reply;
import lowbit.ReplyOptions;
import lowbit.Request;
import lowbit.Session;
import lowbit.TextListener;
import lowbit.ToolCall;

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
    test.parsesCalls();
    test.takesSchemasBiasesAndTemplates();
    test.batches();
    test.embedsAndReranks();
    test.looksAtAPicture();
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

  private void embedsAndReranks() throws Exception {
    List<String> texts = Arrays.asList("a", "b c");
    try (Model model = Model.load(path("bert")); Session session = model.newSession()) {
      same(read("bert.txt"), bitsOf(session.embed(texts, new EmbedOptions())[1]));
      same(8, session.embed(texts, new EmbedOptions().dimensions(8))[0].length);
    }
    try (Model model = Model.load(path("bert-reranker")); Session session = model.newSession()) {
      same(read("bert-reranker.txt"), bitsOf(session.rerank("Which is it?", texts, new EmbedOptions())[1]));
    }
    throwsWith(LowbitException.class, "does not exist",
        () -> Model.load(path("model.lowbit"), new Model.Options().lora(path("missing"))));
  }

  private static String bitsOf(float... values) {
    int[] bits = new int[values.length];
    for (int i = 0; i < bits.length; ++i) bits[i] = Float.floatToIntBits(values[i]);
    return Arrays.toString(bits);
  }

  private void looksAtAPicture() throws Exception {
    Message question = Message.user("Hi").withImage(Files.readAllBytes(folder.resolve("picture.png")));
    try (Model model = Model.load(path("smolvlm")); Session session = model.newSession()) {
      Reply reply = session.chat(Collections.singletonList(question), new ReplyOptions().temperature(0).maxTokens(8), null);
      same(read("seen.txt"), reply.text);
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

  private void parsesCalls() {
    try (Model model = Model.load(path("caller")); Session session = model.newSession()) {
      ReplyOptions options = new ReplyOptions().temperature(0).maxTokens(100)
          .tools("[{\"function\": {\"name\": \"time\"}}, {\"function\": {\"name\": \"echo\", "
              + "\"parameters\": {\"properties\": {\"text\": {\"type\": \"string\"}}}}}]");
      StringBuilder arguments = new StringBuilder();
      Reply reply = session.respond(Request.chat(chat, options), event -> {
        if (event.kind == Event.Kind.CALL_ARGUMENTS && event.callName.equals("echo")) arguments.append(event.text);
      });
      ToolCall call = reply.toolCalls.get(0);
      same(Arrays.asList("Hmm.", "Wait.", 1), Arrays.asList(reply.reasoning, reply.content, reply.toolCalls.size()));
      same("{\"text\": \"😀\"}", call.arguments);
      same(call.arguments, arguments.toString());
      same(true, reply.text.startsWith("<think>"));

      List<Message> history = Arrays.asList(chat.get(0), reply.message, Message.tool(call.id, "done"));
      String prompt = model.detokenize(model.applyTemplate(history, options));
      same(true, prompt.contains("calls echo with") && prompt.contains("done"));
      same(0, session.chat(chat, options.toolChoice(ReplyOptions.ToolChoice.NONE), null).toolCalls.size());
      options.toolChoice(ReplyOptions.ToolChoice.REQUIRED).allowTool("time").parallelToolCalls(false);
      same("time", session.chat(chat, options.think(false), null).toolCalls.get(0).name);
      throwsWith(LowbitException.class, "absent", () -> session.chat(chat, options.allowTool("absent"), null));
    }
  }

  private void takesSchemasBiasesAndTemplates() {
    Model.Options loading = new Model.Options().chatTemplate("{% for m in messages %}[{{ m.content }}]{% endfor %}");
    try (Model model = Model.load(path("model.lowbit"), loading); Session session = model.newSession()) {
      List<Message> begun = Arrays.asList(Message.user("a"), Message.assistant("\"Li"));
      ReplyOptions options = new ReplyOptions().schema("{\"enum\": [\"Oslo\", \"Lima\"]}").continueFinalMessage(true);
      same("[a][\"Li", model.detokenize(model.applyTemplate(begun, options)));
      Reply reply = session.chat(begun, options, null);
      same(Arrays.asList("ma\"", "\"Lima\""), Arrays.asList(reply.text, reply.content));

      ReplyOptions biased = new ReplyOptions().maxTokens(3).logitBias(model.tokenize("z")[0], 100);
      same("zzz", session.complete("a", biased, null).text);
      session.complete("a", biased.schema("{\"type\": \"array\", \"uniqueItems\": true}"), null);
      same(true, session.takeNotices().toString().contains("uniqueItems"));
      throwsWith(LowbitException.class, "uniqueItems", () -> session.complete("a", biased.strictSchema(true), null));
    }
  }

  private void batches() throws Exception {
    try (Model model = load(); Session session = model.newSession()) {
      List<Request> requests = Arrays.asList(Request.complete("a", options().seed(1)), Request.chat(chat, options()));
      List<Integer> order = new ArrayList<>();
      List<Reply> replies = session.batch(requests, event -> order.add(event.request));
      same(session.respond(requests.get(0), null).text, replies.get(0).text);
      isExpected(replies.get(1));
      same(true, order.indexOf(1) < order.lastIndexOf(0));
      throwsWith(ArithmeticException.class, "mine", () -> session.batch(requests, 1, event -> {
        throw new ArithmeticException("mine");
      }));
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
