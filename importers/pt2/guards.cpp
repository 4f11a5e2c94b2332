#include "importers/pt2/guards.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

#include <cmath>

#include "importers/pt2/guard_terms.h"
#include "importers/size_text.h"

namespace q8c::importer {
namespace {

using llvm::StringRef;

constexpr int kMaxGuardDepth = 64;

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
    const GuardTerm term = Q8C_TRY(takeChoice(0));
    if (!rest_.trim().empty()) return unexpected();
    if (!term.isTruth) return makeError("it is a number");
    // A program holds the margin as text.
    const Size& margin = term.margin();
    if (!Size::parse(margin.str(), graph_.symbols).ok()) return makeError("it is too long");
    if (margin.example() < 0) return makeError("the exported example seems to break it");
    return SizeCondition{admittingOne(term), term.text};
  }

 private:
  /// PyTorch asks of many a size whether it is 1, to pick strides or to broadcast. A program
  /// settles that when it runs.
  [[nodiscard]] Size admittingOne(const GuardTerm& guard) const {
    const std::optional<TestOfOne>& test = guard.testOfOne;
    return test && extents_.contains(test->size.str()) ? test->relaxedMargin : guard.margin();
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

  Result<GuardTerm> takeChoice(int depth) {
    GuardTerm chosen = Q8C_TRY(takeExpression(Precedence::Or, depth));
    if (!accept("if")) return chosen;
    const GuardTerm condition = Q8C_TRY(takeExpression(Precedence::Or, depth));
    Q8C_TRY(expect("else"));
    return applyChoice(chosen, condition, Q8C_TRY(takeChoice(depth + 1)));
  }

  Result<GuardTerm> takeExpression(Precedence loosest, int depth) {
    if (depth > kMaxGuardDepth) return makeError("it nests more than {} deep", kMaxGuardDepth);
    GuardTerm left = Q8C_TRY(takeOperand(depth + 1));
    // In a chain such as 1 < n < 9, what the last comparison had on its right.
    std::optional<GuardTerm> middle;
    while (const GuardOperator* op = takeOperator(loosest)) {
      const auto tighter = static_cast<Precedence>(static_cast<int>(op->precedence) + 1);
      const GuardTerm right =
          Q8C_TRY(takeExpression(std::min(tighter, Precedence::Power), depth + 1));
      const bool compares = op->precedence == Precedence::Comparison;
      left = Q8C_TRY(compares && middle ? applyLink(left, applyOperator(*op, *middle, right))
                                        : applyOperator(*op, left, right));
      middle = compares ? std::optional(right) : std::nullopt;
    }
    return left;
  }

  static Result<GuardTerm> applyLink(const GuardTerm& chain, const Result<GuardTerm>& link) {
    return link.ok() ? applyFunction("And", {chain, *link}) : link;
  }

  Result<GuardTerm> takeOperand(int depth) {
    if (accept("not")) return applyFunction("not", Q8C_TRY(takeExpression(Precedence::Not, depth)));
    for (const char* sign : {"-", "+"}) {
      if (accept(sign))
        return applyFunction(sign, Q8C_TRY(takeExpression(Precedence::Sign, depth)));
    }
    if (accept("True") || accept("true")) return GuardTerm{Size(0), "True", Precedence::Atom, true};
    if (accept("False") || accept("false"))
      return GuardTerm{Size(-1), "False", Precedence::Atom, true};
    if (accept("math.inf")) return GuardTerm{Real(HUGE_VAL), "inf"};
    if (accept("Symbol('")) return takeSymbol();
    if (accept("Float('")) return numberOf(takeQuotedArgument());
    if (accept("L")) return takeInputSize();
    if (accept("(")) {
      GuardTerm inner = Q8C_TRY(takeChoice(depth));
      Q8C_TRY(expect(")"));
      return inner;
    }
    const bool isNumber = !rest_.empty() && llvm::isDigit(rest_[0]);
    char last = 0;
    const StringRef word = takeWhile([&](char c) {
      const bool signsExponent = isNumber && last == 'e' && (c == '-' || c == '+');
      last = c;
      return isInWord(c) || c == '.' || signsExponent;
    });
    if (isNumber) return numberOf(word);
    if (word.empty() || word.back() == '.') return unexpected();
    return takeCall(word.substr(word.rfind('.') + 1), depth);
  }

  Result<GuardTerm> takeCall(StringRef function, int depth) {
    if (!accept("(")) return makeError("it uses '{}'", function.str());
    std::vector<GuardTerm> args;
    do {
      args.push_back(Q8C_TRY(takeChoice(depth)));
    } while (accept(","));
    Q8C_TRY(expect(")"));
    return applyFunction(function, args);
  }

  /// Also skips the call's other arguments.
  StringRef takeQuotedArgument() {
    const StringRef text = rest_.split('\'').first;
    rest_ = rest_.split(')').second;
    return text;
  }

  Result<GuardTerm> takeSymbol() {
    const Size size = Q8C_TRY(Size::parse(takeQuotedArgument(), graph_.symbols));
    return GuardTerm{size, inTermsOfInputs(size, graph_.inputs)};
  }

  /// An index, or a string without its quotes.
  StringRef takeKey() {
    const char end = accept("'") ? '\'' : accept("\"") ? '"' : ']';
    const StringRef key = takeWhile([&](char c) { return c != end; });
    if (end != ']') rest_ = rest_.substr(1);
    return key;
  }

  /// Reads what follows the L of "L['batch']['images'][0].size()[1]".
  Result<GuardTerm> takeInputSize() {
    std::vector<std::string> steps;
    while (!accept(".size()[")) {
      if (const Port* input = findInput(steps); input && graph_.numberInputs.lookup(input->name))
        return GuardTerm{*graph_.numberInputs.lookup(input->name), input->name};
      if (accept(".")) {
        steps.push_back(takeWhile(isInWord).str());
      } else {
        Q8C_TRY(expect("["));
        steps.push_back(takeKey().str());
        Q8C_TRY(expect("]"));
      }
    }
    const Port* input = findInput(steps);
    size_t axis = 0;
    if (!input || rest_.consumeInteger(10, axis) || axis >= input->type.shape.size()) {
      return makeError("'{}' is no input with such an axis", llvm::join(steps, "."));
    }
    Q8C_TRY(expect("]"));
    return GuardTerm{input->type.shape[axis], fmt::format("{}.shape[{}]", input->name, axis)};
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

Status addGuards(SourceGraph& graph, llvm::ArrayRef<std::string> guards,
                 llvm::ArrayRef<CallLeaf> leaves) {
  if (guards.empty()) return {};
  GuardParser parser(graph, leaves);
  for (const StringRef guard : guards) {
    // These describe the example's memory, and a program's inputs are always dense.
    const auto mentions = [&](StringRef word) { return guard.contains(word); };
    if (llvm::any_of(std::array{".stride()[", ".storage_offset()", "._base."}, mentions)) continue;
    Result<SizeCondition> condition = parser.parse(guard);
    if (!condition.ok()) {
      return makeError(
          "the export holds only for sizes with {:.400}, which q8c cannot check, as {}; export the "
          "model with fixed sizes, or without the test of sizes that this comes from",
          guard.str(), condition.error().message);
    }
    graph.conditions.push_back(condition.take());
  }
  return {};
}

}  // namespace q8c::importer
