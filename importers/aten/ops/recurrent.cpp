#include "importers/aten/bodies.h"
#include "importers/aten/contraction.h"
#include "importers/aten/indices.h"
#include "importers/aten/table.h"
#include "support/type_checks.h"

namespace q8c::importer {
namespace {

enum class Cell : uint8_t { Tanh, Relu, Gru, Lstm };

/// The parameters of one layer in one direction. The biases and the projection may be None.
struct Layer {
  Value inputWeight;
  Value hiddenWeight;
  Value inputBias{};
  Value hiddenBias{};
  Value projection{};
};

/// The next state, which is h, and for an LSTM c too.
Values advance(Cell cell, const Layer& layer, const Value& fromInput, const Values& state) {
  const Value fromHidden = linear(state[0], layer.hiddenWeight, layer.hiddenBias);
  const Size width = state.back().size(-1);
  const auto part = [&](const Value& gates, int64_t index) {
    return slice(gates, gates.rank() - 1, width * index, width);
  };
  if (cell == Cell::Gru) {
    const auto gate = [&](int64_t index) {
      const Value first = part(fromInput, index);
      return unary(UnaryFn::Sigmoid, add(first, part(fromHidden, index)));
    };
    const Value reset = gate(0);
    const Value update = gate(1);
    const Value recalled = mul(reset, part(fromHidden, 2));
    const Value candidate = unary(UnaryFn::Tanh, add(part(fromInput, 2), recalled));
    return {add(candidate, mul(update, sub(state[0], candidate)))};
  }
  const Value gates = add(fromInput, fromHidden);
  if (cell != Cell::Lstm)
    return {cell == Cell::Tanh ? unary(UnaryFn::Tanh, gates) : clamp(gates, 0, {})};
  const auto gate = [&](int64_t index) {
    return unary(index == 2 ? UnaryFn::Tanh : UnaryFn::Sigmoid, part(gates, index));
  };
  const Values opened{gate(0), gate(1), gate(2), gate(3)};
  const Value kept = mul(opened[1], state[1]);
  const Value memory = add(kept, mul(opened[0], opened[2]));
  const Value hidden = mul(opened[3], unary(UnaryFn::Tanh, memory));
  return {layer.projection.isNone() ? hidden : linear(hidden, layer.projection, {}), memory};
}

Result<Values> initialState(const Args& args, Cell cell) {
  if (cell != Cell::Lstm) return Values{args["hx"]};
  if (args.values("hx").size() != 2) return makeError("an LSTM's state is a pair of tensors");
  return args.values("hx");
}

template <Cell Kind>
Result<Values> lowerCell(const Args& args) {
  const Layer layer{args["w_ih"], args["w_hh"], args["b_ih"], args["b_hh"]};
  const Values state = Q8C_TRY(initialState(args, Kind));
  return advance(Kind, layer, linear(args.self(), layer.inputWeight, layer.inputBias), state);
}

/// Runs over x[steps, batch, features], leaves the last state, and gives each step's h.
Value runLayer(Cell cell, const Layer& layer, const Value& x, bool backwards, Values& state) {
  if (x.error()) return x;
  const Size steps = x.size(0);
  const auto inOrder = [&](const Value& all) {
    return backwards ? slice(all, 0, steps - 1, steps, -1) : all;
  };
  const Value fromInputs = linear(inOrder(x), layer.inputWeight, layer.inputBias);
  if (steps == 1) {
    state = advance(cell, layer, select(fromInputs, 0, 0), state);
    return unsqueeze(state[0], 0);
  }
  Loop loop(*x.builder(), steps);
  for (Value& part : state) part = loop.carry(part);
  const Values next = advance(cell, layer, loop.entryOf(fromInputs), state);
  loop.close();
  for (size_t i = 0; i < state.size(); ++i) state[i] = loop.next(state[i], next[i]);
  return inOrder(loop.stack(next[0]));
}

Result<std::vector<Layer>> layersOf(const Args& args, int64_t count) {
  const Values& parameters = args.values("params");
  const int64_t least = args.flag("has_biases") ? 4 : 2;
  const int64_t each = count > 0 ? std::ssize(parameters) / count : 0;
  if (each * count != std::ssize(parameters) || each < least || each > least + 1) {
    return makeError("{} parameters do not make {} layers", parameters.size(), count);
  }
  std::vector<Layer> layers;
  for (auto own = parameters.begin(); own != parameters.end(); own += each) {
    Layer& layer = layers.emplace_back(Layer{own[0], own[1]});
    if (least == 4) std::tie(layer.inputBias, layer.hiddenBias) = std::pair(own[2], own[3]);
    if (each > least) layer.projection = own[least];
  }
  return layers;
}

template <Cell Kind>
Result<Values> lowerSequence(const Args& args) {
  if (args.flag("train") && args.real("dropout") != 0) return trainingMode();
  Q8C_TRY(expectRank({DType::Float32, args.self().shape()}, 3));
  const int64_t timeAxis = args.flag("batch_first") ? 1 : 0;
  Value x = transpose(args.self(), 0, timeAxis);
  const int64_t directions = args.flag("bidirectional") ? 2 : 1;
  const std::vector<Layer> layers =
      Q8C_TRY(layersOf(args, (args.size("num_layers") * directions).value()));
  const Values initial = Q8C_TRY(initialState(args, Kind));

  std::vector<Values> finals(initial.size());
  Values outputs;
  for (int64_t index = 0; index < std::ssize(layers); ++index) {
    Values state;
    for (const Value& stacked : initial) state.push_back(select(stacked, 0, index));
    outputs.push_back(runLayer(Kind, layers[index], x, index % directions == 1, state));
    for (size_t i = 0; i < state.size(); ++i) finals[i].push_back(unsqueeze(state[i], 0));
    if (std::ssize(outputs) == directions) x = concat(std::exchange(outputs, {}), 2);
  }
  Values results{transpose(x, 0, timeAxis)};
  for (const Values& parts : finals) results.push_back(concat(parts, 0));
  return results;
}

constexpr OpEntry kRecurrentOps[] = {
    {"rnn_tanh.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, "
     "float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)",
     lowerSequence<Cell::Tanh>},
    {"rnn_tanh_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? "
     "b_hh=None) -> Tensor",
     lowerCell<Cell::Tanh>},
    {"rnn_relu.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, "
     "float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)",
     lowerSequence<Cell::Relu>},
    {"rnn_relu_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? "
     "b_hh=None) -> Tensor",
     lowerCell<Cell::Relu>},
    {"gru.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float "
     "dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)",
     lowerSequence<Cell::Gru>},
    {"gru_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? "
     "b_hh=None) -> Tensor",
     lowerCell<Cell::Gru>},
    {"lstm.input(Tensor input, Tensor[] hx, Tensor[] params, bool has_biases, int num_layers, "
     "float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor, Tensor)",
     lowerSequence<Cell::Lstm>},
    {"lstm_cell(Tensor input, Tensor[] hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? "
     "b_hh=None) -> (Tensor, Tensor)",
     lowerCell<Cell::Lstm>},
};

}  // namespace

OpTable recurrentOps() { return kRecurrentOps; }

}  // namespace q8c::importer
