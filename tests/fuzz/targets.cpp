// Checksums would turn nearly every mutation away at the door, so the targets compute them anew.

#include "tests/fuzz/targets.h"

#include <llvm/ADT/StringRef.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "compiler/evaluation/latency.h"
#include "compiler/files/statistics_file.h"
#include "compiler/pipeline.h"
#include "compiler/report/report_json.h"
#include "importers/data/calls/calls.h"
#include "importers/data/calls/label_files.h"
#include "importers/data/calls/label_table.h"
#include "importers/data/formats/tensor_files.h"
#include "importers/data/formats/zip_archive.h"
#include "importers/data/images/image_files.h"
#include "importers/pt2/sympy.h"
#include "importers/pt2/weights.h"
#include "q8c/importers/import.h"
#include "q8c/runtime/tuning_cache.h"
#include "quantizer/recipe/recipe_json.h"
#include "runtime/format/q8p_reader.h"
#include "serializers/cpu/graph_listing.h"
#include "support/checksum.h"
#include "support/limits.h"
#include "support/memory.h"
#include "tests/fuzz/aten_calls.h"
#include "tests/support/example_bindings.h"

namespace q8c::fuzz {
namespace {

/// A run that is merely long is no fault, and would hide those that hang.
constexpr int64_t kMostElementsToRun = 1 << 15;
constexpr int64_t kMostIterationsToRun = 64;

class ScratchFile {
 public:
  explicit ScratchFile(std::string_view bytes)
      : path_(std::filesystem::temp_directory_path() / fmt::format("q8c-fuzz-{}", getpid())) {
    std::ofstream(path_, std::ios::binary) << bytes;
  }
  ~ScratchFile() { unlink(path_.c_str()); }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// An allocation of the exact size, so that the sanitizer sees a read beyond it.
SharedBytes copyOf(std::string_view bytes) {
  const std::shared_ptr<std::byte> memory = allocateAligned(bytes.size());
  auto* start = reinterpret_cast<char*>(memory.get());
  bytes.copy(start, bytes.size());
  return {{start, bytes.size()}, memory};
}

/// Each entry is "\n@@entry NAME\n" and its contents. Other input is taken as it is.
std::string zipped(std::string_view bytes) {
  constexpr std::string_view kMarker = "\n@@entry ";
  if (!bytes.starts_with(kMarker)) return std::string(bytes);
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::StringRef(bytes).split(parts, kMarker, -1, false);
  std::vector<ZipEntry> entries;
  for (const llvm::StringRef part : parts)
    entries.push_back({part.split('\n').first.str(), part.split('\n').second.str()});
  Result<std::string> archive = encodeZip(entries);
  return archive.ok() ? archive.take() : "";
}

/// Whether the listing, which must be valid, computes little at its example's sizes.
bool isSmall(const Listing& listing) {
  const Bindings examples = exampleBindings(listing.symbols);
  std::vector<TensorType> types;
  for (const Port& input : listing.inputs) types.push_back(input.type.bind(examples));
  for (const Tensor& constant : listing.constants) types.push_back(constant.type());
  for (const Listing::Step& step : listing.steps) {
    std::vector<TensorType> operands;
    for (const ValueId id : step.operands) operands.push_back(types[id]);
    const Op op = step.op.bind(examples);
    if (const auto* loop = op.as<LoopOp>(); loop != nullptr && loop->count != kUnbounded) {
      if (loop->count.example() > kMostIterationsToRun) return false;
    }
    Result<TensorType> type = op.infer(operands);
    if (!type.ok()) break;
    types.push_back(type.take());
  }
  return std::all_of(types.begin(), types.end(), [](const TensorType& type) {
    return type.check().ok() && type.exampleDims().elements() <= kMostElementsToRun;
  });
}

/// Gives the inputs if it ran.
Result<Call> runIfSmall(const Listing& listing) {
  const auto program = Q8C_TRY(Executable::create(listing, {.device = "cpu"}));
  if (!isSmall(listing)) return makeError("too large");
  const Call inputs = exampleInputs(program->signature());
  const auto shared = std::make_shared<Executor::Shared>(1);
  shared->iterations.allowed = kMostIterationsToRun;
  Executor session(program, shared, Clipping::Allowed);
  Q8C_TRY(runAndCopy(session, inputs));
  return inputs;
}

Status compileAndRun(Graph graph, size_t choice) {
  const Call inputs = Q8C_TRY(runIfSmall(toListing(graph)));
  Q8C_TRY(runFloatPipeline(graph));
  PipelineOptions options;
  const std::vector<std::string> backends = backendNames({});
  options.backend.name = backends[choice % backends.size()];
  const Statistics statistics = Q8C_TRY(calibrate(graph, options.evaluator(), options.quantization,
                                                  [&](auto visit) { return visit(inputs); }));
  const CompiledMethod compiled =
      std::move(Q8C_TRY(runPipeline(Module::of(std::move(graph)), options, {statistics}))[0]);
  Q8C_TRY(runIfSmall(compiled.listing));
  Q8C_TRY(writeProgram({&compiled, 1}, ScratchFile("").path()));
  return {};
}

bool readModel(std::string_view bytes) {
  Result<Graph> graph = importModel(ScratchFile(zipped(bytes)).path());
  if (!graph.ok()) return false;
  static_cast<void>(withinLimits([&] { return compileAndRun(graph.take(), bytes.size()); }));
  return true;
}

bool lowerCalls(std::string_view bytes) { return readModel(atenCallsFrom(bytes)); }

bool readProgram(std::string_view bytes) {
  const uint64_t checksum = checksumOf({&bytes, 1});
  const std::string_view trailer(reinterpret_cast<const char*>(&checksum), sizeof(checksum));
  const Result<std::vector<Listing>> methods = readQ8p(copyOf(std::string(bytes).append(trailer)));
  if (!methods.ok()) return false;
  for (const Listing& listing : *methods)
    static_cast<void>(withinLimits([&] { return runIfSmall(listing); }));
  return true;
}

bool readPickle(std::string_view bytes) {
  const std::string outer = encodeZip({{"weights.pt", zipped(bytes)}}).take();
  const ZipArchive archive = ZipArchive::open(copyOf(outer)).take();
  return withinLimits([&] { return importer::readPickledWeights(archive, "weights.pt"); }).ok();
}

bool readData(std::string_view bytes) {
  const std::string file = zipped(bytes);
  const SharedBytes copy = copyOf(file);
  if (hasImageSignature(file)) return withinLimits([&] { return decodeImage(copy.bytes); }).ok();
  if (ZipArchive::hasSignature(file)) static_cast<void>(readLabelArray(ScratchFile(file).path()));
  if (!withinLimits([&] { return decodeTensors(copy); }).ok()) return false;
  if (ZipArchive::hasSignature(file)) static_cast<void>(readStatistics(ScratchFile(file).path()));
  return true;
}

bool readText(std::string_view bytes) {
  const SharedBytes copy = copyOf(bytes);
  const std::string_view text = copy.bytes;
  const ScratchFile file(text);
  const std::vector<Symbol> symbols{{"n"}, {"s0", 0, 9, 2}};
  const Result<Report> report = reportFromJson(text);
  bool isCache = true;
  const TuningCache cache(file.path(), [&](const std::string& /*warning*/) { isCache = false; });
  importer::symbolsInSympy(text);
  const std::vector<std::string> pictures{"cat.png", "dog.png"};
  const std::array accepted{isCache,
                            report.ok(),
                            parseRecipe(text).ok(),
                            labelsFromTable(text, pictures, pictures).ok(),
                            Size::parse(text, symbols).ok(),
                            withinLimits([&] { return importer::parseSympy(text, symbols); }).ok()};
  return std::find(accepted.begin(), accepted.end(), true) != accepted.end();
}

constexpr Target kTargets[] = {
    {"program", readProgram}, {"pt2", readModel}, {"graph", readModel}, {"calls", lowerCalls},
    {"pickle", readPickle},   {"data", readData}, {"text", readText}};

}  // namespace

std::span<const Target> allTargets() { return kTargets; }

const Target* findTarget(std::string_view name) {
  for (const Target& target : kTargets) {
    if (target.name == name) return &target;
  }
  return nullptr;
}

}  // namespace q8c::fuzz
