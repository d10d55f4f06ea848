#include "io/locate.h"

#include <system_error>

#include "base/error.h"

#ifdef LOWBIT_HUB
#include "io/hub/hub.h"
#endif

namespace lowbit {

std::filesystem::path locate_model(std::string_view model, [[maybe_unused]] Parts parts,
                                   [[maybe_unused]] const DownloadCheck& check, [[maybe_unused]] Reporter& reporter) {
  std::error_code error;
  if (std::filesystem::exists(model, error)) return model;
  if (error == std::errc::permission_denied) fail("{}: permission denied", model);
  if (std::filesystem::is_symlink(model, error)) fail("{} is a link to a file that is gone; download it again", model);
#ifdef LOWBIT_HUB
  const auto name = hub::parse_name(model);
  if (name && !hub::looks_like_file(model)) return hub::locate(*name, parts, check, reporter);
  fail("{}: no such file or folder; give a model's path, or owner/name on the Hugging Face hub or its URL", model);
#else
  fail("{}: no such file or folder; this build cannot download models, so give a model's path", model);
#endif
}

std::vector<DownloadedModel> downloaded_models() {
#ifdef LOWBIT_HUB
  return hub::downloaded();
#else
  return {};
#endif
}

std::filesystem::path pull_model(std::string_view model, [[maybe_unused]] const DownloadCheck& check,
                                 [[maybe_unused]] Reporter& reporter) {
#ifdef LOWBIT_HUB
  if (const auto name = hub::parse_name(model)) return hub::pull(*name, check, reporter);
  fail("{} names no model on the Hugging Face hub: write owner/name, owner/name:Q8_0 or the URL of its page", model);
#else
  fail("cannot download {}: this build was made without LOWBIT_HUB", model);
#endif
}

}  // namespace lowbit
