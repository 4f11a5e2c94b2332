#include <q8c/c_api.h>

#include <filesystem>

#include "tests/api/models.h"

namespace q8c::testing {
namespace {

constexpr int64_t kWidth = 128;

/// Both methods have the same two layers. `store` keeps its last result, and `recall` adds that.
Module storeAndRecall() {
  Module model;
  for (const std::string name : {"recall", "store"}) {
    Graph graph;
    graph.symbols = {{"rows", 1, 512, 2}};
    Node* x = graph.addInput("x", {kFloat, {Size(graph.symbols[0]), kWidth}});
    for (const unsigned layer : {1, 2}) {
      Tensor weight = randomTensor(kFloat, {kWidth, kWidth}, layer);
      // Uneven channels between the layers, which equalizing evens out.
      if (layer == 1) {
        for (float& each : weight.mutableValues<float>().first(kWidth)) each *= 300;
      }
      for (int64_t row = 0; layer == 2 && row < kWidth; ++row)
        weight.mutableValues<float>()[row * kWidth] /= 300;
      x = must(graph.addOp("fc", MatmulOp{true}, {x, graph.addConstant("w", weight)}));
    }
    Node* memory = graph.addState("memory", Tensor::filled(kFloat, {1, kWidth}, 0));
    if (name == "store") {
      graph.addUpdate(memory, must(graph.addOp("first", SliceOp{0, 0, 1}, x)));
    } else {
      graph.addUpdate(memory, memory);
      x = must(graph.addOp("sum", BinaryOp{BinaryFn::Add}, {x, memory}));
    }
    graph.addOutput("y", x);
    model.functions.push_back({name, std::move(graph)});
  }
  return model;
}

std::vector<Data> dataOfBoth() {
  return {Data::of({{randomTensor(kFloat, {300, kWidth}, 3)}}, "store"),
          Data::of({{randomTensor(kFloat, {200, kWidth}, 4)}}, "recall")};
}

TEST_CASE("methods are called by name, and share their state") {
  const Program program = must(must(compile(storeAndRecall())).program());
  CHECK(program.methods() == std::vector<std::string>{"recall", "store"});
  CHECK(program.signature().inputs.empty());
  CHECK(must(program.method("store")).signature().inputs[0].name == "x");
  checkFails(program.method("forget"), "there are recall, store");

  Session session(program);
  const Tensor x = randomTensor(kFloat, {1, kWidth}, 5);
  const Tensor zeros = Tensor::filled(kFloat, {1, kWidth}, 0);
  checkFails(session.run({x}), "choose one of recall, store");
  Session store = must(session.method("store"));
  Session recall = must(session.method("recall"));
  const TensorView stored = must(store.run({x}))[0];
  // The result of one method outlasts the calls of another.
  for (int call = 0; call < 2; ++call) checkClose(must(recall.run({zeros}))[0], stored, 0);
  checkClose(must(Session(must(program.method("recall"))).run({zeros}))[0], zeros, 0);
  session.reset();
  checkClose(must(recall.run({zeros}))[0], zeros, 0);
}

TEST_CASE("a weight that several methods read is rounded alike, and stored once") {
  const TempFolder folder;
  const CompileOptions options{.saveStatistics = folder.path("s.npz"),
                               .output = folder.path("p.q8p")};
  const Compilation compilation = must(compile(storeAndRecall(), dataOfBoth(), options));
  CHECK(std::filesystem::file_size(options.output) < 3 * kWidth * kWidth);
  for (const size_t method : {0, 1})
    CHECK(std::any_of(compilation.graph(method).begin(), compilation.graph(method).end(),
                      [](const Node& node) { return node.isRescaled; }));
  REQUIRE(compilation.sqnrDb().size() == 2);
  for (const auto& [output, decibels] : compilation.sqnrDb()) CHECK(decibels > 35);
  CHECK(compilation.sqnrDb()[0].first == "recall.y");

  const Program loaded = must(Program::load(options.output));
  CHECK(must(reportOf(loaded)) == compilation.report());
  checkContains(must(explanationOf(loaded)), "Method store");
  must(compile(storeAndRecall(), {},
               {.statistics = {options.saveStatistics}, .output = folder.path("again.q8p")}));
  const bool isSame = readFile(folder.path("again.q8p")) == readFile(options.output);
  CHECK(isSame);
}

TEST_CASE("options and data apply across the methods") {
  checkFails(compile(storeAndRecall(), {Data::of({})}), "must say which method");
  checkFails(compile(storeAndRecall(), {}, {.backend = "onnx"}), "writes one method");
  checkFails(compile(storeAndRecall(), {}, {.keepFloat = {"nowhere"}}), "matches nothing");
  must(compile(storeAndRecall(), {}, {.keepFloat = {"sum"}}));
  CHECK(must(compile(storeAndRecall(), {}, {.method = "store"})).methods().size() == 1);

  const Compilation partly = must(compile(storeAndRecall(), {dataOfBoth()[0]}));
  REQUIRE(partly.warnings().size() == 1);
  checkContains(partly.warnings()[0], "for the method 'recall'");
  CHECK(partly.sqnrDb()[0].second > 35);
  const Compilation exact = must(compile(storeAndRecall(), dataOfBoth(), {.minSqnr = 80}));
  for (const auto& [output, decibels] : exact.sqnrDb()) CHECK(decibels >= 80);
}

TEST_CASE("C calls a method by name") {
  const TempFolder folder;
  must(compile(storeAndRecall(), {}, {.output = folder.path("p.q8p")}));
  q8c_program* program = q8c_program_load(folder.path("p.q8p").c_str());
  REQUIRE(q8c_program_method_count(program) == 2);
  CHECK(std::string(q8c_program_method_name(program, 1)) == "store");
  CHECK(q8c_program_method_name(program, 2) == nullptr);
  q8c_program* ofStore = q8c_program_method(program, "store");
  CHECK(q8c_program_input_count(ofStore) == 1);

  q8c_session* session = q8c_session_create(program, 1);
  q8c_session* store = q8c_session_method(session, "store");
  q8c_session* recall = q8c_session_method(session, "recall");
  CHECK(q8c_session_method(session, "forget") == nullptr);
  std::vector<float> x(kWidth, 1);
  const q8c_tensor input{Q8C_FLOAT32, 2, {1, kWidth}, x.data()};
  q8c_tensor stored;
  q8c_tensor recalled;
  CHECK(q8c_session_run(session, &input, 1, &stored, 1) == -1);
  checkContains(q8c_last_error(), "several methods");
  q8c_session_free(session);
  q8c_program_free(program);

  REQUIRE(q8c_session_run(store, &input, 1, &stored, 1) == 0);
  REQUIRE(q8c_session_run(recall, &input, 1, &recalled, 1) == 0);
  CHECK(*static_cast<float*>(recalled.data) == 2 * *static_cast<float*>(stored.data));
  q8c_session_free(store);
  q8c_session_free(recall);
  q8c_program_free(ofStore);
}

}  // namespace
}  // namespace q8c::testing
