#pragma once

#include <filesystem>

#include "base/reporter.h"
#include "io/hub/client.h"

namespace lowbit::hub {

/// Makes `blob` hold the file, going on from what an earlier try left in BLOB.incomplete. The blob appears only once
/// its checksum is right. `lock` keeps out other writers, `huggingface_hub` among them.
void download_blob(Client& client, const RemoteFile& file, const std::filesystem::path& blob,
                   const std::filesystem::path& lock, Reporter& reporter);

}  // namespace lowbit::hub
