// Ops whose results have sizes that the values decide.

#include "importers/aten/bodies.h"
#include "importers/aten/expressions.h"
#include "importers/aten/indices.h"
#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

Value runningSum(const Value& x) { return emit(ScanOp{ReduceFn::Sum, 0}, {cast(x, DType::Int64)}); }

Value zeroCounts(Builder& builder, const Size& count) {
  return full(builder, {count}, 0, DType::Int64);
}

/// A row for each position, with its index on each axis.
Value coordinatesOf(const Value& positions, const Shape& shape) {
  if (positions.error()) return positions;
  Values columns = unravel(positions, shape);
  for (Value& column : columns) column = withAxesAfter(column, 1);
  return columns.empty() ? slice(withAxesAfter(positions, 1), 1, 0, 0)
                         : concat(std::move(columns), 1);
}

Value lowerNonzero(const Args& args) {
  return coordinatesOf(nonzeroPositions(args.self()), args.self().shape());
}

Result<Values> lowerNonzeroByAxis(const Args& args) {
  return unravel(nonzeroPositions(args.self()), withAxis(args.self()).shape());
}

Value lowerNonzeroStatic(const Args& args) {
  const Value positions =
      emit(NonzeroOp{args.size("size")}, {flatten(cast(args.self(), DType::Bool))});
  const Value coordinates = coordinatesOf(positions, args.self().shape());
  return where(withAxesAfter(less(positions, 0), 1), args["fill_value"], coordinates);
}

Value lowerMaskedSelect(const Args& args) {
  const Shape shape = Q8C_TRY(broadcastShapes(args.self().shape(), args["mask"].shape()));
  const Value positions = nonzeroPositions(expand(args["mask"], shape));
  return gather(flatten(expand(args.self(), shape)), 0, positions);
}

/// Each index, as many times as its entry of `repeats` says.
Value repeatedIndices(const Args& args, const Value& repeats) {
  Builder& builder = args.builder();
  Q8C_TRY(builder.check(lessEqual(0, repeats), "a number of repeats is negative"));
  const Value sum = reduce(ReduceFn::Sum, cast(repeats, DType::Int64), {0});
  if (args.has("output_size"))
    Q8C_TRY(
        builder.check(equal(sum, args["output_size"]), "the repeats do not add up to output_size"));
  const Size total =
      args.has("output_size")
          ? args.size("output_size")
          : Q8C_TRY(builder.sizeWithin(sum, {0, kUnbounded}, repeats.size(0).example()));
  const Value ends = runningSum(repeats);
  return slice(runningSum(scatter(ScatterFn::Add, zeroCounts(builder, total + 1), ends, 1)), 0, 0,
               total);
}

Value lowerRepeatEach(const Args& args) {
  const int64_t axis = args.has("dim") ? Q8C_TRY(args.axis("dim")) : 0;
  const Value x = args.has("dim") ? withAxis(args.self()) : flatten(args.self());
  return gather(x, axis, repeatedIndices(args, expand(withAxis(args["repeats"]), {x.size(axis)})));
}

Value lowerBincount(const Args& args) {
  const Value bins = cast(args.self(), DType::Int64);
  const Size least = args.size("minlength");
  const Value largest = reduce(ReduceFn::Max, padAxis(bins, 0, 1, 0, least - 1), {0});
  const Size count =
      Q8C_TRY(args.builder().sizeWithin(add(largest, 1), {0, kUnbounded}, least.example() + 1));
  const Value zeros =
      cast(zeroCounts(args.builder(), count), args.has("weights") ? DType::Float32 : DType::Int64);
  return scatter(ScatterFn::Add, zeros, checkedIndices(bins, count, false),
                 args.has("weights") ? args["weights"] : Value(1));
}

/// The order that sorts the rows of a matrix as words are sorted.
Value orderOfRows(const Value& rows) {
  if (rows.error()) return rows;
  Builder& builder = *rows.builder();
  const Size width = rows.size(1);
  if (width == 1) return emit(ArgSortOp{}, {flatten(rows)});
  const Value first = iota(builder, rows.size(0));
  const Value columns = slice(transpose(rows, 0, 1), 0, width - 1, width, -1);
  Loop loop(builder, width);
  const Value order = loop.carry(first);
  const Value sorted =
      gather(order, 0, emit(ArgSortOp{}, {gather(loop.entryOf(columns), 0, order)}));
  loop.close();
  return loop.next(order, sorted);
}

