#include "python/native/options.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

namespace q8c::python {
namespace {

template <class T>
void convert(const char* name, nb::handle value, T& member) {
  if constexpr (std::is_enum_v<T>) {
    member = toEnum<T>(name, toWord(nb::cast<nb::bytes>(value)));
  } else if constexpr (std::is_same_v<T, std::string>) {
    member = toWord(nb::cast<nb::bytes>(value));
  } else if constexpr (std::is_arithmetic_v<T>) {
    if (!nb::try_cast(value, member)) raise(makeError("`{}` is out of range", name));
  } else if constexpr (requires { member.has_value(); }) {
    convert(name, value, member.emplace());
  } else if constexpr (requires { member.first; }) {
    convert(name, value[0], member.first);
    convert(name, value[1], member.second);
  } else {
    for (const nb::handle item : value) convert(name, item, member.emplace_back());
  }
}

}  // namespace

CompileOptions toOptions(const nb::dict& keywords) {
  size_t taken = 0;
  const auto take = [&](const char* name, auto& member) {
    if (!keywords.contains(name)) return;
    convert(name, keywords[name], member);
    ++taken;
  };
  CompileOptions options;
  take("backend", options.backend);
  take("target", options.target);
  take("fp16", options.fp16);
  take("effort", options.effort);
  take("threads", options.threads);
  take("load_plugin", options.loadPlugin);
  take("report", options.report);
  take("require_int8", options.requireInt8);
  take("method", options.method);
  take("outputs", options.outputs);
  take("shape", options.shape);
  take("max_shape", options.maxShape);
  take("axes_above_one", options.axesAboveOne);
  take("batch", options.batch);
  take("max_samples", options.maxSamples);
  take("statistics", options.statistics);
  take("save_statistics", options.saveStatistics);
  take("resize", options.images.resize);
  take("crop", options.images.crop);
  take("interpolation", options.images.interpolation);
  take("mean", options.images.mean);
  take("std", options.images.deviation);
  take("recipe", options.recipeFile);
  take("recipe_text", options.recipe);
  take("preset", options.preset);
  take("keep_float", options.keepFloat);
  take("mode", options.mode);
  take("observer", options.observer);
  take("activation_bits", options.activationBits);
  take("weight_bits", options.weightBits);
  take("symmetric", options.symmetric);
  take("per_tensor", options.perTensor);
  take("int8_inputs", options.int8Inputs);
  take("int8_outputs", options.int8Outputs);
  take("min_sqnr", options.minSqnr);
  take("max_drop", options.maxDrop);
  take("labels", options.labels);
  take("allow_clipping", options.allowClipping);
  if (taken != keywords.size()) throw nb::type_error("an option is unknown");
  return options;
}

}  // namespace q8c::python
