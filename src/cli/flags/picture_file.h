#pragma once

#include <string>

namespace lowbit {

/// The data URL of a PNG or JPEG file. A file that is neither, or is past the limits, is an Error that names it.
std::string read_picture_argument(const std::string& file);

}  // namespace lowbit
