#include "io/hub/settings.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <initializer_list>
#include <sstream>

#include "base/error.h"
#include "io/hub/name.h"
#include "os/environment.h"

namespace lowbit::hub {
namespace {

namespace fs = std::filesystem;

/// The first of these variables that is not empty.
std::string variable(std::initializer_list<const char*> names, const std::string& otherwise = "") {
  for (const char* name : names) {
    if (std::string value = os::variable(name).value_or(""); !value.empty()) return value;
  }
  return otherwise;
}

fs::path home_folder() {
  if (fs::path home = os::home_folder(); !home.empty()) return home;
  if (fs::path home = os::account_folder(); !home.empty()) return home;
  fail("there is no home folder to keep models in: set HF_HOME");
}

fs::path expand_home(const std::string& path) {
  return path.starts_with("~/") ? home_folder() / path.substr(2) : fs::path(path);
}

bool is_set(std::initializer_list<const char*> names) {
  const std::string value = upper_case(variable(names));
  return value == "1" || value == "ON" || value == "YES" || value == "TRUE";
}

long timeout(const char* name) {
  constexpr long kDefault = 10;
  constexpr long kLongest = 3600;  // People write huge numbers for "never", which overflow as milliseconds.
  const long seconds = std::strtol(variable({name}).c_str(), nullptr, 10);
  return seconds > 0 ? std::min(seconds, kLongest) : kDefault;
}

/// A token is read as one word, so a stray line end cannot become part of a header.
void read_token(const std::string& hf_home, Settings& settings) {
  if (is_set({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return;
  for (const char* name : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    settings.token_source = name;
    if (std::istringstream(variable({name})) >> settings.token) return;
  }
  const fs::path file = expand_home(variable({"HF_TOKEN_PATH"}, hf_home + "/token"));
  settings.token_source = file.string();
  std::ifstream(file) >> settings.token;
}

std::string read_endpoint() {
  std::string endpoint = variable({"HF_ENDPOINT"}, "https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  if (!endpoint.starts_with("https://") && !endpoint.starts_with("http://")) {
    fail("HF_ENDPOINT is \"{}\", but it must begin with https:// or http://", endpoint);
  }
  return endpoint;
}

}  // namespace

Settings Settings::from_environment() {
  const std::string hf_home = variable({"HF_HOME"}, variable({"XDG_CACHE_HOME"}, "~/.cache") + "/huggingface");
  Settings settings{
      .cache = expand_home(variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, hf_home + "/hub")),
      .endpoint = read_endpoint(),
      .offline = is_set({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
      .makes_links = !is_set({"HF_HUB_DISABLE_SYMLINKS"}),
      .metadata_timeout = timeout("HF_HUB_ETAG_TIMEOUT"),
      .download_timeout = timeout("HF_HUB_DOWNLOAD_TIMEOUT"),
      .certificate_file =
          variable({"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}, os::certificate_bundle().string()),
      .certificate_folder = variable({"SSL_CERT_DIR"}),
  };
  read_token(hf_home, settings);
  return settings;
}

}  // namespace lowbit::hub
