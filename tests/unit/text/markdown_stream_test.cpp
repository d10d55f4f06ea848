#include "text/display/markdown_stream.h"

#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "text/tokenizer/unicode.h"

namespace lowbit {
namespace {

/// Styles are shown as <1>bold</>, <2>dim</>, <3>italic</> and <36>code</>.
std::string rendered(std::string_view text, size_t width = 80, bool has_styles = true) {
  MarkdownStream stream(width, has_styles);
  std::string output = stream.push(text);
  output = replace_all(replace_all(output + stream.finish(), "\x1b[0m", "</>"), "\x1b[0;", "<");
  for (const char code : {'1', '2', '3', '6'})
    output = replace_all(output, std::string{code, 'm'}, std::string{code, '>'});
  return output;
}

TEST(MarkdownStream, BreaksBetweenWordsAndIndentsItems) {
  EXPECT_EQ(rendered("one two three four", 9), "one two\nthree\nfour\n");
  EXPECT_EQ(rendered("- one two three\n10. four five", 10), "• one two\n  three\n10. four\n    five\n");
}

TEST(MarkdownStream, CountsColumnsAndNotBytes) {
  EXPECT_EQ(rendered("éé éé éé", 5), "éé éé\néé\n");
  EXPECT_EQ(rendered("世界世界世", 5), "世界\n世界\n世\n");
}

TEST(MarkdownStream, KeepsALongWordAndCodeWhole) {
  EXPECT_EQ(rendered("see https://example.org/a now", 8), "see\nhttps://example.org/a\nnow\n");
  EXPECT_EQ(rendered("```py\n# a **b** c d\n```\n| e | f |", 4),
            "<2>```py</>\n<36># a **b** c d</>\n<2>```</>\n| e | f |\n");
}

TEST(MarkdownStream, StylesSpansAndHeadings) {
  EXPECT_EQ(rendered("## A\n**b** *c*, `*d*` **`e`**"), "<1>A</>\n<1>b</> <3>c</>, <36>*d*</> <1;36>e</>\n");
}

TEST(MarkdownStream, KeepsMarksThatHaveNoPartner) {
  for (const std::string text :
       {"2 * 3 * 4", "a*b*c and 2**3**4", "f(*args, **kwargs)", "a ` b", "#1", "***", "__init__"})
    EXPECT_EQ(rendered(text), text + '\n');
}

TEST(MarkdownStream, WithoutStylesKeepsEveryMark) {
  EXPECT_EQ(rendered("# A\n- **b** `c`", 80, false), "# A\n- **b** `c`\n");
}

TEST(MarkdownStream, HoldsBackLittle) {
  MarkdownStream stream(80, true);
  EXPECT_EQ(stream.push("one tw"), "one");
  EXPECT_GT(stream.push(" *" + std::string(300, 'a')).size(), 300);
}

}  // namespace

}  // namespace lowbit
