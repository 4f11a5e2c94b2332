#include "compiler/evaluation/comparison.h"

#include "compiler/cpu_evaluator.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

Error incomparable(const std::string& why) {
  return optionError("{}; give the model that was compiled, with the same `outputs` and `shape`",
                     why);
}

Status checkPorts(const std::vector<Port>& program, const std::vector<Port>& reference,
                  std::string_view kind) {
  if (program.size() != reference.size()) {
    return incomparable(
        fmt::format("the number of {}s is {} in the program, but {} in the reference", kind,
                    program.size(), reference.size()));
  }
  for (size_t i = 0; i < program.size(); ++i) {
    if (mayBeEqual(program[i].type, reference[i].type)) continue;
    return incomparable(fmt::format("{} '{}' is {} in the program, but {} in the reference", kind,
                                    program[i].name, program[i].type.str(),
                                    reference[i].type.str()));
  }
  return {};
}

/// Outputs that cannot be cut keep the rows of the repeated samples.
Call withoutPadding(const Call& outputs, const CallGroup& group) {
  if (group.padding == 0) return outputs;
  Result<Call> cut = group.samplesOf(outputs, 0, group.samples);
  return cut.ok() ? cut.take() : outputs;
}

Status addCall(const Signature& signature, const Call& expected, const Call& actual,
               const LabelledData::Item& item, Comparison& comparison) {
  for (size_t i = 0; i < expected.size(); ++i) {
    if (expected[i].dims == actual[i].dims || signature.outputs[i].type.dependsOnData()) continue;
    return incomparable(fmt::format("output '{}' is {} in the program, but {} in the reference",
                                    comparison.outputs[i].name, actual[i].dims.str(),
                                    expected[i].dims.str()));
  }
  if (!item.labels.empty()) {
    comparison.referenceAccuracy.add(expected[0], item.labels);
    comparison.programAccuracy.add(actual[0], item.labels);
  }
  const Call wanted = withoutPadding(expected, item.group);
  const Call got = withoutPadding(actual, item.group);
  for (size_t i = 0; i < wanted.size(); ++i) {
    comparison.outputs[i].error.add(wanted[i], got[i]);
  }
  ++comparison.calls;
  return {};
}

}  // namespace

Status checkComparable(const Signature& program, const Signature& reference) {
  Q8C_TRY(checkPorts(program.inputs, reference.inputs, "input"));
  return checkPorts(program.outputs, reference.outputs, "output");
}

Result<Comparison> compare(const std::shared_ptr<const Executable>& program, const Graph& reference,
                           const LabelledData& data, const ComparisonOptions& options,
                           FunctionRef<void(double)> progress) {
  Q8C_TRY(checkComparable(program->signature(), reference.signature()));
  const std::unique_ptr<Evaluation> floatModel =
      Q8C_TRY(CpuEvaluator(options.threads, options.isa).prepare(reference));
  Executor session(program, options.threads, options.clipping);
  LayerProbe probe(*program, reference, options.isa, options.threads);

  if (options.layerCalls > 0)
    Q8C_TRY(probe.measureEffects(CpuEvaluator(options.threads, options.isa)));
  Comparison comparison;
  for (const Port& output : program->signature().outputs)
    comparison.outputs.push_back({output.name});
  Q8C_TRY(data.forEachCall(program->signature(), [&](const LabelledData::Item& item) -> Status {
    const Call actual = Q8C_TRY(runAndCopy(session, item.inputs));
    const Call expected =
        Q8C_TRY(comparison.calls < options.layerCalls ? probe.run(*floatModel, item.inputs)
                                                      : floatModel->run(item.inputs, {}));
    if (progress) progress(item.done);
    return addCall(program->signature(), expected, actual, item, comparison);
  }));
  comparison.layerCalls = std::min(comparison.calls, options.layerCalls);
  comparison.layers = probe.layers();
  if (comparison.layerCalls > 0) comparison.skippedSteps = probe.skipped();
  return comparison;
}

}  // namespace q8c
