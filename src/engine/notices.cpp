#include "engine/notices.h"

#include <string>
#include <vector>

#include <fmt/format.h>

#include "base/option_names.h"
#include "model/model.h"
#include "model/outputs/head_screen.h"
#include "model/stack.h"
#include "ops/state/cache_format.h"

namespace lowbit {
namespace {

void announce_default_rounding(DefaultRoundings defaults, const CacheFormats& cache, Reporter& reporter) {
  std::vector<LossyDefault> lossy;
  if (defaults.activations) lossy.push_back({"activations", "int8", option_setting("activations", "f32")});
  if (defaults.kv) lossy.push_back({"the KV cache", cache.kv_name(), option_setting("kv", "f32")});
  if (cache.rounds_queries_by_default()) lossy.push_back({"queries", "int8", option_setting("queries", "f32")});
  reporter.lossy_defaults(lossy);
}

void announce_screening(const Model& model, Reporter& reporter) {
  if (const auto& coarse = model.stack().head.coarse) {
    reporter.notice(fmt::format(
        "screening the head in {}: only the {} logits that it ranks best are exact, so perplexities and the chances of "
        "rarer tokens are not the model's",
        coarse->weights().format->name, rescored_rows(model.spec().vocabulary)));
  }
}

void announce_padded_heads(size_t head, const CacheFormats& cache, Reporter& reporter) {
  const Format& widest = cache.keys->block_values > cache.values->block_values ? *cache.keys : *cache.values;
  if (const size_t padded = round_up(head, widest.block_values); padded > round_up(head, kHeadBlock)) {
    reporter.notice(fmt::format("heads of {} take the room of {} in {}; blocks of 32, as in mxfp4, would fit better",
                                head, padded, widest.name));
  }
}

}  // namespace

void announce_settings(const Context& context, const ContextOptions& options, DefaultRoundings defaults,
                       Reporter& reporter) {
  const Model& model = context.model();
  const CacheFormats cache = CacheFormats::named(options.kv, options.queries);
  announce_default_rounding(defaults, cache, reporter);
  announce_screening(model, reporter);
  announce_padded_heads(model.spec().head_size, cache, reporter);
  if (const size_t trained = model.spec().trained_context; context.max_length() > trained) {
    reporter.notice(fmt::format(
        "a context of {} tokens is more than the {} that the model was trained for; expect worse results past those",
        context.max_length(), trained));
  }
}

}  // namespace lowbit
