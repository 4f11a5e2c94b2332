#include "compiler/evaluation/model_digest.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <random>

#include "ir/op_traits.h"
#include "ir/walks.h"
#include "quantizer/quantize.h"

// A digest is 1 for a quantized model or else 0, and then an entry for each output: the root of
// its mean square, and kSums sums of all its elements under random signs, at the same scale.
namespace q8c {
namespace {

constexpr size_t kSums = 16;
constexpr size_t kEntryLength = 1 + kSums;
/// Of the root mean square. Another order of float sums stays far below it.
constexpr float kTolerance = 1e-3F;

/// The size of the smallest table that an input indexes, or else 2, which suits masks.
int64_t levelsOf(const Node& input) {
  int64_t levels = kUnbounded;
  const auto noteTable = [&](const Node& reader) {
    const auto* index = reader.as<IndexOp>();
    if (index && index->size.isConstant()) levels = std::min(levels, index->size.value());
    return false;
  };
  reaches(
      input, [](const Node& reader) { return onlyMovesData(reader) || reader.is<CastOp>(); },
      noteTable);
  return levels == kUnbounded ? 2 : std::max<int64_t>(levels, 1);
}

/// Floats lie between 0 and 1. The standard fixes the generator's numbers, but not those of its
/// distributions.
std::vector<Tensor> seededInputs(const Signature& signature, const Graph& model) {
  std::mt19937 bits(0);
  std::vector<Tensor> inputs;
  for (const auto& [port, node] : llvm::zip(signature.inputs, model.inputs())) {
    Tensor& input = inputs.emplace_back(port.type.dtype, port.type.exampleDims());
    const int64_t levels = input.dtype == DType::Bool ? 2 : levelsOf(*node);
    withStorageType(input.dtype, [&]<class T>(T) {
      for (T& element : input.mutableValues<T>()) {
        const auto drawn = static_cast<int64_t>(bits());
        if constexpr (std::is_integral_v<T>) {
          element = static_cast<T>(drawn % levels & std::numeric_limits<T>::max());
        } else {
          element = static_cast<T>(1 + (drawn >> 16)) / 65537;
        }
      }
    });
  }
  return inputs;
}

/// Two models often choose the same class, so the scores stand in for it.
const Node* floatsBehind(const Node* output) {
  const Node* node = output;
  while (!isFloat(node->dtype()) && !node->operands().empty()) node = node->operands()[0];
  return isFloat(node->dtype()) && node->op() != nullptr ? node : output;
}

Floats entryOf(const TensorView& value) {
  std::mt19937 bits(0);
  double energy = 0;
  std::array<double, kSums> sums{};
  for (int64_t i = 0; i < value.elements(); ++i) {
    const double x = std::isfinite(value.valueAt(i)) ? value.valueAt(i) : 0;
    energy += x * x;
    const auto signs = bits();
    for (size_t k = 0; k < kSums; ++k) sums[k] += x * (static_cast<double>(signs >> k & 1) * 2 - 1);
  }
  const double scale = 1 / std::sqrt(static_cast<double>(std::max<int64_t>(value.elements(), 1)));
  Floats entry{static_cast<float>(std::sqrt(energy) * scale)};
  for (const double sum : sums) entry.push_back(static_cast<float>(sum * scale));
  return entry;
}

Result<Floats> digestAt(const Signature& signature, const Graph& model,
                        const CpuEvaluator& evaluator) {
  std::map<const Node*, Floats> inner;
  for (const Node* output : model.outputs()) {
    if (floatsBehind(output) != output) inner[floatsBehind(output)] = Floats(kEntryLength);
  }
  const auto watch = [&](const Node& node, const TensorView& value) {
    if (inner.contains(&node)) inner[&node] = entryOf(value);
  };
  const std::vector<Tensor> outputs = Q8C_TRY(
      Q8C_TRY(evaluator.forMadeUpInputs().prepare(model))
          ->runInPieces(seededInputs(signature, model),
                        inner.empty() ? Evaluation::Watcher() : Evaluation::Watcher(watch)));
  Floats digest{isQuantized(model) ? 1.0F : 0.0F};
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto behind = inner.find(floatsBehind(model.outputs()[i]));
    llvm::append_range(digest, behind != inner.end() ? behind->second : entryOf(outputs[i]));
  }
  return digest;
}

}  // namespace

Floats digestOf(const Graph& model, const CpuEvaluator& evaluator) {
  Result<Floats> digest = digestAt(model.signature(), model, evaluator);
  const auto isZero = [](float x) { return x == 0; };
  return !digest.ok() || llvm::all_of(llvm::drop_begin(*digest), isZero) ? Floats() : digest.take();
}

ModelMatch matchModel(const Executable& program, const Graph& model,
                      const CpuEvaluator& evaluator) {
  const Floats& stored = program.listing().modelDigest;
  if (stored.empty() || (stored[0] != 0) != isQuantized(model)) return ModelMatch::Unknown;
  const Result<Floats> found = digestAt(program.signature(), model, evaluator);
  // A new export may not take the sizes of the old one's example.
  if (!found.ok()) return ModelMatch::Unknown;
  if (found->size() != stored.size()) return ModelMatch::Other;
  for (size_t i = 1; i < stored.size(); ++i) {
    const float scale = stored[i - (i - 1) % kEntryLength] + std::abs(stored[i]);
    if (std::abs((*found)[i] - stored[i]) > kTolerance * scale) return ModelMatch::Other;
  }
  return ModelMatch::Same;
}

}  // namespace q8c
