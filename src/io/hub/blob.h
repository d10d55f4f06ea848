#pragma once

#include <filesystem>

#include "base/reporter.h"
#include "io/hub/client.h"

namespace lowbit::hub {

/// Downloads the file to `partial`, resuming from what is there, and verifies its checksum. On a mismatch `partial` is
/// removed; on a broken transfer it is kept. The caller holds the blob's lock.
void download_blob(Client& client, const RemoteFile& file, const std::filesystem::path& partial, Reporter& reporter);

/// Reports progress, unless the file is too small to need it.
void report_download(Reporter& reporter, const RemoteFile& file, uint64_t done);

}  // namespace lowbit::hub
