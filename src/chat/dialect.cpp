#include "chat/dialect.h"

#include <algorithm>

#include "chat/dialects/dialects.h"

namespace lowbit {

std::span<const Dialect> all_dialects() {
  // The first two come before Hermes, whose sign their templates have too.
  static const Dialect dialects[] = {
      qwen_xml_dialect(),    glm_dialect(),     hermes_dialect(),    llama3_dialect(),    mistral_dialect(),
      granite3_dialect(),    gemma4_dialect(),  lfm2_dialect(),      harmony_dialect(),   deepseek3_dialect(),
      dsml_dialect(),        kimi2_dialect(),   kimi3_dialect(),     minimax1_dialect(),  minimax2_dialect(),
      seed_dialect(),        minicpm_dialect(), hunyuan_dialect(),   ifm_dialect(),       nemotron2_dialect(),
      apriel_dialect(),      apertus_dialect(), command_a_dialect(), command_r_dialect(), gigachat_dialect(),
      functionary_dialect(), solar_dialect(),   pangu_dialect()};
  return dialects;
}

const Dialect& fallback_dialect() {
  static const Dialect dialect = smollm2_dialect();
  return dialect;
}

std::vector<CallForm> untagged_forms(const Dialect& dialect) {
  const auto form = [](std::string_view opener, std::string_view closer) {
    return CallForm{.opener = opener,
                    .call = R"x({~"name": "$name", "$(arguments$)$(parameters$)": $arguments~})x",
                    .separator = "~$(,$)~",
                    .closer = closer,
                    .must_stand_alone = true};
  };
  std::vector<CallForm> forms{form("```$(json$)~$([$)~", "~$(]$)~```"), form("[~", "~]")};
  const auto starts_with_brace = [](const CallForm& own) {
    return own.marker.empty() && own.before_first().starts_with('{');
  };
  if (std::ranges::none_of(dialect.forms, starts_with_brace)) forms.push_back(form("", ""));
  return forms;
}

}  // namespace lowbit
