#include "importers/pt2/guards.h"

#include <cmath>

#include "tests/importers/importing.h"

namespace q8c::importer {
namespace {

using namespace testing;

/// x is [2, n], y is [m], and some tensor is [n // 2].
Result<SourceGraph> withGuard(const std::string& guard) {
  SourceGraph graph;
  graph.symbols = {{"n", 1, kUnbounded, 8}, {"m", 1, kUnbounded, 3}};
  const Size n(graph.symbols[0]);
  graph.inputs = {{"x", {DType::Float32, {2, n}}},
                  {"y", {DType::Float32, {Size(graph.symbols[1])}}}};
  graph.recorded["half"] = {{DType::Float32, {floorDiv(n, 2)}}, {1}};
  Q8C_TRY(addGuards(graph, guard,
                    {CallLeaf{"x", "x"}, CallLeaf{"flag", ""}, CallLeaf{"extra.ids.0", "y"}}));
  return graph;
}

/// # and @ stand for n and m as `guards_code` spells them, and $ for n in SymPy.
std::string spelledOut(std::string_view guard) {
  std::string text;
  for (const char c : guard) {
    if (c == '$') {
      text += "Symbol('n', positive=True, integer=True)";
    } else if (c == '#' || c == '@') {
      text += c == '#' ? "L['x'].size()[1]" : "L['extra']['ids'][0].size()[0]";
    } else {
      text += c;
    }
  }
  return text;
}

void checkHolds(std::string_view guard, bool (*holds)(int n, int m)) {
  INFO(guard);
  const SourceGraph graph = must(withGuard(spelledOut(guard)));
  REQUIRE(graph.conditions.size() == 1);
  for (int n = 1; n < 20; ++n) {
    for (int m = 1; m < 20; ++m) {
      CAPTURE(n, m);
      REQUIRE((graph.conditions[0].margin.bind({{"n", n}, {"m", m}}).value() >= 0) == holds(n, m));
    }
  }
}

void checkMeans(std::string_view guard, std::string_view text, bool (*holds)(int n, int m)) {
  checkHolds(guard, holds);
  CHECK(must(withGuard(spelledOut(guard))).conditions.at(0).text == text);
}

TEST_CASE("A guard means what it does in Python") {
  checkMeans("(# % 2) == 0", "x.shape[1] % 2 == 0", [](int n, int) { return n % 2 == 0; });
  checkMeans("((3 + #) // 4) == 2", "(3 + x.shape[1]) // 4 == 2",
             [](int n, int) { return n > 4 && n < 9; });
  checkMeans("(-1)*# <= -3", "-1 * x.shape[1] <= -3", [](int n, int) { return n >= 3; });
  checkMeans("# - @ - 1 > 2**2 - 1", "x.shape[1] - y.shape[0] - 1 > 2 ** 2 - 1",
             [](int n, int m) { return n - m > 4; });
  checkMeans("@ == 1 or not # < 5 and @ != 4",
             "y.shape[0] == 1 or not (x.shape[1] < 5) and y.shape[0] != 4",
             [](int n, int m) { return m == 1 || (n >= 5 && m != 4); });
  checkMeans("min(#, 9, 3*@) >= max(2, @)",
             "min(x.shape[1], 9, 3 * y.shape[0]) >= max(2, y.shape[0])", [](int n, int m) {
               return std::min({n, 9, 3 * m}) >= std::max(2, m);
             });
  checkMeans("math.trunc(1.5*float(#)) > math.ceil(@ / 2)",
             "int(1.5 * x.shape[1]) > ceil(y.shape[0] / 2)",
             [](int n, int m) { return 3 * n / 2 > (m + 1) / 2; });
  checkMeans("L['flat_args'][2].size()[0] < L['kwargs']['x'].size()[1]", "y.shape[0] < x.shape[1]",
             [](int n, int m) { return m < n; });
  checkMeans("And(Equality(Mod($, Integer(4)), Integer(0)), StrictLessThan($, Integer(13)))",
             "x.shape[1] % 4 == 0 and x.shape[1] < 13",
             [](int n, int) { return n % 4 == 0 && n < 13; });
}

TEST_CASE("A tensor's size may be 1 whatever the guards say, but other numbers may not") {
  checkMeans("(# // 2) != 1", "x.shape[1] // 2 != 1", [](int, int) { return true; });
  checkMeans("(# // 2) >= 2", "x.shape[1] // 2 >= 2", [](int n, int) { return n / 2 >= 1; });
  checkMeans("(# % 3) != 1", "x.shape[1] % 3 != 1", [](int n, int) { return n % 3 != 1; });
}

TEST_CASE("Guards on bits, powers and floats are evaluated as Python does") {
  checkHolds("(# & (# - 1)) == 0", [](int n, int) { return (n & (n - 1)) == 0; });
  checkHolds("(# | 3) ^ @ > 5", [](int n, int m) { return ((n | 3) ^ m) > 5; });
  checkHolds("(# >> 2) << 2 == #", [](int n, int) { return n % 4 == 0; });
  checkHolds("2**@ >= #", [](int n, int m) { return (1 << m) >= n; });
  checkHolds("#**2 > 7*@", [](int n, int m) { return n * n > 7 * m; });
  checkHolds("1 < # < 9", [](int n, int) { return n > 1 && n < 9; });
  checkHolds("round(# / 2) % 2 == 0",
             [](int n, int) { return static_cast<int>(std::nearbyint(n / 2.0)) % 2 == 0; });
  checkHolds("math.sqrt(#) > 2.5", [](int n, int) { return n > 6; });
  // 0.7 * 90 is just below 63 in doubles.
  checkHolds("math.trunc(0.7*float(10*#)) == 7*#",
             [](int n, int) { return static_cast<int>(0.7 * (10 * n)) == 7 * n; });
}

TEST_CASE("Guards on the example's memory say nothing of a call") {
  const std::string guard =
      GENERATE(as<std::string>(), "L['x']._base.size()[1] != #", "L['x'].stride()[0] > #");
  CHECK(must(withGuard(spelledOut(guard))).conditions.empty());
}

TEST_CASE("A guard that cannot be evaluated refuses the model") {
  const std::string guard =
      GENERATE(as<std::string>(), "math.erf(#) > 0.5", "L['z'].size()[0] > 1",
               "L['x'].size()[2] > 1", "# >", "# == 7", "L['x", std::string(999, '('));
  INFO(guard);
  CHECK_FALSE(withGuard(spelledOut(guard)).ok());
}

}  // namespace
}  // namespace q8c::importer
