#pragma once

#include <string>
#include <string_view>

namespace lowbit {

// Errors and notices name options through these functions, so that each front end's users read their own spelling.

/// From now on, options are spelled as the program's flags. Until then they are members of the library's structs.
void spell_options_as_flags();

/// For "context": "-c", or "the option context".
std::string option_name(std::string_view option);
/// For "kv" and "f32": "--kv f32", or "kv=f32".
std::string option_setting(std::string_view option, std::string_view value);

}  // namespace lowbit
