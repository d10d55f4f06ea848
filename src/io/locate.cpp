#include "io/locate.h"

#include <system_error>

#include "base/error.h"
#include "base/nearest_name.h"
#include "io/short_names.h"
#include "io/stores/ollama.h"

#ifdef LOWBIT_HUB
#include "base/names.h"
#include "io/hub/hub.h"
#include "io/hub/lm_studio.h"
#include "io/hub/removal.h"
#endif

namespace lowbit {
namespace {

std::optional<StoredModel> find_in_ollama(std::string_view model) {
  for (StoredModel& stored : ollama_models()) {
    if (comparable_name(stored.name) == comparable_name(model)) return std::move(stored);
  }
  return std::nullopt;
}

/// The path of another program's copy, if there is one that lowbit can use. An unusable copy is an Error, unless the
/// model can be downloaded instead.
std::optional<std::filesystem::path> borrow(std::string_view model, bool can_download) {
  const std::optional<StoredModel> stored = find_in_other_stores(model);
  if (!stored) return std::nullopt;
  try {
    if (stored->store == Store::ollama) require_runnable_outside_ollama(*stored);
  } catch (const Error&) {
    if (!can_download) throw;
    return std::nullopt;
  }
  return stored->path;
}

/// " (did you mean NAME?)", among the short names and Ollama's, with and without their tags.
std::string similar_model(std::string_view model) {
  std::vector<std::string> names;
  // A known family with an unknown tag gets the tags that there are.
  const std::string family = comparable_name(model.substr(0, model.find(':'))) + ':';
  for (const ShortName& row : short_names()) {
    if (row.name.starts_with(family)) names.emplace_back(row.name);
  }
  if (!names.empty()) return fmt::format(" (its short names are {})", list_names(names));
  const auto add = [&](std::string_view name) {
    names.emplace_back(name);
    if (expand_short_name(name) != name || name.ends_with(":latest"))
      names.emplace_back(name.substr(0, name.find(':')));
  };
  for (const StoredModel& stored : ollama_models()) add(stored.name);
  for (const ShortName& row : short_names()) add(row.name);
  return did_you_mean(model, names);
}

}  // namespace

bool is_ollamas_own_name(std::string_view model) {
  return model.find('/') == std::string_view::npos && find_in_ollama(model);
}

std::optional<StoredModel> find_in_other_stores(std::string_view model) {
  if (auto stored = find_in_ollama(model)) return stored;
#ifdef LOWBIT_HUB
  const auto name = hub::parse_name(expand_short_name(model));
  if (name && name->revision == hub::kMainBranch) return hub::find_in_lm_studio(*name);
#endif
  return std::nullopt;
}

std::filesystem::path locate_model(std::string_view model, [[maybe_unused]] Parts parts,
                                   [[maybe_unused]] const DownloadCheck& check, [[maybe_unused]] Reporter& reporter) {
  std::error_code error;
  if (std::filesystem::exists(model, error)) return model;
  if (error == std::errc::permission_denied) fail("{}: permission denied", model);
  if (std::filesystem::is_symlink(model, error)) fail("{} is a link to a file that is gone; download it again", model);
#ifdef LOWBIT_HUB
  const auto name = hub::looks_like_file(model) ? std::nullopt : hub::parse_name(expand_short_name(model));
  // A name of the hub's means our own download if there is one. A short name yields to Ollama's model of that name, so
  // that every name in `lowbit list` means its own row.
  if (!name || !hub::is_cached(*name, parts) || is_ollamas_own_name(model)) {
    if (auto borrowed = borrow(model, name.has_value())) return *borrowed;
  }
  if (name) return hub::locate(*name, parts, check, reporter);
  fail(
      "{}: no such file or folder{}; give a model's path, owner/name on the Hugging Face hub, or a name from lowbit "
      "list",
      model, similar_model(model));
#else
  if (auto borrowed = borrow(model, false)) return *borrowed;
  fail("{}: no such file or folder{}; this build cannot download models, so give a model's path", model,
       expand_short_name(model) == model ? similar_model(model) : "");
#endif
}

std::vector<StoredModel> stored_models() {
  std::vector<StoredModel> models;
#ifdef LOWBIT_HUB
  models = hub::downloaded();
  for (StoredModel& model : hub::lm_studio_models()) models.push_back(std::move(model));
#endif
  for (StoredModel& model : ollama_models()) models.push_back(std::move(model));
  return models;
}

std::vector<CachedRepository> cached_repositories() {
  std::vector<CachedRepository> repositories;
#ifdef LOWBIT_HUB
  for (const std::string& name : hub::cached_repositories())
    repositories.push_back({name, hub::repository_bytes(name), hub::unfinished_bytes(name)});
#endif
  return repositories;
}

std::filesystem::path pull_model(std::string_view model, [[maybe_unused]] const DownloadCheck& check,
                                 [[maybe_unused]] Reporter& reporter) {
#ifdef LOWBIT_HUB
  const auto name = hub::parse_name(expand_short_name(model));
  if (is_ollamas_own_name(model)) {
    if (auto borrowed = borrow(model, name.has_value())) return *borrowed;
  }
  if (name) return hub::pull(*name, check, reporter);
  fail("{} names no model on the Hugging Face hub{}: write owner/name, owner/name:Q8_0 or the URL of its page", model,
       similar_model(model));
#else
  fail("cannot download {}: this build was made without LOWBIT_HUB", model);
#endif
}

}  // namespace lowbit
