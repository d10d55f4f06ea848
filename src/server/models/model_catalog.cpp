#include "server/models/model_catalog.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "base/names.h"
#include "io/short_names.h"
#include "io/stores/stored_model.h"
#include "server/api_error.h"

namespace lowbit {
namespace {

/// A repository's name also stands for the first of its GGUF models, and a short name for its repository.
std::optional<OfferedModel> find_among(const std::vector<OfferedModel>& models, std::string_view name) {
  for (const std::string& wanted : {comparable_name(name), comparable_name(expand_short_name(name))}) {
    for (const bool is_exact : {true, false}) {
      for (const OfferedModel& model : models) {
        const std::string own = comparable_name(model.name);
        if (is_exact ? own == wanted : own.starts_with(wanted + ':')) return model;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

ModelCatalog::ModelCatalog(std::vector<OfferedModel> given) : given_(std::move(given)) {
  std::set<std::string> names;
  for (const OfferedModel& model : given_) {
    if (!names.insert(comparable_name(model.name)).second)
      fail("two models are called {}; give each an --alias", model.name);
    for (const std::string& adapter : model.adapters) {
      if (!names.insert(comparable_name(adapter)).second)
        fail("the adapter {} has the name of its model or of another adapter; rename it", adapter);
    }
  }
}

std::vector<OfferedModel> ModelCatalog::list() {
  const std::scoped_lock lock(mutex_);
  if (given_.empty()) others_ = downloaded_.list();
  return known();
}

std::optional<OfferedModel> ModelCatalog::find(std::string_view name) {
  std::unique_lock lock(mutex_);
  const std::optional<OfferedModel> model = find_among(known(), name);
  lock.unlock();
  return model && (!given_.empty() || std::filesystem::exists(model->path)) ? model : find_among(list(), name);
}

OfferedModel ModelCatalog::resolve(const std::optional<std::string>& name) {
  if (const auto model = name ? find(*name) : std::nullopt) return model->is_adapter ? *single() : *model;
  // A mistyped adapter must not get the base model's answers.
  if (single() != nullptr && (!name || single()->adapters.empty())) return *single();
  const std::vector<OfferedModel> models = list();
  if (!name && models.size() == 1) return models.front();
  const std::string choices = models.empty() ? "none has been downloaded; see lowbit pull"
                                             : "there are: " + list_names(models, &OfferedModel::name);
  if (!name) refuse("model", "is required, and " + choices, "missing_required_parameter");
  throw ApiError(404, fmt::format("model '{:.200}' not found; {}", *name, choices), "model_not_found", "model");
}

void ModelCatalog::offer(OfferedModel model) {
  const auto has_its_name = [&](const OfferedModel& other) {
    return comparable_name(other.name) == comparable_name(model.name);
  };
  if (given_.empty()) list();
  if (given_.empty() || std::ranges::any_of(given_, has_its_name)) return;
  const std::scoped_lock lock(mutex_);
  std::erase_if(others_, has_its_name);
  others_.push_back(std::move(model));
}

std::vector<OfferedModel> ModelCatalog::known() const {
  std::vector<OfferedModel> models = given_;
  for (const OfferedModel& base : given_) {
    for (const std::string& name : base.adapters) {
      models.push_back(base);
      models.back().name = name;
      models.back().is_adapter = true;
    }
  }
  models.insert(models.end(), others_.begin(), others_.end());
  return models;
}

}  // namespace lowbit
