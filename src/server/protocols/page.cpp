#include <string>
#include <string_view>

#include <fmt/format.h>
#include <page_files.h>

#include "server/protocols/protocols.h"

namespace lowbit {
namespace {

/// The chat page's Content-Security-Policy. Even if model output became markup, nothing in it could run or load.
constexpr const char* kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'";

Route page_route(const PageFile& file) {
  const auto answer = [file](const HttpRequest&) {
    return HttpResponse{.content_type = fmt::format("{}; charset=utf-8", file.type),
                        .body = std::string(file.text),
                        .headers = {{"Content-Security-Policy", kPagePolicy}}};
  };
  return {"GET", file.path, answer, Audience::anyone};
}

}  // namespace

Protocol page_protocol() {
  Protocol protocol;
  for (const PageFile& file : kPageFiles) protocol.routes.push_back(page_route(file));
  return protocol;
}

}  // namespace lowbit
