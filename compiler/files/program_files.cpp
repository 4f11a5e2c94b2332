#include "compiler/files/program_files.h"

#include <filesystem>

#include "compiler/files/paths.h"
#include "runtime/api/program_access.h"
#include "runtime/format/q8p_reader.h"
#include "runtime/tuning/tactics.h"
#include "serializers/cpu/cpu_target.h"
#include "serializers/cpu/q8p_writer.h"
#include "support/messages/option_names.h"

namespace q8c {

Result<bool> isProgramFile(const std::string& path) {
  return isQ8p(Q8C_TRY(mapFile(path)).bytes) || suffixOf(path) == CpuTarget().suffix();
}

std::string tuningCachePath(const std::optional<std::string>& given) {
  if (given) return *given;
  const auto folderIn = [](const char* variable) {
    const char* folder = std::getenv(variable);
    return std::string(folder != nullptr ? folder : "");
  };
  if (!folderIn("XDG_CACHE_HOME").empty()) return folderIn("XDG_CACHE_HOME") + "/q8c/tuning.txt";
  return folderIn("HOME").empty() ? "" : folderIn("HOME") + "/.cache/q8c/tuning.txt";
}

Result<Executable::Methods> loadTuned(const std::string& path, KernelOptions options,
                                      const std::optional<std::string>& tuningCache,
                                      const Warn& warn) {
  Q8C_TRY(detail::checkAvailable(options.isa).within(spellOption("isa")));
  const std::string cachePath = tuningCachePath(tuningCache);
  bool hasWarned = false;
  TuningCache cache(cachePath, [&](const std::string& message) {
    hasWarned = true;
    warn(message);
  });
  const std::string device = tuning::cpuDevice(options.isa, options.tunedThreads);
  if (!cache.entriesOf(device).empty()) {
    options.tuning = &cache;
  } else if (tuningCache && !cachePath.empty() && !hasWarned) {
    std::error_code ignored;
    warn(std::filesystem::exists(cachePath, ignored)
             ? fmt::format("{}: has nothing for {}; `q8c tune` adds that", cachePath, device)
             : fmt::format("{}: does not exist; `q8c tune` writes it", cachePath));
  }
  Executable::Methods methods = Q8C_TRY(Executable::loadAll(path, options));
  const std::string notice = detail::ProgramAccess::wrap(methods, Clipping::Fails).notice();
  if (!notice.empty()) warn(notice);
  return methods;
}

Result<ProgramFile> ProgramFile::open(const std::string& path, const LoadOptions& options,
                                      const std::optional<std::string>& tuningCache,
                                      const Warn& warn) {
  OpenFile file = Q8C_TRY(OpenFile::open(path));
  if (!Q8C_TRY(isProgramFile(path)))
    return makeError("{}: is not a .q8p program; q8c.compile makes one", path);
  Executable::Methods methods = Q8C_TRY(loadTuned(path,
                                                  {.isa = options.isa,
                                                   .winograd = options.winograd,
                                                   .tunedThreads = options.tunedThreads,
                                                   .device = options.device},
                                                  tuningCache, warn));
  const Clipping clipping = options.allowClipping ? Clipping::Allowed : Clipping::Fails;
  return ProgramFile(detail::ProgramAccess::wrap(std::move(methods), clipping), std::move(file));
}

Status ProgramFile::save(const std::string& path) const {
  Q8C_TRY(checkOutputFile(path, CpuTarget().suffix(), {}));
  const SharedBytes copy = Q8C_TRY(file_.read());
  if (readQ8p(copy).ok() &&
      storedChecksumOf(copy.bytes) == detail::ProgramAccess::methodsOf(program_)[0]->checksum())
    return writeFile(path, copy.bytes);
  return makeError(
      "{}: cannot be written, because the file that the program came from was overwritten since; "
      "compile it again, and in future replace such a file by renaming another over it",
      path);
}

Status saveProgram(const Program& program, const std::string& path) {
  Q8C_TRY(checkOutputFile(path, CpuTarget().suffix(), {}));
  std::vector<const Listing*> listings;
  for (const auto& method : detail::ProgramAccess::methodsOf(program))
    listings.push_back(&method->listing());
  Q8C_TRY(writeQ8p(path, listings));
  return {};
}

}  // namespace q8c
