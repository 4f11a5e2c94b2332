#include "importers/pt2/guards.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

#include "importers/pt2/guard_terms.h"
#include "importers/size_text.h"

namespace q8c::importer {
namespace {

using llvm::StringRef;

constexpr int kMaxDepth = 64;

bool isInWord(char c) { return llvm::isAlnum(c) || c == '_'; }

/// The dynamic sizes of all tensors, and the products of neighbouring ones.
llvm::StringSet<> findExtents(const SourceGraph& graph) {
  llvm::StringSet<> extents;
  for (const auto& record : graph.recorded) {
    const Shape& shape = record.getValue().type.shape;
    for (size_t first = 0; first < shape.size(); ++first) {
      Size product = 1;
      for (size_t last = first; last < shape.size(); ++last) {
        product = product * shape[last];
        if (!product.isConstant()) extents.insert(product.str());
      }
    }
  }
  return extents;
}

class GuardParser {
 public:
  GuardParser(const SourceGraph& graph, llvm::ArrayRef<CallLeaf> leaves)
      : graph_(graph), leaves_(leaves), extents_(findExtents(graph)) {}

  Result<SizeCondition> parse(StringRef guard) {
    rest_ = guard;
    const GuardTerm term = Q8C_TRY(takeExpression(Precedence::Or, 0));
    if (!rest_.trim().empty()) return unexpected();
    if (!term.isTruth) return makeError("it is a number");
    // A program holds the margin as text.
    const Size& margin = term.value.numerator;
    if (!Size::parse(margin.str(), graph_.symbols).ok()) return makeError("it is too long");
    if (margin.example() < 0) return makeError("the exported example seems to break it");
    return SizeCondition{admittingOne(term), term.text};
  }

 private:
  /// PyTorch asks of many a size whether it is 1, to pick strides or to broadcast. A program
  /// settles that when it runs.
  [[nodiscard]] Size admittingOne(const GuardTerm& guard) const {
    const std::optional<TestOfOne>& test = guard.testOfOne;
    return test && extents_.contains(test->size.str()) ? test->relaxedMargin
                                                       : guard.value.numerator;
  }

  Error unexpected() const {
    if (rest_.empty()) return makeError("it ends early");
    return makeError("unexpected '{}'", rest_.take_front(20).str());
  }

  bool accept(StringRef token) {
    rest_ = rest_.ltrim();
    const bool isCutShort =
        isInWord(token.back()) && rest_.size() > token.size() && isInWord(rest_[token.size()]);
    return !isCutShort && rest_.consume_front(token);
  }

  Status expect(StringRef token) { return accept(token) ? Status() : unexpected(); }

  StringRef takeWhile(llvm::function_ref<bool(char)> belongs) {
    const StringRef taken = rest_.take_while(belongs);
    rest_ = rest_.drop_front(taken.size());
    return taken;
  }

  const GuardOperator* takeOperator(Precedence loosest) {
    const StringRef before = rest_;
    for (const GuardOperator& op : guardOperators()) {
      if (!accept(op.spelling)) continue;
      if (op.precedence >= loosest) return &op;
      break;
    }
    rest_ = before;
    return nullptr;
  }

  Result<GuardTerm> takeExpression(Precedence loosest, int depth) {
    if (depth > kMaxDepth) return makeError("it nests more than {} deep", kMaxDepth);
    GuardTerm left = Q8C_TRY(takeOperand(depth + 1));
    while (const GuardOperator* op = takeOperator(loosest)) {
      const auto tighter = static_cast<Precedence>(static_cast<int>(op->precedence) + 1);
      const GuardTerm right =
          Q8C_TRY(takeExpression(std::min(tighter, Precedence::Power), depth + 1));
      left = Q8C_TRY(applyOperator(*op, left, right));
    }
    return left;
  }

  Result<GuardTerm> takeOperand(int depth) {
    if (accept("not")) return applyFunction("not", Q8C_TRY(takeExpression(Precedence::Not, depth)));
    if (accept("-")) return applyFunction("-", Q8C_TRY(takeExpression(Precedence::Sign, depth)));
    if (accept("True") || accept("true")) return GuardTerm{{0}, "True", Precedence::Atom, true};
    if (accept("False") || accept("false")) return GuardTerm{{-1}, "False", Precedence::Atom, true};
    if (accept("Symbol('")) return takeSymbol();
    if (accept("Float('")) return numberOf(takeQuotedArgument());
    if (accept("L")) return takeInputSize();
    if (accept("(")) {
      GuardTerm inner = Q8C_TRY(takeExpression(Precedence::Or, depth));
      Q8C_TRY(expect(")"));
      return inner;
    }
    const StringRef word = takeWhile([](char c) { return isInWord(c) || c == '.'; });
    if (word.empty() || word.back() == '.') return unexpected();
    if (llvm::isDigit(word[0])) return numberOf(word);
    return takeCall(word.substr(word.rfind('.') + 1), depth);
  }

