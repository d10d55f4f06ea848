#include "text/grammar/schema/string_formats.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <string>

#include <fmt/format.h>

#include "text/grammar/grammar.h"
#include "text/grammar/pattern.h"

namespace lowbit {
namespace {

struct FormatRow {
  std::string pattern;  // for the whole string
  std::string_view outline{};
  uint32_t max_length = Grammar::kUnbounded;
  std::shared_ptr<const StringAutomaton> strings{};
};

using FormatTable = std::map<std::string, FormatRow, std::less<>>;

// RFC 3339, with the durations of its appendix A.
void add_time_formats(FormatTable& table) {
  const std::string year = R"(([1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9]))";
  const std::string by_four = "(0[48]|[2468][048]|[13579][26])";
  const std::string day = R"(((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31))";
  const std::string date = "(" + year + "-" + day + R"(|(\d\d)" + by_four + "|" + by_four + "00)-02-29)";
  const std::string minute = R"(([01]\d|2[0-3]):[0-5]\d)";
  const std::string time = minute + R"(:[0-5]\d(\.\d{1,9})?(Z|[+-])" + minute + ")";
  table["date"] = {date, R"(^\d{4}-\d\d-\d\d$)"};
  table["time"] = {time, R"(^\d\d:\d\d)"};
  table["date-time"] = {date + "T" + time, R"(^\d{4}-\d\d-\d\d[Tt ])"};

  const std::string hours = "T(#H(#M(#S)?)?|#M(#S)?|#S)";
  const std::string duration = "P((#Y(#M(#D)?)?|#M(#D)?|#D)(" + hours + ")?|" + hours + "|#W)";
  table["duration"] = {replace_all(duration, "#", R"(\d{1,9})"), "^[+-]?[Pp]"};
}

// The text forms of RFC 4291. "::" stands for at least one group.
std::string ipv6_pattern(const std::string& ipv4) {
  const std::string group = R"([\da-fA-F]{1,4})";
  std::string forms = fmt::format("({0}:){{6}}({0}:{0}|{1})", group, ipv4);
  for (int before = 0; before <= 7; ++before) {
    forms += before == 0 ? "|::" : fmt::format("|({}:){{{}}}:", group, before);
    if (before == 7) break;
    forms += fmt::format("({0}(:{0}){{0,{1}}}", group, 6 - before);
    if (before <= 5) forms += fmt::format("|({}:){{0,{}}}{}", group, 5 - before, ipv4);
    forms += ")?";
  }
  return "(" + forms + ")";
}

// RFC 3986, and RFC 6570 for templates.
void add_uri_formats(FormatTable& table, const std::string& ipv6) {
  const auto unit = [](std::string_view more) {
    return fmt::format(R"(([\w.~!$&'()*+,;={}-]|%[\da-fA-F]{{2}}))", more);
  };
  const std::string authority = "//(" + unit(":") + R"(*@)?(\[)" + ipv6 + R"(\]|)" + unit("") + R"(*)(:\d*)?)";
  const std::string segments = "(/" + unit(":@/") + "*)?";
  const std::string path = unit(":@") + unit(":@/") + "*";
  const std::string rooted = authority + segments + "|/(" + path + ")?";
  const std::string ending = R"((\?)" + unit(":@/?") + "*)?(#" + unit(":@/?") + "*)?";
  const std::string scheme = R"([a-zA-Z][a-zA-Z\d+.-]*:)";
  table["uri"] = table["iri"] = table["url"] = {scheme + "(" + rooted + "|" + path + ")?" + ending, ":"};
  table["uri-reference"] = table["iri-reference"] = {"((" + scheme + ")?(" + rooted + ")?|" + scheme + path + "|" +
                                                     unit("@") + "+" + segments + ")" + ending};
  const std::string variable = R"(\w+(\.\w+)*(:[1-9]\d{0,2}|\*)?)";
  table["uri-template"] = {R"(([\w.~!$&()*+,;=:@/?#-]|%[\da-fA-F]{2}|\{[+#./;?&]?)" + variable + "(," + variable +
                           R"()*\})*)"};
}

void add_network_formats(FormatTable& table) {
  constexpr uint32_t kLongestHostname = 253;
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  const std::string ipv4 = octet + R"((\.)" + octet + "){3}";
  const std::string ipv6 = ipv6_pattern(ipv4);
  table["ipv4"] = {ipv4, R"(^\d+(\.\d+){3}$)"};
  table["ipv6"] = {ipv6, ":.*:"};
  table["ipv4interface"] = {ipv4 + R"(/(3[0-2]|[12]?\d))"};
  table["ipvanyaddress"] = {ipv4 + "|" + ipv6};
  // Hyphens in the third and fourth places mark Punycode, which a validator may decode.
  const std::string label = R"((?![^.]{2}--)[a-zA-Z\d]([a-zA-Z\d-]{0,61}[a-zA-Z\d])?)";
  table["hostname"] = {label + R"((\.)" + label + ")*", R"(^[\w.-]+$)", kLongestHostname};
  table["idn-hostname"] = {table["hostname"].pattern, {}, kLongestHostname};
  table["email"] = table["idn-email"] = {R"([\w+-]+(\.[\w+-]+)*@([a-zA-Z\d]+(-[a-zA-Z\d]+)*\.)+[a-zA-Z]{2,24})", "@"};
  add_uri_formats(table, ipv6);
}

FormatTable make_format_table() {
  FormatTable table;
  add_time_formats(table);
  add_network_formats(table);
  table["uuid"] = {R"([\da-fA-F]{8}(-[\da-fA-F]{4}){3}-[\da-fA-F]{12})", "-.*-.*-.*-"};
  for (const char version : std::string_view("1345678")) {
    table[std::string("uuid") + version] = {
        fmt::format(R"({0}{{8}}-{0}{{4}}-{1}{0}{{3}}-[89abAB]{0}{{3}}-{0}{{12}})", R"([\da-fA-F])", version)};
  }
  const std::string pointer = "(/([^~]|~[01])*)?";
  table["json-pointer"] = {pointer, "^(/|$)"};
  table["relative-json-pointer"] = {R"((0|[1-9]{1,8}0?)(#|)" + pointer + ")", R"(^\d)"};
  table["base64"] =
      table["byte"] = {fmt::format("({0}{{4}})*({0}[AQgw]==|{0}{{2}}[AEIMQUYcgkosw048]=)?", R"([A-Za-z\d+/])")};
  return table;
}

}  // namespace

std::optional<StringFormat> find_string_format(std::string_view name) {
  static FormatTable table = make_format_table();
  static std::mutex mutex;
  const auto found = table.find(name);
  if (found == table.end()) return std::nullopt;
  FormatRow& row = found->second;
  const std::scoped_lock lock(mutex);
  if (!row.strings) {
    WorkLimit work;
    const StringAutomaton strings = compile_pattern("^(" + row.pattern + ")$", Leaning::narrow, work).value();
    row.strings = std::make_shared<const StringAutomaton>(
        minimized(determinized(strings, work, StringAutomaton::kMaxStates).value(), work));
  }
  return StringFormat{row.strings, row.outline, row.max_length};
}

bool is_descriptive_format(std::string_view name) {
  constexpr std::string_view kNames[] = {"binary", "password", "path", "text", "textarea"};
  return std::ranges::find(kNames, name) != std::end(kNames);
}

}  // namespace lowbit
