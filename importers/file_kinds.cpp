#include "importers/file_kinds.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "importers/data/formats/npy.h"
#include "importers/data/formats/safetensors.h"

namespace q8c::importer {
namespace {

constexpr const char* kCheckpoint =
    "a checkpoint from torch.save(), which has weights but no graph; load it into the model";

/// ONNX starts with its IR version, a small number in field 1, and goes on with fields 2 to 8.
bool isOnnx(std::string_view bytes) {
  return bytes.size() > 3 && bytes[0] == 0x08 && bytes[1] > 0 && bytes[1] < 32 &&
         bytes[2] >= 0x12 && bytes[2] <= 0x42;
}

constexpr const char* kWrittenOnly =
    "which q8c writes but does not read; to examine one, give its model and choose its back end";

}  // namespace

std::optional<std::string> kindOfFile(std::string_view bytes) {
  const auto hasIdentifier = [&](std::string_view id) {
    return bytes.size() > 8 && bytes.substr(4).starts_with(id);
  };
  if (bytes.empty()) return "empty";
  if (bytes.size() > 1 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5)
    return fmt::format("a pickle or {}", kCheckpoint);
  if (isNpy(bytes)) return "a NumPy array";
  if (isSafetensors(bytes))
    return "a .safetensors file, which has weights but no graph; load it into the model";
  if (hasIdentifier("ET1")) return fmt::format("an ExecuTorch program, {}", kWrittenOnly);
  if (hasIdentifier("TFL3")) return "a TensorFlow Lite model";
  if (isOnnx(bytes)) return fmt::format("an ONNX model, {}", kWrittenOnly);
  if (bytes.starts_with("GGUF")) return "a GGUF model";
  if (bytes.starts_with("\x1F\x8B")) return "compressed with gzip; unpack it";
  if (llvm::StringRef(bytes).ltrim().take_front(1) == "<")
    return "HTML or XML, as a failed download leaves";
  return std::nullopt;
}

std::string kindOfZip(const std::vector<std::string>& entries) {
  const auto has = [&](std::string_view end) {
    return llvm::any_of(entries, [&](const std::string& entry) { return entry.ends_with(end); });
  };
  if (has("/constants.pkl")) return "a TorchScript file from torch.jit.save()";
  if (has("/data.pkl")) return kCheckpoint;
  if (has(".so") || has(".cpp")) return "a package from AOTInductor, without the exported program";
  if (has(".pt2")) return "a zip archive with a .pt2 inside; unpack it";
  if (has(".npy")) return "an .npz of arrays, which is data and no model";
  return "a zip archive that holds no exported program";
}

Error notAModel(std::string_view kind) {
  return makeError(
      "is {}. q8c reads what PyTorch exports:\n"
      "  torch.export.save(torch.export.export(model.eval(), example_inputs), \"model.pt2\")",
      kind);
}

}  // namespace q8c::importer
