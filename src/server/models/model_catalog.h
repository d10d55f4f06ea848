#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/models/offered_model.h"

namespace lowbit {

/// The models that a server offers, by name. Thread-safe.
class ModelCatalog {
 public:
  /// Without any models, it offers all that are downloaded, also those that come later. A single one answers to every
  /// name that is not another's, unless it has adapters.
  explicit ModelCatalog(std::vector<OfferedModel> given);

  std::vector<OfferedModel> list();
  /// The model of this name, in any case, and also in Ollama's spellings: hf.co/NAME and NAME:latest.
  std::optional<OfferedModel> find(std::string_view name);
  /// The model for a request, or an ApiError. An adapter's name gives its base. The name may be absent if there is no
  /// choice.
  OfferedModel resolve(const std::optional<std::string>& name);
  /// Adds a model that has been downloaded, in place of any older one of its name that was not given at the start.
  void offer(OfferedModel model);

  /// The one model that was given, if it was the only one.
  const OfferedModel* single() const { return given_.size() == 1 ? &given_.front() : nullptr; }

 private:
  std::vector<OfferedModel> known() const;

  const std::vector<OfferedModel> given_;
  std::mutex mutex_;
  std::vector<OfferedModel> others_;
  DownloadedModels downloaded_;
};

}  // namespace lowbit