  Result<GuardTerm> takeCall(StringRef function, int depth) {
    if (!accept("(")) return makeError("it uses '{}'", function.str());
    std::vector<GuardTerm> args;
    do {
      args.push_back(Q8C_TRY(takeExpression(Precedence::Or, depth)));
    } while (accept(","));
    Q8C_TRY(expect(")"));
    return applyFunction(function, args);
  }

  static Result<GuardTerm> numberOf(StringRef word) {
    if (int64_t integer = 0; !word.getAsInteger(10, integer))
      return GuardTerm{{integer}, word.str()};
    double real = 0;
    const std::optional<Ratio> ratio = word.getAsDouble(real) ? std::nullopt : Value(real).ratio();
    if (!ratio) return makeError("it uses the number {}", word.str());
    return GuardTerm{*ratio, fmt::format("{}", real)};
  }

  /// Also skips the call's other arguments.
  StringRef takeQuotedArgument() {
    const StringRef text = rest_.split('\'').first;
    rest_ = rest_.split(')').second;
    return text;
  }

  Result<GuardTerm> takeSymbol() {
    const Size size = Q8C_TRY(Size::parse(takeQuotedArgument(), graph_.symbols));
    return GuardTerm{{size}, inTermsOfInputs(size, graph_.inputs)};
  }

  /// Reads what follows the L of "L['batch']['images'][0].size()[1]".
  Result<GuardTerm> takeInputSize() {
    std::vector<std::string> steps;
    while (!accept(".size()[")) {
      if (accept(".")) {
        steps.push_back(takeWhile(isInWord).str());
      } else {
        Q8C_TRY(expect("["));
        steps.push_back(takeWhile([](char c) { return c != ']'; }).trim("'\"").str());
        Q8C_TRY(expect("]"));
      }
    }
    const Port* input = findInput(steps);
    size_t axis = 0;
    if (!input || rest_.consumeInteger(10, axis) || axis >= input->type.shape.size()) {
      return makeError("'{}' is no input with such an axis", llvm::join(steps, "."));
    }
    Q8C_TRY(expect("]"));
    return GuardTerm{{input->type.shape[axis]}, fmt::format("{}.shape[{}]", input->name, axis)};
  }

  const Port* inputNamed(StringRef name) const {
    const auto found =
        llvm::find_if(graph_.inputs, [&](const Port& port) { return port.name == name; });
    return found == graph_.inputs.end() ? nullptr : &*found;
  }

  const Port* findInput(llvm::ArrayRef<std::string> steps) const {
    if (steps.empty()) return nullptr;
    const std::string tail = llvm::join(steps.drop_front(), ".");
    if (size_t index = 0; steps[0] == "flat_args" && llvm::to_integer(tail, index, 10)) {
      return index < leaves_.size() ? inputNamed(leaves_[index].input) : nullptr;
    }
    // A parameter of its own, an entry of *args, or one of **kwargs.
    for (const std::string& path : {llvm::join(steps, "."), steps[0] + "_" + tail, tail}) {
      for (const CallLeaf& leaf : leaves_) {
        if (!path.empty() && leaf.path == path) return inputNamed(leaf.input);
      }
    }
    // The archive lacks the fields of a named tuple, but the inputs are named after them.
    return inputNamed(StringRef(llvm::join(steps, "_")).lower());
  }

  const SourceGraph& graph_;
  llvm::ArrayRef<CallLeaf> leaves_;
  llvm::StringSet<> extents_;
  StringRef rest_;
};

}  // namespace

void addGuards(SourceGraph& graph, llvm::ArrayRef<std::string> guards,
               llvm::ArrayRef<CallLeaf> leaves) {
  if (guards.empty()) return;
  GuardParser parser(graph, leaves);
  for (const StringRef guard : guards) {
    // These describe the example's memory, and a program's inputs are always dense.
    if (guard.contains(".stride()[") || guard.contains(".storage_offset()")) continue;
    Result<SizeCondition> condition = parser.parse(guard);
    if (condition.ok()) {
      graph.conditions.push_back(condition.take());
      continue;
    }
    graph.warnings.push_back(fmt::format(
        "the export assumes {}, which q8c cannot check ({}); results may be wrong for sizes that "
        "break it",
        guard.str(), condition.error().message));
  }
}

}  // namespace q8c::importer
