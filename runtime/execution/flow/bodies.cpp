#include "runtime/execution/flow/bodies.h"

#include <queue>

#include "support/limits.h"

namespace q8c::flow {
namespace {

class BodyFinder {
 public:
  explicit BodyFinder(const Listing& listing) : listing_(listing), places_(listing.steps.size()) {}

  Result<Body> run() {
    for (const Symbol& symbol : listing_.symbols) {
      if (symbol.dependsOnData) finders_[symbol.name] = kNone;
    }
    for (size_t step = 0; step < places_.size(); ++step)
      Q8C_TRY(place(step).within("node '" + listing_.steps[step].name + "'"));
    for (size_t step = 0; step < places_.size(); ++step) {
      if (listing_.steps[step].op.is<CarryOp>() && !places_[step].hasNext)
        return makeError("node '{}' has no loop.next", listing_.steps[step].name);
    }
    for (const Listing::Output& output : listing_.outputs) {
      if (scopeOf(output.value) != kTop)
        return makeError("output '{}' is inside a body", output.name);
    }
    for (const Listing::State& state : listing_.states) {
      if (scopeOf(state.next) != kTop)
        return makeError("the next value of state '{}' is inside a body", state.name);
    }
    return sorted(kTop);
  }

 private:
  static constexpr size_t kNone = SIZE_MAX;
  static constexpr size_t kTop = 0;

  struct Scope {
    /// Its loop or cond.
    size_t owner = kNone;
    size_t outer = kNone;
    int depth = 0;
    std::vector<size_t> statements{};
  };

  struct Place {
    /// Where its value can be read.
    size_t scope = kTop;
    /// The statement of that scope which computes it. None for a loop's number and its carries.
    size_t statement = kNone;
    bool hasNext = false;

    // Only a statement has these.
    size_t firstBody = kNone;
    /// It runs where its last step stands, unless something that it needs comes later.
    size_t lastStep = 0;
    size_t waitsFor = 0;
    std::vector<size_t> readers{};
    std::vector<size_t> nexts{};
    std::vector<size_t> exits{};
  };

  [[nodiscard]] size_t writerOf(ValueId value) const {
    return value < listing_.firstResult() ? kNone : value - listing_.firstResult();
  }
  [[nodiscard]] size_t scopeOf(ValueId value) const {
    return writerOf(value) < places_.size() ? places_[writerOf(value)].scope : kTop;
  }

  template <class... Ops>
  [[nodiscard]] Result<size_t> lastOperandOf(const Listing::Step& step,
                                             std::string_view kind) const {
    const size_t writer = writerOf(step.operands.back());
    if (writer != kNone && listing_.steps[writer].op.is<Ops...>()) return writer;
    return makeError("its last operand must be a {}", kind);
  }

  /// The steps that compute what a step reads: operands, and the symbols in its attributes.
  [[nodiscard]] Result<std::vector<size_t>> sourcesOf(const Listing::Step& step) const {
    std::vector<size_t> sources;
    sources.reserve(step.operands.size());
    for (const ValueId operand : step.operands) sources.push_back(writerOf(operand));
    if (finders_.empty()) return sources;
    for (const std::string& symbol : step.op.symbols()) {
      const auto finder = finders_.find(symbol);
      if (finder == finders_.end()) continue;
      if (finder->second == kNone)
        return makeError("no `size` before it gives '{}' a value", symbol);
      sources.push_back(finder->second);
    }
    return sources;
  }

  /// Notes that the statement which holds `scope`, or else `statement` itself, needs a step.
  Status read(size_t source, size_t scope, size_t statement) {
    if (source == kNone) return {};
    const Place& from = places_[source];
    for (; scope != from.scope; scope = scopes_[scope].outer) {
      if (scope == kTop)
        return makeError("it reads '{}' from a body that it is not in",
                         listing_.steps[source].name);
      statement = scopes_[scope].owner;
    }
    // A body may read its own cond.
    if (from.statement == kNone || statement == kNone || source == statement) return {};
    places_[from.statement].readers.push_back(statement);
    ++places_[statement].waitsFor;
    return {};
  }

  void extendOwners(size_t scope, size_t step) {
    for (; scope != kTop; scope = scopes_[scope].outer)
      places_[scopes_[scope].owner].lastStep = step;
  }

  void addStatement(size_t step, size_t scope) {
    places_[step] = {.scope = scope, .statement = step, .lastStep = step};
    scopes_[scope].statements.push_back(step);
    extendOwners(scope, step);
  }

  Status place(size_t index) {
    const Listing::Step& step = listing_.steps[index];
    if (step.op.is<CarryOp>()) return placeCarry(index);
    if (step.op.is<NextOp, StackOp, MergeOp>()) return placeExit(index);
    if (const auto* enter = step.op.as<EnterOp>()) {
      const size_t owner = Q8C_TRY((lastOperandOf<LoopOp, CondOp>(step, "loop or a cond")));
      if (enter->otherwise && listing_.steps[owner].op.is<LoopOp>())
        return makeError("a loop has one body");
      addStatement(index, places_[owner].firstBody + (enter->otherwise ? 1 : 0));
      return read(writerOf(step.operands[0]), places_[index].scope, index);
    }
    const auto* size = step.op.as<SizeOp>();
    const std::vector<size_t> sources =
        size ? std::vector{writerOf(step.operands[0])} : Q8C_TRY(sourcesOf(step));
    size_t scope = kTop;
    for (const size_t source : sources) {
      if (source != kNone && scopes_[places_[source].scope].depth > scopes_[scope].depth)
        scope = places_[source].scope;
    }
    addStatement(index, scope);
    for (const size_t source : sources) Q8C_TRY(read(source, scope, index));
    if (size != nullptr) return declare(size->symbol.str(), index);
    return step.op.is<LoopOp, CondOp>() ? openBodies(index) : Status();
  }

