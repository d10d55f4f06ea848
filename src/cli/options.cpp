#include "cli/options.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <iterator>
#include <string_view>

#include <fmt/format.h>

#include "base/error.h"
#include "base/split_list.h"

namespace lowbit {
namespace {

std::string with_slashes(std::string names) {
  std::ranges::replace(names, ',', '/');
  return names;
}

[[noreturn]] void refuse(const char* names, std::string_view kind, Options::Range range, std::string_view value) {
  throw UsageError(fmt::format("{} takes {} from {} to {:.0f}, not \"{}\"", with_slashes(names), kind, range.low,
                               range.high, value));
}

bool contains(Options::Range range, double value) {
  return value >= range.low && value <= range.high;
}

std::vector<std::string> comma_separated(const std::string& value) {
  if (value.find(',') == std::string::npos) return {value};
  try {
    return split_list(value);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace

std::vector<std::string> Options::Option::flags() const {
  std::vector<std::string> spellings = split_list(names);
  std::erase_if(spellings, [](const std::string& name) { return name[0] != '-'; });
  return spellings;
}

std::string Options::Option::positional_name() const {
  return names[0] == '-' ? "" : names.substr(0, names.find(','));
}

const Options::Option* Options::find(std::string_view flag) const {
  const auto found = std::ranges::find_if(
      options_, [&](const Option& option) { return std::ranges::count(option.flags(), flag) != 0; });
  return found == options_.end() ? nullptr : &*found;
}

std::vector<std::string> Options::flags() const {
  std::vector<std::string> spellings;
  for (const Option& option : options_) std::ranges::move(option.flags(), std::back_inserter(spellings));
  return spellings;
}

void Options::number(const char* names, std::optional<double>& target, Range range, const char* help) {
  add({names, "X", help, [=, &target](const std::string& value) {
         char* end = nullptr;
         target = std::strtod(value.c_str(), &end);
         if (value.empty() || *end != '\0' || !contains(range, *target)) refuse(names, "a number", range, value);
       }});
}

void Options::texts(const char* names, const char* placeholder, std::vector<std::string>& target, const char* help) {
  add({names, placeholder, help, [&target](const std::string& value) { target = comma_separated(value); }});
}

void Options::counts(const char* names, std::vector<size_t>& target, Range range, const char* help) {
  add({names, "N,...", help, [=, &target](const std::string& value) {
         target.clear();
         for (const std::string& item : comma_separated(value)) {
           target.push_back(parse_integer(names, item, range));
         }
       }});
}

Options::Option Options::only_once(Option option) {
  option.take = [names = option.names, take = option.take,
                 first = std::optional<std::string>()](const std::string& value) mutable {
    if (first.value_or(value) != value) throw UsageError(fmt::format("give {} only once", with_slashes(names)));
    first = value;
    take(value);
  };
  return option;
}

int64_t Options::parse_integer(const char* names, const std::string& value, Range range) {
  int64_t result = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), result);
  if (error != std::errc() || *end != '\0' || !contains(range, static_cast<double>(result))) {
    refuse(names, "a whole number", range, value);
  }
  return result;
}

}  // namespace lowbit
