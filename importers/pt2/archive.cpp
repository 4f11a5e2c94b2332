#include "importers/pt2/archive.h"

namespace q8c::importer {
namespace {

constexpr int64_t kSchemaMajor = 8;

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
                                  std::string_view kind) {
  const std::string stem = fmt::format("{}data/{}/model", top, kind);
  if (archive.contains(stem + ".pt")) return readPickledWeights(archive, stem + ".pt");
  return readRawWeights(archive, fmt::format("{}_{}_config.json", stem, kind));
}

}  // namespace

Result<Pt2Archive> Pt2Archive::open(const SharedBytes& file) {
  const ZipArchive archive = Q8C_TRY(ZipArchive::open(file));
  if (const std::string flat = "serialized_exported_program.json"; archive.contains(flat)) {
    Json program = Q8C_TRY(readProgram(archive, flat));
    Weights weights = Q8C_TRY(readPickledWeights(archive, "serialized_state_dict.pt"));
    Weights constants = Q8C_TRY(readPickledWeights(archive, "serialized_constants.pt"));
    return Pt2Archive{std::move(program), std::move(weights), std::move(constants)};
  }
  for (const std::string& entry : archive.names()) {
    const std::string top = entry.substr(0, entry.find('/') + 1);
    if (entry != top + "models/model.json") continue;
    Json program = Q8C_TRY(readProgram(archive, entry));
    Weights weights = Q8C_TRY(readWeightsFolder(archive, top, "weights"));
    Weights constants = Q8C_TRY(readWeightsFolder(archive, top, "constants"));
    return Pt2Archive{std::move(program), std::move(weights), std::move(constants)};
  }
  return makeError(
      "this zip file holds no exported program; write one with torch.export.save(), not with "
      "torch.save(), torch.jit.save() or AOTInductor");
}

}  // namespace q8c::importer
