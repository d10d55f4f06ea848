// lowbit's side of tools/compare_schemas.py. Each line of input is a JSON array of strings: a schema, then texts. Each
// line of output says whether the grammar allows each text, or is a string with the reason why there is no grammar.

#include <iostream>
#include <string>
#include <string_view>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "text/grammar/json_schema.h"
#include "text/grammar/matcher.h"

namespace lowbit {
namespace {

bool allows_every_byte(GrammarMatcher& matcher, std::string_view text) {
  matcher.renew_allowance();
  GrammarMatcher::State state = matcher.start();
  for (const char byte : text) {
    matcher.renew_allowance();
    if (matcher.is_full()) matcher.forget({&state, 1});
    state = matcher.step(state, static_cast<uint8_t>(byte), false);
  }
  return state != GrammarMatcher::kRefused;
}

Json answer_to(std::string_view line, const SchemaOptions& options) {
  try {
    const Json request = parse_json(line, "the input");
    GrammarBuilder builder;
    const SchemaRule compiled =
        add_json_schema(builder, parse_json(request.at(0).get<std::string>(), "the schema"), options);
    if (!compiled.unenforced.empty()) return "unenforced: " + Json(compiled.unenforced).dump();
    GrammarMatcher matcher(std::move(builder).build(compiled.rule));
    Json verdicts = Json::array();
    for (size_t i = 1; i < request.size(); ++i) {
      verdicts.push_back(allows_every_byte(matcher, request[i].get<std::string>()));
    }
    return verdicts;
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace
}  // namespace lowbit

int main(int argc, char** argv) try {
  const lowbit::SchemaOptions options{.admits_unlisted =
                                          argc > 1 && std::string_view(argv[1]) == "--unlisted-properties"};
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << lowbit::answer_to(line, options) << '\n' << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
