#pragma once

#include <cstdlib>

namespace lowbit {

inline float knob(const char* name, float usual) { const char* v = std::getenv(name); return v ? std::strtof(v, nullptr) : usual; }

}  // namespace lowbit
