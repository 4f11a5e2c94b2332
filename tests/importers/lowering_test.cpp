#include "tests/importers/importing.h"

#include "support/text.h"

namespace q8c {
namespace {

using namespace testing;

/// Imports nodes over a few inputs. A node is "NAME OP ARGUMENTS", perhaps with more members
/// after a comma, and quotes are written as '.
Result<Graph> lowerNodes(const std::vector<std::string>& nodes, std::string_view outputs = "'y'") {
  std::vector<std::string> objects;
  for (const std::string& node : nodes) {
    const size_t op = node.find(' ') + 1;
    const size_t arguments = node.find(' ', op) + 1;
    const std::string name = node.substr(0, op - 1);
    objects.push_back(fmt::format("{{'name': {}, 'op': '{}', 'args': {}}}",
                                  name[0] == '[' ? name : "'" + name + "'",
                                  node.substr(op, arguments - op - 1), node.substr(arguments)));
  }
  std::string text = fmt::format(
      "{{'symbols': {{'n': {{'max': 8, 'example': 2}}}}, 'inputs': ["
      "{{'name': 'x', 'shape': [4, 4]}}, {{'name': 'v', 'shape': [4]}},"
      "{{'name': 'i', 'dtype': 'int8', 'shape': [4]}}, {{'name': 'image', 'shape': ['n', 4, 6, 6]}}"
      "], 'constants': [{{'name': 'c', 'data': [1, 2]}}], 'nodes': [{}], 'outputs': [{}]}}",
      joinWithCommas(objects), outputs);
  std::replace(text.begin(), text.end(), '\'', '"');
  return importText(text);
}

std::string lowered(const std::vector<std::string>& nodes) {
  return outputExpression(must(lowerNodes(nodes)));
}

TEST_CASE("Every spelling of a product is a matmul, with the bias if it fits") {
  CHECK(lowered({"y aten.mm ['x', 'x']"}) == "matmul(x, x)");
  CHECK(lowered({"y aten.matmul ['x', 'v']"}) == "reshape(matmul(x, reshape(v)))");
  CHECK(lowered({"y aten.linear ['x', 'x', 'v']"}) == "matmul(x, x, v)");
  CHECK(lowered({"y aten.addmm ['v', 'x', 'x']"}) == "matmul(x, x, v)");
  CHECK(lowered({"y aten.addmm ['x', 'x', 'x']"}) == "add(matmul(x, x), x)");
  CHECK(lowered({"y aten.addmm ['v', 'x', 'x'], 'kwargs': {'beta': 0}"}) == "matmul(x, x)");
  CHECK(lowered({"y aten.addmm ['v', 'x', 'x'], 'kwargs': {'alpha': 2}"}) ==
        "add(mul(matmul(x, x), y.scalar), v)");
}

TEST_CASE("A conversion to another width of float is a copy") {
  const auto afterWriteTo = [](const std::string& dtype) {
    return lowered(
        {"y aten.neg ['x']", "z aten.to.dtype ['y', '" + dtype + "']", "w aten.abs_ ['z']"});
  };
  CHECK(afterWriteTo("float32") == "abs(neg(x))");
  CHECK(afterWriteTo("float16") == "neg(x)");
}

TEST_CASE("Omitted arguments take PyTorch's defaults") {
  const Graph graph =
      must(lowerNodes({"y aten.avg_pool2d ['image', 3], 'kwargs': {'padding': [1]}"}));
  const PoolWindow window{{3, 3}, {.stride = {3, 3}, .padding = {1, 1, 1, 1}}};
  CHECK(*nodeNamed(graph, "y").operand(0)->op() == Op(AvgPoolOp{window, true}));
}

TEST_CASE("The types of the arguments choose the overload") {
  const Graph graph =
      must(lowerNodes({"a aten.clamp ['x', '-inf', 6]", "y aten.clamp ['a', 'v']"}));
  CHECK(outputExpression(graph) == "max(clamp(x), v)");
  CHECK(graph.sourceOps[0].op == "aten.clamp.default");
  CHECK(graph.sourceOps[1].op == "aten.clamp.Tensor");
}

TEST_CASE("Integers stay integers unless PyTorch promotes them") {
  CHECK(lowered({"y aten.mul ['i', 2]"}) == "mul(i, y.scalar)");
  CHECK(lowered({"y aten.mul ['i', 2.0]"}) == "mul(cast(i), y.scalar)");
  CHECK(lowered({"y aten.relu ['i']"}) == "max(i, y.scalar)");
}

TEST_CASE("Size arithmetic leaves no nodes, unless it becomes data") {
  const Graph graph =
      must(lowerNodes({"a aten.sym_size.int ['image', 0]", "b _operator.mul ['a', 4]",
                       "y aten.view ['image', ['b', -1]]", "z aten.mul ['x', 'n + 1']"},
                      "'y', 'z'"));
  CHECK(nodeNamed(graph, "y").type().str() == "float32[4*n, 36]");
  CHECK(outputExpression(graph, 0) == "reshape(image)");
  CHECK(outputExpression(graph, 1) == "mul(x, cast(reshape(iota())))");
}

TEST_CASE("A write is seen by later readers of the memory, and by no earlier one") {
  const Graph graph = must(
      lowerNodes({"row aten.select ['x', 0, 1]", "early aten.neg ['row']", "w aten.relu_ ['x']"},
                 "'x', 'row', 'early'"));
  CHECK(outputExpression(graph, 0) == "clamp(x)");
  CHECK(outputExpression(graph, 1) == "reshape(slice(clamp(x)))");
  CHECK(outputExpression(graph, 2) == "neg(reshape(slice(x)))");
}

TEST_CASE("A write through a view reaches the base") {
  CHECK(lowered({"a aten.slice ['v', 0, 1, 3]", "w aten.relu_ ['a']", "y aten.neg ['v']"}) ==
        "neg(scatter(v, slice(iota()), clamp(slice(v))))");
  CHECK(lowered({"a aten.flatten ['x']", "w aten.relu_ ['a']", "y aten.neg ['x']"}) ==
        "neg(reshape(clamp(reshape(x))))");
  CHECK(lowered({"a aten.dropout_ ['x', 0.5, false]", "w aten.relu_ ['a']", "y aten.neg ['x']"}) ==
        "neg(clamp(x))");
}

TEST_CASE("A write to a copy does not") {
  for (const std::string copy : {"clone ['t']", "contiguous ['t']", "reshape ['t', [16]]"}) {
    CHECK(lowered({"t aten.t ['x']", "a aten." + copy, "w aten.zero_ ['a']", "y aten.neg ['x']"}) ==
          "neg(x)");
  }
}

TEST_CASE("One error lists the live unsupported ops") {
  const Result<Graph> graph = lowerNodes({
      "dead aten.unknown_and_dead ['x']",
      "a aten.first ['x'], 'module': 'stem'",
      "b aten.first ['a'], 'module': 'head'",
      "y aten.neg ['b']",
      "view aten.some_view ['y']",
      "w aten.zero_ ['view']",
      "u aten.some_write_ ['y']",
  });
  checkFails(graph,
             "unsupported ops:\n"
             "  aten.first: 2 nodes, in stem, head\n"
             "  aten.some_view: 1 node, in the top module\n"
             "  aten.some_write_: 1 node, in the top module\n"
             "Write");
}

TEST_CASE("A constant that is written to becomes state") {
  const Graph graph = must(lowerNodes({"y aten.neg_ ['c']"}));
  REQUIRE(graph.updates().size() == 1);
  CHECK(graph.updates()[0]->operand(0) == graph.find("c"));
  CHECK(graph.updates()[0]->operand(1) == graph.outputs()[0]->operand(0));
}

TEST_CASE("The indices of a max pool are computed only if they are used") {
  const std::vector<std::string> pool{"['y','z'] aten.max_pool2d_with_indices ['image', 2]"};
  CHECK(lowered(pool) == "permute(max_pool(permute(image)))");
  CHECK(must(lowerNodes(pool, "'z'")).outputs()[0]->operand(0)->type().str() ==
        "int64[n, 4, 3, 3]");
}

TEST_CASE("The indices of a triangle are those on its side of the diagonal") {
  const bool isUpper = GENERATE(false, true);
  const int rows = GENERATE(0, 1, 4);
  const int columns = GENERATE(0, 1, 3, 6);
  const int offset = GENERATE(range(-5, 8));
  std::vector<int64_t> expected;
  for (const bool wantsRows : {true, false}) {
    for (int i = 0; i < rows * columns; ++i) {
      const int diagonal = i % columns - i / columns;
      if (isUpper ? diagonal >= offset : diagonal <= offset)
        expected.push_back(wantsRows ? i / columns : i % columns);
    }
  }
  const std::string call =
      fmt::format("y aten.tri{}_indices [{}, {}, {}]", isUpper ? 'u' : 'l', rows, columns, offset);
  INFO(call);
  const Graph graph = must(lowerNodes({call}));
  const auto actual = graph.outputs()[0]->operand(0)->constant()->values<int64_t>();
  CHECK(std::vector(actual.begin(), actual.end()) == expected);
}

TEST_CASE("The indices of a triangle cost no more than they hold") {
  checkFails(lowerNodes({"y aten.tril_indices [1099511627776, 1]"}), "do not fit in memory");
  CHECK(must(lowerNodes({"y aten.triu_indices [1099511627776, 1]"})).outputs()[0]->type().str() ==
        "int64[2, 1]");
}

TEST_CASE("A wrong call is an error that names the node") {
  const std::pair<const char*, const char*> cases[] = {
      {"y aten.mm ['x'], 'module': 'head'",
       "model: node 'y' (aten.mm in head): argument 'mat2' is missing"},
      {"y aten.mm ['x', 'z']", "argument 'mat2': nothing before this defines 'z'"},
      {"y aten.mm ['x', 'v']", "expected 2 axes"},
      {"y aten.relu ['x', 1]", "at most 1 arguments"},
      {"y aten.relu ['x'], 'kwargs': {'self': 'x'}", "given twice"},
      {"y aten.relu ['x'], 'kwargs': {'inplace': true}", "no argument 'inplace'"},
      {"y aten.relu [null]", "expected Tensor, not None"},
      {"y aten.softmax ['x', 1.5]", "expected int, not the float 1.5"},
      {"y aten.softmax ['x', 'n']", "not the dynamic size n"},
      {"y aten.softmax ['x', 2]", "dim 2 is out of range"},
      {"y aten.add ['x', []]", "fit no overload"},
      {"y aten.add ['x', 'image']", "do not broadcast"},
      {"y aten.add_ ['i', 0.5]", "float32[4] cannot be written to int8[4]"},
      {"y aten.add_ ['v', 'x']", "float32[4, 4] cannot be written to float32[4]"},
      {"y aten.relu_ [1]", "must be a tensor"},
      {"y aten.view ['x', [3, -1]]", "16 elements do not fill the shape [3, -1]"},
      {"y aten.select ['x', 0, 4]", "do not lie within"},
      {"y aten.chunk ['x', 2]", "it has 2 results, but 1 are named"},
      {"y aten.max_pool2d ['x', 2]", "expected an image"},
      {"y aten.dropout ['x', 0.1, true]", "call model.eval()"},
  };
  for (const auto& [node, message] : cases) {
    INFO(node);
    checkFails(lowerNodes({node}), message);
  }
}

}  // namespace
}  // namespace q8c
