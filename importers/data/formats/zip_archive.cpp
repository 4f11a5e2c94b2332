#include "importers/data/formats/zip_archive.h"

#include <zip.h>

#include <algorithm>
#include <ctime>

#include "q8c/runtime/tensor.h"
#include "support/memory.h"
#include "support/system.h"

namespace q8c {
namespace {

/// An archive may unpack to this many bytes, and this many more for each of its own.
constexpr uint64_t kFreeBytes = uint64_t{1} << 30;
constexpr uint64_t kMaxExpansion = 100;

constexpr uint64_t kPieceBytes = uint64_t{1} << 20;

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

Source sourceOf(std::string_view bytes) {
  return {zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free};
}

/// The archive takes a reference of its own to the source.
Result<zip_t*> openSource(const Source& source, int flags) {
  zip_error_t failure;
  zip_error_init(&failure);
  zip_t* archive = zip_open_from_source(source.get(), flags, &failure);
  if (archive) {
    zip_source_keep(source.get());
    return archive;
  }
  Error error = makeError("is damaged or cut short ({}); copy or save it again",
                          zip_error_strerror(&failure));
  zip_error_fini(&failure);
  return error;
}

/// Zip files hold local time, so this is the same date in every time zone.
time_t fixedDate() {
  std::tm date{};
  date.tm_year = 100;
  date.tm_mday = 1;
  return std::mktime(&date);
}

bool addStored(zip_t* archive, const ZipEntry& entry) {
  Source source = sourceOf(entry.contents);
  const zip_int64_t index = zip_file_add(archive, entry.name.c_str(), source.get(), 0);
  if (index < 0) return false;
  std::ignore = source.release();
  return zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_mtime(archive, index, fixedDate(), 0) == 0;
}

}  // namespace

Result<ZipArchive> ZipArchive::open(SharedBytes file) {
  if (!hasSignature(file.bytes)) return makeError("is not a zip archive");
  zip_t* archive = Q8C_TRY(openSource(sourceOf(file.bytes), ZIP_RDONLY));
  ZipArchive opened(std::move(file), {archive, zip_discard});
  Q8C_TRY(opened.list());
  return opened;
}

Status ZipArchive::list() {
  uint64_t room = kFreeBytes + kMaxExpansion * file_.bytes.size();
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive_.get(), 0); ++index) {
    zip_stat_t status;
    if (zip_stat_index(archive_.get(), index, 0, &status) != 0)
      return makeError("is damaged ({}); copy or save it again", zip_strerror(archive_.get()));
    std::string name = status.name;
    std::replace(name.begin(), name.end(), '\\', '/');
    if (name.starts_with("__MACOSX/")) continue;
    if (status.size > room) {
      return makeError(
          "entry '{}' claims {} bytes, but an archive may unpack only to 1 GiB and {} times its "
          "size; unless it is damaged, save it uncompressed",
          name, status.size, kMaxExpansion);
    }
    room -= status.size;
    if (!entries_.emplace(name, Entry{status.index, status.size}).second)
      return makeError("has two entries '{}'; copy or save it again", name);
    names_.push_back(std::move(name));
  }
  return {};
}

Status ZipArchive::unpack(const std::string& name, const Entry& entry, char* to) const {
  const auto damaged = [&](std::string_view why) {
    return makeError("entry '{}' is damaged ({}); copy or save it again", name, why);
  };
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> stream(
      zip_fopen_index(archive_.get(), entry.index, 0), zip_fclose);
  if (!stream && zip_error_code_zip(zip_get_error(archive_.get())) == ZIP_ER_COMPNOTSUPP)
    return makeError("entry '{}' has an unknown compression; zip it again with deflate", name);
  if (!stream) return damaged(zip_strerror(archive_.get()));
  std::string scratch(to ? 1 : std::min(entry.bytes + 1, kPieceBytes), '\0');
  // Only a read past the end makes libzip compare the checksum.
  for (uint64_t done = 0;;) {
    const bool keeps = to && done < entry.bytes;
    const zip_int64_t count = keeps ? zip_fread(stream.get(), to + done, entry.bytes - done)
                                    : zip_fread(stream.get(), scratch.data(), scratch.size());
    if (count < 0) return damaged(zip_file_strerror(stream.get()));
    done += static_cast<uint64_t>(count);
    if (done > entry.bytes || (count == 0 && done < entry.bytes)) return damaged("wrong length");
    if (count == 0) break;
  }
  entry.isChecked = true;
  // What was read would otherwise be in memory twice.
  if (file_.isMapped && entry.bytes >= kPieceBytes)
    system::releaseMapped(file_.bytes.data(), file_.bytes.size());
  return {};
}

Result<SharedBytes> ZipArchive::read(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return makeError("has no entry '{}'; copy or save it again", name);
  const std::shared_ptr<std::byte> buffer = allocateAligned(found->second.bytes);
  auto* start = reinterpret_cast<char*>(buffer.get());
  Q8C_TRY(unpack(name, found->second, start));
  return SharedBytes{{start, found->second.bytes}, buffer};
}

Status ZipArchive::checkTheRest() const {
  for (const auto& [name, entry] : entries_) {
    if (!entry.isChecked) Q8C_TRY(unpack(name, entry, nullptr));
  }
  return {};
}

Result<std::string> encodeZip(const std::vector<ZipEntry>& entries) {
  const Source sink = sourceOf({});
  zip_t* archive = Q8C_TRY(openSource(sink, ZIP_TRUNCATE));
  const auto add = [&](const ZipEntry& entry) { return addStored(archive, entry); };
  if (!std::all_of(entries.begin(), entries.end(), add) || zip_close(archive) != 0) {
    Error error = makeError("cannot build the archive: {}", zip_strerror(archive));
    zip_discard(archive);
    return error;
  }
  // libzip leaves nothing for an archive without entries, which is just its end record.
  if (entries.empty()) return "PK\5\6" + std::string(18, '\0');
  zip_stat_t status;
  if (zip_source_stat(sink.get(), &status) == 0 && zip_source_open(sink.get()) == 0) {
    std::string bytes(status.size, '\0');
    if (zip_source_read(sink.get(), bytes.data(), bytes.size()) == std::ssize(bytes)) return bytes;
  }
  return makeError("cannot build the archive");
}

}  // namespace q8c
