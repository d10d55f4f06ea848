#include "server/api.h"

#include <optional>
#include <string>

#include <fmt/format.h>

#include "server/memory_estimates.h"
#include "server/respond.h"

namespace lowbit {

ParsedBody Api::parse(HttpRequest& request) {
  constexpr size_t kLargeBodyBytes = 100'000;
  std::unique_lock turn(large_body_, std::defer_lock);
  if (request.body.size() > kLargeBodyBytes) turn.lock();
  MemoryLease memory(request.account, "parsing the body", bytes_to_parse(request.body));
  Json json = parse_json(request.body, "the body");
  request.drop_body();
  if (!json.is_object()) fail("the body must be a JSON object");
  return {std::move(turn), std::move(memory), std::move(json)};
}

HttpResponse Api::answer(HttpRequest& request, ParsedBody body, const Reader& read) {
  const OfferedModel offered = catalog.resolve(Field(body.json)["model"].text());
  request.log_note = " model=" + offered.name;
  ModelLease model = models.try_lease(offered);
  if (!model) {
    const bool is_large = body.turn.owns_lock();
    if (is_large) body.turn.unlock();
    model = models.lease(offered, request.is_abandoned);
    if (is_large) body.turn.lock();
  }

  const size_t key = *access.key_index(request);
  const AdapterMask adapter = model->adapter_for(Field(body.json)["model"].text());
  request.log_note = " model=" + model->name_for(Field(body.json)["model"].text());
  auto result = read({Field(body.json), *model, request.account, key});
  body.json = nullptr;
  body.memory = {};
  body.turn = {};
  if (auto* response = std::get_if<HttpResponse>(&result)) return std::move(*response);

  auto& generation = std::get<GenerationRequest>(result);
  for (ReplySpec& job : generation.jobs) {
    if (!job.pooling) require_logits(model->loaded.model().spec());
    job.adapters = adapter;
    if (job.cache_scope) job.cache_scope->insert(0, fmt::format("{}:", key));
  }
  return respond_to(std::move(generation), std::move(model), request, metrics);
}

Route Api::post(std::string_view path, Reader read) {
  return {"POST", path,
          [this, read = std::move(read)](HttpRequest& request) { return answer(request, parse(request), read); }};
}

}  // namespace lowbit
