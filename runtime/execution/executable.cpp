#include "runtime/execution/executable.h"

#include <algorithm>
#include <set>

#include "runtime/execution/bad_values.h"
#include "runtime/execution/flow/flow.h"
#include "runtime/execution/sizing.h"
#include "runtime/format/file_constants.h"
#include "runtime/format/q8p_reader.h"
#include "runtime/kernels/kernel.h"
#include "runtime/kernels/products/weight_store.h"
#include "runtime/tuning/steps.h"
#include "runtime/vulkan/delegate.h"
#include "runtime/vulkan/support.h"
#include "support/default_arithmetic.h"
#include "support/forks.h"
#include "support/limits.h"
#include "support/method_names.h"

namespace q8c {
namespace {

Result<KernelOperand> valueOf(const std::vector<KernelOperand>& values, ValueId id) {
  if (id < values.size()) return values[id];
  return makeError("reads value {}, which is not defined before it", id);
}

/// Checks a step, appends its result to `values` and gives its operands.
Result<std::vector<KernelOperand>> checkStep(const Listing::Step& step,
                                             std::vector<KernelOperand>& values) {
  std::vector<KernelOperand> operands;
  std::vector<TensorType> types;
  for (const ValueId id : step.operands) {
    operands.push_back(Q8C_TRY(valueOf(values, id)));
    types.push_back(operands.back().type);
  }
  TensorType type = Q8C_TRY(step.op.infer(types));
  values.push_back({std::move(type)});
  return operands;
}

std::vector<TensorType> typesOf(std::vector<KernelOperand> values) {
  std::vector<TensorType> types;
  types.reserve(values.size());
  for (KernelOperand& value : values) types.push_back(std::move(value.type));
  return types;
}

/// Checks a step in the same way, and gives its kernel.
Result<std::unique_ptr<Kernel>> prepareStep(const Listing::Step& step,
                                            std::vector<KernelOperand>& values,
                                            const KernelOptions& options, WeightStore& store,
                                            vulkan::Delegate* delegate) {
  const std::vector<KernelOperand> operands = Q8C_TRY(checkStep(step, values));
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
  if (step.op.is<ReshapeOp, EnterOp>()) return std::unique_ptr<Kernel>();
  return makeKernel(step.op, operands, options, store,
                    tuning::tacticForStep(step.op, operands, options));
}

/// Adds the constants that products on the CPU will pack.
void addWeights(const Listing& listing, bool delegates, std::map<const void*, size_t>& bytes) {
  for (const Listing::Step& step : listing.steps) {
    if ((step.isOnVulkan && delegates) || !(step.op.isMatmul() || step.op.isConvolution()) ||
        step.operands.size() < 2)
      continue;
    const size_t index = step.operands[1] - listing.inputs.size();
    const auto isIt = [&](const Listing::State& state) {
      return state.constant == step.operands[1];
    };
    if (index < listing.constants.size() && std::ranges::none_of(listing.states, isIt))
      bytes[listing.constants[index].data] = listing.constants[index].bytes();
  }
}

/// Methods have names of their own, and agree on the type of each state that they share.
Status checkMethods(std::span<Listing* const> listings) {
  std::set<std::string_view> names;
  std::map<std::string_view, TensorType> states;
  for (const Listing* listing : listings) {
    if (listing->name.empty() || !names.insert(listing->name).second)
      return makeError("its methods need a name each");
    std::set<std::string_view> own;
    for (const Listing::State& state : listing->states) {
      const size_t index = state.constant - listing->inputs.size();
      if (state.name.empty() || index >= listing->constants.size()) continue;
      const TensorType type = listing->constants[index].type();
      if (!own.insert(state.name).second ||
          states.try_emplace(state.name, type).first->second != type)
        return makeError("it has two states '{}'", state.name);
    }
  }
  return {};
}

}  // namespace

Executable::Executable(Listing listing)
    : listing_(std::move(listing)),
      signature_{listing_.symbols, listing_.inputs, {}, listing_.conditions},
      sizing_(std::make_unique<Sizing>()),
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
  Result<std::unique_ptr<vulkan::Delegate>> delegate =
      options.openDevice ? vulkan::Delegate::on(options.openDevice)
                         : vulkan::Delegate::open(options.device);
  if (delegate.ok() || !options.device.empty()) {
    delegate_ = Q8C_TRY(std::move(delegate));
    if (delegate_->isSoftware() && options.device.empty() && !options.openDevice) {
      notice_ = fmt::format(
          "there is no GPU, so the program runs on the software driver {}; the device 'cpu' is "
          "faster",
          deviceName());
    }
  } else {
    notice_ = "the program runs on the CPU, because " + delegate.error().message;
  }
  return {};
}

