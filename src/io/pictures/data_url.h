#pragma once

#include <string>
#include <string_view>

namespace lowbit {

/// The start of a data URL whose bytes tell their own type.
inline constexpr std::string_view kDataUrlStart = "data:;base64,";

/// Whether it has the form "data:TYPE;base64,DATA".
bool is_data_url(std::string_view url);

/// The bytes in such a URL. Any other URL, or data that is not base64, is a BadPicture. The stated type is ignored.
std::string read_data_url(std::string_view url);

std::string to_data_url(std::string_view bytes);

}  // namespace lowbit
