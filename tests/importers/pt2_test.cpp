#include "importers/data/formats/pickle.h"
#include "importers/data/formats/tensor_files.h"
#include "importers/data/formats/zip_archive.h"
#include "importers/pt2/names.h"
#include "importers/pt2/sympy.h"
#include "tests/importers/importing.h"

namespace q8c::importer {
namespace {

using namespace std::string_view_literals;
using namespace testing;
using Kind = PickleObject::Kind;
using Strings = std::vector<std::string>;

std::string archivePath(const std::string& name) {
  return sourcePath("tests/data/archives/" + name);
}

Strings namesOf(llvm::ArrayRef<Node*> nodes) {
  Strings names;
  for (const Node* node : nodes) names.push_back(node->name());
  return names;
}

std::vector<ZipEntry> unpack(const std::string& archive) {
  const ZipArchive zip = must(ZipArchive::open(must(mapFile(archivePath(archive)))));
  std::vector<ZipEntry> entries;
  for (const std::string& name : zip.names()) {
    entries.push_back({name, std::string(must(zip.read(name)).bytes)});
  }
  return entries;
}

std::string& entryEndingIn(std::vector<ZipEntry>& entries, std::string_view suffix) {
  const auto found = std::find_if(entries.begin(), entries.end(),
                                  [&](const ZipEntry& e) { return e.name.ends_with(suffix); });
  REQUIRE(found != entries.end());
  return found->contents;
}

/// Imports an archive in one entry of which the first `from` is replaced.
Result<Graph> importEdited(const std::string& archive, std::string_view entry,
                           std::string_view from, std::string_view to) {
  std::vector<ZipEntry> entries = unpack(archive);
  std::string& contents = entryEndingIn(entries, entry);
  REQUIRE(contents.find(from) != std::string::npos);
  contents.replace(contents.find(from), from.size(), to);
  return importText(must(encodeZip(entries)));
}

// {"k": [-2, 300, -129, 0.5, True], "f": os.system("k")}
constexpr std::string_view kPickle =
    "\x80\x02}(X\x01\0\0\0kq\x07](J\xfe\xff\xff\xffM\x2c\x01\x8a\x02\x7f\xffG\x3f\xe0\0\0\0\0\0\0"
    "e\x88"
    "aX\x01\0\0\0fcos\nsystem\nh\x07\x85Ru."sv;

TEST_CASE("A pickle is read as a description, and its calls are not made") {
  const Pickle pickle = must(Pickle::parse(kPickle));
  const std::vector<const PickleObject*>& dict = pickle.root().items;
  REQUIRE(dict.size() == 4);
  const std::vector<const PickleObject*>& list = dict[1]->items;
  REQUIRE(list.size() == 5);
  CHECK(Ints{list[0]->integer, list[1]->integer, list[2]->integer, list[4]->integer} ==
        Ints{-2, 300, -129, 1});
  CHECK(list[3]->real == 0.5);
  CHECK(dict[3]->kind == Kind::Call);
  CHECK(dict[3]->text == "os.system");
  CHECK(dict[3]->items == std::vector{dict[0]});
}

TEST_CASE("A broken pickle is an error") {
  for (size_t size = 0; size < kPickle.size(); ++size) {
    checkFails(Pickle::parse(kPickle.substr(0, size)), "cut short");
  }
  checkFails(Pickle::parse("."), "takes more from its stack");
  checkFails(Pickle::parse("Nt."), "lacks a mark");
  checkFails(Pickle::parse("h\x01."), "never stored");
  checkFails(Pickle::parse("N)R."), "not a function");
  checkFails(Pickle::parse("}(Nu."), "wrong kind");
  checkFails(Pickle::parse("\x8a\x09........."), "beyond 64 bits");
  checkFails(Pickle::parse("N)\x82."), "opcode 0x82");
}

TEST_CASE("SymPy expressions become sizes") {
  const std::vector<Symbol> symbols{{"s0", 1, 64, 2}};
  const Size n(symbols[0]);
  const auto parse = [&](std::string text) {
    for (size_t at = 0; (at = text.find('$')) != std::string::npos;) {
      text.replace(at, 1, "Symbol('s0', positive=True, integer=True)");
    }
    return parseSympy(text, symbols);
  };
  CHECK(must(parse("Add(Mul(Integer(2), $), Integer(-1), $)")) == n * 3 - 1);
  CHECK(must(parse("FloorDiv(Pow($, Integer(2)), Integer(4))")) == floorDiv(n * n, 4));
  CHECK(must(parse("Max(Integer(3), PythonMod($, Integer(8)))")) == max(3, mod(n, 8)));
  checkFails(parse("Symbol('u0', integer=True)"), "do not decide 'u0'");
  checkFails(parse("ToFloat($)"), "ToFloat");
  checkFails(parse("Add($, Integer(1)"), "expected ')'");
  CHECK(symbolsInSympy("Mul(Symbol('a'), Symbol('b', real=True))") == Strings{"a", "b"});
}

TEST_CASE("Module paths come from the innermost entry of the stack") {
  CHECK(modulePathOf("L__self__,,Net;L__self__a@1,layer1.0.conv1,Conv2d") == "layer1.0.conv1");
  CHECK(modulePathOf("key,getattr(L['self'].layer1, '0').conv1,Conv2d") == "layer1.0.conv1");
  CHECK(modulePathOf("L__self__,,Net").empty());
  CHECK(modulePathOf("").empty());
}

TEST_CASE("Every version of PyTorch gives the same graph") {
  const Graph newest = must(importModel(archivePath("convnet_torch2_14.pt2")));
  for (const std::string version : {"2_6", "2_10", "2_14"}) {
    const Graph graph = must(importModel(archivePath("convnet_torch" + version + ".pt2")));
    REQUIRE(graph.symbols.size() == 1);
    const Symbol& batch = graph.symbols[0];
    CHECK(Ints{batch.min, batch.max, batch.example} == Ints{1, 64, 2});
    CHECK(graph.outputs()[0]->shape() == Shape{Size(batch), 5});
    CHECK(outputExpression(graph) == outputExpression(newest));
    CHECK(expressionOf(nodeNamed(graph, "conv2d")) ==
          "permute(conv(permute(x), permute(p_conv_weight), p_conv_bias))");
    for (const Node& node : graph) {
      if (node.constant()) checkClose(*node.constant(), *newest.find(node.name())->constant(), 0);
      if (!node.op()) continue;
      REQUIRE(node.origins().size() == 1);
      CHECK(node.name().starts_with(graph.sourceOps[node.origins()[0]].name));
    }
    const SourceOp& second = graph.sourceOps.at(1);
    CHECK(Strings{second.name, second.op, second.module} ==
          Strings{"batch_norm", "aten.batch_norm.default", "bn"});
    CHECK(second.moduleTypes.back() == "torch.nn.modules.batchnorm.BatchNorm2d");
  }
}

TEST_CASE("Nested inputs, named outputs and shared weights are imported") {
  const Graph graph = must(importModel(archivePath("structure.pt2")));
  CHECK(namesOf(graph.inputs()) == Strings{"pair_0", "pair_1_b", "extra"});
  CHECK(namesOf(graph.outputs()) == Strings{"logits", "more.0", "more.2"});
  CHECK(nodeNamed(graph, "linear").operand(1) == nodeNamed(graph, "linear_1").operand(1));
  CHECK(valuesOf(*nodeNamed(graph, "b_strided").constant()) ==
        std::vector<double>{6, 12, 18, 8, 14, 20, 10, 16, 22});
  CHECK(valuesOf(*nodeNamed(graph, "b_halves").constant()) == std::vector<double>{0.5, -2, 3});
  CHECK(*nodeNamed(graph, "clamp").op() == Op(ClampOp{.max = 1}));
  // The op is dead, so it need not be supported, but the report still lists it.
  CHECK(graph.sourceOps.at(4).op == "aten.cumsum.default");
}

TEST_CASE("Lowerings give the types that PyTorch gives") {
  for (const std::string name : {"aliasing", "images", "products", "promotion", "sizes"}) {
    INFO(name);
    const Signature signature = must(importModel(archivePath(name + ".pt2"))).signature();
    const std::vector<NamedTensor> inputs = must(readTensors(archivePath(name + ".npz")));
    std::vector<TensorView> views;
    views.reserve(inputs.size());
    for (const NamedTensor& input : inputs) views.push_back(input.tensor);
    const Bindings bindings = must(signature.bind(views));
    const std::vector<NamedTensor> expected =
        must(readTensors(archivePath(name + ".expected.npz")));
    CHECK(signature.writtenInputs.size() == (name == "aliasing" ? 1 : 0));
    REQUIRE(signature.outputs.size() == expected.size() + signature.writtenInputs.size());
    for (size_t i = 0; i < expected.size(); ++i) {
      CHECK(signature.outputs[i].name == expected[i].name);
      CHECK(signature.outputs[i].type.bind(bindings).str() == expected[i].tensor.type().str());
    }
  }
}

TEST_CASE("A recorded minimum of 2 admits 1, and a derived size decides its symbol") {
  const Graph graph = must(importModel(archivePath("sizes.pt2")));
  CHECK(detail::describeRange(graph.inputs()[0]->shape()[0].range()) == "at least 1");
  const Size odd = graph.inputs()[1]->shape()[0];
  CHECK(detail::describeRange(odd.range()) == "3 to 19");
  CHECK(odd.example() == 5);
}

TEST_CASE("torch 2.6 writes infinity bare") {
  const Graph graph = must(importEdited("convnet_torch2_6.pt2", ".json", "1e-05", "-Infinity"));
  CHECK(nodeNamed(graph, "batch_norm.scalar").constant()->valueAt(0) == -kInfinity);
}

TEST_CASE("Training mode is refused with the remedy") {
  checkFails(importModel(archivePath("training.pt2")), "call model.eval()");
  checkFails(importModel(archivePath("training_decomposed.pt2")), "call model.eval()");
}

TEST_CASE("A wrong archive is an error that says what is wrong") {
  const auto edited = [](std::string_view entry, std::string_view from, std::string_view to) {
    return importEdited("convnet_torch2_14.pt2", entry, from, to);
  };
  checkFails(edited("model.json", R"("major": 8)", R"("major": 9)"), "update q8c");
  checkFails(edited("archive_version", "0", "1"), "its layout has version 1");
  checkFails(edited("model.json", R"("target")", R"("tarjet")"), "nodes[0].target: missing");
  checkFails(edited("model.json", "aten.relu", "aten.frexp"), "aten.frexp.default: 1 node");
  checkFails(edited("model.json", R"({"as_int": 5})", R"({"as_int": 6})"), "the archive says");
  checkFails(edited("weights_config.json", R"("use_pickle": false)", R"("use_pickle": true)"),
             "parameter 'conv.weight': it is not a plain tensor");
  checkFails(edited("weights_config.json", R"({"as_int": 27})", R"({"as_int": 28})"),
             "does not fit");
  checkFails(edited("weights_config.json", "conv.bias", "conv.base"), "lacks its data");

  checkFails(importEdited("sizes.pt2", "model.json", R"([{"as_sym_int": {)",
                          R"([{"as_sym_int": 1, "": {)"),
             "damaged");

  std::vector<ZipEntry> entries = unpack("convnet_torch2_14.pt2");
  entryEndingIn(entries, "weight_0").clear();
  checkFails(importText(must(encodeZip(entries))), "meta device");
  checkFails(importText(must(encodeZip({{"archive/data.pkl", "."}}))), "torch.export.save(torch");
  checkFails(importText("\x80\x02}."), "is a pickle or a checkpoint");
  checkFails(importModel(archivePath("absent.pt2")), "absent.pt2");
}

TEST_CASE("An extra file may have the name of one of the archive's own") {
  std::vector<ZipEntry> entries = unpack("convnet_torch2_14.pt2");
  const std::string top = entries[0].name.substr(0, entries[0].name.find('/'));
  for (const char* name : {"archive_format", "archive_version", "models/model.json"}) {
    entries.insert(entries.begin(), {top + "/extra/" + name, "1.2"});
  }
  CHECK(must(importText(must(encodeZip(entries)))).inputs().size() == 1);
}

TEST_CASE("A truncated archive or entry is an error") {
  for (const std::string archive : {"convnet_torch2_6.pt2", "convnet_torch2_14.pt2"}) {
    const std::string whole = readFile(archivePath(archive));
    for (size_t size = 0; size < whole.size(); size += 997) {
      CHECK_FALSE(importText(whole.substr(0, size)).ok());
    }
  }
  for (const std::string_view entry : {".json", "state_dict.pt"}) {
    std::vector<ZipEntry> entries = unpack("convnet_torch2_6.pt2");
    for (std::string& contents = entryEndingIn(entries, entry); contents.size() > 500;) {
      contents.resize(contents.size() - 500);
      checkFails(importText(must(encodeZip(entries))), entry);
    }
  }
}

}  // namespace
}  // namespace q8c::importer
