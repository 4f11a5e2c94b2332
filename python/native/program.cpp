#include "python/native/program.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/native/arrays.h"
#include "python/native/options.h"
#include "python/native/shared_program.h"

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

nb::dict describeWrites(const SharedProgram& program, size_t method) {
  nb::dict inputOfOutput;
  const Program chosen = program.method(method);
  for (const auto& [input, output] : chosen.signature().writtenInputs)
    inputOfOutput[nb::cast(output)] = input;
  return inputOfOutput;
}

nb::list call(SharedProgram& program, size_t method, const std::vector<DenseArray>& arrays) {
  std::vector<TensorView> inputs;
  inputs.reserve(arrays.size());
  for (const DenseArray& array : arrays) inputs.push_back(toTensor(array));
  program.recoverFromFork();
  nb::list outputs;
  for (const Tensor& output : withoutGil([&] { return program.run(method, inputs); }))
    outputs.append(toArray(output));
  return outputs;
}

/// The JSON and the text, of one method or of all. A candidate that is the float model has none.
nb::tuple describeWork(const SharedProgram& shared, std::optional<size_t> method) {
  if (shared.method(0).report().empty()) return nb::make_tuple("{}", "");
  const Program program = method ? shared.method(*method) : shared.program();
  return nb::make_tuple(toText(withoutGil([&] { return reportOf(program); })),
                        toText(withoutGil([&] { return explanationOf(program); })));
}

SharedProgram* load(const nb::bytes& path, int threads, const std::optional<std::string>& isa,
                    const std::string& device, bool winograd,
                    const std::optional<nb::bytes>& tuningCache, bool allowsClipping,
                    const nb::list& warnings) {
  const LoadOptions options{.isa = isa ? toEnum<Isa>("isa", *isa) : bestIsa(),
                            .winograd = winograd,
                            .device = device,
                            .tunedThreads = threads,
                            .allowClipping = allowsClipping};
  const std::string name = toWord(path);
  const auto cache = tuningCache ? std::optional(toWord(*tuningCache)) : std::nullopt;
  const ProgramFile file =
      withoutGil([&] { return ProgramFile::open(name, options, cache, warnerInto(warnings)); });
  return new SharedProgram(file.program(), threads, file);
}

}  // namespace

void bindProgram(nb::module_& module) {
  nb::class_<SharedProgram>(module, "Program")
      .def("run", call, nb::arg("method"), nb::arg("arrays").noconvert())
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
      .def("methods",
           [](const SharedProgram& self) {
             nb::list names;
             for (const std::string& name : self.program().methods()) names.append(toText(name));
             return names;
           })
      .def("inputs",
           [](const SharedProgram& self, size_t method) {
             return describePorts(self.method(method).signature().inputs);
           })
      .def("outputs",
           [](const SharedProgram& self, size_t method) {
             return describePorts(self.method(method).signature().outputs);
           })
      .def("written_inputs", describeWrites)
      .def("report", describeWork, nb::arg("method").none());
  module.def("load", load, nb::arg("path"), nb::arg("threads"), nb::arg("isa").none(),
             nb::arg("device"), nb::arg("winograd"), nb::arg("tuning_cache").none(),
             nb::arg("allow_clipping"), nb::arg("warnings"), nb::rv_policy::take_ownership);
}

}  // namespace q8c::python
