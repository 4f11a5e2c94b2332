// The ops that torchao's quantize_() leaves, whose scales each cover a block of any shape.

#include <llvm/ADT/STLExtras.h>

#include <bit>
#include <cmath>

#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

/// A tensor whose axes are each split into the blocks and the place within one.
struct Blocked {
  Value x;
  /// That of a scale or a zero point, with axes of size 1 within the blocks.
  Shape parameters{};
  Ints within{};

  static Result<Blocked> of(const Value& x, const Shape& block) {
    if (std::ssize(block) != x.rank()) return makeError("the block needs a size for each axis");
    Blocked blocked;
    Shape shape;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (block[axis].example() < 1) return makeError("a block cannot be empty");
      const Size count = block[axis] == x.size(axis) ? 1 : floorDiv(x.size(axis), block[axis]);
      if (count != 1 || block[axis] == 1) {
        shape.push_back(count);
        blocked.parameters.push_back(count);
      }
      if (block[axis] == 1) continue;
      blocked.within.push_back(std::ssize(shape));
      shape.push_back(block[axis]);
      blocked.parameters.emplace_back(1);
    }
    blocked.x = reshape(toFloat(x), shape);
    return blocked;
  }

  [[nodiscard]] Value spread(const Value& parameter) const {
    return parameter.isNone() ? Value(0) : reshape(toFloat(parameter), parameters);
  }
};

Result<std::pair<double, double>> levelRangeOf(const Args& args, std::string_view dtypeName) {
  const std::optional<DType> dtype = args.dtype(dtypeName);
  if (!dtype || *dtype == DType::Bool || *dtype > DType::Int32)
    return makeError("levels must be integers of up to 32 bits");
  const double count = std::ldexp(1, 8 * static_cast<int>(byteWidth(*dtype)));
  const double lowest = *dtype == DType::Uint8 ? 0 : -count / 2;
  return std::pair(args.has("quant_min") ? args.real("quant_min") : lowest,
                   args.has("quant_max") ? args.real("quant_max") : lowest + count - 1);
}

Result<Values> lowerChooseAffine(const Args& args) {
  const auto [min, max] = Q8C_TRY(levelRangeOf(args, "target_dtype"));
  const Shape block = args.sizes("block_size");
  const Blocked blocked = Q8C_TRY(Blocked::of(args.self(), block));
  const Value low = minimum(reduce(ReduceFn::Min, blocked.x, blocked.within), 0);
  const Value high = maximum(reduce(ReduceFn::Max, blocked.x, blocked.within), 0);
  const std::string& mapping = args.text("mapping_type");
  Value scale;
  if (mapping == "ASYMMETRIC") {
    scale = div(sub(high, low), max - min);
  } else if (mapping == "SYMMETRIC") {
    scale = div(maximum(unary(UnaryFn::Neg, low), high), (max - min) / 2);
  } else if (mapping == "SYMMETRIC_NO_CLIPPING_ERR") {
    scale = div(low, min);
    scale = maximum(scale, div(high, max));
  } else {
    return makeError("there is no mapping '{}'", mapping);
  }
  scale = maximum(scale, args.has("eps") ? args.real("eps") : std::numeric_limits<float>::min());
  const bool isAffine = mapping == "ASYMMETRIC";
  const Value zero = isAffine ? clamp(sub(min, unary(UnaryFn::Round, div(low, scale))), min, max)
                              : fullLike(scale, std::trunc((max + min + 1) / 2));
  Shape shape;
  for (int64_t axis = 0; axis < args.self().rank(); ++axis) {
    const bool isWhole = block[axis] == args.self().size(axis) && block[axis] != 1;
    if (!isWhole || args.flag("keepdim"))
      shape.push_back(isWhole ? 1 : floorDiv(args.self().size(axis), block[axis]));
  }
  const Value scales = reshape(scale, shape);
  return Values{scales, reshape(cast(zero, args.dtype("zero_point_dtype")
                                               .value_or(isAffine ? DType::Int32 : DType::Float32)),
                                shape)};
}

Value lowerQuantizeAffine(const Args& args) {
  const auto [min, max] = Q8C_TRY(levelRangeOf(args, "output_dtype"));
  const Blocked blocked = Q8C_TRY(Blocked::of(args.self(), args.sizes("block_size")));
  Q8C_TRY(args.builder().check(less(unary(UnaryFn::Abs, args.self()), kInfinity),
                               "its levels cannot hold the NaN or infinity that reaches it"));
  const Value steps = unary(
      UnaryFn::Round, mul(blocked.x, unary(UnaryFn::Reciprocal, blocked.spread(args["scale"]))));
  const Value levels = clamp(add(steps, blocked.spread(args["zero_point"])), min, max);
  return reshape(cast(levels, *args.dtype("output_dtype")), args.self().shape());
}

