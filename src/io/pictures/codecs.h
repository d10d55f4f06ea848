#pragma once

#include <csetjmp>
#include <string_view>

#include "io/pictures/decode.h"

namespace lowbit {

/// These check the size and return it upright. They decode the pixels only if `picture` is not null.
GridSize read_png(std::string_view file, Raster* picture);
GridSize read_jpeg(std::string_view file, Raster* picture);

/// libpng and libjpeg report a fault through a handler that must not return, and an exception may not pass through C.
// NOLINTBEGIN(cert-err52-cpp,modernize-avoid-setjmp-longjmp)
class CodecFault {
 public:
  explicit CodecFault(const char* kind) : kind_(kind) {}

  /// Runs calls of the library, and throws a BadPicture if they fail. `calls` may have no object with a destructor.
  template <class Calls>
  void guard(const Calls& calls) {
    if (setjmp(landing_) != 0) throw BadPicture(fmt::format("the {} picture cannot be decoded: {}", kind_, message_));
    calls();
  }

  /// For the handler.
  [[noreturn]] void raise(std::string_view message) {
    message_[message.copy(message_, sizeof message_ - 1)] = '\0';
    std::longjmp(landing_, 1);
  }

 private:
  const char* kind_;
  std::jmp_buf landing_{};
  char message_[200]{};
};
// NOLINTEND(cert-err52-cpp,modernize-avoid-setjmp-longjmp)

}  // namespace lowbit