Result<std::vector<KernelOperand>> Executable::firstValues() const {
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
  return values;
}

Result<std::vector<TensorType>> Executable::prepareSteps(const KernelOptions& options,
                                                         WeightStore& store,
                                                         FileConstants* fromFile) {
  isa_ = options.isa;
  std::vector<KernelOperand> values = Q8C_TRY(firstValues());
  for (const Listing::Step& step : listing_.steps) {
    kernels_.push_back(Q8C_TRY(prepareStep(step, values, options, store, delegate_.get())
                                   .within("node '" + step.name + "'")));
    sizing_->add(step, values);
    if (fromFile && kernels_.back() && kernels_.back()->traits().holdsWeights)
      fromFile->notePacked(*values[step.operands[1]].constant);
  }
  if (delegate_) Q8C_TRY(delegate_->finishLoading());
  return typesOf(std::move(values));
}

Result<std::vector<TensorType>> Executable::prepareBlocks(const KernelOptions& options,
                                                          WeightStore& store,
                                                          FileConstants* fromFile) {
  isa_ = options.isa;
  std::vector<KernelOperand> values = Q8C_TRY(firstValues());
  for (const Listing::Step& step : listing_.steps)
    Q8C_TRY(checkStep(step, values).within("node '" + step.name + "'"));
  flow_ = std::make_unique<flow::Flow>(
      Q8C_TRY(flow::cutIntoBlocks(listing_, typesOf(std::move(values)))));
  for (const flow::Block& block : flow_->blocks) {
    Executable& part = *blocks_.emplace_back(new Executable(block.listing));
    part.block_ = &block;
    part.method_ = this;
    if (delegate_ && std::ranges::any_of(block.listing.steps, &Listing::Step::isOnVulkan))
      part.delegate_ = delegate_->onSameDevice();
    Q8C_TRY(part.prepareSteps(options, store, fromFile));
  }
  return flow_->types;
}

Status Executable::prepare(const KernelOptions& options, WeightStore& store,
                           FileConstants* fromFile) {
  Q8C_TRY(signature_.check());
  for (const Listing::Output& output : listing_.outputs) {
    if (output.value >= listing_.firstResult() + listing_.steps.size())
      return makeError("output '{}': reads value {}, which is not defined before it", output.name,
                       output.value);
  }
  const std::vector<TensorType> types =
      Q8C_TRY(flow::hasControl(listing_) ? prepareBlocks(options, store, fromFile)
                                         : prepareSteps(options, store, fromFile));
  seesInputs_.resize(listing_.steps.size());
  for (const size_t step : firstStaticScales(listing_))
    seesInputs_[step] = listing_.steps[step].op.is<QuantizeOp>();
  for (const Listing::Output& output : listing_.outputs) {
    const std::string context = "output '" + output.name + "'";

    signature_.outputs.push_back({output.name, {types[output.value], output.quantization}});
    if (output.quantization) Q8C_TRY(signature_.outputs.back().check().within(context));
    if (output.writtenInput)
      signature_.writtenInputs.push_back({*output.writtenInput, signature_.outputs.size() - 1});
  }
  return signature_.writtenInputs.empty() ? Status() : signature_.check();
}

