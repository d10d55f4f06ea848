#include "os/cpu.h"

#include "os/windows/win32.h"

namespace lowbit::os {

/// Windows 11 gives a thread the tiles when it first uses them, if it lists them among the states that it saves.
bool request_amx() {
  constexpr DWORD64 kTileState = 0x60000;
  return (GetEnabledXStateFeatures() & kTileState) == kTileState;
}

}  // namespace lowbit::os
