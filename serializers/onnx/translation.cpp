#include "serializers/onnx/translation.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <numeric>

#include "q8c/serializers/backend.h"
#include "serializers/diagnostics.h"
#include "serializers/onnx/checks.h"
#include "serializers/onnx/control.h"
#include "support/messages/option_names.h"
#include "support/text.h"

namespace q8c::onnx {
namespace {

/// The frame of a value that has gained leading axes.
Frame raised(const Frame& frame, size_t rank) {
  Frame result = plainFrame(static_cast<int>(rank - frame.size()));
  const int64_t added = std::ssize(result);
  for (const int64_t axis : frame) result.push_back(axis + added);
  return result;
}

Shape raised(const Shape& shape, size_t rank) {
  Shape result(rank - shape.size(), 1);
  llvm::append_range(result, shape);
  return result;
}

/// Whether both frames have the elements in the same order.
bool agree(const Frame& a, const Frame& b, const Shape& shape) {
  for (size_t i = 0; i < shape.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (shape[i] != 1 && shape[j] != 1 && (a[i] < a[j]) != (b[i] < b[j])) return false;
    }
  }
  return true;
}

Tensor rearranged(const Tensor& tensor, const Shape& shape, const Frame& frame) {
  const Dims dims = TensorType{tensor.dtype, inFrame(shape, frame)}.exampleDims();
  if (agree(plainFrame(dims.rank()), frame, shape)) return tensor.reshaped(dims);
  Tensor result(tensor.dtype, dims);
  Dims index = dims;
  Dims strides = dims;
  for (int axis = 0; axis < dims.rank(); ++axis) {
    index[axis] = 0;
    strides[axis] = dims.product(frame[axis] + 1, dims.rank());
  }
  withStorageType(tensor.dtype, [&]<class T>(T) {
    int64_t place = 0;
    for (const T element : tensor.values<T>()) {
      static_cast<T*>(result.mutableData())[place] = element;
      for (int axis = dims.rank() - 1; axis >= 0; --axis) {
        place += strides[axis];
        if (++index[axis] < dims[frame[axis]]) break;
        place -= std::exchange(index[axis], 0) * strides[axis];
      }
    }
  });
  return result;
}

std::string describeLimits(const Graph& graph) {
  std::vector<std::string> limits;
  limits.reserve(graph.symbols.size());
  for (const Symbol& symbol : graph.symbols)
    limits.push_back(
        fmt::format("{} is {}", symbol.name, detail::describeRange({symbol.min, symbol.max})));
  for (const SizeCondition& condition : graph.conditions) limits.push_back(condition.text);
  return limits.empty() ? "" : "Valid only if " + joinWithCommas(limits);
}

/// `written` has the names that the ports got in the file.
void addScales(Model& model, llvm::ArrayRef<Model::Port> written, llvm::ArrayRef<Port> ports) {
  for (const auto& [each, port] : llvm::zip(written, ports)) {
    if (!port.type.quantization) continue;
    const auto [scale, zeroPoint] = *port.type.quantization;
    model.metadata[each.value.name + ".scale"] = fmt::format("{}", scale);
    model.metadata[each.value.name + ".zero_point"] = std::to_string(zeroPoint);
  }
}

/// The value of every element, if the op has nothing to compute. ONNX Runtime mishandles such ops.
std::optional<double> trivialResultOf(const Node& node) {
  if (elementCount(node.shape()) == 0) return 0;
  if (node.operands().empty() || elementCount(node.operand(0)->shape()) != 0) return std::nullopt;
  const auto* reduce = node.as<ReduceOp>();
  if (reduce && reduce->fn == ReduceFn::Mean) return std::nan("");
  return node.is<IntMatmulOp>() ? std::optional(0.0) : std::nullopt;
}

}  // namespace

Held translateOp(Translation& out, const Node& node) {
  if (const std::optional<double> value = trivialResultOf(node)) {
    const Value zeros = out.opAs(Type::Float, "ConstantOfShape", out.sizes(node.shape()));
    const Value typed = out.cast(zeros, out.typeOf(node.dtype()));
    return {*value == 0 ? typed : out.op("Add", {typed, out.scalarLike(*value, typed)}),
            plainFrame(node.rank())};
  }
  for (const auto family :
       {translateDetection, translateFft, translateElementwise, translateMovement, translateProduct,
        translateQuantization, translateReduction, translateWindow}) {
    if (std::optional<Held> held = family(out, node)) return std::move(*held);
  }
  assert(false && "every op belongs to a family");
  return {};
}

Frame plainFrame(int rank) {
  Frame frame(rank);
  std::iota(frame.begin(), frame.end(), 0);
  return frame;
}

Shape inFrame(const Shape& shape, const Frame& frame) {
  Shape result(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) result[frame[axis]] = shape[axis];
  return result;
}

Frame Translation::frameOf(const Node& node) const {
  return node.constant() ? plainFrame(node.rank()) : held_.find(&node)->second.frame;
}

Frame Translation::commonFrame(llvm::ArrayRef<Node*> values, int rank) const {
  for (const Node* value : values) {
    if (!value->constant() && value->rank() == rank) return frameOf(*value);
  }
  return plainFrame(rank);
}

std::optional<Scaling> Translation::scalingOf(const Node& node) const {
  return node.constant() ? std::nullopt : held_.find(&node)->second.scaling;
}

