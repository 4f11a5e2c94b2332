#include "runtime/execution/executable.h"

#include <algorithm>

#include "runtime/execution/bad_values.h"
#include "support/default_arithmetic.h"
#include "runtime/format/file_constants.h"
#include "support/forks.h"
#include "runtime/kernels/kernel.h"
#include "runtime/kernels/products/weight_store.h"
#include "support/limits.h"
#include "runtime/format/q8p_reader.h"
#include "runtime/tuning/steps.h"
#include "runtime/vulkan/delegate.h"
#include "runtime/vulkan/support.h"

namespace q8c {
namespace {

Result<KernelOperand> valueOf(const std::vector<KernelOperand>& values, ValueId id) {
  if (id < values.size()) return values[id];
  return makeError("reads value {}, which is not defined before it", id);
}

/// Checks a step, appends its result to `values` and gives its kernel.
Result<std::unique_ptr<Kernel>> prepareStep(const Listing::Step& step,
                                            std::vector<KernelOperand>& values,
                                            const KernelOptions& options, WeightStore& store,
                                            vulkan::Delegate* delegate) {
  std::vector<KernelOperand> operands;
  std::vector<TensorType> types;
  for (const ValueId id : step.operands) {
    operands.push_back(Q8C_TRY(valueOf(values, id)));
    types.push_back(operands.back().type);
  }
  TensorType type = Q8C_TRY(step.op.infer(types));
  values.push_back({std::move(type)});
  if (step.isOnVulkan && delegate != nullptr) {
    std::vector<vulkan::OperandInfo> infos;
    infos.reserve(operands.size());
    for (const KernelOperand& operand : operands)
      infos.push_back({operand.type, operand.constant != nullptr});
    if (const std::optional<std::string> reason = vulkan::whyUnsupported(step.op, infos))
      return makeError("is meant for Vulkan, but {}", *reason);
    Q8C_TRY(delegate->load(step, values));
    return std::unique_ptr<Kernel>();
  }
  if (step.op.as<ReshapeOp>()) return std::unique_ptr<Kernel>();
  return makeKernel(step.op, operands, options, store,
                    tuning::tacticForStep(step.op, operands, options));
}

/// Packing never makes weights smaller.
size_t weightBytesOf(const Listing& listing, const std::vector<KernelOperand>& values,
                     bool delegates) {
  size_t bytes = 0;
  for (const Listing::Step& step : listing.steps) {
    if (step.isOnVulkan && delegates) continue;
    if (!step.op.is<MatmulOp, IntMatmulOp, ConvOp, Q8<MatmulOp>, Q8<ConvOp>, DynamicQ8<MatmulOp>,
                    DynamicQ8<ConvOp>>() ||
        step.operands.size() < 2 || step.operands[1] >= values.size()) {
      continue;
    }
    if (const Tensor* weights = values[step.operands[1]].constant) bytes += weights->bytes();
  }
  return bytes;
}

}  // namespace

Executable::Executable(Listing listing)
    : listing_(std::move(listing)),
      signature_{listing_.symbols, listing_.inputs, {}, listing_.conditions},
      generation_(forkGeneration()) {}

Executable::~Executable() {
  if (hasLostDevice()) std::ignore = delegate_.release();
}

bool Executable::hasLostDevice() const { return delegate_ && generation_ != forkGeneration(); }

std::string Executable::deviceName() const {
  return delegate_ && !hasLostDevice() ? delegate_->deviceName() : "";
}

Status Executable::openDevice(const KernelOptions& options) {
  if (options.device == "cpu") return {};
  if (std::ranges::none_of(listing_.steps, &Listing::Step::isOnVulkan)) {
    if (options.device.empty()) return {};
    return makeError(
        "has no step for a device; compile it with --backend vulkan, or choose no device");
  }
  Result<std::unique_ptr<vulkan::Delegate>> delegate =
      options.openDevice ? vulkan::Delegate::on(options.openDevice)
                         : vulkan::Delegate::open(options.device);
  if (delegate.ok() || !options.device.empty()) {
    delegate_ = Q8C_TRY(std::move(delegate));
    if (delegate_->isSoftware() && options.device.empty() && !options.openDevice) {
      notice_ = fmt::format(
          "there is no GPU, so the program runs on the software driver {}; --device cpu is faster",
          deviceName());
    }
  } else {
    notice_ = "the program runs on the CPU, because " + delegate.error().message;
  }
  return {};
}

Status Executable::prepare(const KernelOptions& options, std::string_view file) {
  isa_ = options.isa;
  Q8C_TRY(detail::checkAvailable(isa_));
  if (options.tunes && (options.tuning == nullptr || options.tunedThreads < 1))
    return makeError("`tunes` needs a cache in `tuning`, and at least one thread");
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
  Q8C_TRY(openDevice(options));
  // With a device, a forked child needs the weights again.
  std::optional<FileConstants> fromFile;
  if (!file.empty() && !options.keepsWeights && !delegate_) fromFile.emplace(listing_, file);
  WeightStore store(weightBytesOf(listing_, values, delegate_ != nullptr));
  for (const Listing::Step& step : listing_.steps) {
    kernels_.push_back(Q8C_TRY(prepareStep(step, values, options, store, delegate_.get())
                                   .within("node '" + step.name + "'")));
    if (fromFile && kernels_.back() && kernels_.back()->traits().holdsWeights)
      fromFile->notePacked(step.operands[1]);
  }
  if (fromFile) fromFile->finish();
  seesInputs_.resize(listing_.steps.size());
  for (const size_t step : firstStaticScales(listing_))
    seesInputs_[step] = listing_.steps[step].op.is<QuantizeOp>();
  if (delegate_) Q8C_TRY(delegate_->finishLoading());
  for (const Listing::Output& output : listing_.outputs) {
    const std::string context = "output '" + output.name + "'";
    const KernelOperand value = Q8C_TRY(valueOf(values, output.value).within(context));
    signature_.outputs.push_back({output.name, {value.type, output.quantization}});
    if (output.quantization) Q8C_TRY(signature_.outputs.back().check().within(context));
    if (output.writtenInput)
      signature_.writtenInputs.push_back({*output.writtenInput, signature_.outputs.size() - 1});
  }
  return signature_.writtenInputs.empty() ? Status() : signature_.check();
}

Result<std::shared_ptr<const Executable>> Executable::create(Listing listing,
                                                             const KernelOptions& options) {
  const auto isGone = [](const Tensor& x) { return x.data == nullptr && x.elements() > 0; };
  if (std::ranges::any_of(listing.constants, isGone))
    return makeError("the listing has given up its weights; load it with `keepsWeights`");
  const DefaultArithmetic arithmetic;
  std::shared_ptr<Executable> program(new Executable(std::move(listing)));
  Q8C_TRY(withinLimits([&] { return program->prepare(options, {}); }));
  return program;
}

Result<std::shared_ptr<const Executable>> Executable::fromFile(const SharedBytes& copy,
                                                               const KernelOptions& options) {
  const DefaultArithmetic arithmetic;
  std::shared_ptr<Executable> program(new Executable(Q8C_TRY(readQ8p(copy))));
  program->checksum_ = storedChecksumOf(copy.bytes);
  Q8C_TRY(withinLimits([&] { return program->prepare(options, copy.bytes); }));
  return program;
}

Result<std::shared_ptr<const Executable>> Executable::load(const std::string& path,
                                                           const KernelOptions& options) {
  return fromFile(Q8C_TRY(copyOfFile(path)), options).within(path);
}

}  // namespace q8c
