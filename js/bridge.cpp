// The C library as worker.mjs sees it. The options and results are those of lowbit.d.mts.
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <emscripten/bind.h>
#include <emscripten/val.h>
#include <lowbit.h>

#include "lab/selftest/selftest.h"
#include "lab/selftest/tiny_model.h"

namespace {

using emscripten::val;

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

void check(lowbit_status status) {
  if (status != LOWBIT_OK) val::global("Error").new_(std::string(lowbit_last_error())).throw_();
}

template <class T>
T member_or(const val& options, const char* name, const T& otherwise) {
  const val member = options[name];
  return member.isUndefined() ? otherwise : member.as<T>();
}

/// A member's text, which converts to null if the member is absent.
class OptionalText {
 public:
  OptionalText(const val& options, const char* name) {
    if (!options[name].isUndefined()) text_ = options[name].as<std::string>();
  }
  operator const char*() const { return text_ ? text_->c_str() : nullptr; }

 private:
  std::optional<std::string> text_;
};

/// A JavaScript array of strings, as an array of C strings.
class Texts {
 public:
  explicit Texts(const val& array) {
    if (!array.isUndefined()) texts_ = emscripten::vecFromJSArray<std::string>(array);
    for (const std::string& text : texts_) pointers_.push_back(text.c_str());
  }
  const char* const* data() const { return pointers_.data(); }
  size_t size() const { return pointers_.size(); }

 private:
  std::vector<std::string> texts_;
  std::vector<const char*> pointers_;
};

/// A typed array of JavaScript's own, which outlives the values.
template <class T>
val copy_of(const T* values, size_t count) {
  return val(emscripten::typed_memory_view(count, values)).call<val>("slice");
}

val object_of(std::initializer_list<std::pair<const char*, val>> members) {
  val object = val::object();
  for (const auto& [name, value] : members) object.set(name, value);
  return object;
}

/// `user` points to the JavaScript function that takes every event. It returns true to cancel.
bool emit(void* user, const char* kind, std::string_view text) {
  return (*static_cast<val*>(user))(val(kind), std::string(text)).isTrue();
}

void emit_notice(void* user, const char* message) {
  emit(user, "notice", message);
}

/// An event without content or reasoning is sent as "poll", on which the worker checks whether the reply is cancelled.
int32_t emit_piece(void* user, const lowbit_event* event) {
  const char* kind = event->kind == LOWBIT_EVENT_CONTENT     ? "content"
                     : event->kind == LOWBIT_EVENT_REASONING ? "reasoning"
                                                             : "poll";
  return emit(user, kind, {event->text, event->text_length}) ? 1 : 0;
}

class Model {
 public:
  Model(const std::string& path, const val& options, val on_event) {
    const OptionalText weights(options, "weights");
    const OptionalText head(options, "head");
    const OptionalText isa(options, "isa");
    const OptionalText kv(options, "kv");
    const OptionalText speculation(options, "speculation");
    const lowbit_load_options load{.size = sizeof load,
                                   .weights = weights,
                                   .head = head,
                                   .isa = isa,
                                   .threads = options["threads"].as<size_t>(),
                                   .on_notice = emit_notice,
                                   .user = &on_event};
    lowbit_model* model = nullptr;
    check(lowbit_model_load(path.c_str(), &load, &model));
    model_.reset(model);
    check(lowbit_model_describe(model, &info_));

    const lowbit_session_options settings{.size = sizeof settings,
                                          .context = member_or<size_t>(options, "context", 0),
                                          .kv = kv,
                                          .speculation = speculation};
    lowbit_session* session = nullptr;
    check(lowbit_session_create(model, &settings, &session));
    session_.reset(session);
  }

  val info() const {
    return object_of({{"family", val(info_.family)},
                      {"isa", val(info_.isa)},
                      {"vocabulary", val(info_.vocabulary)},
                      {"weightBytes", val(info_.weight_bytes)},
                      {"canChat", val(info_.has_chat_template != 0)},
                      {"embeddingSize", val(info_.embedding_size)}});
  }

  val tokenize(const std::string& text) const {
    lowbit_token* tokens = nullptr;
    size_t count = 0;
    check(lowbit_tokenize(model_.get(), text.data(), text.size(), LOWBIT_ADD_SPECIAL, &tokens, &count));
    const Owned<void> array(tokens, lowbit_free);
    return copy_of(tokens, count);
  }

  /// `options` has either `messages`, as JSON, or `tokens`. Its `tools` and `schema` are JSON too.
  val respond(const val& options, val on_event) {
    const Owned<lowbit_request> request = request_from(options, on_event);
    const lowbit_listener listener{.size = sizeof listener, .on_event = emit_piece, .user = &on_event};
    lowbit_reply reply{.size = sizeof reply};
    check(lowbit_respond(session_.get(), request.get(), &listener, &reply));
    constexpr const char* kFinishes[] = {"stop_token", "stop_string", "max_tokens", "context_full", "cancelled"};
    return object_of({{"content", val(std::string(reply.content, reply.content_length))},
                      {"reasoning", val(std::string(reply.reasoning, reply.reasoning_length))},
                      {"message", val::global("JSON").call<val>("parse", std::string(reply.message_json))},
                      {"tokens", copy_of(reply.tokens, reply.token_count)},
                      {"finish", val(kFinishes[reply.finish])},
                      {"promptTokens", val(reply.prompt_tokens)},
                      {"reusedTokens", val(reply.reused_tokens)},
                      {"prefillSeconds", val(reply.prefill_seconds)},
                      {"decodeSeconds", val(reply.decode_seconds)}});
  }

