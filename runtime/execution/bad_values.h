#pragma once

#include "runtime/format/listing.h"
#include "support/private_export.h"

// Values that int8 would turn into plausible numbers: NaN, infinity, and inputs far outside the
// range that calibration saw.
namespace q8c {

/// The quantizer's range with some room at each end. Clipping values within it is ordinary.
FloatRange tailsOf(const QuantizeOp& quantize);

/// The steps at which the inputs first meet a static scale, in order. Nothing has limited the
/// values on their way there, so they are as far out of range as the inputs are.
Q8C_PRIVATE_EXPORT std::vector<size_t> firstStaticScales(const Listing& listing);

/// For such a step that is a quantize: fails if it cuts off a large part of its operand, or of one
/// entry of the operand's first axis.
Status checkClipping(const Listing& listing, size_t step, const TensorView& operand,
                     std::span<const TensorView> inputs);

/// For steps that ran as one, and of which one could not hold a value in int8.
Error notFiniteError(const Listing& listing, std::span<const size_t> steps,
                     std::span<const TensorView> inputs);

}  // namespace q8c
