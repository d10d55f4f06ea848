#include "os/file_stamp.h"

#include <algorithm>
#include <thread>

namespace lowbit::os {

void FileStamp::wait_for_next_tick() const {
  using namespace std::chrono_literals;
  // FAT counts in steps of 2 s. Others follow the kernel's timer, whose period is at most 10 ms.
  const std::chrono::nanoseconds tick = changed % 1s == 0s ? 2s : 20ms;
  const std::chrono::nanoseconds age = std::chrono::system_clock::now().time_since_epoch() - changed;
  std::this_thread::sleep_for(std::min(tick, tick - age));
}

std::string FileStamp::to_string() const {
  using std::to_string;
  return to_string(inode) + ' ' + to_string(size) + ' ' + to_string(modified.count()) + ' ' +
         to_string(changed.count());
}

}  // namespace lowbit::os
