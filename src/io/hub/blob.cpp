#include "io/hub/blob.h"

#include <array>
#include <memory>
#include <optional>

#include <openssl/evp.h>

#include "io/hub/open_file.h"

namespace lowbit::hub {
namespace {

namespace fs = std::filesystem;

/// Smaller files arrive before a progress bar could be read.
constexpr uint64_t kWorthProgress = 1 << 20;

/// SHA-256 of the content, or git's SHA-1 of "blob SIZE\0" and the content.
class Checksum {
 public:
  explicit Checksum(const RemoteFile& file) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
    const bool is_git = file.hash.size() == 40;
    if (!context_ || !EVP_DigestInit_ex(context_.get(), is_git ? EVP_sha1() : EVP_sha256(), nullptr)) {
      fail("cannot check {}: OpenSSL offers no {}", file.path, is_git ? "SHA-1" : "SHA-256");
    }
    if (is_git) add(fmt::format("blob {}", file.size) + '\0');
  }

  void add(std::string_view bytes) { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }

  std::string finish() {
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
    unsigned size = 0;
    EVP_DigestFinal_ex(context_.get(), digest.data(), &size);
    std::string hex;
    for (unsigned i = 0; i < size; ++i) hex += fmt::format("{:02x}", digest[i]);
    return hex;
  }

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

/// A partial download and its running checksum. The file is created at the first write, so that a download that never
/// started leaves nothing.
class PartialFile {
 public:
  PartialFile(const RemoteFile& remote, const fs::path& path) : remote_(remote), path_(path), checksum_(remote) {
    if (fs::exists(path)) file().read_all([&](std::string_view bytes) { account(bytes); });
  }

  uint64_t size() const { return size_; }

  void clear() {
    file_.reset();
    fs::remove(path_);
    checksum_ = Checksum(remote_);
    size_ = 0;
  }

  void append(std::string_view bytes) {
    account(bytes);
    file().append(bytes);
  }

  /// Syncs the file to disk, and returns whether its size and checksum are right.
  bool finish() {
    file().sync();
    return size_ == remote_.size && checksum_.finish() == remote_.hash;
  }

 private:
  const OpenFile& file() { return file_ ? *file_ : file_.emplace(path_); }

  void account(std::string_view bytes) {
    checksum_.add(bytes);
    size_ += bytes.size();
  }

  const RemoteFile& remote_;
  const fs::path& path_;
  std::optional<OpenFile> file_;
  Checksum checksum_;
  uint64_t size_ = 0;
};

void download_rest(Client& client, const RemoteFile& file, PartialFile& partial, Reporter& reporter) {
  client.read(file, partial.size(), file.size, [&](uint64_t offset, std::string_view bytes) {
    if (offset < partial.size()) partial.clear();
    partial.append(bytes);
    report_download(reporter, file, partial.size());
  });
}

}  // namespace

void download_blob(Client& client, const RemoteFile& file, const fs::path& partial, Reporter& reporter) {
  PartialFile bytes(file, partial);
  // The earlier bytes may be corrupt, so a resumed download that fails its checksum is retried from the start.
  for (int chances = bytes.size() > 0 ? 2 : 1; chances > 0; --chances) {
    if (bytes.size() < file.size) download_rest(client, file, bytes, reporter);
    if (bytes.finish()) return;
    bytes.clear();
  }
  fail("{} arrived damaged (its checksum is wrong): try again, and check the proxy or HF_ENDPOINT", file.path);
}

void report_download(Reporter& reporter, const RemoteFile& file, uint64_t done) {
  if (file.size >= kWorthProgress) reporter.progress(file.path, done, file.size);
}

}  // namespace lowbit::hub
