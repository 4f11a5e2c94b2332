#include "python/native/program.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include "compiler/cli/models.h"
#include "compiler/cli/paths.h"
#include "compiler/cli/programs.h"
#include "compiler/report_json.h"
#include "compiler/report_text.h"
#include "python/native/arrays.h"
#include "runtime/text.h"
#include "serializers/cpu/q8p_writer.h"

namespace q8c::python {
namespace {

Result<std::vector<Tensor>> runOn(Executor& session, std::span<const TensorView> inputs) {
  std::vector<Tensor> outputs;
  std::vector<Buffer> buffers;
  for (const TensorView& wanted : Q8C_TRY(session.outputsFor(inputs))) {
    Tensor& output = outputs.emplace_back(wanted.dtype, wanted.dims);
    buffers.emplace_back(output.mutableData(), output.bytes());
  }
  const Poll poll = signalPoll();
  Q8C_TRY(session.runInto(inputs, buffers, [&](std::span<const size_t> /*steps*/) { poll(); }));
  return outputs;
}

nb::list describePorts(const std::vector<Port>& ports) {
  nb::list described;
  for (const auto& [name, type] : ports) {
    nb::list shape;
    for (const Size& size : type.shape)
      shape.append(size.isConstant() ? nb::cast(size.value()) : toText(size.str()));
    const auto& quantization = type.quantization;
    described.append(nb::make_tuple(toText(name), nameOf(type.dtype), nb::tuple(shape),
                                    quantization ? nb::cast(quantization->scale) : nb::none(),
                                    quantization ? nb::cast(quantization->zeroPoint) : nb::none()));
  }
  return described;
}

nb::list call(SharedProgram& program, const std::vector<DenseArray>& arrays) {
  std::vector<TensorView> inputs;
  inputs.reserve(arrays.size());
  for (const DenseArray& array : arrays) inputs.push_back(toTensor(array));
  program.leaveSessionsOfParent();
  nb::list outputs;
  for (const Tensor& output : withoutGil([&] { return program.run(inputs); }))
    outputs.append(toArray(output));
  return outputs;
}

nb::str explain(const SharedProgram& program) {
  const Executable& executable = program.executable();
  const Report report = withoutGil([&] { return reportFromJson(executable.listing().report); });
  return toText(reportToText(report, executable.signature()));
}

SharedProgram* load(const nb::bytes& path, int threads, const std::optional<std::string>& isa,
                    const std::string& device, bool winograd,
                    const std::optional<nb::bytes>& tuningCache, nb::list warnings) {
  cli::ExecutionArguments arguments;
  arguments.program.path = toWord(path);
  arguments.threads = threads;
  arguments.kernels.device = device;
  arguments.kernels.winograd = winograd;
  if (tuningCache) arguments.tuningCache = toWord(*tuningCache);
  if (isa && !parseEnum<Isa>(*isa))
    raise(makeError("the isa '{}' is not one of {}", *isa, joinWithCommas(enumNames(Isa{}))));
  if (isa) arguments.kernels.isa = *parseEnum<Isa>(*isa);
  const auto open = [&]() -> Result<std::shared_ptr<const Executable>> {
    if (Q8C_TRY(cli::isProgram(arguments.program))) return cli::openProgram(arguments);
    return makeError("{}: is not a .q8p program; q8c.compile makes one", arguments.program.path);
  };
  return new SharedProgram(withoutGil(warnings, open), threads);
}

}  // namespace

SharedProgram::SharedProgram(std::shared_ptr<const Executable> executable, int threads,
                             std::shared_ptr<const Compiled> compiled)
    : executable_(std::move(executable)),
      threads_(threads),
      compiled_(std::move(compiled)),
      process_(getpid()) {}

SharedProgram::~SharedProgram() {
  if (process_ != getpid()) std::ignore = sessions_.release();
}

void SharedProgram::leaveSessionsOfParent() {
  if (std::exchange(process_, getpid()) == getpid()) return;
  // After a fork their threads are gone, so they can be neither used nor destroyed.
  std::ignore = sessions_.release();
  sessions_ = std::make_unique<Sessions>();
}

Result<std::vector<Tensor>> SharedProgram::run(std::span<const TensorView> inputs) {
  std::unique_lock lock(sessions_->mutex);
  auto& idle = sessions_->idle;
  if (idle.empty()) idle.push_back(std::make_unique<Executor>(executable_, threads_));
  if (!executable_->listing().states.empty()) return runOn(*idle[0], inputs);

  std::unique_ptr<Executor> session = std::move(idle.back());
  idle.pop_back();
  lock.unlock();
  Result<std::vector<Tensor>> outputs = runOn(*session, inputs);
  lock.lock();
  idle.push_back(std::move(session));
  return outputs;
}

void SharedProgram::reset() {
  const std::lock_guard lock(sessions_->mutex);
  for (const std::unique_ptr<Executor>& session : sessions_->idle) session->reset();
}

Status SharedProgram::save(const std::string& path) const {
  const std::string_view suffix = compiled_ ? compiled_->backend->suffix() : ".q8p";
  Q8C_TRY(cli::checkOutputFile(path, suffix, {}));
  Q8C_TRY(compiled_ ? compiled_->write(path) : writeQ8p(path, executable_->listing()));
  return {};
}

void bindProgram(nb::module_& module) {
  nb::class_<SharedProgram>(module, "Program")
      .def("run", call, nb::arg("arrays").noconvert())
      .def("reset",
           [](SharedProgram& program) {
             program.leaveSessionsOfParent();
             const ReleasedGil released;
             program.reset();
           })
      .def("save",
           [](const SharedProgram& program, const nb::bytes& path) {
             withoutGil([&, name = toWord(path)] { return program.save(name); });
           })
      .def("inputs",
           [](const SharedProgram& self) {
             return describePorts(self.executable().signature().inputs);
           })
      .def("outputs",
           [](const SharedProgram& self) {
             return describePorts(self.executable().signature().outputs);
           })
      .def("report",
           [](const SharedProgram& self) { return toText(self.executable().listing().report); })
      .def("explain", explain);
  module.def("load", load, nb::arg("path"), nb::arg("threads"), nb::arg("isa").none(),
             nb::arg("device"), nb::arg("winograd"), nb::arg("tuning_cache").none(),
             nb::arg("warnings"), nb::rv_policy::take_ownership);
}

}  // namespace q8c::python
