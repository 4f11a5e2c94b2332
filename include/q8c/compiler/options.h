#pragma once

#include "q8c/compiler/extensions.h"
#include "q8c/importers/data.h"
#include "q8c/importers/image_options.h"
#include "q8c/quantizer/choices.h"
#include "q8c/runtime/program.h"

#pragma GCC visibility push(default)

namespace q8c {

/// Hears of the work as it goes on, on the thread that started it. Any of these may be empty.
struct Listener {
  std::function<void(const std::string& message)> warn{};
  /// `done` runs from 0 to 1. An empty task means that the last one has ended.
  std::function<void(std::string_view task, double done)> progress{};
  /// Is called often, and may end the work by throwing.
  std::function<void()> poll{};
};

/// The options of the command and of Python, which docs/command-line.md describes. An empty text or
/// list, and a count of 0, leave the choice to q8c.
struct CompileOptions {
  /// By default the one that the suffix of `output` stands for, or else "cpu".
  std::string backend{};
  /// The text of a JSON recipe.
  std::string recipe{};
  int threads = 1;
  Extensions extensions{};
  std::vector<std::string> loadPlugin{};
  CpuTuning target = CpuTuning::Avx2;
  bool fp16 = false;
  Effort effort = Effort::Default;

  // What to take of a model that is a file, as in ImportOptions. `method` applies to any model.
  std::string method{};
  std::vector<std::string> outputs{};
  std::vector<std::pair<std::string, Ints>> shape{};
  /// The largest sizes of inputs that a .pte has memory for.
  std::vector<std::pair<std::string, Ints>> maxShape{};
  std::vector<std::pair<size_t, size_t>> axesAboveOne{};

  // How to calibrate.
  int64_t batch = 0;
  int64_t maxSamples = 0;
  ImageOptions images{};
  std::vector<std::string> statistics{};
  std::string saveStatistics{};

  /// In place of `recipe`.
  std::string recipeFile{};
  // These add to the recipe.
  std::optional<Preset> preset{};
  std::vector<std::string> keepFloat{};
  std::optional<Mode> mode{};
  std::string observer{};
  bool symmetric = false;
  bool perTensor = false;
  bool int8Inputs = false;
  bool int8Outputs = false;
  /// 8 or 16.
  int64_t activationBits = 0;
  /// 4 or 8, with a scale for each block of 32.
  int64_t weightBits = 0;

  // An accuracy target, for which layers climb further.
  std::optional<double> minSqnr{};
  /// Points of top-1 accuracy, or units of the metric if there is one.
  std::optional<double> maxDrop{};
  /// Scores a program; higher is better.
  std::function<double(const Program& program)> metric{};
  /// What to judge and measure on, if not the calibration data.
  std::vector<Data> validate{};
  std::string labels{};

  /// Where to write the program, and beside it the recipe that meets an accuracy target.
  std::string output{};
  std::string report{};
  std::vector<std::string> requireInt8{};
  /// Whether to run the program beside the model, for the summary.
  bool measuresError = true;
  /// As in LoadOptions, for Compilation::program().
  bool allowClipping = false;
  Listener listener{};
};

}  // namespace q8c

#pragma GCC visibility pop
