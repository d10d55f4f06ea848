#pragma once

#include <atomic>

// For a program, and never for the library. A failure throws std::system_error.
namespace lowbit::os {

/// Has Ctrl-C, a request to terminate or a hang-up call `clean_up`, on a thread of its own, and then end the process.
/// A signal that the process was started to ignore, as under nohup, stays ignored.
void clean_up_on_termination(void (*clean_up)());

/// From now on Ctrl-C only sets the flag, and interrupts a wait for input.
void catch_interrupts(std::atomic<bool>& flag);

/// From now on Ctrl-C and requests to terminate are only counted.
void catch_stop_requests();
int stop_requests();
/// Returns at the first one.
void wait_for_stop_request();

}  // namespace lowbit::os
