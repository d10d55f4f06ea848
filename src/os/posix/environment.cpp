#include "os/environment.h"

#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <optional>
#include <string>

#include <pwd.h>
#include <unistd.h>

namespace lowbit::os {

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

std::filesystem::path home_folder() {
  return variable("HOME").value_or("");
}

std::filesystem::path account_folder() {
  const passwd* user = getpwuid(getuid());
  return user != nullptr ? user->pw_dir : "";
}

std::filesystem::path certificate_bundle() {
  // Those of Debian and Arch; Fedora (two); SUSE; Alpine and macOS.
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                           "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(file, R_OK) == 0) return file;
  }
  return {};
}

std::tm local_time(std::time_t time) {
  std::tm fields{};
  localtime_r(&time, &fields);
  return fields;
}

}  // namespace lowbit::os
