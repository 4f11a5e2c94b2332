#include "quantizer/recipe/recipe.h"

#include <llvm/ADT/STLExtras.h>

#include "support/messages/option_names.h"
#include "support/messages/suggestions.h"
#include "support/text.h"

namespace q8c {
namespace {

bool matchesPattern(std::string_view pattern, std::string_view name) {
  // On a mismatch, the latest star takes one more letter.
  size_t star = std::string_view::npos;
  size_t resume = 0;
  size_t at = 0;
  for (size_t letter = 0; letter < name.size();) {
    if (at < pattern.size() && pattern[at] == '*') {
      std::tie(star, resume) = std::pair(at++, letter);
    } else if (at < pattern.size() && (pattern[at] == '?' || pattern[at] == name[letter])) {
      ++at;
      ++letter;
    } else if (star != std::string_view::npos) {
      at = star + 1;
      letter = ++resume;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', at) == std::string_view::npos;
}

using Names = std::vector<std::string>;

Settings settingsOf(Preset preset) {
  if (preset == Preset::Default) return {};
  return {.mode = Mode::Static,
          .observer = "pt2e_histogram",
          .eps = 0x1p-12,
          .roundResults = true,
          .equalize = false,
          .compensateRounding = false,
          .correctBias = false};
}

/// "aten.add_.Tensor" is also "aten.add_", "add_", "aten.add" and "add".
Names namesOfOp(llvm::StringRef op) {
  Names names{op.str()};
  const auto [space, rest] = op.split('.');
  const llvm::StringRef stem = rest.split('.').first;
  for (const llvm::StringRef name : {stem, stem.rtrim('_')}) {
    if (!name.empty()) names.insert(names.end(), {name.str(), space.str() + "." + name.str()});
  }
  return names;
}

/// All that a source op answers to.
Names namesOf(const SourceOp& source, Selector selector) {
  if (selector == Selector::Method) return {source.method};
  Names names;
  const auto wants = [&](Selector kind) { return selector == kind || selector == Selector::Any; };
  if (wants(Selector::Op)) names = namesOfOp(source.op);
  if (wants(Selector::Node)) names.push_back(source.name);
  if (wants(Selector::ModuleType)) {
    for (const std::string& type : source.moduleTypes)
      names.insert(names.end(), {type, type.substr(type.rfind('.') + 1)});
  }
  if (wants(Selector::Module)) {
    for (llvm::StringRef path = source.module; !path.empty();
         path = path.contains('.') ? path.rsplit('.').first : "") {
      names.push_back(path.str());
    }
  }
  return names;
}

bool meets(const SourceOp& source, const Rule::Condition& condition) {
  return llvm::any_of(namesOf(source, condition.selector), [&](const std::string& name) {
    return matchesPattern(condition.pattern, name);
  });
}

bool meetsAll(const SourceOp& source, const Rule& rule) {
  return llvm::all_of(rule.conditions,
                      [&](const Rule::Condition& condition) { return meets(source, condition); });
}

/// The ladder writes a rule for each layer, so those must not each try every source op.
class SourceIndex {
 public:
  explicit SourceIndex(const Graph& graph) {
    for (const SourceOp& source : graph.sourceOps) {
      byName_[source.name].push_back(all_.size());
      all_.push_back(all_.size());
    }
  }

  [[nodiscard]] llvm::ArrayRef<size_t> candidatesFor(const Rule& rule) const {
    for (const auto& [selector, pattern] : rule.conditions) {
      const auto named = byName_.find(pattern);
      if (selector == Selector::Node && named != byName_.end() &&
          pattern.find_first_of("*?") == std::string::npos)
        return named->second;
    }
    return all_;
  }

 private:
  llvm::StringMap<llvm::SmallVector<size_t, 1>> byName_;
  std::vector<size_t> all_;
};

Error matchesNothing(const Rule& rule, const Graph& graph) {
  Names all;
  for (const Rule::Condition& condition : rule.conditions) {
    const std::string noun = condition.selector == Selector::Any ? "op, module type, module or node"
                                                                 : nameOf(condition.selector);
    all.push_back(fmt::format("{} '{}'", noun, condition.pattern));
    if (llvm::any_of(graph.sourceOps,
                     [&](const SourceOp& source) { return meets(source, condition); }))
      continue;
    Names known;
    for (const SourceOp& source : graph.sourceOps)
      llvm::append_range(known, namesOf(source, condition.selector));
    return makeError("the model has no {}{}", all.back(),
                     suggestNames(condition.pattern, std::move(known)));
  }
  return makeError("no node has all of {}", joinWithCommas(all));
}

Result<Names> floatPortsMatching(const Names& patterns, llvm::ArrayRef<Node*> ports,
                                 std::string_view noun) {
  Names known;
  for (const Node* port : ports) {
    if (isFloat(port->dtype())) known.push_back(port->name());
  }
  for (const std::string& pattern : patterns) {
    if (llvm::any_of(known, [&](const std::string& name) { return matchesPattern(pattern, name); }))
      continue;
    if (known.empty()) return makeError("the model has no float {} to make int8", noun);
    return makeError("the model has no float {} '{}' to make int8{}", noun, pattern,
                     suggestNames(pattern, known));
  }
  std::erase_if(known, [&](const std::string& name) {
    return llvm::none_of(patterns,
                         [&](const std::string& pattern) { return matchesPattern(pattern, name); });
  });
  return known;
}

Status check(const Settings& settings) {
  if (settings.weights == Scheme::Affine && settings.granularity == Granularity::PerChannel) {
    return optionError(R"(affine weights need the granularity "per_tensor", or `per_tensor`)");
  }
  if (!(settings.percentile > 50 && settings.percentile <= 100))
    return makeError("the percentile must be above 50 and at most 100");
  if (settings.activationBits != 0 && settings.activationBits != 8 && !settings.isWide())
    return optionError("`activation_bits` must be 8 or 16");
  if (settings.weightBits != 0 && settings.weightBits != 4 && settings.weightBits != 8)
    return optionError("`weight_bits` must be 4 or 8");
  if (settings.isWide() && settings.mode == Mode::Dynamic)
    return optionError(
        "activations of 16 bits have static scales; drop `mode=dynamic`, or that mode from the "
        "recipe");
  if (!(settings.laneTolerance >= 0)) return makeError("lane_tolerance cannot be negative");
  if (!(settings.eps >= 0x1p-100 && settings.eps <= 1))
    return makeError("eps must lie between 1e-30 and 1");
  return {};
}

}  // namespace

QuantSpec Settings::activationSpec() const {
  return {.min = isWide() ? INT16_MIN : INT8_MIN,
          .max = isWide() ? INT16_MAX : INT8_MAX,
          .symmetric = activations == Scheme::Symmetric,
          .observer = observer,
          .eps = static_cast<float>(eps),
          .percentile = percentile};
}

QuantSpec Settings::weightSpec() const {
  const bool symmetric = weights == Scheme::Symmetric;
  return {.min = symmetric ? -INT8_MAX : INT8_MIN,
          .symmetric = symmetric,
          .eps = static_cast<float>(eps)};
}

bool Overrides::has(std::string_view name) const { return llvm::is_contained(names, name); }

void Overrides::applyTo(Settings& settings) const {
  Settings::forEach([&](const char* name, auto member) {
    if (has(name)) settings.*member = values.*member;
  });
  // Its default is a choice too, once it is written down.
  if (has("even_channels")) settings.climb = false;
}

Rule Rule::keepFloat(Selector selector, std::string pattern) {
  return {{{selector, std::move(pattern)}}, Overrides().set(&Settings::mode, Mode::Float)};
}

Recipe recipeFor(const Graph& graph, llvm::ArrayRef<Function> functions, Recipe recipe) {
  if (functions.size() < 2) return recipe;
  const auto dropIfElsewhere = [&](auto& items, auto matches) {
    std::erase_if(items, [&](const auto& item) {
      return !matches(graph, item) &&
             llvm::any_of(functions, [&](const Function& f) { return matches(f.graph, item); });
    });
  };
  dropIfElsewhere(recipe.rules, [](const Graph& each, const Rule& rule) {
    return llvm::any_of(each.sourceOps, [&](const SourceOp& op) { return meetsAll(op, rule); });
  });
  dropIfElsewhere(recipe.int8Inputs, [](const Graph& each, const std::string& pattern) {
    return floatPortsMatching({pattern}, each.inputs(), "").ok();
  });
  dropIfElsewhere(recipe.int8Outputs, [](const Graph& each, const std::string& pattern) {
    return floatPortsMatching({pattern}, each.outputs(), "").ok();
  });
  return recipe;
}

Result<NodeSettings> NodeSettings::resolve(const Recipe& recipe, const Graph& graph) {
  NodeSettings resolved;
  resolved.global_ = settingsOf(recipe.preset);
  recipe.global.applyTo(resolved.global_);
  resolved.bySource_.assign(graph.sourceOps.size(), resolved.global_);
  resolved.hasOwnMode_.resize(graph.sourceOps.size());
  const SourceIndex index(graph);
  for (const Rule& rule : recipe.rules) {
    bool matched = false;
    for (const size_t i : index.candidatesFor(rule)) {
      if (!meetsAll(graph.sourceOps[i], rule)) continue;
      rule.overrides.applyTo(resolved.bySource_[i]);
      if (rule.overrides.has("mode")) resolved.hasOwnMode_[i] = true;
      matched = true;
    }
    if (!matched) return matchesNothing(rule, graph).within("a rule matches nothing");
  }
  resolved.int8Inputs = Q8C_TRY(floatPortsMatching(recipe.int8Inputs, graph.inputs(), "input"));
  resolved.int8Outputs = Q8C_TRY(floatPortsMatching(recipe.int8Outputs, graph.outputs(), "output"));
  Q8C_TRY(check(resolved.global_));
  for (const Settings& settings : resolved.bySource_) Q8C_TRY(check(settings));
  return resolved;
}

const Settings& NodeSettings::of(const Node& node) const {
  for (const unsigned origin : node.origins()) {
    if (bySource_[origin].mode == Mode::Float && hasOwnMode_[origin]) return bySource_[origin];
  }
  return node.origins().empty() ? global_ : bySource_[node.origins().front()];
}

std::string NodeSettings::whyExcluded(const Node& node) const {
  const std::string& reason = of(node).reason;
  return reason.empty()
             ? "the recipe keeps it in float; to quantize it, drop that rule, or take it out of "
               "`keep_float`"
             : reason +
                   "; without an accuracy target, a recipe that gives it another mode quantizes it";
}

bool NodeSettings::hasWideNodes() const {
  return global_.isWide() || std::ranges::any_of(bySource_, &Settings::isWide);
}

bool NodeSettings::isInt8Port(const Node& node) const {
  if (node.kind() == Node::Kind::Input) return llvm::is_contained(int8Inputs, node.name());
  return node.kind() == Node::Kind::Output && llvm::is_contained(int8Outputs, node.name());
}

std::set<std::string> NodeSettings::observers() const {
  std::set<std::string> names{global_.observer};
  for (const Settings& settings : bySource_) names.insert(settings.observer);
  return names;
}

}  // namespace q8c
