// The native methods of lowbit.Native. Text crosses as arrays of UTF-8, because JNI's own "UTF" garbles emoji.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <exception>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <jni.h>
#include <lowbit.h>

namespace {

struct {
  jclass native;
  jmethodID fail;
  jmethodID on_event;
  jmethodID on_reply;
} java;

/// Unwinds to the native method, when the JVM has an exception to throw.
struct PendingException {};

struct Failure {
  lowbit_status status;
};

void check(lowbit_status status) {
  if (status != LOWBIT_OK) throw Failure{status};
}

void check(JNIEnv* env) {
  if (env->ExceptionCheck()) throw PendingException();
}

jbyteArray to_java(JNIEnv* env, std::string_view text) {
  const auto length = static_cast<jsize>(text.size());
  jbyteArray array = env->NewByteArray(length);
  if (array != nullptr && length != 0) {
    env->SetByteArrayRegion(array, 0, length, reinterpret_cast<const jbyte*>(text.data()));
  }
  return array;
}

jintArray to_java(JNIEnv* env, const lowbit_token* tokens, size_t count) {
  jintArray array = env->NewIntArray(static_cast<jsize>(count));
  if (array != nullptr && count != 0) env->SetIntArrayRegion(array, 0, static_cast<jsize>(count), tokens);
  return array;
}

/// Null gives an empty text, which the library takes for a default.
std::string from_java(JNIEnv* env, jbyteArray array) {
  if (array == nullptr) return "";
  std::string text(env->GetArrayLength(array), '\0');
  env->GetByteArrayRegion(array, 0, static_cast<jsize>(text.size()), reinterpret_cast<jbyte*>(text.data()));
  check(env);
  return text;
}

std::vector<lowbit_token> from_java(JNIEnv* env, jintArray array) {
  std::vector<lowbit_token> tokens(env->GetArrayLength(array));
  if (!tokens.empty()) env->GetIntArrayRegion(array, 0, static_cast<jsize>(tokens.size()), tokens.data());
  check(env);
  return tokens;
}

std::vector<std::string> from_java(JNIEnv* env, jobjectArray arrays) {
  std::vector<std::string> texts;
  for (jsize index = 0; index < env->GetArrayLength(arrays); ++index) {
    jobject array = env->GetObjectArrayElement(arrays, index);
    check(env);
    texts.push_back(from_java(env, static_cast<jbyteArray>(array)));
    env->DeleteLocalRef(array);
  }
  return texts;
}

/// For a text whose absence differs from an empty one.
class OptionalText {
 public:
  OptionalText(JNIEnv* env, jbyteArray array) {
    if (array != nullptr) text_ = from_java(env, array);
  }

  const char* get() const { return text_ ? text_->c_str() : nullptr; }

 private:
  std::optional<std::string> text_;
};

std::vector<const char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

void throw_in_java(JNIEnv* env, lowbit_status status, std::string_view message) {
  if (env->ExceptionCheck()) return;
  if (jbyteArray text = to_java(env, message)) env->CallStaticVoidMethod(java.native, java.fail, status, text);
}

/// Makes a native method of `Result function(JNIEnv*, Arguments...)`, which may throw.
template <auto kFunction>
struct NativeMethod;

template <class Result, class... Arguments, Result (*kFunction)(JNIEnv*, Arguments...)>
struct NativeMethod<kFunction> {
  static Result JNICALL call(JNIEnv* env, jclass /*native*/, Arguments... arguments) {
    try {
      return kFunction(env, arguments...);
    } catch (const Failure& failure) {
      throw_in_java(env, failure.status, lowbit_last_error());
    } catch (const PendingException&) {
      return Result();
    } catch (const std::exception&) {
      throw_in_java(env, LOWBIT_OUT_OF_MEMORY, "out of memory");
    }
    return Result();
  }
};

template <auto kFunction>
JNINativeMethod method(const char* name, const char* signature) {
  return {const_cast<char*>(name), const_cast<char*>(signature),
          reinterpret_cast<void*>(&NativeMethod<kFunction>::call)};
}

template <class T>
T* from_handle(jlong handle) {
  return reinterpret_cast<T*>(static_cast<intptr_t>(handle));  // NOLINT(performance-no-int-to-ptr)
}

jlong to_handle(void* pointer) {
  return static_cast<jlong>(reinterpret_cast<intptr_t>(pointer));
}

/// One of the library's objects, with its notices, a line each.
template <class T, void (*kFree)(T*)>
struct Owner {
  ~Owner() { kFree(object); }

