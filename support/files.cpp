#include "support/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <system_error>

#include "support/limits.h"
#include "support/memory.h"
#include "support/write_files.h"

namespace q8c {

class Descriptor {
 public:
  Descriptor(const std::string& path, int flags)
      : fd_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_;
};

namespace {

Error systemError(const std::string& path, std::string_view action) {
  return makeError("{}: cannot {} it: {}", path, action, std::generic_category().message(errno));
}

Result<size_t> sizeOf(const Descriptor& file, const std::string& path) {
  struct stat status {};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) return systemError(path, "read");
  if (!S_ISREG(status.st_mode)) return makeError("{}: is not a regular file", path);
  return static_cast<size_t>(status.st_size);
}

bool writeAll(const Descriptor& file, std::span<const std::string_view> pieces) {
  if (file.get() < 0) return false;
  for (std::string_view rest : pieces) {
    while (!rest.empty()) {
      const ssize_t written = write(file.get(), rest.data(), rest.size());
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) rest.remove_prefix(static_cast<size_t>(written));
    }
  }
  return true;
}

/// Closing reports the failures that a network's file system has put off.
bool flushes(const Descriptor& file) { return close(dup(file.get())) == 0; }

/// The file gets its name only once it is whole, so a process that is killed leaves nothing.
/// Empty where the system cannot do that.
std::optional<bool> writeUnnamed([[maybe_unused]] const std::filesystem::path& temporary,
                                 [[maybe_unused]] std::span<const std::string_view> pieces) {
#ifdef O_TMPFILE
  const Descriptor file(temporary.parent_path() / ".", O_WRONLY | O_TMPFILE);
  if (file.get() < 0) return std::nullopt;
  if (!writeAll(file, pieces) || !flushes(file)) return false;
  const std::string link = fmt::format("/proc/self/fd/{}", file.get());
  if (linkat(AT_FDCWD, link.c_str(), AT_FDCWD, temporary.c_str(), AT_SYMLINK_FOLLOW) == 0)
    return true;
#endif
  return std::nullopt;
}

bool writeNew(const std::filesystem::path& temporary, std::span<const std::string_view> pieces) {
  if (const std::optional<bool> isWritten = writeUnnamed(temporary, pieces)) return *isWritten;
  const Descriptor file(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  return writeAll(file, pieces) && flushes(file);
}

/// A file under a temporary name, which is removed unless it is published.
class StagedFile {
 public:
  explicit StagedFile(std::string path) : path_(std::move(path)) {}
  ~StagedFile() {
    if (!temporary_.empty()) unlink(temporary_.c_str());
  }
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  Status write(std::span<const std::string_view> pieces) {
    struct stat status {};
    const bool exists = stat(path_.c_str(), &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
      // Renaming over a device or a pipe, such as /dev/null, would destroy it.
      return writeAll(Descriptor(path_, O_WRONLY), pieces) ? Status() : systemError(path_, "write");
    }
    // Renaming over a link would replace it, and leave its file as it was.
    std::error_code isNew;
    target_ = std::filesystem::canonical(path_, isNew);
    if (isNew) target_ = path_;
    static std::atomic<unsigned> written = 0;
    temporary_ = target_;
    temporary_.replace_filename(fmt::format(".q8c-{}-{}.partial", getpid(), written++));
    if (!writeNew(temporary_, pieces)) return systemError(path_, "write");
    if (exists) chmod(temporary_.c_str(), status.st_mode & 0777);
    return {};
  }

  Status publish() {
    if (temporary_.empty()) return {};
    if (std::rename(temporary_.c_str(), target_.c_str()) != 0) return systemError(path_, "write");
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
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  file.descriptor_ = std::make_shared<Descriptor>(path, O_RDONLY | O_NONBLOCK);
  Q8C_TRY(sizeOf(*file.descriptor_, path));
  return file;
}

Result<SharedBytes> OpenFile::read() const {
  const size_t size = Q8C_TRY(sizeOf(*descriptor_, path_));
  const std::shared_ptr<std::byte> copy = allocateAligned(size);
  size_t done = 0;
  while (done < size) {
    const ssize_t count =
        pread(descriptor_->get(), copy.get() + done, size - done, static_cast<off_t>(done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return systemError(path_, "read");
    if (count > 0) done += static_cast<size_t>(count);
  }
  return SharedBytes{{reinterpret_cast<const char*>(copy.get()), done}, copy};
}

Result<SharedBytes> OpenFile::map() const {
  const size_t size = Q8C_TRY(sizeOf(*descriptor_, path_));
  if (size == 0) return SharedBytes{};
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor_->get(), 0);
  if (start == MAP_FAILED) return systemError(path_, "map");  // NOLINT(performance-no-int-to-ptr)
  return SharedBytes{{static_cast<const char*>(start), size},
                     std::shared_ptr<void>(start, [size](void* pages) { munmap(pages, size); }),
                     true};
}

Result<SharedBytes> copyOfFile(const std::string& path) {
  const OpenFile file = Q8C_TRY(OpenFile::open(path));
  return withinLimits([&] { return file.read(); });
}

Result<SharedBytes> mapFile(const std::string& path) { return Q8C_TRY(OpenFile::open(path)).map(); }

void releaseMapped(const void* start, size_t bytes) {
  const size_t offset = reinterpret_cast<uintptr_t>(start) % sysconf(_SC_PAGESIZE);
  madvise(static_cast<char*>(const_cast<void*>(start)) - offset, bytes + offset, MADV_DONTNEED);
}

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
