#include "runtime/program.h"

#include "runtime/kernels/kernel.h"
#include "runtime/q8p_reader.h"

namespace q8c {
namespace {

Result<KernelOperand> valueOf(const std::vector<KernelOperand>& values, ValueId id) {
  if (id < values.size()) return values[id];
  return makeError("reads value {}, which is not defined before it", id);
}

/// Checks a step, appends its result to `values` and gives its kernel.
Result<std::unique_ptr<Kernel>> prepareStep(const Listing::Step& step,
                                            std::vector<KernelOperand>& values, Isa isa) {
  std::vector<KernelOperand> operands;
  std::vector<TensorType> types;
  for (const ValueId id : step.operands) {
    operands.push_back(Q8C_TRY(valueOf(values, id)));
    types.push_back(operands.back().type);
  }
  TensorType type = Q8C_TRY(step.op.infer(types));
  values.push_back({std::move(type)});
  return step.op.as<ReshapeOp>() ? nullptr : makeKernel(step.op, operands, isa);
}

}  // namespace

Program::Program(Listing listing)
    : listing_(std::move(listing)),
      signature_{listing_.symbols, listing_.inputs, {}, listing_.conditions} {}

Program::~Program() = default;

Status Program::prepare(Isa isa, bool isMapped) {
  if (!isAvailable(isa)) return makeError("this CPU cannot run {} kernels", nameOf(isa));
  Q8C_TRY(signature_.check());
  std::vector<KernelOperand> values;
  values.reserve(listing_.firstResult() + listing_.steps.size());
  for (const Port& input : listing_.inputs) values.push_back({input.type});
  for (const Tensor& constant : listing_.constants) values.push_back({constant.type(), &constant});
  for (const Listing::State& state : listing_.states) {
    if (state.constant >= values.size() || !values[state.constant].constant ||
        state.next >= values.size() + listing_.steps.size()) {
      return makeError("a state refers to values that do not exist");
    }
    values[state.constant].constant = nullptr;
  }
  for (const Listing::Step& step : listing_.steps) {
    kernels_.push_back(Q8C_TRY(prepareStep(step, values, isa).within("node '" + step.name + "'")));
    // Products have packed their weights by now. Whatever else reads a constant pages it in again.
    for (const ValueId id : step.operands) {
      if (const Tensor* constant = values[id].constant; constant && isMapped)
        releaseMapped(constant->data, constant->bytes());
    }
  }
  for (const Listing::Output& output : listing_.outputs) {
    const std::string context = "output '" + output.name + "'";
    const KernelOperand value = Q8C_TRY(valueOf(values, output.value).within(context));
    signature_.outputs.push_back({output.name, {value.type, output.quantization}});
    if (output.quantization) Q8C_TRY(signature_.outputs.back().check().within(context));
  }
  return {};
}

Result<std::shared_ptr<const Program>> Program::create(Listing listing, Isa isa) {
  return build(std::move(listing), isa, false);
}

Result<std::shared_ptr<const Program>> Program::build(Listing listing, Isa isa, bool isMapped) {
  std::shared_ptr<Program> program(new Program(std::move(listing)));
  Q8C_TRY(program->prepare(isa, isMapped));
  return program;
}

Result<std::shared_ptr<const Program>> Program::load(const std::string& path, Isa isa) {
  const SharedBytes file = Q8C_TRY(mapFile(path));
  return build(Q8C_TRY(readQ8p(file).within(path)), isa, true).within(path);
}

}  // namespace q8c