/// The distinct entries, the place of each entry among them, and how often each is there.
template <bool Sorts>
Result<Values> lowerUnique(const Args& args) {
  Builder& builder = args.builder();
  const bool hasAxis = args.isGiven("dim");
  const int64_t axis = hasAxis ? Q8C_TRY(args.axis("dim")) : 0;
  const Value x = hasAxis ? withAxis(args.self()) : flatten(args.self());
  const Size count = x.size(axis);
  const Value rows = mergeAxes(moveAxis(x, axis, 0), 1, x.rank() - 1);
  const Value order = Sorts ? orderOfRows(rows) : iota(builder, count);
  const Value sorted = gather(rows, 0, order);
  const Value places = iota(builder, count);
  const Value earlier = gather(sorted, 0, maximum(sub(places, 1), 0));
  const Value differences =
      reduce(ReduceFn::Sum, cast(compare(CompareFn::NotEqual, sorted, earlier), DType::Int64), {1});
  const Value differs = flatten(cast(differences, DType::Bool));
  const Value isFirst = either(differs, equal(places, 0));
  const Value firsts = nonzeroPositions(isFirst);
  if (firsts.error()) return *firsts.error();
  const Value groups = sub(runningSum(isFirst), 1);
  const auto ifAsked = [&](std::string_view flag, const Value& result) {
    return hasAxis || (args.takes(flag) && args.flag(flag)) ? result : zeroCounts(builder, 0);
  };
  const Value inverse = scatter(ScatterFn::Replace, groups, order, groups);
  Values results{
      gather(x, axis, gather(order, 0, firsts)),
      ifAsked("return_inverse", hasAxis ? inverse : reshape(inverse, args.self().shape())),
      ifAsked("return_counts",
              scatter(ScatterFn::Add, zeroCounts(builder, firsts.size(0)), groups, 1))};
  if (!args.takes("return_counts")) results.pop_back();
  return results;
}

constexpr OpEntry kSelectionOps[] = {
    {"nonzero(Tensor self) -> Tensor", lowerNonzero},
    {"argwhere(Tensor self) -> Tensor", lowerNonzero},
    {"nonzero_numpy(Tensor self) -> Tensor[]", lowerNonzeroByAxis},
    {"where(Tensor condition) -> Tensor[]", lowerNonzeroByAxis},
    {"nonzero_static(Tensor self, *, SymInt size, int fill_value=-1) -> Tensor",
     lowerNonzeroStatic},
    {"masked_select(Tensor self, Tensor mask) -> Tensor", lowerMaskedSelect},
    {"repeat_interleave.Tensor(Tensor repeats, *, SymInt? output_size=None) -> Tensor",
     +[](const Args& args) { return repeatedIndices(args, withAxis(args.self())); }},
    {"repeat_interleave.self_Tensor(Tensor self, Tensor repeats, int? dim=None, *, SymInt? "
     "output_size=None) -> Tensor",
     lowerRepeatEach},
    {"bincount(Tensor self, Tensor? weights=None, SymInt minlength=0) -> Tensor", lowerBincount},
    {"_unique(Tensor self, bool sorted=True, bool return_inverse=False) -> (Tensor, Tensor)",
     lowerUnique<true>},
    {"_unique2(Tensor self, bool sorted=True, bool return_inverse=False, bool return_counts=False) "
     "-> (Tensor, Tensor, Tensor)",
     lowerUnique<true>},
    {"unique_dim(Tensor self, int dim, bool sorted=True, bool return_inverse=False, bool "
     "return_counts=False) -> (Tensor, Tensor, Tensor)",
     lowerUnique<true>},
    {"unique_consecutive(Tensor self, bool return_inverse=False, bool return_counts=False, int? "
     "dim=None) -> (Tensor, Tensor, Tensor)",
     lowerUnique<false>},
};

}  // namespace

OpTable selectionOps() { return kSelectionOps; }

}  // namespace q8c::importer