const Tensor* constantIn(const Value& value) {
  return value.node() ? value.node()->constant() : nullptr;
}

/// A constant matrix of levels whose groups lie along its rows.
struct GroupedWeight {
  /// Less their zero points.
  Tensor levels;
  Floats scales;
  int64_t group;

  /// Empty unless int8 holds those levels, and the scales are ordinary.
  static std::optional<GroupedWeight> of(const Args& args) {
    const Tensor* levels = constantIn(args.self());
    const Tensor* scales = constantIn(args["scale"]);
    const Tensor* zeros = constantIn(args["zero_point"]);
    const Shape block = args.sizes("block_size");
    if (!levels || !scales || !isFloat(scales->dtype) || isFloat(levels->dtype) ||
        levels->dims.rank() != 2 || block.size() != 2 || block[0] != 1 || !block[1].isConstant() ||
        scales->elements() * block[1].value() != levels->elements() || levels->elements() == 0 ||
        levels->dims[1] % block[1].value() != 0 ||
        (args.has("zero_point") &&
         (!zeros || isFloat(zeros->dtype) || zeros->elements() != scales->elements())))
      return std::nullopt;
    GroupedWeight weight{Tensor(DType::Int8, levels->dims),
                         {scales->values<float>().begin(), scales->values<float>().end()},
                         block[1].value()};
    const std::span<int8_t> centred = weight.levels.mutableValues<int8_t>();
    for (int64_t i = 0; i < levels->elements(); ++i) {
      const double level = levels->valueAt(i) - (zeros ? zeros->valueAt(i / weight.group) : 0);
      if (level < INT8_MIN || level > INT8_MAX) return std::nullopt;
      centred[i] = static_cast<int8_t>(level);
    }
    return detail::checkQuantization(weight.scales, 0).ok() ? std::optional(weight) : std::nullopt;
  }

  [[nodiscard]] Value inBlocks(Builder& builder) const {
    const std::span<const int8_t> all = levels.values<int8_t>();
    const bool isNarrow = llvm::all_of(all, [](int8_t level) { return level >= -8 && level < 8; });
    const bool needsFloats =
        llvm::any_of(scales, [](float x) { return std::bit_cast<uint32_t>(x) % 0x10000 != 0; });
    const BlockMatrix matrix{levels.dims[0], levels.dims[1], isNarrow ? 4 : 8, needsFloats};
    Tensor stored = Tensor::filled(DType::Uint8, matrix.dims(), 0);
    for (int64_t first = 0; first < levels.elements(); first += kBlockLength) {
      BlockMatrix::Block block{.scale = scales[first / group]};
      std::copy_n(&all[first], kBlockLength, block.levels.begin());
      matrix.write(stored, first / matrix.depth, first % matrix.depth / kBlockLength, block);
    }
    return emit(BlockDequantizeOp{matrix}, {builder.constant(stored)});
  }
};

Value lowerDequantizeAffine(const Args& args) {
  if (const std::optional<GroupedWeight> weight = GroupedWeight::of(args)) {
    const bool isByRow = weight->group == weight->levels.dims[1];
    if (isByRow)
      return emit(DequantizeOp{weight->scales}, {args.builder().constant(weight->levels)});
    if (weight->group % kBlockLength == 0) return weight->inBlocks(args.builder());
  }
  const Blocked blocked = Q8C_TRY(Blocked::of(args.self(), args.sizes("block_size")));
  const Value centred = sub(blocked.x, blocked.spread(args["zero_point"]));
  return reshape(mul(centred, blocked.spread(args["scale"])), args.self().shape());
}

constexpr OpEntry kAffineOps[] = {
    {"torchao::choose_qparams_affine(Tensor input, str mapping_type, SymInt[] block_size, "
     "ScalarType target_dtype, float? quant_min=None, float? quant_max=None, float? eps=None, "
     "ScalarType? scale_dtype=None, ScalarType? zero_point_dtype=None, bool keepdim=False) -> "
     "(Tensor, Tensor)",
     lowerChooseAffine},
    {"torchao::quantize_affine(Tensor input, SymInt[] block_size, Tensor scale, Tensor? "
     "zero_point, ScalarType output_dtype, float? quant_min=None, float? quant_max=None) -> Tensor",
     lowerQuantizeAffine},
    {"torchao::dequantize_affine(Tensor input, SymInt[] block_size, Tensor scale, Tensor? "
     "zero_point, ScalarType input_dtype, float? quant_min=None, float? quant_max=None, "
     "ScalarType? output_dtype=None) -> Tensor",
     lowerDequantizeAffine},
};

}  // namespace

OpTable affineOps() { return kAffineOps; }

}  // namespace q8c::importer
