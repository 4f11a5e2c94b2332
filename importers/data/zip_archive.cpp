#include "importers/data/zip_archive.h"

#include <zip.h>

#include <ctime>

#include "q8c/runtime/tensor.h"
#include "runtime/memory.h"

namespace q8c {
namespace {

/// Deflate cannot shrink data further, so an entry that claims more is damaged.
constexpr uint64_t kMaxCompressionRatio = 1032;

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
  Error error = makeError("is damaged or cut short ({})", zip_error_strerror(&failure));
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
  return ZipArchive(std::move(file), {archive, zip_discard});
}

std::vector<std::string> ZipArchive::names() const {
  std::vector<std::string> names;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
    if (const char* name = zip_get_name(archive_.get(), i, 0)) names.emplace_back(name);
  }
  return names;
}

bool ZipArchive::contains(const std::string& name) const {
  return zip_name_locate(archive_.get(), name.c_str(), 0) >= 0;
}

Result<SharedBytes> ZipArchive::read(const std::string& name) const {
  zip_stat_t status;
  if (zip_stat(archive_.get(), name.c_str(), 0, &status) != 0) {
    return makeError("has no entry '{}'", name);
  }
  if (status.size / kMaxCompressionRatio > file_.bytes.size()) {
    return makeError("entry '{}' is damaged: it claims {} bytes", name, status.size);
  }
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(
      zip_fopen_index(archive_.get(), status.index, 0), zip_fclose);
  if (!entry) return makeError("entry '{}': {}", name, zip_strerror(archive_.get()));

  const std::shared_ptr<std::byte> buffer = allocateAligned(status.size + 1);
  uint64_t done = 0;
  // Only a read past the end makes libzip compare the checksum.
  while (const zip_int64_t count =
             zip_fread(entry.get(), &*buffer + done, status.size + 1 - done)) {
    if (count < 0) {
      return makeError("entry '{}' is damaged ({})", name, zip_file_strerror(entry.get()));
    }
    done += static_cast<uint64_t>(count);
  }
  if (done != status.size) return makeError("entry '{}' is damaged (wrong length)", name);
  return SharedBytes{{reinterpret_cast<const char*>(buffer.get()), done}, buffer};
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
