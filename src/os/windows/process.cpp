#include "os/process.h"

#include <bit>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <fcntl.h>
#include <io.h>
#include <process.h>

#include "os/windows/win32.h"

namespace lowbit::os {

std::vector<std::string> start_program(int /*argc*/, char** /*argv*/) {
  _setmode(_fileno(stdin), _O_BINARY);
  for (const DWORD stream : {STD_OUTPUT_HANDLE, STD_ERROR_HANDLE}) {
    DWORD mode = 0;
    if (GetConsoleMode(GetStdHandle(stream), &mode) == 0) continue;
    SetConsoleMode(GetStdHandle(stream), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  }
  // main's own arguments are in the system's code page, which lacks most characters.
  int count = 0;
  const std::unique_ptr<wchar_t*[], decltype(&LocalFree)> words(CommandLineToArgvW(GetCommandLineW(), &count),
                                                                LocalFree);
  std::vector<std::string> arguments;
  for (int i = 1; i < count; ++i) arguments.push_back(to_utf8(words[i]));
  return arguments;
}

int process_id() {
  return static_cast<int>(GetCurrentProcessId());
}

std::filesystem::path program_path() {
  constexpr DWORD kLongestPath = 32768;
  std::wstring path(kLongestPath, L'\0');
  path.resize(GetModuleFileNameW(nullptr, path.data(), kLongestPath));
  return path;
}

size_t allow_open_files(size_t wanted) {
  return wanted;
}

bool needs_address_reuse() {
  return false;
}

void start_thread(size_t stack_bytes, std::function<void()> work) {
  using Work = std::function<void()>;
  const auto run = [](void* given) -> unsigned {
    (*std::unique_ptr<Work>(static_cast<Work*>(given)))();
    return 0;
  };
  auto* const owned = new Work(std::move(work));
  const uintptr_t thread = _beginthreadex(nullptr, static_cast<unsigned>(stack_bytes), run, owned,
                                          STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
  if (thread != 0) {
    CloseHandle(std::bit_cast<HANDLE>(thread));
    return;
  }
  delete owned;
  throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again), "cannot start a thread");
}

}  // namespace lowbit::os