  /// [texts, dimensions], flat.
  val embed(const val& array, const val& options) {
    const Texts texts(array);
    const OptionalText prompt_name(options, "promptName");
    const lowbit_embed_options settings{
        .size = sizeof settings, .prompt_name = prompt_name, .truncate = member_or(options, "truncate", false) ? 1 : 0};
    // Never empty, so that the library can say that this model is no embedder.
    std::vector<float> vectors(texts.size() * info_.embedding_size + 1);
    check(lowbit_embed(session_.get(), texts.data(), texts.size(), &settings, vectors.data()));
    return copy_of(vectors.data(), vectors.size() - 1);
  }

  /// [rows, vocabulary], flat.
  val logits(const val& array, size_t rows) {
    const auto tokens = emscripten::convertJSArrayToNumberVector<lowbit_token>(array);
    if (rows > SIZE_MAX / 2 / sizeof(float) / info_.vocabulary) {
      val::global("RangeError").new_(val("so many rows of logits do not fit in memory")).throw_();
    }
    std::vector<float> values(rows * info_.vocabulary);
    check(lowbit_logits(session_.get(), tokens.data(), tokens.size(), rows, nullptr, values.data()));
    return copy_of(values.data(), values.size());
  }

 private:
  lowbit_sampling sampling_from(const val& options) const {
    lowbit_sampling sampling{.size = sizeof sampling};
    check(lowbit_model_sampling(model_.get(), &sampling));
    sampling.temperature = member_or(options, "temperature", sampling.temperature);
    sampling.top_k = member_or(options, "topK", sampling.top_k);
    sampling.top_p = member_or(options, "topP", sampling.top_p);
    sampling.min_p = member_or(options, "minP", sampling.min_p);
    sampling.repeat_penalty = member_or(options, "repeatPenalty", sampling.repeat_penalty);
    if (!options["seed"].isUndefined()) sampling.seed = static_cast<uint64_t>(options["seed"].as<double>());
    return sampling;
  }

  Owned<lowbit_request> request_from(const val& options, val& on_event) const {
    const OptionalText messages(options, "messages");
    const OptionalText schema(options, "schema");
    const OptionalText tools(options, "tools");
    const Texts stops(options["stop"]);
    const auto tokens =
        emscripten::convertJSArrayToNumberVector<lowbit_token>(member_or(options, "tokens", val::array()));
    const lowbit_sampling sampling = sampling_from(options);
    const val think = options["think"];
    const lowbit_request_options settings{.size = sizeof settings,
                                          .messages_json = messages,
                                          .prompt = tokens.data(),
                                          .prompt_length = tokens.size(),
                                          .sampling = &sampling,
                                          .max_tokens = member_or<size_t>(options, "maxTokens", 0),
                                          .stop_strings = stops.data(),
                                          .stop_string_count = stops.size(),
                                          .schema_json = schema,
                                          .on_notice = emit_notice,
                                          .user = &on_event,
                                          .ignore_stop_tokens = member_or(options, "ignoreStopTokens", false) ? 1 : 0,
                                          .continues_text = tokens.empty() ? 0 : 1,
                                          .think = think.isUndefined() ? LOWBIT_THINK_DEFAULT
                                                   : think.isTrue()    ? LOWBIT_THINK_ON
                                                                       : LOWBIT_THINK_OFF,
                                          .tools_json = tools};
    lowbit_request* request = nullptr;
    check(lowbit_request_create(model_.get(), &settings, &request));
    return {request, lowbit_request_free};
  }

  Owned<lowbit_model> model_{nullptr, lowbit_model_free};
  Owned<lowbit_session> session_{nullptr, lowbit_session_free};
  lowbit_model_info info_{.size = sizeof info_};
};

val selftest(int threads) {
  lowbit::ThreadPool pool(threads);
  const auto result = lowbit::run_selftest(lowbit::available_isas(), lowbit::TinyModel::kKnownHash, pool);
  std::vector<std::string> isas;
  for (const lowbit::Isa* isa : lowbit::available_isas()) isas.emplace_back(isa->name);
  return object_of(
      {{"passed", val(result.passed())}, {"failures", val::array(result.failures())}, {"isas", val::array(isas)}});
}

}  // namespace

EMSCRIPTEN_BINDINGS(lowbit) {
  emscripten::class_<Model>("Model")
      .constructor<const std::string&, const val&, val>()
      .function("info", &Model::info)
      .function("tokenize", &Model::tokenize)
      .function("respond", &Model::respond)
      .function("embed", &Model::embed)
      .function("logits", &Model::logits);
  emscripten::function("selftest", &selftest);
}