Model::Body Translation::scopedBody(std::string name, std::vector<Model::Port> inputs,
                                    llvm::function_ref<std::vector<Model::Port>()> fill) {
  const auto outer = fetched_;
  Model::Body made = body(std::move(name), std::move(inputs), fill);
  std::erase_if(fetched_, [&](const auto& entry) {
    return !std::get<0>(entry.first)->constant() && !outer.contains(entry.first);
  });
  return made;
}

Value Translation::fetch(const Node& node, const Frame& frame, bool isShifted) {
  const std::tuple key(&node, node.rank() == 0 ? Frame() : frame, isShifted);
  if (const auto found = fetched_.find(key); found != fetched_.end()) return found->second;
  return fetched_[key] = converted(node, std::get<Frame>(key), isShifted);
}

Value Translation::converted(const Node& node, const Frame& frame, bool isShifted) {
  const Shape shape = raised(node.shape(), frame.size());
  if (node.constant()) {
    const Tensor tensor = rearranged(*node.constant(), shape, frame);
    return isShifted ? shiftedConstant(tensor) : constant(tensor);
  }

  const Held held = held_.find(&node)->second;
  const Frame own = raised(held.frame, frame.size());
  Value x = held.value;
  if (own != frame) {
    x = move(x, held.scaling, [&](llvm::ArrayRef<Value> moved) {
      Ints order(frame.size());
      for (size_t axis = 0; axis < frame.size(); ++axis) order[frame[axis]] = own[axis];
      // A Transpose, even one that moves nothing, is what ONNX Runtime's layout pass can cancel.
      return op("Transpose",
                held.frame.size() == own.size() ? moved[0] : reshape(moved[0], inFrame(shape, own)),
                {{"perm", order}});
    });
  }
  if (isShifted == held.scaling.has_value()) return x;
  const bool isWide = node.dtype() == DType::Int16;
  const double shift = isWide ? -INT16_MIN : -INT8_MIN;
  const Value sum =
      op("Add", {cast(x, Type::Int32), scalar(isShifted ? shift : -shift, Type::Int32)});
  if (!isShifted) return cast(sum, typeOf(node.dtype()));
  return cast(sum, isWide ? Type::Uint16 : Type::Uint8);
}

Value Translation::withNanOf(const Value& extremes, const Value& x,
                             llvm::function_ref<Value(const Value&)> largest) {
  if (!dialect.restoresNan || x.type != real()) return extremes;
  const Value hasNan = cast(largest(cast(opAs(Type::Bool, "IsNaN", x), x.type)), Type::Bool);
  return opAs(x.type, "Where", {hasNan, scalarLike(std::nan(""), x), extremes});
}

Result<Model> translate(const Graph& graph, const Signature& signature, const Dialect& dialect) {
  Translation out(dialect);
  llvm::DenseMap<const Node*, std::string> ports;
  for (const Node* port : graph.inputs()) ports[port] = out.reserve(port->name());
  for (const Node* port : graph.outputs()) ports[port] = out.reserve(port->name());
  std::vector<Value> inputs;
  for (const auto& [input, port] : llvm::zip(graph.inputs(), signature.inputs)) {
    out.nameAfter(input->name());
    const Value& value = inputs.emplace_back(out.addInput(ports[input], port.type));
    out.define(*input, {out.fromPort(value, port.type), plainFrame(input->rank())});
  }
  for (const Node* update : graph.updates()) {
    const Node& state = *update->operand(0);
    ports[update] = out.reserve("next_state." + state.name());
    ports[&state] = out.reserve("state." + state.name());
    out.define(state, {out.addInputWithDefault(ports[&state], *state.initialValue()),
                       plainFrame(state.rank())});
  }
  Checks checks(out);
  checks.addSizes(graph, inputs);
  for (const Node& node : graph) {
    out.nameAfter(node.name());
    if (node.initialValue() && ports.count(&node) == 0)
      out.define(node, {out.constant(*node.initialValue()), plainFrame(node.rank())});
  }
  for (const Statement& statement : Q8C_TRY(findBodies(graph))) {
    translateStatement(out, checks, statement);
    if (const std::optional<float> number = out.overflowed()) {
      return optionError(
          "{}: its constant {} is too large for half precision; rescale it, or drop `fp16`",
          describeOrigin(graph, *statement.node), *number);
    }
  }
  std::vector<Value> results;
  for (const Node* output : graph.outputs()) {
    out.nameAfter(output->name());
    results.push_back(out.get(*output->operand(0)));
  }
  if (out.overflowed())
    return optionError("an output's constant {} is too large for half precision; drop `fp16`",
                       *out.overflowed());
  if (out.uncomputable()) return uncomputableSize("ONNX", *out.uncomputable());
  const llvm::ArrayRef<Node*> outputs = graph.outputs();
  // Waiting for the checks costs a copy.
  const auto* smallest = std::ranges::min_element(
      outputs, {}, [](const Node* output) { return elementCount(output->shape()).example(); });
  for (const auto& [output, port, real] : llvm::zip(outputs, signature.outputs, results)) {
    out.nameAfter(output->name());
    const Value result = out.toPort(real, port.type);
    out.addOutput(ports[output],
                  output == *smallest ? checks.after(result, output->rank()) : result, port.type);
  }
  for (const Node* update : graph.updates()) {
    out.nameAfter(update->name());
    out.addOutput(ports[update], out.get(*update->operand(1)), update->operand(1)->type());
  }
  Model model = out.finish();
  model.description = describeLimits(graph);
  addScales(model, model.inputs, signature.inputs);
  addScales(model, model.outputs, signature.outputs);
  return model;
}

}  // namespace q8c::onnx
