#pragma once

#include <set>

#include "q8c/ir/module.h"
#include "q8c/quantizer/choices.h"
#include "quantizer/recipe/spec.h"

// What the user asks of the quantizer. docs/recipes.md describes each setting.
namespace q8c {

Q8C_NAMED_ENUM(Scheme, Affine, Symmetric)
Q8C_NAMED_ENUM(Granularity, PerChannel, PerTensor)

/// How one node is quantized.
struct Settings {
  Mode mode = Mode::Auto;
  std::string observer = "histogram";
  double percentile = 99.99;
  Scheme activations = Scheme::Affine;
  Scheme weights = Scheme::Symmetric;
  Granularity granularity = Granularity::PerChannel;
  /// The smallest scale. PT2E's 2^-23 would flatten a tensor whose values are all below 1e-5.
  double eps = 0x1p-48;
  bool roundResults = false;
  bool equalize = true;
  bool compensateRounding = true;
  bool correctBias = true;
  /// 8 or 16. With 0 it is 8, unless the layer has to climb.
  int64_t activationBits = 0;
  /// 4 or 8, with a scale for each block. With 0 they are int8, in blocks only for a decoder.
  int64_t weightBits = 0;
  /// Whether each channel of a product's operand and result gets a scale, even if that adds ops.
  bool evenChannels = false;
  /// By how much of itself a product's squared error may grow for faster lanes, beyond the usual.
  double laneTolerance = 0;
  /// Whether the ladder may raise its precision.
  bool climb = true;
  /// Why it has these settings, for the report.
  std::string reason{};

  /// Calls `visit` with the name of each setting and a pointer to its member.
  template <class Visitor>
  static void forEach(Visitor visit) {
    visit("mode", &Settings::mode);
    visit("observer", &Settings::observer);
    visit("percentile", &Settings::percentile);
    visit("activations", &Settings::activations);
    visit("weights", &Settings::weights);
    visit("granularity", &Settings::granularity);
    visit("eps", &Settings::eps);
    visit("round_results", &Settings::roundResults);
    visit("equalize", &Settings::equalize);
    visit("compensate_rounding", &Settings::compensateRounding);
    visit("correct_bias", &Settings::correctBias);
    visit("activation_bits", &Settings::activationBits);
    visit("weight_bits", &Settings::weightBits);
    visit("even_channels", &Settings::evenChannels);
    visit("lane_tolerance", &Settings::laneTolerance);
    visit("climb", &Settings::climb);
    visit("reason", &Settings::reason);
  }
  bool operator==(const Settings& other) const = default;

  [[nodiscard]] bool isWide() const { return activationBits == 16; }

  [[nodiscard]] QuantSpec activationSpec() const;
  /// Without its channel axis.
  [[nodiscard]] QuantSpec weightSpec() const;
};

/// New values for some of the settings.
struct Overrides {
  Settings values{};
  std::vector<std::string> names{};

  template <class T>
  Overrides& set(T Settings::*member, std::type_identity_t<T> value) {
    values.*member = std::move(value);
    Settings::forEach([&]<class U>(const char* name, U Settings::*other) {
      if constexpr (std::is_same_v<T, U>) {
        if (member == other && !has(name)) names.emplace_back(name);
      }
    });
    return *this;
  }
  [[nodiscard]] bool has(std::string_view name) const;
  void applyTo(Settings& settings) const;
};

/// Any matches whatever one of those before it would.
Q8C_NAMED_ENUM(Selector, Op, ModuleType, Module, Node, Any, Method)

/// Overrides for the source ops that meet all conditions.
struct Rule {
  struct Condition {
    Selector selector;
    /// A name, in which * and ? are wildcards.
    std::string pattern;
  };

  std::vector<Condition> conditions;
  Overrides overrides;

  static Rule keepFloat(Selector selector, std::string pattern);
};

struct Recipe {
  Preset preset = Preset::Default;
  Overrides global{};
  /// A later one wins.
  std::vector<Rule> rules{};
  /// Patterns for the names of the float inputs and outputs that the program has in int8.
  std::vector<std::string> int8Inputs{};
  std::vector<std::string> int8Outputs{};
};

/// The recipe for one function of a model: without the rules and ports that only the others have.
Recipe recipeFor(const Graph& graph, llvm::ArrayRef<Function> functions, Recipe recipe);

/// A recipe, applied to the source ops of one model.
class NodeSettings {
 public:
  /// Fails for a rule that matches nothing, and for settings that contradict each other.
  static Result<NodeSettings> resolve(const Recipe& recipe, const Graph& graph);

  /// Those of the node's first source op, or of one that must stay in float.
  [[nodiscard]] const Settings& of(const Node& node) const;
  [[nodiscard]] const Settings& global() const { return global_; }
  [[nodiscard]] size_t sourceCount() const { return bySource_.size(); }
  [[nodiscard]] const Settings& ofSource(size_t index) const { return bySource_[index]; }
  [[nodiscard]] bool isExcluded(const Node& node) const { return of(node).mode == Mode::Float; }
  /// For such a node: "why; remedy".
  [[nodiscard]] std::string whyExcluded(const Node& node) const;
  [[nodiscard]] bool hasWideNodes() const;
  [[nodiscard]] bool isInt8Port(const Node& node) const;
  [[nodiscard]] bool hasInt8Ports() const { return !int8Inputs.empty() || !int8Outputs.empty(); }
  [[nodiscard]] std::set<std::string> observers() const;

  std::vector<std::string> int8Inputs;
  std::vector<std::string> int8Outputs;

 private:
  Settings global_;
  std::vector<Settings> bySource_;
  /// Whether a rule, rather than the global setting, gave the mode.
  std::vector<bool> hasOwnMode_;
};

}  // namespace q8c
