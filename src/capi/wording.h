#pragma once

#include <string>
#include <string_view>

namespace lowbit::capi {

/// The layers below name the program's flags. This names the options of lowbit.h in their place.
std::string in_library_terms(std::string_view message);

}  // namespace lowbit::capi
