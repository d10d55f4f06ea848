#include "cli/flags/picture_file.h"

#include "io/pictures/data_url.h"
#include "io/pictures/decode.h"
#include "io/text_file.h"

namespace lowbit {

std::string read_picture_argument(const std::string& file) {
  const std::string bytes = read_file(file);
  try {
    picture_size(bytes);
  } catch (const BadPicture& error) {
    fail("{}: {}", file, error.what());
  }
  return to_data_url(bytes);
}

}  // namespace lowbit
