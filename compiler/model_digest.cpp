#include "compiler/model_digest.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <random>

#include "quantizer/quantize.h"

// A digest is 1 for a quantized model or else 0, and then an entry for each output: the root of
// its mean square, and kSamples of its elements.
namespace q8c {
namespace {

constexpr size_t kSamples = 16;
constexpr size_t kEntryLength = 1 + kSamples;
/// Of the root mean square. Another order of float sums stays far below it.
constexpr float kTolerance = 1e-3F;

/// Floats from 0 to 1, and integers of 0 and 1. The standard fixes the generator's numbers, but
/// not those of its distributions.
std::vector<Tensor> seededInputs(const Signature& signature) {
  std::mt19937 bits(0);
  std::vector<Tensor> inputs;
  for (const Port& port : signature.inputs) {
    Tensor& input = inputs.emplace_back(port.type.dtype, port.type.exampleDims());
    withStorageType(input.dtype, [&]<class T>(T) {
      for (T& element : input.mutableValues<T>()) {
        const auto drawn = static_cast<float>(1 + (bits() >> 16));
        element = static_cast<T>(std::is_integral_v<T> ? std::fmod(drawn, 2.0F) : drawn / 65537);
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
  const auto finiteAt = [&](int64_t i) {
    return std::isfinite(value.valueAt(i)) ? value.valueAt(i) : 0;
  };
  Floats entry(kEntryLength);
  if (value.elements() == 0) return entry;
  double energy = 0;
  for (int64_t i = 0; i < value.elements(); ++i) energy += finiteAt(i) * finiteAt(i);
  entry[0] = static_cast<float>(std::sqrt(energy / static_cast<double>(value.elements())));
  std::mt19937_64 bits(0);
  for (float& sample : llvm::drop_begin(entry))
    sample = static_cast<float>(finiteAt(static_cast<int64_t>(bits() % value.elements())));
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
  const std::vector<Tensor> outputs =
      Q8C_TRY(Q8C_TRY(evaluator.prepare(model))
                  ->run(seededInputs(signature),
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
