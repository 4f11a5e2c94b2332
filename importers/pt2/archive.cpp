#include "importers/pt2/archive.h"

#include <llvm/ADT/StringRef.h>

#include <set>

#include "importers/file_kinds.h"
#include "support/method_names.h"
#include "support/text.h"

namespace q8c::importer {
namespace {

constexpr int64_t kSchemaMajor = 8;
constexpr std::string_view kLayoutVersion = "0";

/// Puts quotes around the bare Infinity and NaN that torch 2.6 writes, to make the text JSON.
std::string quoteNonFinite(std::string_view text) {
  std::string quoted;
  quoted.reserve(text.size());
  bool inString = false;
  while (!text.empty()) {
    std::string_view piece = text.substr(0, inString && text[0] == '\\' ? 2 : 1);
    if (text[0] == '"') inString = !inString;
    bool isBare = false;
    for (const std::string_view word : {"Infinity", "-Infinity", "NaN"}) {
      if (inString || !text.starts_with(word)) continue;
      piece = word;
      isBare = true;
    }
    if (isBare) quoted += '"';
    quoted += piece;
    if (isBare) quoted += '"';
    text.remove_prefix(piece.size());
  }
  return quoted;
}

Result<Json> readProgram(const ZipArchive& archive, const std::string& entry) {
  const SharedBytes text = Q8C_TRY(archive.read(entry));
  Json program = Q8C_TRY(Json::parse(quoteNonFinite(text.bytes)).within(entry));
  const int64_t major = program["schema_version"]["major"].integer();
  Q8C_TRY(program.status().within(entry));
  if (major != kSchemaMajor) {
    return makeError("its schema has version {}, but q8c reads version {}; {}", major, kSchemaMajor,
                     major < kSchemaMajor ? "export it with torch 2.6 or later" : "update q8c");
  }
  return program;
}

/// `kind` is "weights" or "constants". The first archives with folders still pickled them.
Result<Weights> readWeightsFolder(const ZipArchive& archive, const std::string& top,
                                  std::string_view kind, const std::string& program) {
  const std::string stem = fmt::format("{}data/{}/{}", top, kind, program);
  if (archive.contains(stem + ".pt")) return readPickledWeights(archive, stem + ".pt");
  return readRawWeights(archive, fmt::format("{}_{}_config.json", stem, kind), top + "byteorder");
}

/// The outermost folder that has this path. Zipping an archive anew may add or drop a folder, and
/// the user's extra files, which lie deeper, may have any name.
std::optional<std::string> folderWith(const ZipArchive& archive, const std::string& path) {
  std::optional<std::string> outermost;
  for (const std::string& entry : archive.names()) {
    if (entry != path && !entry.ends_with("/" + path)) continue;
    const size_t length = entry.size() - path.size();
    if (!outermost || length < outermost->size()) outermost = entry.substr(0, length);
  }
  return outermost;
}

/// The layout of the folders has a version apart from that of the schema.
Status checkLayoutVersion(const ZipArchive& archive, const std::string& top) {
  const std::string entry = top + "archive_version";
  if (!archive.contains(entry)) return {};
  const SharedBytes text = Q8C_TRY(archive.read(entry));
  const std::string_view version = text.bytes.substr(0, text.bytes.find_first_of("\r\n"));
  if (version == kLayoutVersion) return {};
  return makeError("its layout has version {:.20}, but q8c reads version {}; update q8c", version,
                   kLayoutVersion);
}

/// The paths of the files below a folder that end in a suffix, without it. With no suffix, the
/// folder's own entries.
std::vector<std::string> namesIn(const ZipArchive& archive, const std::string& folder,
                                 llvm::StringRef suffix) {
  std::set<std::string> names;
  for (llvm::StringRef entry : archive.names()) {
    if (!entry.consume_front(folder)) continue;
    llvm::StringRef name = suffix.empty() ? entry.split('/').first : entry;
    if (name.consume_back(suffix) && !name.empty()) names.insert(name.str());
  }
  return {names.begin(), names.end()};
}

Result<std::vector<Pt2Program>> readPackage(const ZipArchive& archive, const std::string& top) {
  Q8C_TRY(checkLayoutVersion(archive, top));
  const std::vector<std::string> programs = namesIn(archive, top + "models/", ".json");
  if (programs.empty()) return notAModel(kindOfZip(archive.names()));
  std::vector<Pt2Program> all;
  for (const std::string& name : programs) {
    Json program = Q8C_TRY(readProgram(archive, fmt::format("{}models/{}.json", top, name)));
    Weights weights = Q8C_TRY(readWeightsFolder(archive, top, "weights", name));
    Weights constants = Q8C_TRY(readWeightsFolder(archive, top, "constants", name));
    all.push_back({name, std::move(program), std::move(weights), std::move(constants)});
  }
  for (const std::string& compiled : namesIn(archive, top + "data/aotinductor/", "")) {
    all[0].warnings.push_back(
        fmt::format("the archive's program '{}' is read, and not '{}', which AOTInductor compiled",
                    joinWithCommas(programs), compiled));
  }
  return all;
}

Result<std::vector<Pt2Program>> readParts(const ZipArchive& archive) {
  if (const auto top = folderWith(archive, "serialized_exported_program.json")) {
    Json program = Q8C_TRY(readProgram(archive, *top + "serialized_exported_program.json"));
    Weights weights = Q8C_TRY(readPickledWeights(archive, *top + "serialized_state_dict.pt"));
    Weights constants = Q8C_TRY(readPickledWeights(archive, *top + "serialized_constants.pt"));
    return std::vector<Pt2Program>{{std::string(kDefaultMethod), std::move(program),
                                    std::move(weights), std::move(constants)}};
  }
  for (const char* landmark : {"archive_format", "models/model.json"}) {
    if (const auto top = folderWith(archive, landmark)) return readPackage(archive, *top);
  }
  return notAModel(kindOfZip(archive.names()));
}

}  // namespace

Result<std::vector<Pt2Program>> openPt2(const SharedBytes& file) {
  const ZipArchive archive = Q8C_TRY(ZipArchive::open(file));
  std::vector<Pt2Program> parts = Q8C_TRY(readParts(archive));
  Q8C_TRY(archive.checkTheRest());
  return parts;
}

}  // namespace q8c::importer
