#include "importers/aten/table.h"

#include "support/text.h"

namespace q8c::importer {
namespace {

Q8C_NAMED_ENUM(PadMode, Constant, Reflect, Replicate, Circular)

/// The entry of an axis of `size` that each of `places`, which overhang it, repeats.
Value sourcesOf(PadMode mode, const Value& places, const Size& size) {
  if (mode == PadMode::Replicate) return clamp(places, 0, size - 1);
  if (mode == PadMode::Circular) return binary(BinaryFn::Remainder, places, size);
  return sub(size - 1, unary(UnaryFn::Abs, sub(size - 1, unary(UnaryFn::Abs, places))));
}

/// `amounts` holds a pair for each axis from the last backwards. A negative amount crops.
Value pad(const Value& self, const Shape& amounts, PadMode mode, const Value& fill) {
  const int64_t padded = std::ssize(amounts) / 2;
  if (amounts.size() % 2 != 0 || padded > self.rank())
    return makeError("the padding needs a pair for some of the {} axes", self.rank());
  Value x = self;
  PadOp op{Shape(self.rank()), Shape(self.rank())};
  for (int64_t i = 0; i < padded; ++i) {
    const int64_t axis = self.rank() - 1 - i;
    const Size size = self.size(axis);
    const Size& before = amounts[2 * i];
    const Size& after = amounts[2 * i + 1];
    const Size kept = size + min(before, 0) + min(after, 0);
    if (mode == PadMode::Constant || mode == PadMode::Circular) {
      if (kept != size) x = slice(x, axis, max(before * -1, 0), kept);
      op.before[axis] = max(before, 0);
      op.after[axis] = max(after, 0);
    }
    if (mode == PadMode::Constant || (before == 0 && after == 0)) continue;
    const Size first = (mode == PadMode::Circular ? op.before[axis] : before) * -1;
    const Value places = self.builder()->emit(IotaOp{first, size + before + after}, {});
    x = gather(x, axis, sourcesOf(mode, places, x.size(axis)));
  }
  return mode == PadMode::Constant ? emit(op, {x, self.builder()->convert(fill, self.dtype())}) : x;
}

template <PadMode Mode>
Value lowerPadding(const Args& args) {
  return pad(args.self(), args.sizes(args.takes("pad") ? "pad" : "padding"), Mode,
             args.takes("value") ? args["value"] : 0);
}

Value lowerPad(const Args& args) {
  const std::optional<PadMode> mode = parseEnum<PadMode>(args.text("mode"));
  if (!mode) return makeError("the mode must be one of {}", joinWithCommas(enumNames(PadMode{})));
  return pad(args.self(), args.sizes("pad"), *mode, args.has("value") ? args["value"] : 0);
}

constexpr OpEntry kPaddingOps[] = {
    {"pad(Tensor self, SymInt[] pad, str mode='constant', float? value=None) -> Tensor", lowerPad},
    {"constant_pad_nd(Tensor self, SymInt[] pad, Scalar value=0) -> Tensor",
     lowerPadding<PadMode::Constant>},
    {"_pad_circular(Tensor self, SymInt[] pad) -> Tensor", lowerPadding<PadMode::Circular>},
    {"reflection_pad1d(Tensor self, SymInt[2] padding) -> Tensor", lowerPadding<PadMode::Reflect>},
    {"reflection_pad2d(Tensor self, SymInt[4] padding) -> Tensor", lowerPadding<PadMode::Reflect>},
    {"reflection_pad3d(Tensor self, SymInt[6] padding) -> Tensor", lowerPadding<PadMode::Reflect>},
    {"replication_pad1d(Tensor self, SymInt[2] padding) -> Tensor",
     lowerPadding<PadMode::Replicate>},
    {"replication_pad2d(Tensor self, SymInt[4] padding) -> Tensor",
     lowerPadding<PadMode::Replicate>},
    {"replication_pad3d(Tensor self, SymInt[6] padding) -> Tensor",
     lowerPadding<PadMode::Replicate>},
};

}  // namespace

OpTable paddingOps() { return kPaddingOps; }

}  // namespace q8c::importer
