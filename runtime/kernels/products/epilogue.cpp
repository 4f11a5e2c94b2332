#include "runtime/kernels/products/epilogue.h"

#include "runtime/kernels/products/requantization.h"
#include "runtime/kernels/work.h"

namespace q8c::kernels {
namespace {

constexpr size_t kBias = 2;

/// The multipliers, the biases, and slack for a loop to read whole vectors.
int64_t termCount(int64_t channels) { return 2 * channels + kPanelColumns; }

}  // namespace

void noteTerms(const KernelCall& call, DType result, std::span<const float> terms) {
  if (result != DType::Int8 || call.alarms == nullptr) return;
  if (!std::ranges::all_of(terms, [](float x) { return std::isfinite(x); }))
    call.alarms->notFinite = true;
}

Epilogue::Epilogue(Q8Params params, const Size& channels, const Request& request)
    : params_(std::move(params)), loops_(request.loops) {
  const bool hasBias = request.operands.size() > kBias;
  const Tensor* bias = hasBias ? request.operands[kBias].constant : nullptr;
  if (!request.isDynamic && channels.isConstant() && (!hasBias || bias != nullptr)) {
    constantTerms_.resize(termCount(channels.value()));
    computeTerms(channels.value(), params_.aScale, bias, constantTerms_.data());
  }
}

int64_t Epilogue::scratchBytes(const Dims& resultDims) const {
  return constantTerms_.empty() ? termCount(resultDims.back()) * widthOf(DType::Float32) : 0;
}

ResultWriter Epilogue::writerFor(const KernelCall& call, float aScale, std::byte* scratch) const {
  const int64_t channels = call.resultDims.back();
  const float* terms = constantTerms_.data();
  if (constantTerms_.empty()) {
    auto* computed = reinterpret_cast<float*>(scratch);
    const TensorView* bias = call.inputs.size() > kBias ? &call.inputs[kBias] : nullptr;
    noteTerms(call, params_.dtype, {&aScale, 1});
    if (bias != nullptr) noteTerms(call, params_.dtype, bias->values<float>());
    computeTerms(channels, aScale, bias, computed);
    terms = computed;
  }
  return {.loops = loops_,
          .dtype = params_.dtype,
          .range = resultRange(params_),
          .multipliers = terms,
          .biases = terms + channels,
          .result = static_cast<std::byte*>(call.result),
          .rowStride = channels};
}

void Epilogue::turnIntoMultipliers(const KernelCall& call, float aScale,
                                   std::span<float> bScales) const {
  noteTerms(call, params_.dtype, bScales);
  for (float& scale : bScales) scale = multiplierFor(double{aScale} * scale, params_);
}

void Epilogue::computeTerms(int64_t channels, float aScale, const TensorView* bias,
                            float* terms) const {
  std::fill_n(terms, termCount(channels), 0.0F);
  const float* biases = bias != nullptr ? bias->values<float>().data() : nullptr;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const double bScale = params_.bScales[params_.bScales.size() > 1 ? channel : 0];
    terms[channel] = multiplierFor(aScale * bScale, params_);
    if (biases != nullptr) terms[channels + channel] = inResultUnits(biases[channel], params_);
  }
}

}  // namespace q8c::kernels
