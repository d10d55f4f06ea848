#include "io/hub/blob.h"

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#include <fcntl.h>
#include <openssl/evp.h>
#include <sys/file.h>
#include <unistd.h>

namespace lowbit::hub {
namespace {

namespace fs = std::filesystem;

/// Smaller files arrive before a progress bar could be read.
constexpr uint64_t kWorthProgress = 1 << 20;

[[noreturn]] void throw_errno(const fs::path& path) {
  throw fs::filesystem_error("", path, std::error_code(errno, std::generic_category()));
}

/// A file opened for appending, never through a symbolic link.
class OpenFile {
 public:
  explicit OpenFile(const fs::path& path) {
    fs::create_directories(path.parent_path());
    descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (descriptor_ < 0) throw_errno(path);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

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

/// The first bytes of a file, on disk, with their checksum so far.
class PartialFile {
 public:
  PartialFile(const RemoteFile& remote, const fs::path& path)
      : remote_(remote), path_(path), file_(path), checksum_(remote) {
    std::string buffer(size_t{1} << 18, '\0');
    while (const ssize_t count = read(file_.descriptor(), buffer.data(), buffer.size())) {
      if (count < 0) throw_errno(path_);
      account({buffer.data(), static_cast<size_t>(count)});
    }
  }

  uint64_t size() const { return size_; }

  void clear() {
    if (ftruncate(file_.descriptor(), 0) != 0) throw_errno(path_);
    checksum_ = Checksum(remote_);
    size_ = 0;
  }

  void append(std::string_view bytes) {
    account(bytes);
    while (!bytes.empty()) {
      const ssize_t count = write(file_.descriptor(), bytes.data(), bytes.size());
      if (count < 0) throw_errno(path_);
      bytes.remove_prefix(static_cast<size_t>(count));
    }
  }

  /// Whether the file is right, and on the disk for good.
  bool finish() {
    if (fsync(file_.descriptor()) != 0) throw_errno(path_);
    return size_ == remote_.size && checksum_.finish() == remote_.hash;
  }

 private:
  void account(std::string_view bytes) {
    checksum_.add(bytes);
    size_ += bytes.size();
  }

  const RemoteFile& remote_;
  fs::path path_;
  OpenFile file_;
  Checksum checksum_;
  uint64_t size_ = 0;
};

bool is_whole(const fs::path& blob, const RemoteFile& file) {
  return fs::is_regular_file(blob) && fs::file_size(blob) == file.size;
}

void require_space(const fs::path& folder, const RemoteFile& file, uint64_t needed) {
  const fs::space_info space = fs::space(folder);
  // Some network file systems report no capacity at all.
  if (space.capacity == 0 || needed <= space.available) return;
  fail("no space on the disk for {}: it needs {} MB more, and {} has {} MB; free some, or set HF_HOME to another disk",
       file.path, needed / 1'000'000 + 1, folder.string(), space.available / 1'000'000);
}

void report(Reporter& reporter, const RemoteFile& file, uint64_t done) {
  if (file.size >= kWorthProgress) reporter.progress(file.path, done, file.size);
}

void download_rest(Client& client, const RemoteFile& file, PartialFile& partial, Reporter& reporter) {
  client.read(file, partial.size(), [&](uint64_t offset, std::string_view bytes) {
    if (offset < partial.size()) partial.clear();
    partial.append(bytes);
    report(reporter, file, partial.size());
    return true;
  });
}

}  // namespace

void download_blob(Client& client, const RemoteFile& file, const fs::path& blob, const fs::path& lock,
                   Reporter& reporter) {
  if (is_whole(blob, file)) return;
  const OpenFile lock_file(lock);
  if (flock(lock_file.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    report(reporter, file, 0);
    reporter.notice(fmt::format("waiting for another download of {}", file.path));
    if (flock(lock_file.descriptor(), LOCK_EX) != 0) throw_errno(lock);
    if (is_whole(blob, file)) report(reporter, file, file.size);
  }
  if (is_whole(blob, file)) return;

  const fs::path incomplete = blob.string() + ".incomplete";
  PartialFile partial(file, incomplete);
  // What an earlier try left may be damaged, so a resumed download gets a second chance from the start.
  for (int chances = partial.size() > 0 ? 2 : 1; chances > 0; --chances) {
    if (partial.size() < file.size) {
      require_space(blob.parent_path(), file, file.size - partial.size());
      download_rest(client, file, partial, reporter);
    }
    if (partial.finish()) {
      fs::rename(incomplete, blob);
      return;
    }
    partial.clear();
  }
  fs::remove(incomplete);
  fail("{} arrived damaged (its checksum is wrong): try again, and check the proxy or HF_ENDPOINT", file.path);
}

}  // namespace lowbit::hub
