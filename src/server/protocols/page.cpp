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

Route page_route(std::string_view path, std::string_view type, std::string_view text) {
  const auto answer = [=](const HttpRequest&) {
    return HttpResponse{.content_type = fmt::format("{}; charset=utf-8", type),
                        .body = std::string(text),
                        .headers = {{"Content-Security-Policy", kPagePolicy}}};
  };
  return {"GET", path, answer, Audience::anyone};
}

}  // namespace

Protocol page_protocol() {
  return {{page_route("/", "text/html", kPageHtml), page_route("/chat.css", "text/css", kPageCss),
           page_route("/chat.js", "text/javascript", kPageScript)}};
}

}  // namespace lowbit
