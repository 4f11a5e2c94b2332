// A loaded program does not depend on its file, on its host's arithmetic or on its first process.

#include <cfenv>
#include <cstring>
#include <fstream>

#include "tests/api/models.h"
#include "tests/support/forking.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

Call wideInput() { return {randomTensor(DType::Float32, {64, 256}, 0)}; }

/// Has weights that are packed, and large ones that are read where they lie.
Compilation wideNetwork(unsigned seed) {
  Graph graph;
  Node* x = graph.addInput("x", {DType::Float32, {64, 256}});
  Node* weights = graph.addConstant("w", randomTensor(DType::Float32, {256, 256}, seed));
  Node* table = graph.addConstant("t", randomTensor(DType::Float32, {64, 256}, seed + 1));
  Node* product = must(graph.addOp("product", MatmulOp{}, {x, weights}));
  graph.addOutput("y", must(graph.addOp("power", BinaryOp{BinaryFn::Div}, {product, table})));
  return must(Compilation::create(graph, {wideInput()}));
}

Tensor outputOf(Session& session) { return Tensor::copyOf(must(session.run({wideInput()[0]}))[0]); }

}  // namespace

TEST_CASE("a loaded program outlives changes to its file") {
  const TempFolder folder;
  const std::string live = folder.path("live.q8p");
  must(wideNetwork(1).save(live));
  must(wideNetwork(5).save(folder.path("new.q8p")));
  Session session(must(Program::load(live)));
  const Tensor expected = outputOf(session);

  std::ofstream(live, std::ios::binary) << readFile(folder.path("new.q8p"));
  checkClose(outputOf(session), expected, 0);
  std::ofstream(live, std::ios::trunc).close();
  checkClose(outputOf(session), expected, 0);
}

TEST_CASE("the host's rounding mode changes no program and no result, and is left as it was") {
  const TempFolder folder;
  const Compilation compilation = wideNetwork(1);
  must(compilation.save(folder.path("usual.q8p")));
  Session usual(must(compilation.program()));
  const Tensor expected = outputOf(usual);
  const Call input = wideInput();
  const Graph model = smallNetwork();
  const std::vector<Call> calls{rowsOf(32, 1)};
  must(must(Compilation::create(model, calls)).save(folder.path("small.q8p")));

  const int mode = GENERATE(FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO);
  std::fesetround(mode);
  Session session(must(Program::load(folder.path("usual.q8p"))), 2);
  const auto outputs = session.run({input[0]});
  const Status saved = must(Compilation::create(model, calls)).save(folder.path("again.q8p"));
  const int left = std::fegetround();
  std::fesetround(FE_TONEAREST);

  CHECK(left == mode);
  REQUIRE((outputs.ok() && saved.ok()));
  checkClose((*outputs)[0], expected, 0);
  CHECK((readFile(folder.path("again.q8p")) == readFile(folder.path("small.q8p"))));
}

TEST_CASE("a session with threads goes on in a forked child") {
  std::optional<Session> session(std::in_place, must(wideNetwork(1).program()), 2);
  const Tensor expected = outputOf(*session);
  CHECK(holdsInForkedChild([&] {
    const Tensor actual = outputOf(*session);
    session.reset();
    return std::memcmp(actual.data, expected.data, expected.bytes()) == 0;
  }));
}
