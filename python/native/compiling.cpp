#include "python/native/compiling.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "compiler/driver/calibration.h"
#include "compiler/cli/command_line.h"
#include "compiler/driver/summary.h"
#include "quantizer/recipe/recipe_json.h"
#include "python/native/arrays.h"
#include "python/native/interpreter.h"
#include "python/native/shared_program.h"

// Python's objects are held by handles, which need no GIL: the caller keeps them alive.
namespace q8c::python {
namespace {

/// `reader` is a BatchReader.
std::shared_ptr<const Batches> batchesOf(nb::handle reader, Batches::Options options,
                                         bool wantsLabels) {
  if (reader.is_none()) return nullptr;
  options.count = nb::cast<size_t>(reader.attr("count"));
  const auto next = [=](const Signature& signature) -> Result<std::optional<Batches::Batch>> {
    const HeldGil held;
    nb::list names;
    for (const Port& input : signature.inputs) names.append(toText(input.name));
    const nb::object given = reader.attr("read")(names, wantsLabels);
    if (given.is_none()) return std::optional<Batches::Batch>();
    Batches::Batch batch;
    for (const auto& [name, array] :
         nb::cast<std::vector<std::pair<std::string, DenseArray>>>(given[0], false))
      batch.arrays.push_back({name, toTensor(array)});
    if (wantsLabels) batch.labels = toTensor(nb::cast<DenseArray>(given[1], false));
    return batch;
  };
  return std::make_shared<Batches>(next, std::move(options));
}

void addBatches(cli::CompileArguments& arguments, nb::handle calibration, nb::handle validation) {
  const AccuracyTarget& target = arguments.accuracy.target;
  const bool validatesApart = !validation.is_none() || !arguments.accuracy.validation.empty();
  // A metric has data of its own, and ranking the layers takes only a few calls.
  const size_t judged = target.minSqnrDb || target.needsLabels() ? SIZE_MAX : cli::kComparedCalls;
  DataLimits limits = arguments.calibration.data.limits;
  arguments.calibration.batches =
      batchesOf(calibration, {"calibration", limits, validatesApart ? cli::kComparedCalls : judged},
                target.needsLabels() && !validatesApart);
  limits.maxSamples = 0;
  arguments.accuracy.batches =
      batchesOf(validation, {"validate", limits, judged}, target.needsLabels());
}

nb::object toPython(std::shared_ptr<const Executable> executable, int threads, Clipping clipping,
                    SharedProgram::Origin origin = {}) {
  return nb::cast(new SharedProgram(std::move(executable), threads, clipping, std::move(origin)),
                  nb::rv_policy::take_ownership);
}

struct Finished {
  cli::Outcome outcome;
  std::shared_ptr<const Executable> executable;
  std::vector<OutputError> errors;
};

Result<Finished> compileAndCompare(const cli::CompileArguments& arguments) {
  cli::Outcome outcome = Q8C_TRY(cli::compileModel(arguments));
  std::shared_ptr<const Executable> executable = Q8C_TRY(outcome.compiled.toExecutable());
  if (!executable->notice().empty()) cli::printWarning(executable->notice());
  std::vector<OutputError> errors =
      Q8C_TRY(cli::compareWithFloat(outcome, executable, arguments.calibration));
  return Finished{std::move(outcome), std::move(executable), std::move(errors)};
}

nb::tuple compile(const std::vector<nb::bytes>& given, nb::handle calibration,
                  nb::handle validation, nb::handle metric, std::optional<double> maxDrop,
                  std::vector<std::pair<size_t, size_t>> axesAboveOne, bool allowsClipping,
                  nb::list warnings) {
  std::vector<std::string> words;
  words.reserve(given.size());
  for (const nb::bytes& word : given) words.push_back(toWord(word));
  cli::CompileArguments arguments = withoutGil([&] { return cli::parseCompileArguments(words); });
  const int threads = arguments.calibration.threads;
  arguments.model.axesAboveOne = std::move(axesAboveOne);
  arguments.calibration.poll = signalPoll();
  if (!metric.is_none()) {
    arguments.accuracy.target.maxDrop = maxDrop;
    arguments.accuracy.target.metric = [=](std::shared_ptr<const Executable> program) {
      const HeldGil held;
      // What clipping costs belongs in the score.
      return nb::cast<double>(metric(toPython(std::move(program), threads, Clipping::Allowed)));
    };
  }
  addBatches(arguments, calibration, validation);

  auto [outcome, executable, errors] =
      withoutGil(warnings, [&] { return compileAndCompare(arguments); });
  nb::dict sqnrDb;
  for (size_t i = 0; i < errors.size(); ++i)
    sqnrDb[toText(outcome.reference.outputs()[i]->name())] = errors[i].sqnrDb();
  const nb::str summary = toText(cli::summaryOf(outcome, errors, "print(program.report)", {}));
  return nb::make_tuple(
      toPython(executable, threads, allowsClipping ? Clipping::Allowed : Clipping::Fails,
               std::make_shared<const Compiled>(std::move(outcome.compiled))),
      summary, sqnrDb, toText(recipeToJson(outcome.recipe)));
}

}  // namespace

void bindCompiling(nb::module_& module) {
  module.def("compile", compile, nb::arg("words"), nb::arg("calibration").none(),
             nb::arg("validation").none(), nb::arg("metric").none(), nb::arg("max_drop").none(),
             nb::arg("axes_above_one"), nb::arg("allow_clipping"), nb::arg("warnings"));
}

}  // namespace q8c::python
