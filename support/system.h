#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "q8c/runtime/result.h"

// What q8c needs of an operating system beyond the standard library. runtime/platform/ has it for
// each.
namespace q8c::system {

/// On Windows the text must be UTF-8.
inline Result<std::filesystem::path> pathOf(std::string_view text) {
  try {
    return std::filesystem::path(std::u8string(text.begin(), text.end()));
  } catch (const std::system_error&) {
    return makeError("{}: the path is not UTF-8", text);
  }
}

/// Why the last of these calls on this thread failed.
std::string lastError();

/// A file that is open for reading, also once it is renamed or removed.
class File {
 public:
  explicit File(const std::filesystem::path& path);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  [[nodiscard]] bool isOpen() const { return handle_ != -1; }
  /// Empty unless it is a regular file.
  [[nodiscard]] std::optional<size_t> size() const;
  /// How many bytes it read, which is 0 at the end. Empty on failure.
  [[nodiscard]] std::optional<size_t> readSome(size_t offset, std::span<std::byte> to) const;
  /// Null on failure.
  [[nodiscard]] std::shared_ptr<const void> map(size_t bytes) const;

 private:
  intptr_t handle_;
};

using Pieces = std::span<const std::string_view>;

bool writeNewFile(const std::filesystem::path& path, Pieces pieces);
/// For a device or a pipe.
bool writeInto(const std::filesystem::path& path, Pieces pieces);
uint64_t processId();

/// Makes other callers for the same folder wait until the result is gone, if the system can.
std::shared_ptr<void> lockFolder(const std::filesystem::path& folder);

/// A function of the first of these libraries that can be loaded, or null. The library stays
/// loaded.
void* findFunction(std::span<const char* const> libraries, const char* name);

/// The memory of a mapped file may go. It stays readable, from the file.
void releaseMapped(const void* start, size_t bytes);
/// The whole pages within this part of an allocation will not be read again.
void discardPages(const void* start, size_t bytes);
void preferLargePages(void* start, size_t bytes);
/// Whether the system might promise so much, and then kill the process that uses it.
bool overcommits(size_t bytes);

/// Those that this process may use; 0 if the system sets no limit of its own.
int allowedCpus();
/// Of the cache that each core has to itself; 0 if it is unknown.
int64_t secondCacheBytes();

}  // namespace q8c::system
