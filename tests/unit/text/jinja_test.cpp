// What has no counterpart in Python's jinja2, against which tests/cli/test_templates.py checks the language.
#include <string>
#include <utility>

#include <gmock/gmock.h>

#include "support/errors.h"
#include "text/jinja/strings.h"
#include "text/jinja/template.h"

namespace lowbit::jinja {
namespace {

using testing::HasSubstr;

/// With `typed` as the user's string.
Text render(const std::string& source, std::string_view typed = "") {
  Dict variables;
  variables.set(Text("typed"), Text(typed, Author::user));
  return Template(source).render(variables);
}

std::string failure(const std::string& source) {
  return error_of([&] { render(source); });
}

/// The output, with a caret for each byte of the user's.
std::string masked(const std::string& source, std::string_view typed) {
  const Text text = render(source, typed);
  std::string mask(text.view());
  for (size_t i = 0; i < mask.size(); ++i) {
    if (text.author(i) == Author::user) mask[i] = '^';
  }
  return mask;
}

std::string repeated(std::string_view piece, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += piece;
  return text;
}

TEST(Jinja, TheUsersBytesStayMarked) {
  EXPECT_EQ(masked("a{{ 'b' + typed ~ 'c' }}", "xy"), "ab^^c");
  EXPECT_EQ(masked("{{ ('a' + typed) | trim }}|{{ ('ab' + typed)[1:3] }}", "xy "), "a^^|b^");
  EXPECT_EQ(masked("{{ typed.split(',') | join('+') }}|{{ typed.replace(',', '--') }}", "x,y"), "^+^|^--^");
  EXPECT_EQ(masked("{{ {typed: [typed]} | tojson }}", "x\n"), R"({"^^^": ["^^^"]})");
  EXPECT_EQ(masked("{{ [typed] }}{{ (typed ~ 'a') | upper }}{{ (typed ~ 'a')[::-1] }}", "é"), "['^^']^^Aa^^");
  EXPECT_EQ(masked("{{ '<{}>'.format(typed) }}{{ '<%s>' % typed }}{{ typed | e }}", "<"), "<^><^>^^^^");
  EXPECT_EQ(masked("{% macro f(s) %}a{{ s }}{% endmacro %}{% set b %}{{ f(typed) }}{% endset %}{{ b }}", "x"), "a^");
}

TEST(Jinja, GenerationBlocksPrintTheirBodyInAScope) {
  EXPECT_EQ(render("{% generation %}{% set a = 1 %}{{ a }}{% endgeneration %}{{ a }}").view(), "1");
}

TEST(Jinja, AnUnknownEscapeKeepsItsBackslash) {
  EXPECT_EQ(render(R"({{ '\q' }})").view(), R"(\q)");
}

TEST(Jinja, NamesWhatItLacks) {
  const std::pair<std::string, std::string> cases[] = {
      {"{% include 'secret' %}", "'include'"},
      {"{% import 'secret' as s %}", "'import'"},
      {"{% call f() %}{% endcall %}", "'call'"},
      {"{% for a in [] recursive %}{% endfor %}", "'recursive'"},
      {"{% macro f() %}{{ varargs }}{% endmacro %}", "'varargs'"},
      {"{{ range(*[1]) }}", "'*'"},
      {"{{ 'a' | wordwrap }}", "'wordwrap'"},
      {"{{ 'a' is escaped }}", "'escaped'"},
      {"{{ 'a'.zfill(3) }}", "'zfill'"},
      {"{{ lipsum() }}", "'lipsum'"},
      {"{{ '1' | int(base=2) }}", "'base'"},
      {"{{ '%5s' % 1 }}", "'%5'"},
      {"{{ '{:>5}'.format(1) }}", "'{:>5}'"},
      {"{{ 2 ** 64 }}", "64 bits"},
  };
  for (const auto& [source, name] : cases) {
    EXPECT_THAT(failure(source), testing::AllOf(HasSubstr(name), HasSubstr("not supported"))) << source;
  }
}

TEST(Jinja, ErrorsAreOneSafeLine) {
  EXPECT_EQ(failure("{{ raise_exception('No\\n\\x1b[0m') }}"), "the chat template refuses these messages: No  [0m");
  EXPECT_LT(failure("{{ raise_exception('a' * 9999) }}").size(), 500U);
  EXPECT_THAT(failure("\n\n{{ a.b }}"), HasSubstr("line 3: 'a' is undefined"));
}

TEST(Jinja, BoundsTimeMemoryAndDepth) {
  const auto forever = [](const std::string& start, const std::string& step) {
    return "{% set n = namespace(v=" + start + ") %}{% set r = range(99999) %}{% for a in r %}{% for b in r %}" +
           "{% set n.v = " + step + " %}{% endfor %}{% endfor %}";
  };
  const std::pair<std::string, std::string> cases[] = {
      {forever("0", "1"), "steps"},
      {forever("'a'", "n.v ~ n.v"), "memory"},
      {forever("[1]", "n.v + n.v"), "memory"},
      {forever("0", "namespace(v=n.v)"), "steps"},
      {forever("0", "[n.v]"), "levels deep"},
      {forever("[]", "[n.v].index"), "levels deep"},
      {"{% set n = namespace(v=0) %}{% for a in range(99) %}{% set n.v = [n.v, n.v] %}{% endfor %}{{ n.v == n.v }}",
       "steps"},
      {"{{ ('a' * 9999) * 999999999999 }}", "memory"},
      {"{{ range(999999999) }}", "100000 items"},
      {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "levels deep"},
      {"{% macro f(a=f()) %}{% endmacro %}{{ f() }}", "levels deep"},
      {"{{ " + repeated("(", 9999) + "1" + repeated(")", 9999) + " }}", "levels deep"},
      {"{{ " + repeated("not ", 9999) + "1 }}", "levels deep"},
      {"{{ 1" + repeated("+1", 9999) + " }}", "levels deep"},
      {repeated("{% if 1 %}", 9999), "levels deep"},
      {"{{ [" + repeated("1,", 200'000) + "] }}", "words and symbols"},
      {repeated("a", 2'000'000), "larger than"},
  };
  for (const auto& [source, cause] : cases) EXPECT_THAT(failure(source), HasSubstr(cause)) << source.substr(0, 200);
}

TEST(Jinja, ValuesMayOutliveTheirBlock) {
  const std::string keep =
      "{% set n = namespace() %}{% set n.n = n %}{% for a in [1, 2] %}{% macro f() %}{% endmacro %}"
      "{% set n.f = f %}{% set n.loop = loop %}{% endfor %}";
  EXPECT_EQ(render(keep + "{{ n.n.loop.length }}").view(), "2");
  EXPECT_THAT(failure(keep + "{{ n.f() }}"), HasSubstr("after its block has ended"));
}

// Copying the string at each pass would take fifty times the allowance of steps.
TEST(Jinja, AppendingToAStringTakesLinearWork) {
  const std::string source =
      "{% set n = namespace(s='') %}{% for i in range(50000) %}{% set n.s = n.s + typed + '.' %}{% endfor %}{{ n.s }}";
  EXPECT_EQ(render(source, "fifteen letters").size(), 800'000U);
}

TEST(Jinja, ALongNeedleIsFoundAfterPartialMatches) {
  const std::string needle = repeated("aab", 7) + "aaa";
  std::string text;
  for (size_t size = 1; size <= needle.size(); ++size) text += needle.substr(0, size) + "b";
  for (size_t from = 0; from <= text.size(); ++from) {
    EXPECT_EQ(find_bytes(text, needle, from), text.find(needle, from)) << from;
  }
}

TEST(Jinja, EveryPrefixOfATemplateRendersOrFails) {
  const std::string source =
      "{#- c -#}{% raw %}r{% endraw %}{% macro f(a, b=1.5e1) -%}{{ a[:1] ~ '\\u00e9\\1' }}{% endmacro %}"
      "{% for k, v in {'é': [1]}.items() if v is not none %}{{ f(k) | trim }}{% else %}x{% endfor %}";
  EXPECT_EQ(render(source).view(), "réé\1");
  for (size_t size = 0; size < source.size(); ++size) {
    EXPECT_THAT(failure(source.substr(0, size)), testing::AnyOf("no error", HasSubstr("cannot read"))) << size;
  }
}

}  // namespace
}  // namespace lowbit::jinja
