#include "python/native/compiling.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/native/arrays.h"
#include "python/native/options.h"
#include "python/native/shared_program.h"

// Python's objects are held by handles, which need no GIL: the caller keeps them alive.
namespace q8c::python {
namespace {

/// `reader` is a BatchReader.
Data::Stream streamOf(nb::handle reader, bool wantsLabels) {
  return [=](const Signature& signature) -> Result<std::optional<Batch>> {
    const HeldGil held;
    nb::list names;
    for (const Port& input : signature.inputs) names.append(toText(input.name));
    const nb::object given = reader.attr("read")(names, wantsLabels);
    if (given.is_none()) return std::optional<Batch>();
    Batch batch;
    for (const auto& [name, array] :
         nb::cast<std::vector<std::pair<std::string, DenseArray>>>(given[0], false))
      batch.arrays.push_back({name, toTensor(array)});
    if (wantsLabels) batch.labels = toTensor(nb::cast<DenseArray>(given[1], false));
    return batch;
  };
}

/// Each item is a method's name, and a path or a reader.
std::vector<Data> toData(const nb::list& items, bool wantsLabels) {
  std::vector<Data> all;
  for (const nb::handle item : items) {
    Data& data = all.emplace_back(Data{.method = toWord(nb::cast<nb::bytes>(item[0]))});
    const nb::object source = item[1];
    if (nb::isinstance<nb::bytes>(source)) {
      data.path = toWord(nb::cast<nb::bytes>(source));
    } else {
      data.next = streamOf(source, wantsLabels);
      data.count = nb::cast<size_t>(source.attr("count"));
    }
  }
  return all;
}

nb::object toPython(const Program& program, int threads, SharedProgram::Origin origin = {}) {
  return nb::cast(new SharedProgram(program, threads, std::move(origin)),
                  nb::rv_policy::take_ownership);
}

nb::tuple compileModel(const nb::bytes& model, const nb::list& calibration,
                       const nb::list& validation, nb::handle metric, const nb::dict& keywords,
                       const nb::list& warnings) {
  CompileOptions options = toOptions(keywords);
  options.listener = {.warn = warnerInto(warnings), .poll = signalPoll()};
  if (!metric.is_none()) {
    options.metric = [metric, threads = options.threads](const Program& program) {
      const HeldGil held;
      return nb::cast<double>(metric(toPython(program, threads)));
    };
  }
  const bool needsLabels = options.maxDrop && !options.metric;
  options.validate = toData(validation, needsLabels);
  const std::vector<Data> data = toData(calibration, needsLabels && options.validate.empty());
  const std::string path = toWord(model);

  const Compilation compilation = withoutGil([&] { return compile(path, data, options); });
  const Program program = withoutGil([&] { return compilation.program(); });
  if (!program.notice().empty()) options.listener.warn(program.notice());
  nb::dict sqnrDb;
  for (const auto& [output, decibels] : compilation.sqnrDb()) sqnrDb[toText(output)] = decibels;
  return nb::make_tuple(toPython(program, options.threads, compilation),
                        toText(compilation.summary("print(program.report)")), sqnrDb,
                        toText(compilation.recipe()));
}

}  // namespace

void bindCompiling(nb::module_& module) {
  module.def("compile", compileModel, nb::arg("model"), nb::arg("calibration"),
             nb::arg("validation"), nb::arg("metric").none(), nb::arg("options"),
             nb::arg("warnings"));
}

}  // namespace q8c::python
