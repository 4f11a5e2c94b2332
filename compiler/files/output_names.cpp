#include "compiler/files/output_names.h"

#include <llvm/ADT/STLExtras.h>

#include "support/files.h"

namespace q8c {
namespace {

// Other suffixes, such as .bin and .v2, promise nothing.
constexpr std::string_view kKnownSuffixes[] = {
    // Models.
    ".aoti", ".armnn", ".caffemodel", ".ckpt", ".coreml", ".dlc", ".engine", ".ggml", ".gguf",
    ".h5", ".hdf5", ".hef", ".keras", ".kmodel", ".lite", ".litert", ".litertlm", ".mindir",
    ".mlir", ".mlmodel", ".mlmodelc", ".mlpackage", ".mnn", ".ncnn", ".nnef", ".om", ".onnx",
    ".ort", ".param", ".pb", ".pbtxt", ".pdmodel", ".plan", ".pt", ".pt2", ".ptd", ".pte", ".pth",
    ".ptl", ".q8p", ".qnn", ".rknn", ".spv", ".tfl", ".tflite", ".torchscript", ".tosa", ".trt",
    ".ts", ".vmfb", ".xmodel",
    // Data.
    ".arrow", ".csv", ".json", ".jsonl", ".mat", ".npy", ".npz", ".parquet", ".pickle", ".pkl",
    ".safetensors", ".toml", ".tsv", ".xlsx", ".xml", ".yaml", ".yml",
    // Documents and pictures.
    ".bmp", ".dot", ".gif", ".htm", ".html", ".jpeg", ".jpg", ".md", ".pdf", ".png", ".svg", ".tif",
    ".tiff", ".wav", ".webp",
    // Code and archives.
    ".a", ".c", ".cc", ".cpp", ".dll", ".dylib", ".exe", ".gz", ".h", ".o", ".py", ".so", ".tar",
    ".wasm", ".xz", ".zst"};

}  // namespace

Status checkNamedAs(const std::string& path, std::string_view suffix) {
  const std::string given = suffixOf(path);
  if (given == suffix || !llvm::is_contained(kKnownSuffixes, given)) return {};
  return makeError("{}: this is written only as {}; name it so", path, suffix);
}

}  // namespace q8c
