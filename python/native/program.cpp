#include "python/native/program.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "compiler/cli/models.h"
#include "compiler/cli/programs.h"
#include "compiler/report/report_json.h"
#include "compiler/report/report_text.h"
#include "python/native/arrays.h"
#include "python/native/interpreter.h"
#include "python/native/shared_program.h"
#include "support/text.h"

namespace q8c::python {
namespace {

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

nb::dict describeWrites(const SharedProgram& program) {
  nb::dict inputOfOutput;
  for (const auto& [input, output] : program.executable().signature().writtenInputs)
    inputOfOutput[nb::cast(output)] = input;
  return inputOfOutput;
}

nb::list call(SharedProgram& program, const std::vector<DenseArray>& arrays) {
  std::vector<TensorView> inputs;
  inputs.reserve(arrays.size());
  for (const DenseArray& array : arrays) inputs.push_back(toTensor(array));
  program.recoverFromFork();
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
                    const std::optional<nb::bytes>& tuningCache, bool allowsClipping,
                    nb::list warnings) {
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
  OpenFile file = withoutGil([&] { return OpenFile::open(arguments.program.path); });
  return new SharedProgram(withoutGil(warnings, open), threads,
                           allowsClipping ? Clipping::Allowed : Clipping::Fails, std::move(file));
}

}  // namespace

void bindProgram(nb::module_& module) {
  nb::class_<SharedProgram>(module, "Program")
      .def("run", call, nb::arg("arrays").noconvert())
      .def("reset",
           [](SharedProgram& program) {
             program.recoverFromFork();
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
      .def("written_inputs", describeWrites)
      .def("report",
           [](const SharedProgram& self) { return toText(self.executable().listing().report); })
      .def("explain", explain);
  module.def("load", load, nb::arg("path"), nb::arg("threads"), nb::arg("isa").none(),
             nb::arg("device"), nb::arg("winograd"), nb::arg("tuning_cache").none(),
             nb::arg("allow_clipping"), nb::arg("warnings"), nb::rv_policy::take_ownership);
}

}  // namespace q8c::python
