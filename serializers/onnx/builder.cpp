#include "serializers/onnx/builder.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

#include <bit>
#include <cmath>

#include "runtime/core/real.h"

namespace q8c::onnx {
namespace {

constexpr std::pair<DType, Type> kTypes[] = {
    {DType::Bool, Type::Bool},    {DType::Uint8, Type::Uint8}, {DType::Int8, Type::Int8},
    {DType::Int16, Type::Int16},  {DType::Int32, Type::Int32}, {DType::Int64, Type::Int64},
    {DType::Float32, Type::Float}};

constexpr float kLargestHalf = 65504;
/// A float of this size stands for infinity, as in a mask, and the largest half does as well.
constexpr float kLeastMask = 1e8F;

Type exactTypeOf(DType dtype) {
  return llvm::find_if(kTypes, [&](const auto& pair) { return pair.first == dtype; })->second;
}

/// Rounds to nearest even. Finite floats stay finite.
uint16_t toHalf(float x) {
  const uint32_t sign = std::signbit(x) ? 0x8000 : 0;
  if (!std::isfinite(x)) return static_cast<uint16_t>(sign | (std::isnan(x) ? 0x7E00 : 0x7C00));
  const float magnitude = std::min(std::abs(x), kLargestHalf);
  const int exponent = magnitude < 0x1p-14F ? -14 : std::ilogb(magnitude);
  // The leading bit of a normal half's significand carries into its exponent.
  const auto steps = static_cast<uint32_t>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
  return static_cast<uint16_t>(sign | ((static_cast<uint32_t>(exponent + 14) << 10U) + steps));
}

/// Also those in bodies.
void forEachCall(std::vector<Model::Call>& calls, llvm::function_ref<void(Model::Call&)> visit) {
  for (Model::Call& call : calls) {
    visit(call);
    for (Model::Body& body : call.bodies) forEachCall(body.calls, visit);
  }
}

}  // namespace

Type Builder::typeOf(DType dtype) const { return isFloat(dtype) ? real_ : exactTypeOf(dtype); }

std::string Builder::reserve(std::string_view name) {
  nameAfter(std::string(name));
  return freshName();
}

std::string Builder::freshName() {
  std::string name = stem_;
  while (!names_.try_emplace(name, 0).second) name = fmt::format("{}.{}", stem_, ++names_[stem_]);
  return name;
}

Value Builder::addInput(const std::string& reserved, const TensorType& type) {
  model_.inputs.push_back({{reserved, exactTypeOf(type.dtype)}, type.shape});
  return model_.inputs.back().value;
}

Value Builder::addInputWithDefault(const std::string& reserved, const Tensor& value) {
  // An initializer of the input's name would do too, but ONNX Runtime warns of each.
  const Value input = addInput(reserved, value.type());
  model_.inputs.back().isOptional = true;
  nameAfter(reserved + ".or_default");
  const auto branch = [&](const char* name, const char* reader, const Value& operand) {
    const Model::Port result{{freshName(), input.type}, value.type().shape};
    return Model::Body{name, {}, {result}, {{reader, {operand.name}, {result.value.name}, {}}}};
  };
  std::vector branches{branch("then_branch", "OptionalGetElement", input),
                       branch("else_branch", "Identity", initializer(value, input.type))};
  Value chosen = opAs(input.type, "If", opAs(Type::Bool, "OptionalHasElement", input));
  model_.calls.back().bodies = std::move(branches);
  return chosen;
}

void Builder::addOutput(const std::string& reserved, const Value& value, const TensorType& type) {
  const Value result = cast(value, exactTypeOf(type.dtype));
  model_.calls.push_back({"Identity", {result.name}, {reserved}, {}});
  model_.outputs.push_back({{reserved, result.type}, type.shape});
}

Model Builder::finish() {
  // An op can write an output itself, unless it already writes another.
  llvm::StringSet<> results;
  llvm::StringMap<std::string> renamed;
  std::erase_if(model_.calls, [&](const Model::Call& call) {
    if (call.op == "Identity") {
      return results.contains(call.inputs[0]) &&
             renamed.try_emplace(call.inputs[0], call.outputs[0]).second;
    }
    results.insert(call.outputs[0]);
    return false;
  });
  llvm::StringSet<> read;
  forEachCall(model_.calls, [&](Model::Call& call) {
    for (std::string& name : llvm::concat<std::string>(call.inputs, call.outputs)) {
      if (const auto found = renamed.find(name); found != renamed.end()) name = found->second;
    }
    read.insert(call.inputs.begin(), call.inputs.end());
  });
  // ONNX Runtime warns of each initializer that nothing reads.
  std::erase_if(model_.initializers,
                [&](const Model::Initializer& x) { return !read.contains(x.value.name); });
  return std::move(model_);
}

std::vector<Value> Builder::opWithResults(llvm::ArrayRef<Type> types, std::string_view name,
                                          llvm::ArrayRef<Value> inputs, Attributes attributes) {
  Model::Call& call = model_.calls.emplace_back();
  call.op = name;
  call.attributes = std::move(attributes);
  for (const Value& input : inputs) call.inputs.push_back(input.name);
  std::vector<Value> results;
  for (const Type type : types) results.push_back({call.outputs.emplace_back(freshName()), type});
  return results;
}

Model::Body Builder::body(std::string name, std::vector<Model::Port> inputs,
                          llvm::function_ref<std::vector<Model::Port>()> fill) {
  std::vector<Model::Call> outer = std::exchange(model_.calls, {});
  llvm::StringMap<Value> known = known_;
  std::vector<Model::Port> outputs = fill();
  // Each must be a value of the body's own.
  for (Model::Port& output : outputs) output.value = op("Identity", output.value);
  known_ = std::move(known);
  return {std::move(name), std::move(inputs), std::move(outputs),
          std::exchange(model_.calls, std::move(outer))};
}

std::vector<Value> Builder::opWithBodies(llvm::ArrayRef<Type> types, std::string_view name,
                                         llvm::ArrayRef<Value> inputs,
                                         std::vector<Model::Body> bodies) {
  std::vector<Value> results = opWithResults(types, name, inputs);
  model_.calls.back().bodies = std::move(bodies);
  return results;
}

Value Builder::opAs(Type type, std::string_view name, llvm::ArrayRef<Value> inputs,
                    Attributes attributes) {
  return opWithResults(type, name, inputs, std::move(attributes))[0];
}

Value Builder::op(std::string_view name, llvm::ArrayRef<Value> inputs, Attributes attributes) {
  return opAs(inputs[0].type, name, inputs, std::move(attributes));
}

Value Builder::contributedOp(std::string_view name, llvm::ArrayRef<Value> inputs,
                             Attributes attributes) {
  Value result = op(name, inputs, std::move(attributes));
  model_.calls.back().isContributed = true;
  return result;
}

Value Builder::cast(const Value& x, Type type) {
  return x.type == type ? x : opAs(type, "Cast", x, {{"to", static_cast<int64_t>(type)}});
}

Value Builder::widened(const Value& x) {
  const bool isNarrow = x.type == Type::Bool || x.type == Type::Uint8 || x.type == Type::Int8 ||
                        x.type == Type::Int16;
  return isNarrow ? cast(x, Type::Int32) : x;
}

Value Builder::reshape(const Value& x, const Shape& shape) {
  if (elementCount(shape).range().min <= 0)
    return op("Reshape", {x, sizes(shape)}, {{"allowzero", true}});
  const auto varies = [](const Size& size) { return !size.isConstant(); };
  Shape target = shape;
  if (llvm::count_if(shape, varies) == 1) *llvm::find_if(target, varies) = -1;
  return op("Reshape", {x, sizes(target)});
}

Value Builder::slice(const Value& x, int64_t axis, const Size& start, const Size& count,
                     int64_t step) {
  if (count == 0) return op("Slice", {x, sizes({0}), sizes({0}), sizes({axis})});
  if (step > 0) {
    const Size end = start + max((count - 1) * step + 1, 0);
    return op("Slice", {x, sizes({start}), sizes({end}), sizes({axis}), sizes({step})});
  }
  // An end before the first entry has no name, since negative ones count from the back.
  const Value rest =
      op("Slice", {x, sizes({start}), sizes({-kUnbounded}), sizes({axis}), sizes({step})});
  return slice(rest, axis, 0, count);
}

Value Builder::pad(const Value& x, const Shape& before, const Shape& after, const Value& fill) {
  Shape both = before;
  llvm::append_range(both, after);
  if (x.type != Type::Int16) return op("Pad", {x, sizes(both), fill});
  return cast(op("Pad", {widened(x), sizes(both), widened(fill)}), x.type);
}

Value Builder::iota(const Size& start, const Size& count) {
  return op("Range", {size(start), size(start + count), size(1)});
}

Value Builder::constant(Tensor tensor) {
  const Type type = typeOf(tensor.dtype);
  if (type == Type::Half) {
    Tensor halves(DType::Int16, tensor.dims);
    auto half = halves.mutableValues<uint16_t>().begin();
    for (const float x : tensor.values<float>()) {
      if (!overflowed_ && std::abs(x) > kLargestHalf && std::abs(x) < kLeastMask) overflowed_ = x;
      *half++ = toHalf(x);
    }
    tensor = std::move(halves);
  }
  return initializer(std::move(tensor), type);
}

Value Builder::shiftedConstant(const Tensor& levels) {
  // The top bit is in the last byte.
  const size_t width = byteWidth(levels.dtype);
  Tensor shifted = Tensor::copyOf(levels);
  auto* bytes = static_cast<uint8_t*>(shifted.mutableData());
  for (size_t i = width - 1; i < shifted.bytes(); i += width) bytes[i] ^= 0x80;
  return initializer(std::move(shifted), levels.dtype == DType::Int16 ? Type::Uint16 : Type::Uint8);
}

Value Builder::initializer(Tensor tensor, Type type) {
  constexpr size_t kLargestShared = 64;
  Value* shared = nullptr;
  // With session.x64quantprecision, ONNX Runtime fails on an int8 zero point that ops share.
  if (tensor.bytes() <= kLargestShared && type != Type::Int8) {
    const std::string_view bytes(static_cast<const char*>(tensor.data), tensor.bytes());
    shared = &known_[fmt::format("{}{}{}", static_cast<int>(type), tensor.dims.str(), bytes)];
    if (!shared->name.empty()) return *shared;
  }
  const Value value{freshName(), type};
  model_.initializers.push_back({value, std::move(tensor)});
  return shared ? *shared = value : value;
}

Value Builder::scalar(double value, Type type) {
  if (type == real_) return constant(Tensor::filled(DType::Float32, {}, value));
  const auto* pair = llvm::find_if(kTypes, [&](const auto& each) { return each.second == type; });
  assert(pair != std::end(kTypes));
  return constant(Tensor::filled(pair->first, {}, value));
}

Value Builder::sizes(const Shape& shape) {
  if (llvm::all_of(shape, [](const Size& each) { return each.isConstant(); })) {
    Ints values;
    for (const Size& each : shape) values.push_back(each.value());
    return constant(Tensor::fromValues({std::ssize(values)}, values));
  }
  const std::string key = toString(shape);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  std::vector<Value> parts;
  for (const Size& each : shape) parts.push_back(shape.size() > 1 ? sizes({each}) : computed(each));
  return known_[key] = parts.size() > 1 ? op("Concat", parts, {{"axis", int64_t{0}}}) : parts[0];
}

Value Builder::size(const Size& size) {
  if (size.isConstant()) return constant(Tensor::fromValues({}, Ints{size.value()}));
  return op("Squeeze", sizes({size}));
}

Value Builder::computed(const Size& size) {
  using enum Size::Operation::Kind;
  const std::optional<Size::Operation> last = size.lastOperation();
  if (!last) return symbol(size.str());
  // Doubles beyond int64 have no defined cast.
  const auto toInteger = [&](const Value& whole) {
    const Value above = op("Max", {whole, wideConstant(-0x1p62)});
    return cast(op("Min", {above, wideConstant(0x1p62)}), Type::Int64);
  };
  if (last->real)
    return toInteger(op(last->kind == Floor ? "Floor" : "Round", computed(*last->real)));
  const Value a = sizes({last->lhs});
  const Value b = sizes({last->rhs});
  if (last->kind == BitAnd) return op("BitwiseAnd", {a, b});
  if (last->kind == Pow)
    return toInteger(op("Pow", {cast(a, Type::Double), cast(b, Type::Double)}));
  if (last->kind != FloorDiv)
    return op(last->kind == Add   ? "Add"
              : last->kind == Mul ? "Mul"
              : last->kind == Min ? "Min"
                                  : "Max",
              {a, b});
  const bool truncationFloors = last->lhs.range().min >= 0 && last->rhs.range().min >= 0;
  return op("Div", {truncationFloors ? a : op("Sub", {a, op("Mod", {a, b})}), b});
}

Value Builder::wideConstant(double value) {
  const Value constant{freshName(), Type::Double};
  model_.initializers.push_back(
      {constant, Tensor::fromValues({1}, Ints{std::bit_cast<int64_t>(value)})});
  return constant;
}

Value Builder::computed(const Real& real) {
  if (const double* value = real.constant()) return wideConstant(*value);
  if (const Size* integer = real.integer()) return cast(sizes({*integer}), Type::Double);
  const auto& [fn, lhs, rhs] = *real.call();
  const bool isPythonsMod = lhs.range().min >= 0 && rhs.range().min > 0;
  if (fn == RealFn::Log2 || (fn == RealFn::Mod && !isPythonsMod)) uncomputable_ = real.str();
  std::vector<Value> operands{computed(lhs)};
  if (!isUnary(fn)) operands.push_back(computed(rhs));
  if (fn == RealFn::Mod) return op("Mod", operands, {{"fmod", true}});
  // The others have the same names.
  std::string name = nameOf(fn);
  name[0] = llvm::toUpper(name[0]);
  return op(name, operands);
}

Value Builder::failWhere(const Value& isBad, const std::string& what) {
  // There is no assertion, but a table of one entry has no index 1.
  const std::array operands{sizes({0}), cast(isBad, Type::Int64)};
  const std::string stem = std::exchange(stem_, what);
  const Value zeros = op("Gather", operands);
  stem_ = stem;
  return zeros;
}

Value Builder::symbol(const std::string& name) {
  for (const Model::Port& input : model_.inputs) {
    for (int64_t axis = 0; axis < std::ssize(input.shape); ++axis) {
      const std::optional<Size::Linear> linear = input.shape[axis].asLinear();
      if (!linear || linear->symbol != name) continue;
      Value value = opAs(Type::Int64, "Shape", input.value, {{"start", axis}, {"end", axis + 1}});
      if (linear->offset != 0) value = op("Sub", {value, sizes({linear->offset})});
      return linear->coefficient == 1 ? value : op("Div", {value, sizes({linear->coefficient})});
    }
  }
  assert(false && "the inputs of a verified graph decide every symbol");
  return {};
}

}  // namespace q8c::onnx
