#include "os/environment.h"

#include <ctime>
#include <filesystem>
#include <optional>
#include <string>

#include "os/windows/win32.h"

namespace lowbit::os {

std::optional<std::string> variable(const char* name) {
  const std::wstring wide_name = to_utf16(name);
  const DWORD size = GetEnvironmentVariableW(wide_name.c_str(), nullptr, 0);
  if (size == 0) return std::nullopt;
  std::wstring value(size, L'\0');
  value.resize(GetEnvironmentVariableW(wide_name.c_str(), value.data(), size));
  return to_utf8(value);
}

std::filesystem::path home_folder() {
  return variable("USERPROFILE").value_or("");
}

std::filesystem::path account_folder() {
  return {};
}

std::filesystem::path certificate_bundle() {
  return {};
}

std::tm local_time(std::time_t time) {
  std::tm fields{};
  localtime_s(&fields, &time);
  return fields;
}

}  // namespace lowbit::os
