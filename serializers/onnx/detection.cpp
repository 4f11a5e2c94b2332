#include "serializers/onnx/translation.h"

namespace q8c::onnx {
namespace {

Value nms(Translation& out, const NmsOp& op, const Node& node) {
  const Size count = node.shape()[0];
  const Value given = out.get(*node.operand(0));
  // ONNX would turn a box whose corners are the wrong way round, which overlaps nothing here.
  const Value lows = out.slice(given, 1, 0, 2);
  const Value boxes = out.op("Concat", {lows, out.op("Max", {lows, out.slice(given, 1, 2, 2)})},
                             {{"axis", int64_t{1}}});
  const Value scores = out.op("Neg", out.cast(out.iota(0, count), Type::Float));
  const Value chosen =
      out.opAs(Type::Int64, "NonMaxSuppression",
               {out.reshape(out.cast(boxes, Type::Float), {1, count, 4}),
                out.reshape(scores, {1, 1, count}), out.sizes({count}),
                out.cast(out.scalarLike(std::min(op.threshold, 1.0F), given), Type::Float)});
  const Value kept = out.op("Gather", {chosen, out.size(2)}, {{"axis", int64_t{1}}});
  const Value none = out.op("Expand", {out.size(0), out.sizes({count})});
  return out.cast(out.op("ScatterElements", {none, kept, out.op("Add", {kept, out.size(1)})}),
                  Type::Bool);
}

Value roiAlign(Translation& out, const RoiAlignOp& op, const Node& node) {
  return out.op("RoiAlign",
                {out.get(*node.operand(0), imageFrame()), out.get(*node.operand(1)),
                 out.get(*node.operand(2))},
                {{"coordinate_transformation_mode",
                  std::string(op.isAligned ? "half_pixel" : "output_half_pixel")},
                 {"output_height", op.height},
                 {"output_width", op.width},
                 {"sampling_ratio", op.samples},
                 {"spatial_scale", op.scale}});
}

}  // namespace

std::optional<Held> translateDetection(Translation& out, const Node& node) {
  if (const auto* op = node.as<NmsOp>()) return Held{nms(out, *op, node), plainFrame(1)};
  if (const auto* op = node.as<RoiAlignOp>()) return Held{roiAlign(out, *op, node), imageFrame()};
  return std::nullopt;
}

}  // namespace q8c::onnx
