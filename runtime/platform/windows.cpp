// Files, libraries, memory and CPUs on Windows.

#include <windows.h>

#include <algorithm>
#include <bit>
#include <system_error>
#include <vector>

#include "support/system.h"

namespace q8c::system {
namespace {

constexpr size_t kMostBytesAtOnce = size_t{1} << 30;

HANDLE openFile(const std::filesystem::path& path, DWORD access, DWORD creation,
                DWORD flags = FILE_ATTRIBUTE_NORMAL) {
  return CreateFileW(path.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                     nullptr, creation, flags, nullptr);
}

bool writeAndClose(HANDLE file, Pieces pieces) {
  if (file == INVALID_HANDLE_VALUE) return false;
  bool succeeds = true;
  for (std::string_view rest : pieces) {
    for (DWORD written = 0; succeeds && !rest.empty(); rest.remove_prefix(written))
      succeeds =
          WriteFile(file, rest.data(), static_cast<DWORD>(std::min(rest.size(), kMostBytesAtOnce)),
                    &written, nullptr) != 0;
  }
  return CloseHandle(file) != 0 && succeeds;
}

}  // namespace

std::string lastError() { return std::system_category().message(static_cast<int>(GetLastError())); }

// The flag opens a folder too, so that the error can say what it is.
File::File(const std::filesystem::path& path)
    : handle_(reinterpret_cast<intptr_t>(
          openFile(path, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS))) {}

File::~File() {
  if (isOpen()) CloseHandle(reinterpret_cast<HANDLE>(handle_));
}

std::optional<size_t> File::size() const {
  auto* file = reinterpret_cast<HANDLE>(handle_);
  BY_HANDLE_FILE_INFORMATION facts;
  if (GetFileType(file) != FILE_TYPE_DISK || GetFileInformationByHandle(file, &facts) == 0 ||
      (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0)
    return std::nullopt;
  return size_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow;
}

std::optional<size_t> File::readSome(size_t offset, std::span<std::byte> to) const {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  DWORD count = 0;
  const bool succeeds =
      ReadFile(reinterpret_cast<HANDLE>(handle_), to.data(),
               static_cast<DWORD>(std::min(to.size(), kMostBytesAtOnce)), &count, &place) != 0;
  return succeeds || GetLastError() == ERROR_HANDLE_EOF ? std::optional<size_t>(count)
                                                        : std::nullopt;
}

std::shared_ptr<const void> File::map(size_t bytes) const {
  HANDLE mapping =
      CreateFileMappingW(reinterpret_cast<HANDLE>(handle_), nullptr, PAGE_READONLY, 0, 0, nullptr);
  if (mapping == nullptr) return nullptr;
  void* start = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, bytes);
  CloseHandle(mapping);
  return start != nullptr ? std::shared_ptr<const void>(start, UnmapViewOfFile) : nullptr;
}

bool writeNewFile(const std::filesystem::path& path, Pieces pieces) {
  return writeAndClose(openFile(path, GENERIC_WRITE, CREATE_ALWAYS), pieces);
}

bool writeInto(const std::filesystem::path& path, Pieces pieces) {
  return writeAndClose(openFile(path, GENERIC_WRITE, OPEN_EXISTING), pieces);
}

uint64_t processId() { return GetCurrentProcessId(); }

/// A folder cannot be locked, so one mutex serves for all of them.
std::shared_ptr<void> lockFolder(const std::filesystem::path& /*folder*/) {
  HANDLE mutex = CreateMutexW(nullptr, FALSE, L"Local\\q8c-folders");
  if (mutex == nullptr) return nullptr;
  WaitForSingleObject(mutex, INFINITE);
  return {mutex, [](HANDLE held) {
            ReleaseMutex(held);
            CloseHandle(held);
          }};
}

void* findFunction(std::span<const char* const> libraries, const char* name) {
  for (const char* each : libraries) {
    // The working folder is not searched, as anyone may have put a library there.
    if (HMODULE library = LoadLibraryExA(each, nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS))
      return reinterpret_cast<void*>(GetProcAddress(library, name));
  }
  return nullptr;
}

/// Unlocking pages that are not locked takes them out of the working set.
void releaseMapped(const void* start, size_t bytes) {
  VirtualUnlock(const_cast<void*>(start), bytes);
}

void discardPages(const void* start, size_t bytes) {
  constexpr size_t kPage = 4096;
  const size_t skipped = -reinterpret_cast<uintptr_t>(start) % kPage;
  if (bytes < skipped + kPage) return;
  void* first = static_cast<char*>(const_cast<void*>(start)) + skipped;
  const size_t length = (bytes - skipped) / kPage * kPage;
  VirtualAlloc(first, length, MEM_RESET, PAGE_READWRITE);
  VirtualUnlock(first, length);
}

/// They would need a privilege.
void preferLargePages(void* /*start*/, size_t /*bytes*/) {}

bool overcommits(size_t /*bytes*/) { return false; }

int allowedCpus() {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  return GetProcessAffinityMask(GetCurrentProcess(), &own, &all) != 0 ? std::popcount(own) : 0;
}

int64_t secondCacheBytes() {
  DWORD bytes = 0;
  GetLogicalProcessorInformation(nullptr, &bytes);
  std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(
      bytes / sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
  if (GetLogicalProcessorInformation(parts.data(), &bytes) == 0) return 0;
  for (const SYSTEM_LOGICAL_PROCESSOR_INFORMATION& part : parts) {
    if (part.Relationship == RelationCache && part.Cache.Level == 2) return part.Cache.Size;
  }
  return 0;
}

}  // namespace q8c::system
