#include "passes/positions.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/walks.h"

namespace q8c {
namespace {

using Grid = Placement::Grid;

Grid denseGrid(const Shape& shape) {
  Grid grid{shape, shape};
  for (size_t axis = 0; axis < shape.size(); ++axis)
    grid.strides[axis] = elementCount(std::span(shape).subspan(axis + 1));
  return grid;
}

/// The same elements on as few axes as can be.
Grid merged(const Grid& grid) {
  Grid runs{{}, {}, grid.offset};
  for (const auto& [size, stride] : llvm::zip(grid.sizes, grid.strides)) {
    if (size == 1) continue;
    if (!runs.sizes.empty() && runs.strides.back() == size * stride) {
      runs.sizes.back() = runs.sizes.back() * size;
      runs.strides.back() = stride;
    } else {
      runs.sizes.push_back(size);
      runs.strides.push_back(stride);
    }
  }
  return runs;
}

/// Empty where a new axis would span old ones that are not evenly spaced.
std::optional<Grid> reshaped(const Grid& grid, const Shape& shape) {
  Grid runs = merged(grid);
  Grid result{shape, Shape(shape.size()), grid.offset};
  Size taken = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (runs.sizes.empty()) return std::nullopt;
    result.strides[axis] = runs.strides.back() * taken;
    taken = taken * shape[axis];
    if (taken != runs.sizes.back()) continue;
    taken = 1;
    runs.sizes.pop_back();
    runs.strides.pop_back();
  }
  return runs.sizes.empty() ? std::optional(result) : std::nullopt;
}

/// Adds int64 ops before a node, as part of its work.
class PositionWriter {
 public:
  PositionWriter(Graph& graph, Node& user) : graph_(graph), user_(user) {}

  Result<Node*> emit(const Op& op, llvm::ArrayRef<Node*> operands) {
    Node* node = Q8C_TRY(graph_.addOp(user_.name() + ".position", op, operands, &user_));
    node->addOrigins(user_.origins());
    return node;
  }

  Result<Node*> scalar(const Size& value) {
    return emit(ReshapeOp{}, Q8C_TRY(emit(IotaOp{value, 1}, {})));
  }

  Result<Node*> apply(BinaryFn fn, Node* x, const Size& value) {
    if (value == 1 && fn != BinaryFn::Remainder) return x;
    return emit(BinaryOp{fn}, {x, Q8C_TRY(scalar(value))});
  }

  /// sum + entries * stride, with `after` axes of size 1 behind those of the entries.
  Result<Node*> addAlong(Node* sum, Node* entries, size_t after, const Size& stride) {
    Shape shape = entries->shape();
    shape.insert(shape.end(), after, 1);
    Node* steps = Q8C_TRY(apply(BinaryFn::Mul, entries, stride));
    return emit(BinaryOp{BinaryFn::Add}, {sum, Q8C_TRY(emit(ReshapeOp{shape}, steps))});
  }

  /// The axes of `indices`, if there are any, take the place of `chosen`.
  Result<Node*> enumerate(const Grid& grid, size_t chosen, Node* indices) {
    Node* sum = Q8C_TRY(scalar(grid.offset));
    const size_t rank = grid.sizes.size();
    for (size_t axis = 0; axis < rank; ++axis) {
      if (indices && axis == chosen) continue;
      const size_t after = rank - 1 - axis + (indices && axis < chosen ? indices->rank() - 1 : 0);
      sum = Q8C_TRY(
          addAlong(sum, Q8C_TRY(emit(IotaOp{0, grid.sizes[axis]}, {})), after, grid.strides[axis]));
    }
    // The indices come last, so that all before is a constant.
    return indices ? addAlong(sum, indices, rank - 1 - chosen, grid.strides[chosen]) : sum;
  }

  /// Takes flat positions back through the grids, from the last.
  Result<Node*> traceBack(llvm::ArrayRef<Grid> grids, Node* flat) {
    for (const Grid& grid : llvm::reverse(grids)) {
      Grid runs = merged(grid);
      if (runs.sizes.empty()) runs = {{1}, {0}, grid.offset};
      Node* sum = Q8C_TRY(scalar(runs.offset));
      for (size_t axis = runs.sizes.size(); axis-- > 0;) {
        const Size size = max(runs.sizes[axis], 1);
        Node* entry = axis > 0 ? Q8C_TRY(apply(BinaryFn::Remainder, flat, size)) : flat;
        sum = Q8C_TRY(addAlong(sum, entry, 0, runs.strides[axis]));
        if (axis > 0) flat = Q8C_TRY(apply(BinaryFn::FloorDiv, flat, size));
      }
      flat = sum;
    }
    return flat;
  }

  /// Arithmetic would turn an index that is out of range into a position that is not.
  Result<Node*> checked(Node* indices, const Size& size) {
    const auto* check = indices->as<IndexOp>();
    return check && check->size == size ? indices : emit(IndexOp{size}, indices);
  }

 private:
  Graph& graph_;
  Node& user_;
};

}  // namespace

Placement::Placement(const Node& value, const Node* base) : base_(&value) {
  std::vector<const Node*> moves;
  for (; base_ != base && base_->is<ReshapeOp, PermuteOp, SliceOp>() &&
         std::ssize(moves) < kMaxLookPast;
       base_ = base_->operand(0))
    moves.push_back(base_);
  grids_.push_back(denseGrid(base_->shape()));
  for (const Node* move : llvm::reverse(moves)) {
    const Grid before = grids_.back();
    Grid& grid = grids_.back();
    if (const auto* permute = move->as<PermuteOp>()) {
      grid.sizes = move->shape();
      for (size_t axis = 0; axis < grid.sizes.size(); ++axis)
        grid.strides[axis] = before.strides[permute->order[axis]];
    } else if (const auto* slice = move->as<SliceOp>()) {
      grid.sizes = move->shape();
      grid.offset = grid.offset + slice->start * before.strides[slice->axis];
      grid.strides[slice->axis] = before.strides[slice->axis] * slice->step;
    } else if (const std::optional<Grid> same = reshaped(before, move->shape())) {
      grid = *same;
    } else {
      grids_.push_back(denseGrid(move->shape()));
    }
  }
}

bool Placement::isIdentity() const {
  return grids_.size() == 1 && merged(grids_[0]) == merged(denseGrid(base_->shape()));
}

bool Placement::takesSameAs(const Placement& other) const {
  return std::ranges::equal(grids_, other.grids_, {}, merged, merged);
}

Result<Node*> Placement::positions(Graph& graph, Node& user) const {
  return gathered(graph, user, 0, nullptr);
}

Result<Node*> Placement::gathered(Graph& graph, Node& user, int64_t axis, Node* indices) const {
  PositionWriter writer(graph, user);
  if (indices) indices = Q8C_TRY(writer.checked(indices, grids_.back().sizes[axis]));
  return writer.traceBack(llvm::ArrayRef<Grid>(grids_).drop_back(),
                          Q8C_TRY(writer.enumerate(grids_.back(), axis, indices)));
}

Result<Node*> Placement::positionsAt(Graph& graph, Node& user, Node* flat) const {
  PositionWriter writer(graph, user);
  return writer.traceBack(grids_, Q8C_TRY(writer.checked(flat, elementCount(grids_.back().sizes))));
}

}  // namespace q8c