  static void add_notice(void* owner, const char* message) {
    static_cast<Owner*>(owner)->notices.append(message).push_back('\n');
  }
  static T* of(jlong handle) { return from_handle<Owner>(handle)->object; }
  static jbyteArray take_notices(JNIEnv* env, jlong handle) {
    return to_java(env, std::exchange(from_handle<Owner>(handle)->notices, {}));
  }
  static void destroy(JNIEnv* /*env*/, jlong handle) { delete from_handle<Owner>(handle); }

  T* object = nullptr;
  std::string notices;
};
using Model = Owner<lowbit_model, lowbit_model_free>;
using Session = Owner<lowbit_session, lowbit_session_free>;

template <class T>
struct LibraryArray {
  ~LibraryArray() { lowbit_free(data); }

  T* data = nullptr;
  size_t size = 0;
};

template <class Struct>
Struct sized() {
  Struct result{};
  result.size = sizeof result;
  return result;
}

jbyteArray version(JNIEnv* env) {
  return to_java(env, lowbit_version());
}

jlong create_cancel(JNIEnv* /*env*/) {
  lowbit_cancel* cancel = nullptr;
  check(lowbit_cancel_create(&cancel));
  return to_handle(cancel);
}

void request_cancel(JNIEnv* /*env*/, jlong cancel) {
  lowbit_cancel_request(from_handle<lowbit_cancel>(cancel));
}

void free_cancel(JNIEnv* /*env*/, jlong cancel) {
  lowbit_cancel_free(from_handle<lowbit_cancel>(cancel));
}

/// From the descriptor if `name` is null. `choices` are the weights, head, activations and instruction set.
jlong load_model(JNIEnv* env, jbyteArray name, jint descriptor, jlong offset, jlong length, jobjectArray choices,
                 jbyteArray chat_template, jint threads, jboolean no_mtp, jobjectArray loras) {
  auto model = std::make_unique<Model>();
  const std::vector<std::string> texts = from_java(env, choices);
  const OptionalText source(env, chat_template);
  auto options = sized<lowbit_load_options>();
  options.chat_template = source.get();
  options.weights = texts[0].c_str();
  options.head = texts[1].c_str();
  options.activations = texts[2].c_str();
  options.isa = texts[3].c_str();
  options.threads = threads;
  options.no_mtp = no_mtp;
  const std::vector<std::string> lora_paths = from_java(env, loras);
  const std::vector<const char*> lora_pointers = pointers_to(lora_paths);
  options.loras = lora_pointers.data();
  options.lora_count = lora_pointers.size();
  options.on_notice = Model::add_notice;
  options.user = model.get();
  check(name != nullptr ? lowbit_model_load(from_java(env, name).c_str(), &options, &model->object)
                        : lowbit_model_load_descriptor(descriptor, offset, length, &options, &model->object));
  return to_handle(model.release());
}

jboolean has_chat_template(JNIEnv* /*env*/, jlong model) {
  auto info = sized<lowbit_model_info>();
  check(lowbit_model_describe(Model::of(model), &info));
  return info.has_chat_template != 0;
}

jintArray tokenize(JNIEnv* env, jlong model, jbyteArray text, jint flags) {
  const std::string bytes = from_java(env, text);
  LibraryArray<lowbit_token> tokens;
  check(lowbit_tokenize(Model::of(model), bytes.data(), bytes.size(), flags, &tokens.data, &tokens.size));
  return to_java(env, tokens.data, tokens.size);
}

jbyteArray detokenize(JNIEnv* env, jlong model, jintArray tokens) {
  const std::vector<lowbit_token> ids = from_java(env, tokens);
  LibraryArray<char> text;
  check(lowbit_detokenize(Model::of(model), ids.data(), ids.size(), &text.data, &text.size));
  return to_java(env, {text.data, text.size});
}

jlong create_session(JNIEnv* env, jlong model, jint context, jint batch, jint threads, jbyteArray kv,
                     jbyteArray speculation, jlong draft_model) {
  auto session = std::make_unique<Session>();
  const std::string format = from_java(env, kv);
  const std::string draft_source = from_java(env, speculation);
  auto options = sized<lowbit_session_options>();
  options.context = context;
  options.batch = batch;
  options.threads = threads;
  options.kv = format.c_str();
  options.speculation = draft_source.c_str();
  if (draft_model != 0) options.draft_model = Model::of(draft_model);
  options.on_notice = Session::add_notice;
  options.user = session.get();
  check(lowbit_session_create(Model::of(model), &options, &session->object));
  return to_handle(session.release());
}

/// `overrides` is in the order of lowbit_sampling, with NaN where the model's own setting holds.
lowbit_sampling sampling_of(JNIEnv* env, jlong model, jdoubleArray overrides, jlong seed) {
  auto sampling = sized<lowbit_sampling>();
  check(lowbit_model_sampling(Model::of(model), &sampling));
  double values[8];
  env->GetDoubleArrayRegion(overrides, 0, std::size(values), values);
  check(env);
  const double* next = values;
  const auto take = [&]<class Setting>(Setting& setting) {
    if (const double value = *next++; !std::isnan(value)) setting = static_cast<Setting>(value);
  };
  take(sampling.temperature);
  take(sampling.top_k);
  take(sampling.top_p);
  take(sampling.min_p);
  take(sampling.repeat_penalty);
  take(sampling.presence_penalty);
  take(sampling.frequency_penalty);
  take(sampling.penalty_window);
  sampling.seed = static_cast<uint64_t>(seed);
  return sampling;
}

std::vector<lowbit_logit_bias> biases_of(JNIEnv* env, jintArray tokens, jfloatArray values) {
  const std::vector<lowbit_token> ids = from_java(env, tokens);
  std::vector<lowbit_logit_bias> biases(ids.size());
  for (size_t index = 0; index < ids.size(); ++index) {
    biases[index].token = ids[index];
    env->GetFloatArrayRegion(values, static_cast<jsize>(index), 1, &biases[index].bias);
    check(env);
  }
  return biases;
}

/// The bits of a request's `flags`, as in lowbit.Native.
enum RequestFlag : uint8_t {
  kIgnoreStopTokens = 1,
  kContinuesText = 2,
  kStrictSchema = 4,
  kUnlistedProperties = 8,
  kSingleToolCall = 16,
};

/// One of `messages` and `prompt` is null. Notices go to the session, unless that is 0.
jlong create_request(JNIEnv* env, jlong model, jlong session, jbyteArray messages, jintArray prompt,
                     jdoubleArray overrides, jlong seed, jint max_tokens, jobjectArray stops, jintArray biased_tokens,
                     jfloatArray bias_values, jbyteArray schema, jint flags, jint think, jbyteArray effort,
                     jbyteArray tools, jint tool_choice, jobjectArray allowed_tools) {
  const OptionalText messages_json(env, messages);
  const OptionalText schema_json(env, schema);
  const OptionalText effort_name(env, effort);
  const OptionalText tools_json(env, tools);
  const std::vector<lowbit_token> ids = prompt != nullptr ? from_java(env, prompt) : std::vector<lowbit_token>();
  const lowbit_sampling sampling = sampling_of(env, model, overrides, seed);
  const std::vector<lowbit_logit_bias> biases = biases_of(env, biased_tokens, bias_values);
  const std::vector<std::string> stop_strings = from_java(env, stops);
  const std::vector<const char*> stop_pointers = pointers_to(stop_strings);
  const std::vector<std::string> tool_names = from_java(env, allowed_tools);
  const std::vector<const char*> tool_pointers = pointers_to(tool_names);

  auto options = sized<lowbit_request_options>();
  options.messages_json = messages_json.get();
  options.prompt = ids.empty() ? nullptr : ids.data();
  options.prompt_length = ids.size();
  options.sampling = &sampling;
  options.max_tokens = max_tokens;
  options.stop_strings = stop_pointers.data();
  options.stop_string_count = stop_pointers.size();
  options.logit_biases = biases.data();
  options.logit_bias_count = biases.size();
  options.schema_json = schema_json.get();
  options.on_notice = session != 0 ? Session::add_notice : nullptr;
  options.user = from_handle<Session>(session);
  options.strict_schema = flags & kStrictSchema;
  options.unlisted_properties = flags & kUnlistedProperties;
  options.ignore_stop_tokens = flags & kIgnoreStopTokens;
  options.continues_text = flags & kContinuesText;
  options.think = think;
  options.reasoning_effort = effort_name.get();
  options.tools_json = tools_json.get();
  options.allowed_tools = tool_pointers.data();
  options.allowed_tool_count = tool_pointers.size();
  options.tool_choice = tool_choice;
  options.single_tool_call = flags & kSingleToolCall;
  lowbit_request* request = nullptr;
  check(lowbit_request_create(Model::of(model), &options, &request));
  return to_handle(request);
}

void free_request(JNIEnv* /*env*/, jlong request) {
  lowbit_request_free(from_handle<lowbit_request>(request));
}

jintArray request_prompt(JNIEnv* env, jlong request) {
  auto info = sized<lowbit_request_info>();
  check(lowbit_request_describe(from_handle<lowbit_request>(request), &info));
  return to_java(env, info.prompt, info.prompt_length);
}

/// Passes events to a Native.Receiver. An exception in Java stays pending, and cancels every reply.
struct Receiver {
  static int32_t on_event(void* user, const lowbit_event* event) {
    constexpr jint kLocalReferences = 8;
    const Receiver& receiver = *static_cast<Receiver*>(user);
    JNIEnv* env = receiver.env;
    if (!env->ExceptionCheck() && env->PushLocalFrame(kLocalReferences) == JNI_OK) {
      receiver.send(*event);
      env->PopLocalFrame(nullptr);
    }
    if (env->ExceptionCheck()) lowbit_cancel_request(receiver.cancel);
    return 0;
  }

