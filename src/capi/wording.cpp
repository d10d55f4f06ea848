#include "capi/wording.h"

#include <utility>

namespace lowbit::capi {
namespace {

/// The spaces keep paths, such as the hub's "owner--name", as they are.
constexpr std::pair<std::string_view, std::string_view> kOptionOfFlag[] = {
    {" --weights ", " weights="}, {" --head ", " head="},     {" --activations ", " activations="},
    {" --isa ", " isa="},         {" --kv ", " kv="},         {"fewer with -t", "fewer with the option threads"},
    {"top-p is ", "top_p is "},   {"min-p is ", "min_p is "},
};

}  // namespace

std::string in_library_terms(std::string_view message) {
  std::string text(message);
  for (const auto& [flag, option] : kOptionOfFlag) {
    for (size_t at = text.find(flag); at != std::string::npos; at = text.find(flag, at + option.size())) {
      text.replace(at, flag.size(), option);
    }
  }
  return text;
}

}  // namespace lowbit::capi
