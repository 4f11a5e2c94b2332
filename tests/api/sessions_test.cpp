#include <thread>

#include "tests/api/models.h"

using namespace q8c;
using namespace q8c::testing;

TEST_CASE("a program gives the same bytes from a file, from memory and from its compilation") {
  const TempFolder folder;
  const Compilation compilation = compileSmallNetwork();
  must(compilation.save(folder.path("m.q8p")));
  const Call inputs = rowsOf(5, 1);
  Session direct(must(compilation.program()));
  const TensorView expected = must(direct.run({inputs[0]}))[0];
  checkClose(expected, must(runGraph(smallNetwork(), inputs))[0], 0.02);

  // Off by a byte, and gone before the run.
  std::string bytes = " " + readFile(folder.path("m.q8p"));
  const Program inMemory = must(Program::fromMemory(std::as_bytes(std::span(bytes)).subspan(1)));
  checkFails(Program::fromMemory(std::as_bytes(std::span(bytes))), "is not a .q8p program");
  bytes.assign(bytes.size(), 'x');
  for (const Program& program : {inMemory, must(Program::load(folder.path("m.q8p")))}) {
    Session session(program);
    checkClose(must(session.run({inputs[0]}))[0], expected, 0);
    checkContains(program.report(), R"("name": "fc1")");
  }
  checkFails(Program::fromMemory({}), "is not a .q8p program");
}

TEST_CASE("sessions on many threads share one program") {
  const Program program = must(compileSmallNetwork().program());
  constexpr int kThreads = 6;
  std::vector<Call> inputs;
  std::vector<Tensor> results(kThreads);
  inputs.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) inputs.push_back(rowsOf(100 + 7 * i, i));
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      Session session(program, 1 + i % 2);
      for (int run = 0; run < 20; ++run)
        results[i] = Tensor::copyOf((*session.run({inputs[i][0]}))[0]);
    });
  }
  for (std::thread& thread : threads) thread.join();
  Session alone(program);
  for (int i = 0; i < kThreads; ++i) checkClose(results[i], must(alone.run({inputs[i][0]}))[0], 0);
}

TEST_CASE("every kind of output reaches the caller's buffer, and the state is the session's own") {
  Session session(must(must(Compilation::create(accumulator(), {})).program()));
  const Tensor x = Tensor::fromValues<int32_t>({2}, {1, 2});
  using Pair = std::array<int32_t, 2>;
  Pair sum{};
  Pair column{};
  Pair input{};
  Pair before{};
  const auto run = [&] { return must(session.run({x}, {sum, column, input, before})); };
  CHECK(run()[1].data == column.data());
  sum = column = {-1, -1};
  run();
  CHECK(sum == Pair{12, 14});
  CHECK(column == Pair{12, 14});
  CHECK(input == Pair{1, 2});
  CHECK(before == Pair{11, 12});

  CHECK(valuesOf(must(session.run({x}))[0]) == std::vector<double>{13, 16});
  CHECK(sum == Pair{12, 14});
  session.reset();
  run();
  CHECK(sum == Pair{11, 12});
}

TEST_CASE("memory that will not do is refused") {
  Session session(must(compileSmallNetwork().program()));
  Tensor x = rowsOf(4, 1)[0];
  const TensorView sizesOnly{DType::Float32, {4, 8}};
  CHECK(must(session.outputsFor({&sizesOnly, 1}))[0].dims == Dims{4, 3});
  checkFails(session.run({sizesOnly}), "input 'x': its data is null");

  std::vector<float> y(13);
  checkFails(session.run({x}, {{y.data(), 47}}), "float32[4, 3] takes 48 bytes, but it has 47");
  checkFails(session.run({x}, {{reinterpret_cast<char*>(y.data()) + 1, 48}}), "not aligned");
  checkFails(session.run({x}, {{x.mutableData(), x.bytes()}}), "overlaps an input");
  checkFails(session.run({x}, {y, y}), "has 1 outputs, not 2");
  std::vector<int32_t> integers(12);
  checkFails(session.run({x}, {integers}), "it holds int32, not float32");
  y.back() = 5;
  must(session.run({x}, {y}));
  CHECK(y.back() == 5);
}

TEST_CASE("a session's outputs may be its next inputs, also at other sizes") {
  Graph graph;
  graph.symbols = {{"n", 1, 1 << 20, 4}};
  Node* x = graph.addInput("x", {DType::Float32, {Size(graph.symbols[0])}});
  Node* sums =
      must(graph.addOp("sums", ScanOp{}, must(graph.addOp("sin", UnaryOp{UnaryFn::Sin}, x))));
  graph.addOutput("y", must(graph.addOp("y", ConcatOp{}, {sums, x})));
  Session session(must(must(Compilation::create(graph, {})).program()));
  Call expected{randomTensor(DType::Float32, {4}, 1)};
  Session::Views views = must(session.run({expected[0]}));
  for (int step = 0; step < 12; ++step) {
    expected = must(runGraph(graph, expected));
    checkClose(views[0], expected[0], 0);
    must(session.outputsFor(views));
    views = must(session.run(views));
  }
}

TEST_CASE("a program is not saved under the name of another format") {
  const TempFolder folder;
  checkFails(compileSmallNetwork().save(folder.path("m.tflite")), "is written only as .q8p");
  must(compileSmallNetwork().save(folder.path("m.bin")));
}