  lowbit_listener listener() { return {sizeof(lowbit_listener), on_event, this, cancel}; }

  /// Null once an exception is pending.
  jbyteArray bytes(std::string_view text) const { return env->ExceptionCheck() ? nullptr : to_java(env, text); }

  void send(const lowbit_event& event) const {
    const auto request = static_cast<jint>(event.request);
    if (event.reply != nullptr) return send(request, *event.reply);
    jbyteArray text = bytes({event.text, event.text_length});
    jbyteArray id = bytes(event.call_id);
    jbyteArray name = bytes(event.call_name);
    if (env->ExceptionCheck()) return;
    env->CallVoidMethod(object, java.on_event, request, event.kind, text, static_cast<jint>(event.call_index), id,
                        name);
  }

  void send(jint request, const lowbit_reply& reply) const {
    // Each call's id, name and arguments, with a zero after each.
    std::string call_texts;
    for (size_t index = 0; index < reply.tool_call_count; ++index) {
      const lowbit_tool_call& call = reply.tool_calls[index];
      for (const char* text : {call.id, call.name, call.arguments_json}) call_texts.append(text).push_back('\0');
    }
    jintArray tokens = to_java(env, reply.tokens, reply.token_count);
    jbyteArray text = bytes({reply.text, reply.text_length});
    jbyteArray content = bytes({reply.content, reply.content_length});
    jbyteArray reasoning = bytes({reply.reasoning, reply.reasoning_length});
    jbyteArray calls = bytes(call_texts);
    if (env->ExceptionCheck()) return;
    env->CallVoidMethod(object, java.on_reply, request, text, content, reasoning, calls, tokens, reply.finish,
                        static_cast<jint>(reply.prompt_tokens), static_cast<jint>(reply.reused_tokens),
                        static_cast<jlong>(reply.seed), reply.prefill_seconds, reply.decode_seconds);
  }