  Status declare(const std::string& symbol, size_t step) {
    const auto finder = finders_.find(symbol);
    if (finder == finders_.end() || finder->second != kNone)
      return makeError("'{}' has its value already", symbol);
    finder->second = step;
    return {};
  }

  Status openBodies(size_t step) {
    Place& place = places_[step];
    const Scope body{step, place.scope, scopes_[place.scope].depth + 1};
    if (body.depth > kMaxNesting)
      return makeError("loops and branches are nested more than {} deep", kMaxNesting);
    place.firstBody = scopes_.size();
    scopes_.insert(scopes_.end(), 2, body);
    if (listing_.steps[step].op.is<LoopOp>())
      std::tie(place.scope, place.statement) = std::pair(place.firstBody, kNone);
    return {};
  }

  Status placeCarry(size_t index) {
    const Listing::Step& step = listing_.steps[index];
    const size_t loop = Q8C_TRY(lastOperandOf<LoopOp>(step, "loop"));
    places_[index].scope = places_[loop].firstBody;
    return read(writerOf(step.operands[0]), scopes_[places_[loop].firstBody].outer, loop);
  }

  /// The loop or cond that an exit leaves.
  Result<size_t> ownerOfExit(const Listing::Step& step) {
    if (step.op.is<MergeOp>()) return lastOperandOf<CondOp>(step, "cond");
    if (const auto* stack = step.op.as<StackOp>()) {
      const size_t loop = Q8C_TRY(lastOperandOf<LoopOp>(step, "loop"));
      if (listing_.steps[loop].op.as<LoopOp>()->count == stack->count) return loop;
      return makeError("its count is not the loop's");
    }
    const size_t carry = Q8C_TRY(lastOperandOf<CarryOp>(step, "loop.carry"));
    if (std::exchange(places_[carry].hasNext, true))
      return makeError("its carry has a loop.next already");
    return writerOf(listing_.steps[carry].operands[1]);
  }

  Status placeExit(size_t index) {
    const Listing::Step& step = listing_.steps[index];
    const size_t owner = Q8C_TRY(ownerOfExit(step));
    const size_t body = places_[owner].firstBody;
    places_[index] = {.scope = scopes_[body].outer, .statement = owner};
    (step.op.is<NextOp>() ? places_[owner].nexts : places_[owner].exits).push_back(index);
    extendOwners(body, index);
    for (size_t i = 0; i + 1 < step.operands.size(); ++i)
      Q8C_TRY(read(writerOf(step.operands[i]), body + i, kNone));
    return {};
  }

  Result<Statement> statementOf(size_t step) {
    const Place& place = places_[step];
    Statement statement{step, {}, place.nexts, place.exits};
    if (place.firstBody == kNone) return statement;
    const auto mayEndEarly = [&](size_t next) {
      return listing_.steps[writerOf(listing_.steps[next].operands[1])]
          .op.as<CarryOp>()
          ->isCondition;
    };
    if (!place.exits.empty() && std::ranges::any_of(place.nexts, mayEndEarly))
      return makeError("node '{}' has a condition, so it can stack nothing",
                       listing_.steps[step].name);
    for (size_t i = 0; i < 2; ++i) statement.bodies[i] = Q8C_TRY(sorted(place.firstBody + i));
    return statement;
  }

  Result<Body> sorted(size_t scope) {
    const auto isLater = [&](size_t a, size_t b) {
      return places_[a].lastStep > places_[b].lastStep;
    };
    std::priority_queue<size_t, std::vector<size_t>, decltype(isLater)> ready(isLater);
    const std::vector<size_t>& statements = scopes_[scope].statements;
    for (const size_t step : statements) {
      if (places_[step].waitsFor == 0) ready.push(step);
    }
    Body body;
    while (!ready.empty()) {
      const size_t step = ready.top();
      ready.pop();
      body.push_back(Q8C_TRY(statementOf(step)));
      for (const size_t reader : places_[step].readers) {
        if (--places_[reader].waitsFor == 0) ready.push(reader);
      }
    }
    for (const size_t step : statements) {
      if (places_[step].waitsFor > 0)
        return makeError("the body of node '{}' needs its own result", listing_.steps[step].name);
    }
    return body;
  }

  const Listing& listing_;
  std::vector<Scope> scopes_{1};
  std::vector<Place> places_;
  /// The `size` step of each symbol that depends on the data.
  std::map<std::string, size_t, std::less<>> finders_;
};

}  // namespace

Result<Body> findBodies(const Listing& listing) { return BodyFinder(listing).run(); }

}  // namespace q8c::flow
