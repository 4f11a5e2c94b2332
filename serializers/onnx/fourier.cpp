#include "serializers/onnx/translation.h"

namespace q8c::onnx {

std::optional<Held> translateFft(Translation& out, const Node& node) {
  const auto* op = node.as<FftOp>();
  if (!op) return std::nullopt;
  const int axis = node.rank() - 2;
  const Size length = node.operand(0)->shape()[axis];
  const bool isReal = op->kind == FftKind::Real;
  const Value signals =
      out.reshape(out.get(*node.operand(0)),
                  {elementCount(std::span(node.shape()).first(axis)), length, isReal ? 1 : 2});
  // In floats, ONNX Runtime loses three digits on lengths that are no power of two.
  const Type type = out.dialect.hasDouble ? Type::Double : Type::Float;
  Value bins = out.op("DFT", out.cast(signals, type),
                      {{"inverse", op->kind == FftKind::Inverse}, {"onesided", isReal}});
  if (op->kind == FftKind::Inverse) bins = out.op("Mul", {bins, out.cast(out.size(length), type)});
  return Held{out.reshape(out.cast(bins, out.real()), node.shape()), plainFrame(node.rank())};
}

}  // namespace q8c::onnx