  JNIEnv* env;
  jobject object;
  lowbit_cancel* cancel;
};

void respond(JNIEnv* env, jlong session, jlong request, jlong cancel, jobject object) {
  Receiver receiver{env, object, from_handle<lowbit_cancel>(cancel)};
  const lowbit_listener listener = receiver.listener();
  check(lowbit_respond(Session::of(session), from_handle<lowbit_request>(request), &listener, nullptr));
}

void respond_batch(JNIEnv* env, jlong session, jlongArray handles, jint parallel, jlong cancel, jobject object) {
  std::vector<const lowbit_request*> requests(env->GetArrayLength(handles));
  for (size_t index = 0; index < requests.size(); ++index) {
    jlong handle = 0;
    env->GetLongArrayRegion(handles, static_cast<jsize>(index), 1, &handle);
    check(env);
    requests[index] = from_handle<lowbit_request>(handle);
  }
  Receiver receiver{env, object, from_handle<lowbit_cancel>(cancel)};
  const lowbit_listener listener = receiver.listener();
  check(lowbit_respond_batch(Session::of(session), requests.data(), requests.size(), parallel, &listener, nullptr));
}

jintArray session_tokens(JNIEnv* env, jlong session) {
  LibraryArray<lowbit_token> tokens;
  check(lowbit_session_tokens(Session::of(session), &tokens.data, &tokens.size));
  return to_java(env, tokens.data, tokens.size);
}

void trim(JNIEnv* /*env*/, jlong session) {
  check(lowbit_session_trim(Session::of(session)));
}

/// Gives scores if there is a query.
jfloatArray embed(JNIEnv* env, jlong model, jlong session, jbyteArray query, jobjectArray texts, jbyteArray prompt_name,
                  jint dimensions, jboolean truncate, jlong cancel) {
  const std::vector<std::string> given = from_java(env, texts);
  const std::vector<const char*> pointers = pointers_to(given);
  const std::string prompt = from_java(env, prompt_name);
  const lowbit_embed_options options{sizeof options, prompt.c_str(), static_cast<size_t>(dimensions),
                                     from_handle<lowbit_cancel>(cancel), truncate};
  auto info = sized<lowbit_model_info>();
  check(lowbit_model_describe(Model::of(model), &info));
  const size_t size = query != nullptr  ? 1
                      : dimensions != 0 ? std::min(options.dimensions, info.embedding_size)
                                        : info.embedding_size;
  if (given.size() * size > INT32_MAX) throw std::bad_alloc();
  std::vector<float> results(given.size() * size);
  check(query != nullptr ? lowbit_rerank(Session::of(session), from_java(env, query).c_str(), pointers.data(),
                                         given.size(), &options, results.data())
                         : lowbit_embed(Session::of(session), pointers.data(), given.size(), &options, results.data()));
  jfloatArray array = env->NewFloatArray(static_cast<jsize>(results.size()));
  if (array != nullptr && !results.empty())
    env->SetFloatArrayRegion(array, 0, static_cast<jsize>(results.size()), results.data());
  return array;
}

void save(JNIEnv* env, jlong session, jbyteArray path) {
  check(lowbit_session_save(Session::of(session), from_java(env, path).c_str()));
}

void restore(JNIEnv* env, jlong session, jbyteArray path) {
  check(lowbit_session_restore(Session::of(session), from_java(env, path).c_str()));
}

void pace(JNIEnv* /*env*/, jlong session, jdouble tokens_per_second, jdouble headroom) {
  auto limits = sized<lowbit_pacing>();
  limits.tokens_per_second = tokens_per_second;
  limits.headroom = headroom;
  check(lowbit_session_pace(Session::of(session), &limits));
}

void report(JNIEnv* /*env*/, jlong session, jint reading, jdouble value) {
  check(lowbit_session_report(Session::of(session), reading, value));
}

bool find_callbacks(JNIEnv* env) {
  jclass native = env->FindClass("lowbit/Native");
  jclass receiver = native != nullptr ? env->FindClass("lowbit/Native$Receiver") : nullptr;
  if (receiver == nullptr) return false;
  java.fail = env->GetStaticMethodID(native, "fail", "(I[B)V");
  if (java.fail == nullptr) return false;
  java.on_event = env->GetMethodID(receiver, "onEvent", "(II[BI[B[B)V");
  if (java.on_event == nullptr) return false;
  java.on_reply = env->GetMethodID(receiver, "onReply", "(I[B[B[B[B[IIIIJDD)V");
  if (java.on_reply == nullptr) return false;
  java.native = static_cast<jclass>(env->NewGlobalRef(native));
  return java.native != nullptr;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void* /*reserved*/) {
  JNIEnv* env = nullptr;
  if (vm->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6) != JNI_OK || !find_callbacks(env)) return JNI_ERR;
  const JNINativeMethod methods[] = {
      method<version>("version", "()[B"),
      method<create_cancel>("createCancel", "()J"),
      method<request_cancel>("requestCancel", "(J)V"),
      method<free_cancel>("freeCancel", "(J)V"),
      method<load_model>("loadModel", "([BIJJ[[B[BIZ[[B)J"),
      method<Model::take_notices>("takeModelNotices", "(J)[B"),
      method<Model::destroy>("freeModel", "(J)V"),
      method<has_chat_template>("hasChatTemplate", "(J)Z"),
      method<tokenize>("tokenize", "(J[BI)[I"),
      method<detokenize>("detokenize", "(J[I)[B"),
      method<create_request>("createRequest", "(JJ[B[I[DJI[[B[I[F[BII[B[BI[[B)J"),
      method<free_request>("freeRequest", "(J)V"),
      method<request_prompt>("requestPrompt", "(J)[I"),
      method<create_session>("createSession", "(JIII[B[BJ)J"),
      method<Session::take_notices>("takeSessionNotices", "(J)[B"),
      method<Session::destroy>("freeSession", "(J)V"),
      method<respond>("respond", "(JJJLlowbit/Native$Receiver;)V"),
      method<respond_batch>("respondBatch", "(J[JIJLlowbit/Native$Receiver;)V"),
      method<embed>("embed", "(JJ[B[[B[BIZJ)[F"),
      method<session_tokens>("sessionTokens", "(J)[I"),
      method<trim>("trim", "(J)V"),
      method<save>("save", "(J[B)V"),
      method<restore>("restore", "(J[B)V"),
      method<pace>("pace", "(JDD)V"),
      method<report>("report", "(JID)V"),
  };
  return env->RegisterNatives(java.native, methods, std::size(methods)) == JNI_OK ? JNI_VERSION_1_6 : JNI_ERR;
}
