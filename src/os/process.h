#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace lowbit::os {

/// Prepares the standard streams, so that they carry bytes unchanged and so that a failed write is an error and not a
/// signal. Returns the arguments after the program's name, as UTF-8.
std::vector<std::string> start_program(int argc, char** argv);

int process_id();

/// A path at which the running program can be read.
std::filesystem::path program_path();

/// Raises the limit on open files and sockets towards `wanted`, and returns how many of those it then allows.
size_t allow_open_files(size_t wanted);

/// Whether a server needs SO_REUSEADDR to take its port again after a restart. On Windows it does not, and the option
/// would let it take a port that is in use.
bool needs_address_reuse();

/// Runs `work` on a detached thread. Unlike std::thread's, its stack has the same size on every system. A failure
/// throws std::system_error.
void start_thread(size_t stack_bytes, std::function<void()> work);

}  // namespace lowbit::os
