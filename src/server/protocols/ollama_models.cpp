#include <algorithm>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "base/checksum.h"
#include "io/checkpoint.h"
#include "model/load/read_spec.h"
#include "server/models/download.h"
#include "server/protocols/protocols.h"

namespace lowbit {
namespace {

/// The release of Ollama whose API this is. Clients compare it with the least that they need.
constexpr const char* kOllamaApiVersion = "0.12.0";
constexpr std::chrono::milliseconds kPullProgressInterval{200};

Json ollama_details(const OfferedModel& model) {
  const auto parameters = static_cast<double>(model.parameters);
  return {{"parent_model", ""},
          {"format", model.container},
          {"family", model.family},
          {"families", Json::array({model.family})},
          {"parameter_size",
           parameters < 1e9 ? fmt::format("{:.0f}M", parameters / 1e6) : fmt::format("{:.1f}B", parameters / 1e9)},
          {"quantization_level", model.weight_format}};
}

/// Clients use a digest only to tell models apart. This one is of the name and the size, since hashing the weights
/// would take seconds.
Json ollama_model(const OfferedModel& model) {
  const std::string identity = fmt::format("{} {}", model.name, model.file_bytes);
  const uint64_t hash = Checksum().add(std::as_bytes(std::span(identity))).value();
  return {{"name", model.name},
          {"model", model.name},
          {"modified_at", utc_time(model.modified)},
          {"size", model.file_bytes},
          {"digest", fmt::format("{:016x}{:048}", hash, 0)},
          {"details", ollama_details(model)}};
}

HttpResponse list_tags(Api& api) {
  Json models = Json::array();
  for (const OfferedModel& model : api.catalog.list()) models.push_back(ollama_model(model));
  return json_response({{"models", std::move(models)}});
}

HttpResponse list_running(Api& api) {
  constexpr double kCentury = 100 * 365.25 * 86400;
  Json models = Json::array();
  for (const LoadedModels::Status& status : api.models.statuses()) {
    const auto expiry = std::time(nullptr) + static_cast<std::time_t>(std::min(status.seconds_left, kCentury));
    models.push_back(ollama_model(status.model));
    models.back().update({{"size", status.bytes},
                          {"size_vram", 0},
                          {"expires_at", utc_time(expiry)},
                          {"context_length", status.max_length}});
  }
  return json_response({{"models", std::move(models)}});
}

Json capabilities_of(const ModelText& text, const ModelSpec& spec) {
  if (spec.embedder) return Json::array({spec.embedder->reranks ? "rerank" : "embedding"});
  Json capabilities = Json::array({"completion"});
  if (text.can_chat()) capabilities.push_back("tools");
  if (text.can_chat() && ChatModel(text).is_known_to_think()) capabilities.push_back("thinking");
  if (text.takes_pictures()) capabilities.push_back("vision");
  return capabilities;
}

/// Older clients call the field "name".
std::optional<std::string> read_model_name(Api& api, HttpRequest& request, bool* streams = nullptr) {
  const ParsedBody parsed = api.parse(request);
  const Field body(parsed.json);
  if (streams != nullptr) *streams = body["stream"].boolean().value_or(true);
  return (body["model"].is_blank() ? body["name"] : body["model"]).text();
}

HttpResponse show(Api& api, HttpRequest& request) {
  const OfferedModel model = api.catalog.resolve(read_model_name(api, request));
  Json facts = {{"general.architecture", model.family},
                {"general.basename", model.name},
                {"general.parameter_count", model.parameters}};
  if (model.trained_context != 0) facts[model.family + ".context_length"] = model.trained_context;

  Json capabilities;
  if (const ModelLease loaded = api.models.try_lease(model)) {
    facts[model.family + ".context_length"] = loaded->max_length;
    capabilities = capabilities_of(loaded->text, loaded->loaded.model().spec());
  } else {
    // A tokenizer takes tens of megabytes, so they are read one at a time.
    static std::mutex reading;
    const std::scoped_lock lock(reading);
    const Checkpoint checkpoint(model.path);
    capabilities = capabilities_of(ModelText(checkpoint), read_settings(checkpoint).spec);
  }
  return json_response({{"modelfile", ""},
                        {"parameters", ""},
                        {"template", ""},
                        {"details", ollama_details(model)},
                        {"model_info", std::move(facts)},
                        {"capabilities", std::move(capabilities)},
                        {"modified_at", utc_time(model.modified)}});
}

/// A download fills the server's disk. A proxy on this machine passes on strangers' requests from a loopback address.
void require_right_to_pull(const Api& api, const HttpRequest& request) {
  const bool is_forwarded = !request.header("forwarded").empty() || !request.header("x-forwarded-for").empty();
  if (!api.access.api_keys.empty() || (request.is_from_loopback && !is_forwarded)) return;
  throw ApiError(403, "only this machine may pull models, unless the server has an --api-key", "pull_not_allowed");
}

Json pull_status(const Download::Progress& progress) {
  if (progress.error) std::rethrow_exception(progress.error);
  if (progress.has_ended) return {{"status", "success"}};
  if (progress.file.empty()) return {{"status", "pulling manifest"}};
  return {{"status", "pulling " + progress.file},
          {"digest", progress.file},
          {"total", progress.total},
          {"completed", progress.done}};
}

HttpResponse pull(Api& api, HttpRequest& request) {
  require_right_to_pull(api, request);
  bool streams = true;
  std::string name = read_model_name(api, request, &streams).value_or("");
  if (name.empty()) refuse("model", "is required", "missing_required_parameter");
  if (name.ends_with(":latest")) name.resize(name.rfind(':'));
  if (name.starts_with("hf.co/")) name.erase(0, name.find('/') + 1);
  // Apps pull a model before they use it, and a local file or an alias has nothing to download.
  if (const auto known = api.catalog.find(name);
      known && (known->source != known->name || known->path == known->source)) {
    return json_response({{"status", "success"}});
  }

  const auto download = std::make_shared<Download>(name, api.catalog);
  const auto next_status = [download, &api, &request] {
    const Download::Progress progress = download->wait(kPullProgressInterval);
    if (request.is_abandoned()) throw ApiError(kClientHasLeft, "the client has closed the connection");
    api.models.refuse_if_cancelled();
    return pull_status(progress);
  };
  if (!streams) {
    Json status = next_status();
    while (status["status"] != "success") status = next_status();
    return json_response(status);
  }
  const auto next_line = [next_status, has_ended = false]() mutable -> std::optional<std::string> {
    if (has_ended) return std::nullopt;
    Json status;
    try {
      status = next_status();
    } catch (const std::exception& error) {
      status = {{"error", error.what()}};
    }
    has_ended = status.value("status", "success") == "success";
    return serialized(status) + '\n';
  };
  return {.content_type = "application/x-ndjson", .body = serialized(pull_status({})) + '\n', .stream = next_line};
}

}  // namespace

std::vector<Route> ollama_model_routes(Api& api) {
  return {
      {"GET", "/api/version", [](const HttpRequest&) { return json_response({{"version", kOllamaApiVersion}}); }},
      {"GET", "/api/tags", [&api](const HttpRequest&) { return list_tags(api); }},
      {"GET", "/api/ps", [&api](const HttpRequest&) { return list_running(api); }},
      {"POST", "/api/show", [&api](HttpRequest& request) { return show(api, request); }},
      {"POST", "/api/pull", [&api](HttpRequest& request) { return pull(api, request); }},
  };
}

}  // namespace lowbit
