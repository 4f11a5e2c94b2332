#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "serializers/onnx/translation.h"

namespace q8c::onnx {
namespace {

using Values = llvm::ArrayRef<Value>;

/// Applies an op to the node's data operands, which stay quantized if any of them is.
Held moveData(Translation& out, const Node& node, const Frame& frame, Frame resultFrame,
              llvm::function_ref<Value(Values)> apply) {
  std::optional<Scaling> scaling;
  for (const Node* operand : dataOperands(node))
    scaling = scaling ? scaling : out.scalingOf(*operand);
  std::vector<Value> operands;
  for (const Node* operand : dataOperands(node))
    operands.push_back(scaling ? out.getShifted(*operand, frame) : out.get(*operand, frame));
  return {out.move(operands, scaling, apply), std::move(resultFrame), scaling};
}

Held translatePermute(Translation& out, const PermuteOp& permute, const Node& x) {
  const Frame own = out.frameOf(x);
  Frame frame;
  for (const int64_t axis : permute.order) frame.push_back(own[axis]);
  const std::optional<Scaling> scaling = out.scalingOf(x);
  return {scaling ? out.getShifted(x, own) : out.get(x, own), frame, scaling};
}

Held translatePad(Translation& out, const PadOp& pad, const Node& node) {
  const Node& x = *node.operand(0);
  const Node& fill = *node.operand(1);
  const Frame frame = out.frameOf(x);
  const std::optional<Scaling> scaling = out.scalingOf(x);
  const Value operand = scaling ? out.getShifted(x, frame) : out.get(x, frame);
  const auto apply = [&](Values moved) {
    Value value;
    if (!scaling) {
      // ONNX Runtime takes a Pad of zeros for a pool's own padding, which it is not. -0 escapes
      // that.
      const bool feedsPool =
          llvm::any_of(node.uses(), [](Use use) { return use.user->is<MaxPoolOp, AvgPoolOp>(); });
      value =
          feedsPool && scalarValue(fill) == 0.0F ? out.scalarLike(-0.0, moved[0]) : out.get(fill);
    } else if (moved[0].type == Type::Uint8) {
      value = out.getShifted(fill, {});
    } else if (fill.constant()) {
      const double steps = fill.constant()->valueAt(0) - static_cast<double>(scaling->zeroPoint);
      value = out.scalarLike(steps * scaling->scale, moved[0]);
    } else {
      value = out.dequantize(out.getShifted(fill, {}), *scaling);
    }
    return out.pad(moved[0], inFrame(pad.before, frame), inFrame(pad.after, frame), value);
  };
  return {out.move(operand, scaling, apply), frame, scaling};
}

Held translateScatter(Translation& out, const ScatterOp& scatter, const Node& node) {
  const auto flat = [&](const Node& x) {
    return out.reshape(out.widened(out.get(x)), {elementCount(x.shape())});
  };
  const Value result = out.op(
      "ScatterElements", {flat(*node.operand(0)), flat(*node.operand(1)), flat(*node.operand(2))},
      {{"reduction", scatter.fn == ScatterFn::Replace ? "none" : nameOf(scatter.fn)}});
  return {out.cast(out.reshape(result, node.shape()), out.typeOf(node.dtype())),
          plainFrame(node.rank())};
}

}  // namespace

std::optional<Held> translateMovement(Translation& out, const Node& node) {
  const Frame plain = plainFrame(node.rank());
  if (const auto* op = node.as<IotaOp>()) return Held{out.iota(op->start, op->count), plain};
  if (const auto* op = node.as<PermuteOp>()) return translatePermute(out, *op, *node.operand(0));
  if (const auto* op = node.as<PadOp>()) return translatePad(out, *op, node);
  if (const auto* op = node.as<ScatterOp>()) return translateScatter(out, *op, node);
  if (node.is<ReshapeOp>()) {
    return moveData(out, node, plainFrame(node.operand(0)->rank()), plain,
                    [&](Values x) { return out.reshape(x[0], node.shape()); });
  }
  if (const auto* op = node.as<GatherOp>()) {
    return moveData(out, node, plainFrame(node.operand(0)->rank()), plain, [&](Values x) {
      return out.op("Gather", {x[0], out.get(*node.operand(1))}, {{"axis", op->axis}});
    });
  }
  if (!node.is<ExpandOp, SliceOp, ConcatOp>()) return std::nullopt;
  const Frame frame = out.commonFrame(node.operands(), node.rank());
  return moveData(out, node, frame, frame, [&](Values x) {
    if (const auto* op = node.as<SliceOp>())
      return out.slice(x[0], frame[op->axis], op->start, op->count, op->step);
    if (const auto* op = node.as<ConcatOp>())
      return out.op("Concat", x, {{"axis", frame[op->axis]}});
    return out.op("Expand", {x[0], out.sizes(inFrame(node.shape(), frame))});
  });
}

}  // namespace q8c::onnx
