#pragma once

#include <cstddef>
#include <string_view>
#include <system_error>

namespace lowbit::os {

enum class Stream { input, output, errors };

bool is_terminal(Stream stream);
/// The columns of the terminal on standard output, or 0 if they are not known.
size_t terminal_width();

/// Writes all the bytes, unbuffered. A terminal must be given whole UTF-8 characters. A pipe that nobody reads any
/// more gives std::errc::broken_pipe.
std::error_code write(Stream stream, std::string_view bytes);
/// Whether a short write would return at once, and not wait for a pipe's reader.
bool has_room(Stream stream);

enum class InputKind { pipe, file, empty_file, other };

/// What standard input is. A terminal is `other`.
InputKind input_kind();

inline constexpr int kInputEnded = -1;
inline constexpr int kInputInterrupted = -2;

/// The next byte of standard input, or one of the two values above. A terminal's text comes as UTF-8.
int read_input_byte();

/// Makes Ctrl-C an ordinary key, for a line editor, until the terminal's mode is next set.
void read_ctrl_c_as_a_key();

}  // namespace lowbit::os
