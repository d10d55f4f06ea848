#include "os/signals.h"

#include <atomic>

#include "os/windows/win32.h"

namespace lowbit::os {
namespace {

// Windows calls a console's handlers on a new thread, the latest first, until one returns TRUE. If none does, it ends
// the process.
void (*termination_clean_up)() = nullptr;
std::atomic<bool>* interrupt_flag = nullptr;
std::atomic<int> stop_request_count = 0;

void add_handler(PHANDLER_ROUTINE handler) {
  if (SetConsoleCtrlHandler(handler, TRUE) == 0) throw std::system_error(last_error(), "cannot catch Ctrl-C");
}

}  // namespace

void clean_up_on_termination(void (*clean_up)()) {
  termination_clean_up = clean_up;
  add_handler([](DWORD /*event*/) -> BOOL {
    termination_clean_up();
    return FALSE;
  });
}

void catch_interrupts(std::atomic<bool>& flag) {
  interrupt_flag = &flag;
  add_handler([](DWORD event) -> BOOL {
    if (event == CTRL_C_EVENT) *interrupt_flag = true;
    return event == CTRL_C_EVENT;
  });
}

void wait_for_interrupt_handler() {
  for (int waited = 0; waited < 1000 && interrupt_flag != nullptr && !*interrupt_flag; ++waited) Sleep(1);
}

void catch_stop_requests() {
  add_handler([](DWORD event) -> BOOL {
    ++stop_request_count;
    stop_request_count.notify_all();
    // After any other event, such as closing the window, the process ends as soon as this returns.
    if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) Sleep(INFINITE);
    return TRUE;
  });
}

int stop_requests() {
  return stop_request_count;
}

void wait_for_stop_request() {
  stop_request_count.wait(0);
}

}  // namespace lowbit::os
