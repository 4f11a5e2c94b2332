#include "q8c/runtime/tuning_cache.h"

#include <algorithm>
#include <filesystem>

#include "support/checksum.h"
#include "support/files.h"
#include "support/system.h"

// The file is text: a header, a line "device<TAB>problem<TAB>choice" for each entry, and a
// checksum.
namespace q8c {
namespace {

constexpr std::string_view kMagic = "q8c tuning cache ";
/// Goes up when kernels change so much that earlier timings mislead.
constexpr std::string_view kRevision = "1";

using Entries = std::map<std::pair<std::string, std::string>, std::string>;

std::string linesOf(const Entries& entries) {
  std::string lines;
  for (const auto& [key, choice] : entries)
    lines += fmt::format("{}\t{}\t{}\n", key.first, key.second, choice);
  return lines;
}

std::string checksumLineOf(std::string_view lines) {
  return fmt::format("checksum {:016x}", checksumOf({&lines, 1}));
}

std::string_view takeUntil(std::string_view& text, char end) {
  const std::string_view part = text.substr(0, text.find(end));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

/// Allows for what editors and version control do to text.
std::string_view takeLine(std::string_view& text) {
  std::string_view line = takeUntil(text, '\n');
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  return line.substr(0, line.find_last_not_of(" \r") + 1);
}

/// Also true of a cache that was cut off within its header.
bool looksLikeCache(std::string_view text) {
  const std::string_view header = takeLine(text);
  return header.starts_with(kMagic) || (text.empty() && kMagic.starts_with(header));
}

Result<Entries> parse(std::string_view text) {
  if (!looksLikeCache(text)) return makeError("is not a tuning cache");
  const std::string_view header = takeLine(text);
  if (header.size() > kMagic.size() && header.substr(kMagic.size()) != kRevision)
    return makeError("is stale: it was made for the kernels of another release");
  Entries entries;
  std::string_view checksum;
  while (!text.empty()) {
    std::string_view line = takeLine(text);
    if (line.find('\t') == std::string_view::npos) {
      if (!line.empty()) checksum = line;
      continue;
    }
    const std::string_view device = takeUntil(line, '\t');
    const std::string_view problem = takeUntil(line, '\t');
    entries[{std::string(device), std::string(problem)}] = line;
  }
  if (checksum != checksumLineOf(linesOf(entries))) return makeError("is damaged");
  return entries;
}

bool isMissing(const std::string& path) {
  std::error_code failure;
  const Result<std::filesystem::path> file = system::pathOf(path);
  return file.ok() && !std::filesystem::exists(*file, failure);
}

}  // namespace

uint64_t detail::TuningEntries::newRevision() {
  static std::atomic<uint64_t> count = 0;
  return ++count;
}

TuningCache::TuningCache(std::string path, Warn warn) {
  path_ = std::move(path);
  warn_ = std::move(warn);
  if (!warn_)
    warn_ = [](const std::string& message) { fmt::print(stderr, "q8c: warning: {}\n", message); };
  if (isMissing(path_)) return;
  const Result<SharedBytes> file = copyOfFile(path_);
  Result<Entries> entries = file.ok() ? parse(file->bytes).within(path_) : file.error();
  if (entries.ok()) {
    entries_ = entries.take();
  } else {
    warn_(entries.error().message + "; running untuned until it is tuned anew");
  }
}

Status TuningCache::save() const {
  if (path_.empty()) return makeError("the tuning cache has no file; give it a path");
  const std::filesystem::path folder = Q8C_TRY(system::pathOf(path_)).parent_path() / ".";
  // If this fails, writing the file says why.
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  // The file itself cannot be locked, since saving replaces it.
  const std::shared_ptr<void> turn = system::lockFolder(folder);

  Entries entries;
  if (!isMissing(path_)) {
    const SharedBytes file = Q8C_TRY(copyOfFile(path_));
    if (!looksLikeCache(file.bytes)) {
      return makeError("{}: is not a tuning cache, so it is left alone; remove it or name another",
                       path_);
    }
    if (Result<Entries> stored = parse(file.bytes); stored.ok()) entries = stored.take();
  }
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [key, choice] : recorded_) entries[key] = choice;
  }
  const std::string lines = linesOf(entries);
  return writeFile(path_,
                   fmt::format("{}{}\n{}{}\n", kMagic, kRevision, lines, checksumLineOf(lines)));
}

std::optional<std::string> detail::TuningEntries::find(const std::string& device,
                                                       const std::string& problem) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = entries_.find({device, problem});
  return entry == entries_.end() ? std::nullopt : std::optional(entry->second);
}

void detail::TuningEntries::record(const std::string& device, const std::string& problem,
                                   const std::string& choice) {
  assert((device + problem + choice).find_first_of("\t\r\n") == std::string::npos);
  const std::scoped_lock lock(mutex_);
  revision_ = newRevision();
  entries_[{device, problem}] = recorded_[{device, problem}] = choice;
}

void detail::TuningEntries::reject(const std::string& device, const std::string& problem) const {
  {
    const std::scoped_lock lock(mutex_);
    revision_ = newRevision();
    if (entries_.erase({device, problem}) == 0) return;
  }
  warn_(fmt::format("{}: its choice for {} is stale; running that untuned",
                    path_.empty() ? "the tuning cache" : path_, problem));
}

std::map<std::string, std::string> detail::TuningEntries::entriesOf(
    const std::string& device) const {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, std::string> found;
  for (const auto& [key, choice] : entries_) {
    if (key.first == device) found[key.second] = choice;
  }
  return found;
}

}  // namespace q8c
