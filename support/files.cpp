#include "support/files.h"

#include <atomic>
#include <cctype>
#include <deque>
#include <filesystem>
#include <system_error>

#include "support/limits.h"
#include "support/memory.h"
#include "support/system.h"
#include "support/write_files.h"

namespace q8c {

namespace {

Error systemError(const std::string& path, std::string_view action,
                  const std::string& cause = system::lastError()) {
  return makeError("{}: cannot {} it: {}", path, action, cause);
}

Result<size_t> sizeOf(const system::File& file, const std::string& path) {
  if (!file.isOpen()) return systemError(path, "read");
  if (const std::optional<size_t> size = file.size()) return *size;
  return makeError("{}: is not a regular file", path);
}

/// A file under a temporary name, which is removed unless it is published.
class StagedFile {
 public:
  explicit StagedFile(std::string path) : path_(std::move(path)) {}
  ~StagedFile() {
    std::error_code ignored;
    if (!temporary_.empty()) std::filesystem::remove(temporary_, ignored);
  }
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  Status write(std::span<const std::string_view> pieces) {
    const std::filesystem::path given = Q8C_TRY(system::pathOf(path_));
    std::error_code failure;
    const std::filesystem::file_status old = std::filesystem::status(given, failure);
    if (exists(old) && !is_regular_file(old)) {
      // Renaming over a device or a pipe, such as /dev/null, would destroy it.
      return system::writeInto(given, pieces) ? Status() : systemError(path_, "write");
    }
    // Renaming over a link would replace it, and leave its file as it was.
    target_ = std::filesystem::canonical(given, failure);
    if (failure) target_ = given;
    static std::atomic<unsigned> written = 0;
    temporary_ = target_;
    temporary_.replace_filename(fmt::format(".q8c-{}-{}.partial", system::processId(), written++));
    if (!system::writeNewFile(temporary_, pieces)) return systemError(path_, "write");
    if (exists(old))
      std::filesystem::permissions(temporary_, old.permissions() & std::filesystem::perms::all,
                                   failure);
    return {};
  }

  Status publish() {
    if (temporary_.empty()) return {};
    std::error_code failure;
    std::filesystem::rename(temporary_, target_, failure);
    if (failure) return systemError(path_, "write", failure.message());
    temporary_.clear();
    return {};
  }

 private:
  std::string path_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
};

}  // namespace

Result<OpenFile> OpenFile::open(const std::string& path) {
  OpenFile file;
  file.path_ = path;
  file.file_ = std::make_shared<system::File>(Q8C_TRY(system::pathOf(path)));
  Q8C_TRY(sizeOf(*file.file_, path));
  return file;
}

Result<SharedBytes> OpenFile::read() const {
  const size_t size = Q8C_TRY(sizeOf(*file_, path_));
  const std::shared_ptr<std::byte> copy = allocateAligned(size);
  size_t done = 0;
  while (done < size) {
    const std::optional<size_t> count = file_->readSome(done, {copy.get() + done, size - done});
    if (!count) return systemError(path_, "read");
    if (*count == 0) break;
    done += *count;
  }
  return SharedBytes{{reinterpret_cast<const char*>(copy.get()), done}, copy};
}

Result<SharedBytes> OpenFile::map() const {
  const size_t size = Q8C_TRY(sizeOf(*file_, path_));
  if (size == 0) return SharedBytes{};
  const std::shared_ptr<const void> start = file_->map(size);
  if (!start) return systemError(path_, "map");
  return SharedBytes{{static_cast<const char*>(start.get()), size}, start, true};
}

Result<SharedBytes> copyOfFile(const std::string& path) {
  const OpenFile file = Q8C_TRY(OpenFile::open(path));
  return withinLimits([&] { return file.read(); });
}

Result<SharedBytes> mapFile(const std::string& path) { return Q8C_TRY(OpenFile::open(path)).map(); }

Status writeFiles(const std::vector<FileContents>& files) {
  std::deque<StagedFile> staged;
  for (const FileContents& file : files) Q8C_TRY(staged.emplace_back(file.path).write(file.pieces));
  for (StagedFile& file : staged) Q8C_TRY(file.publish());
  return {};
}

Status writeFile(const std::string& path, std::span<const std::string_view> pieces) {
  StagedFile file(path);
  Q8C_TRY(file.write(pieces));
  return file.publish();
}

std::string suffixOf(std::string_view path) {
  const size_t dot = path.find_last_of("./");
  if (dot == std::string_view::npos || path[dot] != '.') return "";
  std::string suffix(path.substr(dot));
  for (char& c : suffix) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return suffix;
}

}  // namespace q8c
