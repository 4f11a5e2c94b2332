#include <q8c/c_api.h>

#include "tests/api/models.h"

using namespace q8c;
using namespace q8c::testing;

TEST_CASE("the C API describes and runs a program, and explains its failures") {
  const TempFolder folder;
  const Compilation compilation = compileSmallNetwork();
  must(compilation.save(folder.path("m.q8p")));
  const std::string bytes = readFile(folder.path("m.q8p"));
  CHECK(q8c_program_load(folder.path("missing.q8p").c_str()) == nullptr);
  checkContains(q8c_last_error(), "missing.q8p");
  q8c_program* program = q8c_program_from_memory(bytes.data(), bytes.size());
  REQUIRE(program != nullptr);

  q8c_port port;
  CHECK(q8c_program_input_count(program) == 1);
  REQUIRE(q8c_program_output(program, 0, &port) == 0);
  CHECK(std::string(port.name) == "y");
  CHECK(Dims(std::span(port.dims, port.rank)) == Dims{-1, 3});
  CHECK(port.scale == 0);
  CHECK(q8c_program_input(program, 1, &port) == -1);
  CHECK(q8c_session_create(program, 0) == nullptr);
  q8c_session* session = q8c_session_create(program, 2);
  q8c_program_free(program);

  Tensor x = rowsOf(5, 1)[0];
  Session reference(must(compilation.program()));
  const TensorView expected = must(reference.run({x}))[0];
  q8c_tensor input{Q8C_FLOAT32, 2, {5, 8}, x.mutableData()};
  q8c_tensor output{};
  REQUIRE(q8c_session_run(session, &input, 1, &output, 1) == 0);
  checkClose({DType::Float32, Dims(std::span(output.dims, output.rank)), output.data}, expected, 0);

  Tensor y(DType::Float32, {5, 3});
  output = {.dtype = 0, .rank = 0, .dims = {}, .data = y.mutableData()};
  CHECK(q8c_session_run_into(session, &input, 1, &output, 1) == -1);
  checkContains(q8c_last_error(), "output 0 is float32[5, 3], not bool[]");
  REQUIRE(q8c_session_outputs_for(session, &input, 1, &output, 1) == 0);
  REQUIRE(q8c_session_run_into(session, &input, 1, &output, 1) == 0);
  checkClose(y, expected, 0);

  input.dims[0] = -5;
  CHECK(q8c_session_run(session, &input, 1, &output, 1) == -1);
  checkContains(q8c_last_error(), "has size -5 on axis 0");
  input.rank = 9;
  CHECK(q8c_session_run(session, &input, 1, &output, 1) == -1);
  CHECK(q8c_session_run(session, nullptr, 1, &output, 1) == -1);
  CHECK(q8c_session_run(nullptr, &input, 1, &output, 1) == -1);
  checkContains(q8c_last_error(), "`session` is null");
  q8c_session_free(session);
}

TEST_CASE("the C API resets a session's state") {
  const TempFolder folder;
  Graph graph;
  Node* x = graph.addInput("x", {DType::Float32, {1}});
  Node* total = graph.addState("total", Tensor::filled(DType::Float32, {1}, 0));
  Node* sum = must(graph.addOp("sum", BinaryOp{BinaryFn::Add}, {x, total}));
  graph.addUpdate(total, sum);
  graph.addOutput("y", sum);
  must(must(Compilation::create(graph, {}, {})).save(folder.path("m.q8p")));
  q8c_program* program = q8c_program_load(folder.path("m.q8p").c_str());
  CHECK(std::string(q8c_program_notice(program)).empty());
  q8c_session* session = q8c_session_create(program, 1);

  float two = 2;
  const auto addTwo = [&] {
    const q8c_tensor input{Q8C_FLOAT32, 1, {1}, &two};
    q8c_tensor output{};
    REQUIRE(q8c_session_run(session, &input, 1, &output, 1) == 0);
    return *static_cast<float*>(output.data);
  };
  CHECK(addTwo() == 2);
  CHECK(addTwo() == 4);
  q8c_session_reset(session);
  CHECK(addTwo() == 2);
  q8c_session_free(session);
  q8c_program_free(program);
}

TEST_CASE("C and C++ refuse an input far outside its range, unless loaded to allow clipping") {
  const TempFolder folder;
  const std::string path = folder.path("m.q8p");
  must(must(Compilation::create(smallNetwork(), {rowsOf(64, 1)},
                                {.recipe = R"({"global": {"mode": "static"}})"}))
           .save(path));
  Tensor x = rowsOf(5, 2)[0];
  for (float& value : x.mutableValues<float>()) value *= 255;
  checkFails(Session(must(Program::load(path))).run({x}), "input 'x' has values from");
  CHECK(Session(must(Program::load(path, {.allowClipping = true}))).run({x}).ok());

  for (const unsigned flags : {0U, unsigned{Q8C_ALLOW_CLIPPING}}) {
    q8c_program* program = q8c_program_load_with(path.c_str(), flags);
    q8c_session* session = q8c_session_create(program, 1);
    const q8c_tensor input{Q8C_FLOAT32, 2, {5, 8}, x.mutableData()};
    q8c_tensor output{};
    CHECK(q8c_session_run(session, &input, 1, &output, 1) == (flags == 0 ? -1 : 0));
    CHECK(q8c_program_written_input(program, 0) == -1);
    q8c_session_free(session);
    q8c_program_free(program);
  }
  CHECK(q8c_program_load_with(path.c_str(), 8) == nullptr);
}

TEST_CASE("the C API gives outputs whose sizes depend on the data") {
  TempFolder folder;
  const std::string model = folder.write("m.json", R"({"inputs": [{"name": "x", "shape": [3]}],
      "nodes": [{"name": "y", "op": "aten.nonzero", "args": ["x"]}], "outputs": ["y"]})");
  must(must(compile(model, {}, {})).save(folder.path("m.q8p")));
  q8c_program* program = q8c_program_load(folder.path("m.q8p").c_str());
  q8c_session* session = q8c_session_create(program, 1);
  Floats x{1, 0, 1};
  Ints y(3);
  const q8c_tensor input{Q8C_FLOAT32, 1, {3}, x.data()};
  q8c_tensor output{.dtype = 0, .rank = 0, .dims = {}, .data = y.data()};
  size_t capacity = 8;
  CHECK(q8c_session_run_within(session, &input, 1, &output, &capacity, 1) == -1);
  checkContains(q8c_last_error(), "takes 16 bytes");
  capacity = 24;
  REQUIRE(q8c_session_run_within(session, &input, 1, &output, &capacity, 1) == 0);
  CHECK(Dims(std::span(output.dims, output.rank)) == Dims{2, 1});
  CHECK(y == Ints{0, 2, 0});
  q8c_session_free(session);
  q8c_program_free(program);
}
