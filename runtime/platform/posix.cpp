// Files and libraries on Linux, Android and Apple's systems.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "support/system.h"

namespace q8c::system {
namespace {

/// macOS refuses to move 2 GiB or more in one call.
constexpr size_t kMostBytesAtOnce = size_t{1} << 30;

class Descriptor {
 public:
  Descriptor(const std::filesystem::path& path, int flags)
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

bool writeAll(const Descriptor& file, Pieces pieces) {
  if (file.get() < 0) return false;
  for (std::string_view rest : pieces) {
    while (!rest.empty()) {
      const ssize_t written =
          write(file.get(), rest.data(), std::min(rest.size(), kMostBytesAtOnce));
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
std::optional<bool> writeUnnamed([[maybe_unused]] const std::filesystem::path& path,
                                 [[maybe_unused]] Pieces pieces) {
#ifdef O_TMPFILE
  const Descriptor file(path.parent_path() / ".", O_WRONLY | O_TMPFILE);
  if (file.get() < 0) return std::nullopt;
  if (!writeAll(file, pieces) || !flushes(file)) return false;
  const std::string link = "/proc/self/fd/" + std::to_string(file.get());
  if (linkat(AT_FDCWD, link.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0) return true;
#endif
  return std::nullopt;
}

}  // namespace

std::string lastError() { return std::generic_category().message(errno); }

// Without O_NONBLOCK, opening a pipe would wait for a writer.
File::File(const std::filesystem::path& path)
    : handle_(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {}

File::~File() {
  if (isOpen()) close(static_cast<int>(handle_));
}

std::optional<size_t> File::size() const {
  struct stat status {};
  if (fstat(static_cast<int>(handle_), &status) != 0 || !S_ISREG(status.st_mode))
    return std::nullopt;
  return static_cast<size_t>(status.st_size);
}

std::optional<size_t> File::readSome(size_t offset, std::span<std::byte> to) const {
  while (true) {
    const ssize_t count = pread(static_cast<int>(handle_), to.data(),
                                std::min(to.size(), kMostBytesAtOnce), static_cast<off_t>(offset));
    if (count >= 0) return static_cast<size_t>(count);
    if (errno != EINTR) return std::nullopt;
  }
}

std::shared_ptr<const void> File::map(size_t bytes) const {
  void* start = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, static_cast<int>(handle_), 0);
  if (start == MAP_FAILED) return nullptr;  // NOLINT(performance-no-int-to-ptr)
  return {start, [bytes](void* pages) { munmap(pages, bytes); }};
}

bool writeNewFile(const std::filesystem::path& path, Pieces pieces) {
  if (const std::optional<bool> isWritten = writeUnnamed(path, pieces)) return *isWritten;
  const Descriptor file(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  return writeAll(file, pieces) && flushes(file);
}

bool writeInto(const std::filesystem::path& path, Pieces pieces) {
  return writeAll(Descriptor(path, O_WRONLY), pieces);
}

uint64_t processId() { return getpid(); }

std::shared_ptr<void> lockFolder(const std::filesystem::path& folder) {
  auto lock = std::make_shared<Descriptor>(folder, O_RDONLY | O_DIRECTORY);
  if (lock->get() >= 0) flock(lock->get(), LOCK_EX);
  return lock;
}

void* findFunction(std::span<const char* const> libraries, const char* name) {
  for (const char* each : libraries) {
    if (void* library = dlopen(each, RTLD_NOW | RTLD_LOCAL)) return dlsym(library, name);
  }
  return nullptr;
}

void releaseMapped(const void* start, size_t bytes) {
  const size_t offset = reinterpret_cast<uintptr_t>(start) % sysconf(_SC_PAGESIZE);
  madvise(static_cast<char*>(const_cast<void*>(start)) - offset, bytes + offset, MADV_DONTNEED);
}

}  // namespace q8c::system
