#include "cli/commands/serve_models.h"

#include <algorithm>
#include <filesystem>
#include <limits>
#include <utility>

#include <fmt/format.h>

#include "cli/terminal/terminal.h"

namespace lowbit {
namespace {

/// It never reveals a local folder.
std::string public_name(const std::string& name, const std::filesystem::path& path) {
  if (path != name) return name;
  const std::filesystem::path whole = std::filesystem::absolute(path).lexically_normal();
  return (whole.has_filename() ? whole : whole.parent_path()).filename().string();
}

}  // namespace

void ServedModelFlags::declare(Options& options) {
  options.add({.names = "MODEL,-m,--model,-hf",
               .placeholder = "PATH|NAME",
               .help = "The models to offer (default: all that lowbit list shows)",
               .take =
                   [this](const std::string& name) {
                     if (std::ranges::count(names_, name) == 0) names_.push_back(name);
                   },
               .takes_several = true});
  options.add({"-a,--alias", "NAME",
               "A model's name in the API; one for each MODEL, in order (default: its given name or file name)",
               [this](const std::string& alias) { aliases_.push_back(alias); }});
  options.number("--idle,--sleep-idle-seconds", idle_seconds_, {-1, 1e9},
                 "Of several models, unload one that is idle for X seconds; -1 for never (default: 300)");
  options.count("--models-max", most_loaded_, {0, 1024}, "Most models loaded at once (default: as many as fit)");
  options.count("-np,--parallel", parallel_, {1, 256}, "Most replies computed at once (default: 16)");
  options.count("--queue", scheduling_.queue, {0, 4096}, "Most requests that wait; more get 429 (default: 64)");
  options.count("-cram,--cache-ram", cache_megabytes_, {0, 1e9},
                "Evict cached prefixes when the KV cache passes N MB; 0 caches none (default: 2000)");
  template_file_.declare(options);
  declare_unlisted_properties(options, admits_unlisted_);
  generation_.declare(options);
  speculation_.declare(options);
  pacing_.declare(options);
  model_.declare_running(options);
  model_.declare_tower(options);
}

std::vector<OfferedModel> ServedModelFlags::locate() {
  speculation_.check();
  pacing_.check();
  model_.check();
  // As with any setting, a later alias of the only model replaces an earlier one.
  if (names_.size() == 1 && !aliases_.empty()) aliases_ = {aliases_.back()};
  if (!aliases_.empty() && aliases_.size() != names_.size())
    throw UsageError("give one --alias for each MODEL, or none");
  if (!model_.load.adapters.empty() && names_.size() != 1) throw UsageError("--lora needs exactly one MODEL");
  if (model_.mmproj && names_.size() != 1) throw UsageError("--mmproj needs exactly one MODEL");
  scheduling_.parallel = parallel_.value_or(scheduling_.parallel);
  if (cache_megabytes_) scheduling_.prefixes.bytes = *cache_megabytes_ * 1'000'000;
  chat_template_ = template_file_.read();

  std::vector<OfferedModel> models;
  for (const std::string& name : names_) {
    ModelFlags flags = model_;
    flags.name = name;
    const std::filesystem::path path = flags.locate(Parts::everything);
    const std::string alias = aliases_.empty() ? "" : aliases_[models.size()];
    models.push_back(OfferedModel::describe(alias.empty() ? public_name(name, path) : alias, name, path));
    for (const AdapterOption& adapter : model_.load.adapters) models.back().adapters.push_back(adapter.name());
  }
  return models;
}

LoadingOptions ServedModelFlags::loading(Reporter& reporter) const {
  LoadingOptions options{
      .load = [this, &reporter](const OfferedModel& model,
                                const SchedulerOptions& scheduling) { return load(model, scheduling, reporter); },
      .scheduling = scheduling_};
  if (idle_seconds_)
    options.idle_seconds = *idle_seconds_ < 0 ? std::numeric_limits<double>::infinity() : *idle_seconds_;
  if (most_loaded_ != 0) options.most_loaded = most_loaded_;
  return options;
}

std::unique_ptr<ServedModel> ServedModelFlags::load(const OfferedModel& model, const SchedulerOptions& scheduling,
                                                    Reporter& reporter) const {
  ModelFlags flags = model_;
  flags.name = model.source;
  flags.context.takes_embedders = true;
  flags.context.applies_all_adapters = false;
  // Each model has a reporter of its own, which gathers its lossy defaults into one line.
  TerminalReporter loading;
  const Checkpoint checkpoint = flags.open_to_run(model.path, loading);
  const auto text = std::make_shared<const ModelText>(checkpoint, chat_template_);
  auto engine = std::make_unique<Engine>(speculation_.load_model(flags, checkpoint, text, loading),
                                         speculation_.engine_options(flags));
  flags.announce(*engine, loading);
  // The defaults are upper limits that few servers reach, so memory is checked only if both -np and -c are given.
  if (parallel_ && flags.context.length != 0) engine->context().require_room_for(*parallel_, flags.context.length);

  const ServingOptions options{generation_.applied_to(text->defaults()), admits_unlisted_, scheduling,
                               [&](ThreadPool& pool) { return pacing_.pacer(pool, reporter); }};
  auto served = std::make_unique<ServedModel>(model.name, std::move(engine), options);
  if (!served->chat_fault().empty() && !served->loaded.model().spec().embedder) loading.notice(served->chat_fault());
  loading.tell_lossy_defaults_once(checkpoint.path());
  loading.release();
  return served;
}

}  // namespace lowbit
