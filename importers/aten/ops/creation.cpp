#include <cmath>

#include "importers/aten/indices.h"
#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

// What PyTorch leaves uninitialized is zero here.

Value fillOf(const Args& args, int fallback) {
  return args.takes("fill_value") ? args["fill_value"] : fallback;
}

template <int Fill>
Value lowerFilled(const Args& args) {
  const DType natural = args.takes("fill_value") ? args["fill_value"].dtype() : DType::Float32;
  return full(args.builder(), args.sizes("size"), fillOf(args, Fill), args.dtypeOr(natural));
}

/// In the dtype of self, and in its shape unless a size is given.
template <int Fill>
Value lowerFilledLike(const Args& args) {
  const Shape shape = args.takes("size") ? args.sizes("size") : args.self().shape();
  return full(args.builder(), shape, fillOf(args, Fill), args.dtypeOr(args.self().dtype()));
}

/// Computed in double, as PyTorch does.
Value progression(Builder& builder, double start, double step, int64_t count) {
  Q8C_TRY(TensorType{DType::Float32, {count}}.check());
  Tensor values(DType::Float32, {count});
  double index = 0;
  for (float& value : values.mutableValues<float>())
    value = static_cast<float>(start + step * index++);
  return builder.constant(std::move(values));
}

Result<Size> countSteps(const Value& start, const Value& end, const Value& step) {
  const bool isKnown = start.ofSizes() && end.ofSizes() && step.ofSizes();
  const Real::Range pace = isKnown ? asReal(*step.ofSizes()).range() : Real::Range{0, 0};
  if (pace.min > 0 || pace.max < 0) {
    const auto forwards = [&](const PythonNumber& x) {
      return pace.min > 0 ? x : *compute(BinaryFn::Sub, Size(0), x);
    };
    const PythonNumber distance =
        forwards(*compute(BinaryFn::Sub, *end.ofSizes(), *start.ofSizes()));
    const PythonNumber stride = forwards(*step.ofSizes());
    if (std::holds_alternative<Size>(distance) && std::holds_alternative<Size>(stride))
      return max(ceilDiv(std::get<Size>(distance), std::get<Size>(stride)), 0);
    const PythonNumber count = *compute(BinaryFn::Div, distance, stride);
    if (std::isfinite(asReal(count).example())) return max(toInteger(UnaryFn::Ceil, count), 0);
  }
  return makeError("the number of steps must be finite and follow from the sizes of the inputs");
}

Value lowerArange(const Args& args) {
  Values bounds{args.takes("start") ? args["start"] : 0, args["end"],
                args.takes("step") ? args["step"] : 1};
  const DType dtype = args.dtypeOr(isFloat(resultType(bounds)) ? DType::Float32 : DType::Int64);
  // For this dtype alone, PyTorch truncates before it counts.
  for (Value& bound : bounds) {
    if (bound.dtype() == DType::Bool && bound.literal())
      bound = static_cast<int64_t>(*bound.literal());
    if (dtype == DType::Int64 && isFloat(bound.dtype()) && bound.literal())
      bound = std::trunc(*bound.literal());
    if (bound.dtype() == DType::Int64 && !bound.integer())
      bound = {args.builder(), Q8C_TRY(args.builder().sizeOf(bound))};
  }
  const Value& start = bounds[0];
  const Value& step = bounds[2];
  const Size count = Q8C_TRY(countSteps(start, bounds[1], step));
  if (isFloat(dtype) && start.literal() && step.literal() && count.isConstant()) {
    return progression(args.builder(), *start.literal(), *step.literal(), count.value());
  }
  const Value indices = iota(args.builder(), count);
  const Value offsets = scaled(cast(indices, isFloat(dtype) ? dtype : DType::Int64), step);
  return cast(
      start.literal() == 0 ? offsets : add(offsets, args.builder().convert(start, offsets.dtype())),
      dtype);
}

Value lowerLinspace(const Args& args) {
  const DType dtype = args.dtypeOr(DType::Float32);
  if (!isFloat(dtype)) return makeError("only floats are supported; round the result instead");
  const Size steps = args.size("steps");
  const Value fractions = div(iota(args.builder(), steps), max(steps - 1, 1));
  const Value first = mul(sub(1, fractions), args["start"]);
  return add(first, mul(fractions, args["end"]));
}

Value lowerEye(const Args& args) {
  const Value rows = iotaBefore(args.builder(), args.size("n"), 1);
  const Value columns = iota(args.builder(), args.size(args.takes("m") ? "m" : "n"));
  return cast(equal(rows, columns), args.dtypeOr(DType::Float32));
}

/// The elements of a matrix on and below a diagonal.
int64_t countLowerTriangle(int64_t rows, int64_t columns, int64_t offset) {
  const int64_t firstRow = std::clamp<int64_t>(-offset, 0, rows);
  const int64_t firstFullRow = std::clamp(columns - 1 - offset, firstRow, rows);
  const int64_t growing = firstFullRow - firstRow;
  return growing * (firstRow + offset + 1) + growing * (growing - 1) / 2 +
         (rows - firstFullRow) * columns;
}

