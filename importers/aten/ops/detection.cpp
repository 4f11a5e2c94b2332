#include <cmath>

#include "importers/aten/expressions.h"
#include "importers/aten/indices.h"
#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

Value lowerNms(const Args& args) {
  // torchvision compares its floats with a double, which the float just below it does as well.
  const double exact = args.real("iou_threshold");
  const auto nearest = static_cast<float>(exact);
  const NmsOp nms{nearest > exact ? std::nextafter(nearest, -kInfinity) : nearest};
  const Value order = emit(ArgSortOp{0, true}, {args["scores"]});
  return gather(order, 0, nonzeroPositions(emit(nms, {gather(args["dets"], 0, order)})));
}

Value lowerRoiAlign(const Args& args) {
  const Value& boxes = args["rois"];
  if (boxes.rank() != 2) return makeError("expected a row for each box");
  const RoiAlignOp op{args.integer("pooled_height"), args.integer("pooled_width"),
                      static_cast<float>(args.real("spatial_scale")),
                      std::max<int64_t>(args.integer("sampling_ratio"), 0), args.flag("aligned")};
  return permute(emit(op, {permute(args.self(), {0, 2, 3, 1}), slice(boxes, 1, 1, 4),
                           cast(select(boxes, 1, 0), DType::Int64)}),
                 {0, 3, 1, 2});
}

constexpr OpEntry kDetectionOps[] = {
    {"torchvision::nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor", lowerNms},
    {"torchvision::roi_align(Tensor input, Tensor rois, float spatial_scale, int pooled_height, "
     "int pooled_width, int sampling_ratio, bool aligned) -> Tensor",
     lowerRoiAlign},
};

}  // namespace

OpTable detectionOps() { return kDetectionOps; }

}  // namespace q8c::importer
