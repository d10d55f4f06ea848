#include <ctime>
#include <iomanip>
#include <locale>
#include <sstream>
#include <string>

#include "os/environment.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/print.h"

namespace lowbit::jinja {
namespace {

constexpr size_t kMaxRange = 100'000;  // As in Jinja's sandbox.
constexpr size_t kDateFieldSteps = 64;

Value range(Self, Arguments& arguments) {
  int64_t next = 0;
  int64_t stop = arguments.need("start").integer();
  if (const std::optional<Value> second = arguments.take("stop")) next = std::exchange(stop, second->integer());
  const int64_t step = arguments.take("step", 1).integer();
  if (step == 0) fail("the step of a range is zero");
  Items items;
  while (step > 0 ? next < stop : next > stop) {
    if (items.size() == kMaxRange) fail("a range has more than {} items", kMaxRange);
    items.emplace_back(next);
    if (__builtin_add_overflow(next, step, &next)) break;
  }
  return List{std::move(items), List::Type::range};
}

Value raise_exception(Self, Arguments& arguments) {
  throw Refusal(std::string(to_text(arguments.need("message")).view()));
}

/// Local time, with English names. Python's datetime.now() has no zone, so %z and %Z print nothing.
std::string date_field(const std::tm& time, std::string_view field) {
  constexpr std::string_view kConversions = "aAbBcCdDeFgGhHIjklmMnpPrRStTuUVwWxXyY%";
  if (field == "%z" || field == "%Z") return {};
  if (field.size() < 2 || kConversions.find(field.back()) == std::string_view::npos) {
    fail("the date format '{}' is not supported", field);
  }
  Budget::spend(kDateFieldSteps);
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  stream << std::put_time(&time, std::string{'%', field.back()}.c_str());
  std::string printed = stream.str();
  if (field[1] == '-') printed.erase(0, std::min(printed.find_first_not_of("0 "), printed.size() - 1));
  return printed;
}

Value strftime_now(Self, Arguments& arguments) {
  const Text pattern = arguments.need("format").text();
  const std::string_view bytes = pattern.read();
  Budget::spend(kDateFieldSteps);
  const std::tm time = os::local_time(std::time(nullptr));
  TextBuilder out;
  size_t written = 0;
  for (size_t at = bytes.find('%'); at != std::string_view::npos; at = bytes.find('%', written)) {
    const std::string_view field = bytes.substr(at, bytes.substr(at).starts_with("%-") ? 3 : 2);
    out.append(pattern, written, at);
    out.append(date_field(time, field), pattern.author(at));
    written = at + field.size();
  }
  out.append(pattern, written, bytes.size());
  return Text(std::move(out));
}

constexpr Builtin kFunctions[] = {
    {"range", range},
    {"dict", [](Self, Arguments& a) -> Value { return dict_from(a); }},
    {"raise_exception", raise_exception},
    {"strftime_now", strftime_now},
};

}  // namespace

Dict dict_from(Arguments& arguments) {
  const Arguments::Named named = arguments.take_named();
  Dict dict;
  if (const std::optional<Value> source = arguments.take("source")) {
    for (const Value& pair : source->is(Kind::dict) ? pairs_of(source->dict()) : iterate(*source)) {
      if (length(pair) != 2) pair.reject("a key and a value");
      dict.set(get_item(pair, 0), get_item(pair, 1));
    }
  }
  for (const auto& [name, value] : named) dict.set(name, value);
  return dict;
}

std::span<const Builtin> global_functions() {
  return kFunctions;
}

}  // namespace lowbit::jinja