/// Counts first, so that a result beyond the memory is refused at once.
template <bool Upper>
Value lowerTriangleIndices(const Args& args) {
  const int64_t rows = args.integer("row");
  const int64_t columns = args.integer("col");
  Q8C_TRY(TensorType{DType::Int64, {rows, columns}}.check());
  const int64_t offset = std::clamp(args.integer("offset"), -rows, columns);
  const int64_t count = Upper ? rows * columns - countLowerTriangle(rows, columns, offset - 1)
                              : countLowerTriangle(rows, columns, offset);
  Tensor result(DType::Int64, {2, count});
  const std::span<int64_t> indices = result.mutableValues<int64_t>();
  int64_t next = 0;
  for (int64_t row = Upper ? 0 : std::max<int64_t>(-offset, 0); next < count; ++row) {
    const int64_t end = Upper ? columns : std::min(row + offset + 1, columns);
    for (int64_t column = Upper ? std::max<int64_t>(row + offset, 0) : 0; column < end; ++column) {
      indices[next] = row;
      indices[count + next++] = column;
    }
  }
  return cast(args.builder().constant(std::move(result)), args.dtypeOr(DType::Int64));
}

Value lowerOneHot(const Args& args) {
  Size classes = args.size("num_classes");
  if (classes == -1) {
    const Value largest = reduce(ReduceFn::Max, flatten(args.self()), {0});
    classes = Q8C_TRY(args.builder().sizeWithin(add(largest, 1), {1, kUnbounded}, 2));
  }
  const Value labels = withAxesAfter(checkedIndices(args.self(), classes, false), 1);
  return cast(equal(labels, iota(args.builder(), classes)), DType::Int64);
}

/// Gives the very input if nothing changes.
Value lowerTo(const Args& args) {
  const Value& x = args.self();
  const Value result =
      cast(x, args.takes("other") ? args["other"].dtype() : args.dtypeOr(x.dtype()));
  return args.takes("copy") && args.flag("copy") ? result.copy() : result;
}

constexpr OpEntry kCreationOps[] = {
    {"zeros(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, "
     "bool? pin_memory=None) -> Tensor",
     lowerFilled<0>},
    {"empty.memory_format(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     lowerFilled<0>},
    {"empty_strided(SymInt[] size, SymInt[] stride, *, ScalarType? dtype=None, Layout? "
     "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     lowerFilled<0>},
    {"empty_permuted(SymInt[] size, int[] physical_layout, *, ScalarType? dtype=None, Layout? "
     "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     lowerFilled<0>},
    {"full(SymInt[] size, Scalar fill_value, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None) -> Tensor",
     lowerFilled<0>},
    {"ones(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, "
     "bool? pin_memory=None) -> Tensor",
     lowerFilled<1>},
    {"zeros_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, "
     "bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     lowerFilledLike<0>},
    {"empty_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, "
     "bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     lowerFilledLike<0>},
    {"full_like(Tensor self, Scalar fill_value, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     lowerFilledLike<0>},
    {"new_zeros(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None) -> Tensor",
     lowerFilledLike<0>},
    {"new_empty(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None) -> Tensor",
     lowerFilledLike<0>},
    {"new_empty_strided(Tensor self, SymInt[] size, SymInt[] stride, *, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     lowerFilledLike<0>},
    {"new_full(Tensor self, SymInt[] size, Scalar fill_value, *, ScalarType? dtype=None, Layout? "
     "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     lowerFilledLike<0>},
    {"ones_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, "
     "bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     lowerFilledLike<1>},
    {"new_ones(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None) -> Tensor",
     lowerFilledLike<1>},
    {"scalar_tensor(Scalar s, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, "
     "bool? pin_memory=None) -> Tensor",
     +[](const Args& args) { return cast(args["s"], args.dtypeOr(DType::Float32)); }},
    {"arange(Scalar end, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, "
     "bool? pin_memory=None) -> Tensor",
     lowerArange},
    {"arange.start(Scalar start, Scalar end, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None) -> Tensor",
     lowerArange},
    {"arange.start_step(Scalar start, Scalar end, Scalar step=1, *, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     lowerArange},
    {"linspace(Scalar start, Scalar end, SymInt steps, *, ScalarType? dtype=None, Layout? "
     "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     lowerLinspace},
    {"eye(SymInt n, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? "
     "pin_memory=None) -> Tensor",
     lowerEye},
    {"eye.m(SymInt n, SymInt m, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None) -> Tensor",
     lowerEye},
    {"tril_indices(int row, int col, int offset=0, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None) -> Tensor",
     lowerTriangleIndices<false>},
    {"triu_indices(int row, int col, int offset=0, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None) -> Tensor",
     lowerTriangleIndices<true>},
    {"one_hot(Tensor self, SymInt num_classes=-1) -> Tensor", lowerOneHot},

    {"to.dtype(Tensor(a) self, ScalarType dtype, bool non_blocking=False, bool copy=False, "
     "MemoryFormat? memory_format=None) -> Tensor(a)",
     lowerTo},
    {"to.device(Tensor(a) self, Device device, ScalarType dtype, bool non_blocking=False, bool "
     "copy=False, MemoryFormat? memory_format=None) -> Tensor(a)",
     lowerTo},
    {"to.dtype_layout(Tensor(a) self, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None, bool non_blocking=False, bool copy=False, MemoryFormat? "
     "memory_format=None) -> Tensor(a)",
     lowerTo},
    {"to.other(Tensor(a) self, Tensor other, bool non_blocking=False, bool copy=False, "
     "MemoryFormat? memory_format=None) -> Tensor(a)",
     lowerTo},
    {"_to_copy(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, "
     "bool? pin_memory=None, bool non_blocking=False, MemoryFormat? memory_format=None) -> Tensor",
     lowerTo},
    {"type_as(Tensor(a) self, Tensor other) -> Tensor(a)", lowerTo},
};

}  // namespace

OpTable creationOps() { return kCreationOps; }

}  // namespace q8c::importer
