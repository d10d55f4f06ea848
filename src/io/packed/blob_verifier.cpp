#include "io/packed/blob_verifier.h"

#include <algorithm>
#include <utility>

#include "base/checksum.h"
#include "base/error.h"
#include "io/key_list.h"
#include "io/packed/manifest.h"
#include "io/printable.h"

namespace lowbit {
namespace {

/// Without this list, each start would read the whole file.
constexpr KeyList kVerifiedFiles("verified.txt");

}  // namespace
namespace {

/// Pages are released after each piece, so that memory does not grow with the file.
constexpr size_t kVerifiedPiece = size_t{8} << 20;
/// A smaller file is verified in a millisecond or two, which is faster than recording it in the verified list.
constexpr size_t kSmallestListed = size_t{8} << 20;

[[noreturn]] void fail_mismatch(const MappedFile& file, const BlobVerifier::Region& blob) {
  file.expect_unchanged();
  fail_damaged(file.name(), fmt::format("tensor {} does not match its checksum", printable(blob.name)));
}

}  // namespace

BlobVerifier::BlobVerifier(std::shared_ptr<const MappedFile> file, std::vector<Region> blobs)
    : file_(std::move(file)), blobs_(std::move(blobs)) {}

void BlobVerifier::verify_blob(size_t index) const {
  const Region& blob = blobs_[index];
  if (Checksum().add(blob.bytes).value() != blob.checksum) fail_mismatch(*file_, blob);
}

void BlobVerifier::verify(Reporter& reporter) const {
  const std::scoped_lock lock(mutex_);
  const os::FileStamp stamp = file_->stamp();
  const bool is_listed = file_->bytes().size() >= kSmallestListed;
  if (is_listed) stamp.wait_for_next_tick();
  const Region* mismatch = find_mismatch(reporter);
  if (is_listed) kVerifiedFiles.set(key(stamp), mismatch == nullptr);
  if (mismatch != nullptr) fail_mismatch(*file_, *mismatch);
  verified_stamp_ = stamp;
}

void BlobVerifier::verify_if_changed(Reporter& reporter) const {
  {
    const std::scoped_lock lock(mutex_);
    const os::FileStamp stamp = file_->stamp();
    if (verified_stamp_ != stamp && kVerifiedFiles.contains(key(stamp))) verified_stamp_ = stamp;
    if (verified_stamp_ == stamp) return;
  }
  verify(reporter);
}

void BlobVerifier::guard(const std::function<void()>& read) const {
  for (os::FileStamp before = stamp_in_use();;) {
    read();
    const os::FileStamp after = stamp_in_use();
    if (after == before) return;
    before = after;
  }
}

os::FileStamp BlobVerifier::stamp_in_use() const {
  const std::scoped_lock lock(mutex_);
  if (file_->has_lost_pages()) file_->fail_changed();
  const os::FileStamp stamp = file_->stamp();
  if (verified_stamp_ == stamp) return stamp;
  stamp.wait_for_next_tick();
  Reporter silent;
  if (find_mismatch(silent) != nullptr) file_->fail_changed();
  verified_stamp_ = stamp;
  return stamp;
}

const BlobVerifier::Region* BlobVerifier::find_mismatch(Reporter& reporter) const {
  uint64_t total = 0;
  for (const Region& blob : blobs_) total += blob.bytes.size();
  file_->prefer_huge_pages();
  uint64_t done = 0;
  for (const Region& blob : blobs_) {
    Checksum checksum;
    for (auto rest = blob.bytes; !rest.empty();) {
      const auto piece = rest.first(std::min(rest.size(), kVerifiedPiece));
      checksum.add(piece);
      file_->release(piece);
      rest = rest.subspan(piece.size());
      reporter.progress("verifying", done += piece.size(), total);
    }
    if (checksum.value() != blob.checksum) return &blob;
  }
  return nullptr;
}

uint64_t BlobVerifier::key(const os::FileStamp& stamp) const {
  std::string text = fmt::format("{} {}", stamp.to_string(), file_->offset());
  for (const Region& blob : blobs_) text += fmt::format(" {}", blob.checksum);
  return Checksum().add(std::as_bytes(std::span(text))).value();
}

}  // namespace lowbit