Result<Executable::Methods> Executable::prepareAll(std::vector<Listing> listings,
                                                   const KernelOptions& options,
                                                   std::string_view file) {
  Q8C_TRY(detail::checkAvailable(options.isa));
  if (options.tunes && (options.tuning == nullptr || options.tunedThreads < 1))
    return makeError("`tunes` needs a cache in `tuning`, and at least one thread");
  const auto usesVulkan = [](const Listing& listing) {
    return std::ranges::any_of(listing.steps, &Listing::Step::isOnVulkan);
  };
  if (!options.device.empty() && options.device != "cpu" &&
      std::ranges::none_of(listings, usesVulkan))
    return makeError(
        "has no step for a device; compile it for the vulkan back end, or choose no device");

  std::vector<std::shared_ptr<Executable>> methods;
  std::vector<Listing*> held;
  std::map<const void*, size_t> weights;
  bool hasDevice = false;
  for (Listing& listing : listings) {
    Executable& method = *methods.emplace_back(new Executable(std::move(listing)));
    held.push_back(&method.listing_);
    if (usesVulkan(method.listing_)) Q8C_TRY(method.openDevice(options));
    hasDevice = hasDevice || method.delegate_;
    addWeights(method.listing_, method.delegate_ != nullptr, weights);
    if (!file.empty()) method.checksum_ = storedChecksumOf(file);
  }
  Q8C_TRY(checkMethods(held));
  // With a device, a forked child needs the weights again.
  std::optional<FileConstants> fromFile;
  if (!file.empty() && !options.keepsWeights && !hasDevice) fromFile.emplace(held, file);
  // Packing never makes weights smaller.
  size_t weightBytes = 0;
  for (const auto& [elements, bytes] : weights) weightBytes += bytes;
  WeightStore store(weightBytes);
  for (const std::shared_ptr<Executable>& method : methods) {
    Q8C_TRY(withinMethod(method->prepare(options, store, fromFile ? &*fromFile : nullptr),
                         method->listing_.name, methods.size()));
  }
  if (fromFile) fromFile->finish();
  return Methods(methods.begin(), methods.end());
}

Result<Executable::Methods> Executable::createAll(std::vector<Listing> listings,
                                                  const KernelOptions& options) {
  const auto isGone = [](const Tensor& x) { return x.data == nullptr && x.elements() > 0; };
  for (const Listing& listing : listings) {
    if (std::ranges::any_of(listing.constants, isGone))
      return makeError("the listing has given up its weights; load it with `keepsWeights`");
  }
  const DefaultArithmetic arithmetic;
  return withinLimits([&] { return prepareAll(std::move(listings), options, {}); });
}

Result<Executable::Methods> Executable::fromFile(const SharedBytes& copy,
                                                 const KernelOptions& options) {
  const DefaultArithmetic arithmetic;
  std::vector<Listing> listings = Q8C_TRY(readQ8p(copy));
  return withinLimits([&] { return prepareAll(std::move(listings), options, copy.bytes); });
}

Result<Executable::Methods> Executable::loadAll(const std::string& path,
                                                const KernelOptions& options) {
  return fromFile(Q8C_TRY(copyOfFile(path)), options).within(path);
}

Result<std::shared_ptr<const Executable>> Executable::create(Listing listing,
                                                             const KernelOptions& options) {
  std::vector<Listing> listings;
  listings.push_back(std::move(listing));
  return Q8C_TRY(createAll(std::move(listings), options))[0];
}

Result<std::shared_ptr<const Executable>> Executable::load(const std::string& path,
                                                           const KernelOptions& options,
                                                           std::string_view method) {
  const Methods methods = Q8C_TRY(loadAll(path, options));
  return methods[Q8C_TRY(find(methods, method).within(path))];
}

Result<size_t> Executable::find(const Methods& methods, std::string_view name) {
  std::vector<std::string> names;
  for (const std::shared_ptr<const Executable>& method : methods)
    names.push_back(method->listing_.name);
  return findMethod(names, name);
}

}  // namespace q8c
