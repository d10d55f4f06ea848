#include <string_view>

#include "chat/dialects/dialects.h"

namespace lowbit {

/// gpt-oss. A reply is a series of messages, each with a channel, and a call names its recipient before or after that.
/// The prompt has opened the first message, and the stop token <|call|> ends a call.
Dialect harmony_dialect() {
  constexpr std::string_view kCall = "$name$(~<|channel|>commentary$)$( <|constrain|>$)$( json$)<|message|>~$arguments";
  constexpr std::string_view kSeparator = "<|end|><|start|>assistant$(<|channel|>commentary$) to=functions.";
  return {.name = "harmony",
          .forms = {{.marker = "<|channel|>commentary to=functions.", .call = kCall, .separator = kSeparator},
                    {.marker = "<|channel|>analysis to=functions.", .call = kCall, .separator = kSeparator},
                    {.marker = "<|start|>assistant to=functions.", .call = kCall, .separator = kSeparator},
                    {.opener = "to=functions.", .call = kCall, .separator = kSeparator}},
          .frame = {"<|channel|>",
                    "<|channel|>analysis<|message|>",
                    "<|end|>",
                    {"<|start|>assistant", "<|channel|>final<|message|>",
                     "<|channel|>final <|constrain|>json<|message|>", "<|channel|>commentary<|message|>", "<|end|>"}}};
}

}  // namespace lowbit
