#include "compiler/cli/input_check.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <map>

#include "compiler/cli/console.h"

namespace q8c::cli {
namespace {

/// Whether a tenth of the values lie further outside the range than it is wide.
bool isFarOutside(std::span<const float> values, std::pair<float, float> range) {
  const float low = 2 * range.first - range.second;
  const float high = 2 * range.second - range.first;
  return 10 * llvm::count_if(values, [&](float x) { return x < low || x > high; }) >
         std::ssize(values);
}

}  // namespace

InputCheck::InputCheck(const Listing& listing) {
  std::map<ValueId, size_t> inputOf;
  for (const Port& port : listing.inputs) {
    inputOf[static_cast<ValueId>(inputs_.size())] = inputs_.size();
    inputs_.push_back({port.name});
  }
  for (size_t index = 0; index < listing.steps.size(); ++index) {
    const Listing::Step& step = listing.steps[index];
    const auto* quantize = step.op.as<QuantizeOp>();
    looksForNan_ = looksForNan_ || quantize != nullptr;
    if (step.operands.empty() || !inputOf.contains(step.operands[0])) continue;
    const size_t input = inputOf[step.operands[0]];
    if (step.op.is<ReshapeOp, PermuteOp>())
      inputOf[static_cast<ValueId>(listing.firstResult() + index)] = input;
    if (quantize == nullptr) continue;
    inputs_[input].range = {
        static_cast<float>(quantize->min - quantize->zeroPoint) * quantize->scale,
        static_cast<float>(quantize->max - quantize->zeroPoint) * quantize->scale};
  }
}

void InputCheck::look(const Call& call, const std::string& file) {
  for (size_t i = 0; i < call.size(); ++i) {
    if (!isFloat(call[i].dtype)) continue;
    const std::span<const float> values = call[i].values<float>();
    if (looksForNan_ && llvm::any_of(values, [](float x) { return std::isnan(x); })) {
      printWarning(file + ": holds a NaN, which int8 reads as its lowest level");
      looksForNan_ = false;
    }
    auto& range = inputs_[i].range;
    if (!range || !isFarOutside(values, *range)) continue;
    printWarning(fmt::format(
        "{}: input '{}' lies far outside its calibrated range of {:.3g} to {:.3g} and is cut off "
        "there, as raw pixels from 0 to 255 would be; preprocess it like the calibration data",
        file, inputs_[i].name, range->first, range->second));
    range.reset();
  }
}

}  // namespace q8c::cli
