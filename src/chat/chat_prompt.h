#pragma once

#include <functional>

#include "chat/request.h"
#include "chat/tool_support.h"
#include "engine/model_text.h"
#include "model/pictures/picture.h"

namespace lowbit {

/// Renders a request without pictures. A history that the template would refuse, or would not show in full, is
/// first rewritten into one that it can express. `tool_support` is called only if there are tools, calls or results.
Prompt render_chat(const ChatRequest& request, const ChatTemplate& chat_template,
                   const std::function<const ToolSupport&()>& tool_support);

/// The same for any request. `pictures` gains those that its messages have.
Prompt render_chat(const ChatRequest& request, const ModelText& model,
                   const std::function<const ToolSupport&()>& tool_support, std::vector<SharedPicture>& pictures);

}  // namespace lowbit
