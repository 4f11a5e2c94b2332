#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "q8c/runtime/result.h"

#pragma GCC visibility push(default)

namespace q8c {
namespace detail {

/// What q8c itself asks of a cache.
class TuningEntries {
 public:
  /// None of these strings may hold a tab or a line break.
  [[nodiscard]] std::optional<std::string> find(const std::string& device,
                                                const std::string& problem) const;
  void record(const std::string& device, const std::string& problem, const std::string& choice);

  /// Warns of an entry that names no choice that this build has, and forgets it.
  void reject(const std::string& device, const std::string& problem) const;

  /// The problems and choices of one device.
  [[nodiscard]] std::map<std::string, std::string> entriesOf(const std::string& device) const;

  /// Changes with the entries, and no other cache has the same.
  [[nodiscard]] uint64_t revision() const { return revision_; }

 protected:
  static uint64_t newRevision();

  using Entries = std::map<std::pair<std::string, std::string>, std::string>;

  std::string path_;
  std::function<void(const std::string& message)> warn_;
  mutable std::mutex mutex_;
  mutable Entries entries_;
  Entries recorded_;
  mutable std::atomic<uint64_t> revision_ = newRevision();
};

}  // namespace detail

/// The fastest way that tuning found for each problem on each CPU or GPU. No entry can change a
/// result. Any number of threads may share one cache.
class TuningCache : public detail::TuningEntries {
 public:
  using Warn = std::function<void(const std::string& message)>;

  /// Reads the file, if there is one. A stale or damaged one is ignored with a warning, which goes
  /// to stderr by default. With no path, the cache lives in memory alone.
  explicit TuningCache(std::string path = "", Warn warn = {});

  /// Adds what was recorded since to the file, which keeps all its other entries.
  Status save() const;
};

}  // namespace q8c

#pragma GCC visibility pop
