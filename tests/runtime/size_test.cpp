#include "q8c/runtime/size.h"

#include <random>

#include "q8c/runtime/signature.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

const std::vector<Symbol> kSymbols{{"m", 1, kUnbounded, 3}, {"n", 2, 48, 12}};

Size parse(const std::string& text) { return must(Size::parse(text, kSymbols)); }

/// A random expression, built alike from symbols and from their values.
std::pair<Size, Size> randomExpression(std::mt19937& bits, const Bindings& values, int depth) {
  if (depth == 0) {
    if (bits() % 3 == 0) {
      const int64_t constant = static_cast<int64_t>(bits() % 12) - 3;
      return {constant, constant};
    }
    const Symbol& symbol = kSymbols[bits() % 2];
    return {Size(symbol), values.at(symbol.name)};
  }
  const auto [a, x] = randomExpression(bits, values, depth - 1);
  const auto [b, y] = randomExpression(bits, values, static_cast<int>(bits() % depth));
  switch (bits() % 7) {
    case 0:
      return {a + b, x + y};
    case 1:
      return {a - b, x - y};
    case 2:
      return {a * b, x * y};
    case 3:
      return {min(a, b), min(x, y)};
    case 4:
      return {max(a, b), max(x, y)};
    default:
      return y == 0 ? std::pair(a, x) : std::pair(floorDiv(a, b), floorDiv(x, y));
  }
}

}  // namespace

TEST_CASE("equal sizes have one form") {
  CHECK(parse("(m + 1)*(m - 1)") == parse("m*m - 1"));
  CHECK(parse("floordiv(6*m*n, 2*n)").str() == "3*m");
  CHECK(parse("floordiv(2*n + 5, 2)").str() == "n + 2");
  CHECK(parse("floordiv(floordiv(m - 1, 2), 2)") == parse("floordiv(m - 1, 4)"));
  CHECK(parse("min(n, 512)").str() == "n");
  CHECK(parse("max(m, n)") == parse("max(n, m)"));
}

TEST_CASE("division rounds down and nothing overflows") {
  CHECK(floorDiv(-7, 2) == -4);
  CHECK(floorDiv(7, -2) == -4);
  CHECK(mod(-7, 3) == 2);
  CHECK(Size(kUnbounded) * 2 == kUnbounded);
  CHECK(floorDiv(INT64_MIN, -1) == kUnbounded);
}

TEST_CASE("simplifying, bounding and printing keep a size's value") {
  std::mt19937 bits(1);
  for (int round = 0; round < 3000; ++round) {
    const Bindings values{{"m", 1 + bits() % 70}, {"n", 2 + bits() % 47}};
    const auto [size, value] = randomExpression(bits, values, 3);
    INFO(size.str() << " at m = " << values.at("m") << ", n = " << values.at("n"));
    REQUIRE(size.bind(values).value() == value.value());
    REQUIRE(size.range().min <= value.value());
    REQUIRE(size.range().max >= value.value());
    REQUIRE(parse(size.str()).str() == size.str());
  }
}

TEST_CASE("bits, powers and doubles of sizes are Python's, within their ranges and as text") {
  const std::pair<const char*, int64_t (*)(int64_t n)> cases[] = {
      {"bitand(n, n - 1)", [](int64_t n) { return n & (n - 1); }},
      {"bitand(-n, 12)", [](int64_t n) { return -n & 12; }},
      {"pow(2, n)", [](int64_t n) { return int64_t{1} << n; }},
      {"floor(mul(0.7, float(10*n)))", [](int64_t n) { return int64_t(0.7 * double(10 * n)); }},
      {"round(div(float(n), 2))", [](int64_t n) { return n / 2 + (n % 4 == 3 ? 1 : 0); }},
      {"floor(mod(float(-n), 2.5))", [](int64_t n) { return (5 - 2 * n % 5) % 5 / 2; }}};
  for (const auto& [text, expected] : cases) {
    const Size size = parse(text);
    CHECK(parse(size.str()) == size);
    for (int64_t n = 2; n <= 48; ++n) {
      CAPTURE(text, n);
      REQUIRE(size.bind({{"n", n}}).value() == expected(n));
      REQUIRE((size.range().min <= expected(n) && expected(n) <= size.range().max));
    }
  }
}

TEST_CASE("bad sizes are explained") {
  checkFails(Size::parse("2*k", kSymbols), "'k' is not a declared size");
  checkFails(Size::parse("(n", kSymbols), "expected ')'");
  checkFails(Size::parse("gcd(n, 2)", kSymbols), "unknown function");
  checkFails(Size::parse(std::string(500, '('), kSymbols), "nested");
  checkFails(detail::checkSymbols(std::vector<Symbol>{{"a b"}}), "cannot name a size");
}

TEST_CASE("a call's sizes bind the symbols") {
  const Signature signature{kSymbols,
                            {{"x", {DType::Float32, {parse("m"), parse("2*n + 1")}}},
                             {"y", {DType::Int64, {parse("m*n")}}}},
                            {}};
  const auto bind = [&](const Dims& x, const Dims& y) {
    return signature.bind(std::vector<TensorView>{{DType::Float32, x}, {DType::Int64, y}});
  };
  CHECK(must(bind({4, 11}, {20})) == Bindings{{"m", 4}, {"n", 5}});
  checkFails(bind({4, 99}, {20}),
             "'x' has size 99 on axis 1, but the model was exported for 5 to 97");
  checkFails(bind({4, 10}, {16}), "'x' has size 10 on axis 1");
  checkFails(bind({4, 11}, {21}), "it must be 20");
  checkFails(bind({4}, {20}), "'x' is float32[4]");
  checkFails(Signature{kSymbols, {signature.inputs[1]}, {}}.check(), "cannot decide 'm'");
}
