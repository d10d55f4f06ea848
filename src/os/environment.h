#pragma once

#include <ctime>
#include <filesystem>
#include <optional>
#include <string>

namespace lowbit::os {

/// An environment variable, as UTF-8.
std::optional<std::string> variable(const char* name);

/// The user's home, as the environment names it. Empty if it does not.
std::filesystem::path home_folder();
/// The home that the system records for the user's account. Empty if there is none.
std::filesystem::path account_folder();

/// The system's bundle of trusted certificates. Empty if it has none, or keeps them in a store of its own.
std::filesystem::path certificate_bundle();

std::tm local_time(std::time_t time);

}  // namespace lowbit::os
