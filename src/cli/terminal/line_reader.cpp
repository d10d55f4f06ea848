#include "cli/terminal/line_reader.h"

#include <clocale>
#include <csignal>
#include <cstdio>
#include <new>
#include <sstream>
#include <string_view>

#include "cli/flags/prompt_flags.h"
#include "io/text_file.h"
#include "os/terminal.h"
#ifdef LOWBIT_LINE_EDITOR
#include <tuple>

#include <histedit.h>
#endif

namespace lowbit {
namespace {

/// Reads no further than the end of the line, since the other end of a pipe may wait for the reply.
class PlainReader : public LineReader {
 public:
  std::optional<std::string> read(const char* prompt) override {
    if (os::is_terminal(os::Stream::input)) std::ignore = os::write(os::Stream::errors, prompt);
    int byte = os::read_input_byte();
    if (follows_return_ && byte == '\n') byte = os::read_input_byte();
    std::string line;
    for (; byte >= 0 && byte != '\n' && byte != '\r'; byte = os::read_input_byte()) line += static_cast<char>(byte);
    follows_return_ = byte == '\r';
    if (byte == os::kInputInterrupted || (byte == os::kInputEnded && line.empty())) return std::nullopt;
    return decode_text(line, "the message");
  }

 private:
  bool follows_return_ = false;
};

/// For standard input that is a file, in any encoding that other commands take.
class FileReader : public LineReader {
 public:
  std::optional<std::string> read(const char* /*prompt*/) override {
    std::string line;
    return std::getline(lines_, line) ? std::optional(line) : std::nullopt;
  }

 private:
  std::istringstream lines_{read_text_argument("-")};
};

#ifdef LOWBIT_LINE_EDITOR

// Between these two, a terminal brackets what is pasted, so that a line break in it is not taken for Enter.
constexpr const char* kBracketPastes = "\x1b[?2004h";
constexpr const char* kStopBracketing = "\x1b[?2004l";
constexpr const char* kPasteStart = "\x1b[200~";
constexpr std::wstring_view kPasteEnd = L"\x1b[201~";

/// Terminals send a line break as CR, LF or both, and the editor's terminal mode swaps the two.
std::wstring with_line_feeds(std::wstring_view pasted) {
  std::wstring text;
  for (size_t i = 0; i < pasted.size(); ++i) {
    text += pasted[i] == L'\r' ? L'\n' : pasted[i];
    if (pasted.substr(i).starts_with(L"\n\r") || pasted.substr(i).starts_with(L"\r\n")) ++i;
  }
  return text;
}

unsigned char insert_paste(EditLine* editor, wint_t /*key*/) {
  std::wstring pasted;
  for (wchar_t character = 0; !pasted.ends_with(kPasteEnd); pasted += character) {
    if (el_wgetc(editor, &character) != 1) return CC_ERROR;
  }
  pasted.resize(pasted.size() - kPasteEnd.size());
  el_winsertstr(editor, with_line_feeds(pasted).c_str());
  return CC_REFRESH;
}

unsigned char interrupt(EditLine* /*editor*/, wint_t /*key*/) {
  std::raise(SIGINT);
  return CC_EOF;
}

class Editor : public LineReader {
 public:
  Editor() {
    // libedit decodes keys by the locale, and drops all but ASCII in the default one. The second name is macOS's.
    if (std::setlocale(LC_CTYPE, "C.UTF-8") == nullptr) std::setlocale(LC_CTYPE, "UTF-8");
    editor_.reset(el_init("lowbit", stdin, stdout, stderr));
    if (!editor_ || !history_) throw std::bad_alloc();
    history(history_.get(), &event_, H_SETSIZE, 1000);
    history(history_.get(), &event_, H_SETUNIQUE, 1);
    el_set(editor_.get(), EL_HIST, history, history_.get());
    el_set(editor_.get(), EL_EDITOR, "emacs");
    el_set(editor_.get(), EL_CLIENTDATA, this);
    el_set(editor_.get(), EL_PROMPT, current_prompt);
    el_wset(editor_.get(), EL_ADDFN, L"paste", L"Insert pasted text", insert_paste);
    el_wset(editor_.get(), EL_ADDFN, L"interrupt", L"Abandon the line", interrupt);
    bind(kPasteStart, "paste");
    bind("^C", "interrupt");
    bind("^R", "em-inc-search-prev");
    bind("^W", "ed-delete-prev-word");
    bind("\x1b[3~", "ed-delete-next-char");
    bind("\x1b[1;5C", "em-next-word");
    bind("\x1b[1;5D", "ed-prev-word");
  }

  std::optional<std::string> read(const char* prompt) override {
    prompt_ = prompt;
    el_resize(editor_.get());
    // Raw mode comes before the prompt, or keys sent on seeing it would be edited by the kernel.
    el_set(editor_.get(), EL_PREP_TERM, 1);
    // A SIGINT just before the wait for a key would not end that wait. libedit's raw mode undoes its own `setty intr=`.
    os::read_ctrl_c_as_a_key();
    std::fputs(kBracketPastes, stdout);
    int length = 0;
    const char* typed = el_gets(editor_.get(), &length);
    std::fputs(kStopBracketing, stdout);
    std::fflush(stdout);
    if (typed == nullptr) return std::nullopt;
    std::string line = typed;
    if (line.ends_with('\n')) line.pop_back();
    if (!line.empty()) history(history_.get(), &event_, H_ENTER, line.c_str());
    return line;
  }

 private:
  static const char* current_prompt(EditLine* editor) {
    void* self = nullptr;
    el_get(editor, EL_CLIENTDATA, &self);
    return static_cast<Editor*>(self)->prompt_;
  }

  void bind(const char* keys, const char* function) { el_set(editor_.get(), EL_BIND, keys, function, nullptr); }

  std::unique_ptr<History, void (*)(History*)> history_{history_init(), history_end};
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor_{nullptr, el_end};
  HistEvent event_{};
  const char* prompt_ = "";
};

#endif

}  // namespace

std::unique_ptr<LineReader> make_line_reader() {
#ifdef LOWBIT_LINE_EDITOR
  if (os::is_terminal(os::Stream::input) && os::is_terminal(os::Stream::output)) return std::make_unique<Editor>();
#endif
  if (os::input_kind() == os::InputKind::file) return std::make_unique<FileReader>();
  return std::make_unique<PlainReader>();
}

}  // namespace lowbit
