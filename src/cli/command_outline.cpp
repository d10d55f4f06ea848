#include "cli/command_outline.h"

#include <algorithm>
#include <span>
#include <string_view>

#include "base/error.h"
#include "base/names.h"
#include "formats/format.h"
#include "kernels/isa.h"
#include "kernels/target.h"
#include "model/load/format_policy.h"
#include "ops/state/cache_format.h"

namespace lowbit {
namespace {

using ChoiceNames = std::vector<std::string>;

ChoiceNames parts_between(std::string_view text, std::string_view separator) {
  ChoiceNames parts;
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find(separator, begin), text.size());
    parts.emplace_back(text.substr(begin, end - begin));
    begin = end + separator.size();
  }
  return parts;
}

/// Extracts the one-word names from help text such as "a, b or c (a remark)", starting after `lead` if it occurs.
ChoiceNames names_listed_in(std::string_view sentence, std::string_view lead) {
  sentence = sentence.substr(0, sentence.find(" ("));
  if (const size_t at = sentence.find(lead); at != std::string_view::npos) sentence.remove_prefix(at + lead.size());
  ChoiceNames names;
  for (const std::string& item : parts_between(sentence, ", ")) {
    for (std::string& name : parts_between(item, " or ")) {
      if (name.find(' ') == std::string::npos) names.push_back(std::move(name));
    }
  }
  return names;
}

/// Validates a flag's format with the same code as loading does. An unsupported one is an Error.
void judge_format(std::string_view flag, const std::string& name) {
  if (flag == "--kv" || flag == "-ctk" || flag == "-ctv") {
    CacheFormats::named(name, "");
  } else if (flag == "--queries") {
    CacheFormats::named("f32", name);
  } else if (flag == "--weights" || flag == "--head" || flag == "--activations" || flag == "--screen-head") {
    LoadOptions load;
    (flag == "--activations"   ? load.activations
     : flag == "--screen-head" ? load.screen_head
     : flag == "--head"        ? load.head
                               : load.weights) = name;
    const FormatPolicy checked(load, false);
  } else {
    format_named(name);
  }
}

bool takes_format(std::string_view flag, const std::string& name) {
  try {
    judge_format(flag, name);
    return true;
  } catch (const Error&) {
    return false;
  }
}

ChoiceNames formats_taken_by(std::string_view flag) {
  ChoiceNames names = {"auto", "keep"};
  for (const Format* format : writable_formats()) names.emplace_back(format->name);
  for (const Preset& preset : all_presets()) names.emplace_back(preset.name);
  std::erase_if(names, [&](const std::string& name) { return !takes_format(flag, name); });
  return names;
}

template <class Row>
ChoiceNames names_of_rows(std::span<const Row> rows) {
  ChoiceNames names;
  for (const Row& row : rows) names.emplace_back(row.name);
  return names;
}

ChoiceNames choices_of(std::string_view flag, const Options::Option& option) {
  if (option.placeholder == "FORMAT" || option.placeholder == "F,...") return formats_taken_by(flag);
  // Not only this CPU's, since a script may be saved and used on another.
  if (flag == "--isa") return names_of_rows(built_isas());
  if (flag == "--target") return names_of_rows(all_targets());
  if (flag == "--method" || flag == "--setting" || flag == "--speculation" || flag == "--ternary-kernel") {
    return names_listed_in(option.help, ": ");
  }
  // In "tensor|row|GROUP", capitals stand for something else.
  ChoiceNames names = parts_between(option.placeholder, "|");
  std::erase_if(names, [](const std::string& name) { return name.empty() || name != lower_case(name); });
  return names;
}

bool stands_for_file(std::string_view placeholder) {
  return placeholder.starts_with("FILE") || placeholder.starts_with("PATH") || placeholder == "MODEL" ||
         placeholder.ends_with(".npy");
}

}  // namespace

CommandOutline outline_of(Command& command) {
  const Options declared = command.all_options();
  CommandOutline outline{command.name, command.summary, {}, {}};
  for (const Options::Option& option : declared.all()) {
    const ChoiceNames names = parts_between(option.names, ",");
    OptionOutline entry{.flags = names,
                        .placeholder = option.placeholder,
                        .help = option.help,
                        .choices = choices_of(names.front(), option),
                        .takes_list = option.placeholder.ends_with(",..."),
                        .takes_file = stands_for_file(option.placeholder)};
    const bool is_positional = std::erase_if(entry.flags, [](const std::string& name) { return name[0] != '-'; }) > 0;
    if (is_positional) outline.positionals.push_back(entry);
    if (!entry.flags.empty()) outline.options.push_back(std::move(entry));
  }
  return outline;
}

}  // namespace lowbit
