#pragma once

#include <span>
#include <string>

#include "cli/flags/reply_flags.h"

namespace lowbit {

/// Loads the model, and chats on standard input until that ends. `pictures` are data URLs for the first message.
void hold_chat(ReplyFlags flags, std::span<const std::string> pictures = {});

}  // namespace lowbit
