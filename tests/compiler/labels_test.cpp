#include <filesystem>

#include "compiler/evaluation/top1_accuracy.h"
#include "importers/data/calls/label_table.h"
#include "importers/data/calls/labelled_data.h"
#include "importers/data/formats/npy.h"
#include "importers/data/formats/tensor_files.h"
#include "q8c/runtime/ops/fields.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

using LabelsOfCalls = std::vector<Ints>;

/// A model whose output has the shape of its input.
Signature scoring(const Shape& shape) {
  return {{}, {{"x", {DType::Float32, shape}}}, {{"y", {DType::Float32, shape}}}};
}

struct LabelFolder {
  TempFolder folder;

  void writeData(const std::string& name, const Dims& dims) const {
    must(writeNpz(folder.path(name), {{"x", randomTensor(DType::Float32, dims, 1)}}));
  }

  std::string array(const Dims& dims, const Ints& labels) {
    return folder.write("labels.npy", encodeNpy(Tensor::fromValues(dims, labels)));
  }

  [[nodiscard]] Result<LabelsOfCalls> read(const std::string& data, const std::string& labels,
                                           const Shape& shape,
                                           const DataLimits& limits = {}) const {
    const LabelledData labelled =
        Q8C_TRY(LabelledData::open(must(DataSet::open(folder.path(data), limits)), labels));
    LabelsOfCalls calls;
    Q8C_TRY(labelled.forEachCall(scoring(shape), [&](const LabelledData::Item& item) {
      calls.emplace_back(item.labels.begin(), item.labels.end());
      return Status();
    }));
    return calls;
  }
};

}  // namespace

TEST_CASE_METHOD(LabelFolder, "an array of labels is cut as the data is") {
  writeData("x.npz", {4, 5});
  const std::string labels = array({4}, {3, 1, 4, 0});
  CHECK(must(read("x.npz", labels, {2, 5})) == LabelsOfCalls{{3, 1}, {4, 0}});
  CHECK(must(read("x.npz", labels, {5}, {.maxSamples = 2})) == LabelsOfCalls{{3}, {1}});
  CHECK(must(read("x.npz", "", {2, 5})) == LabelsOfCalls{{}, {}});

  checkFails(read("x.npz", array({3}, {0, 0, 0}), {1, 5}),
             "shape [3], but the predictions number 4");
  checkFails(read("x.npz", array({5}, {0, 0, 0, 0, 0}), {1, 5}), "shape [5]");
  checkFails(read("x.npz", array({4}, {0, 0, 5, 0}), {1, 5}), "classes are 0 to 4");
  const std::string scores =
      folder.write("scores.npy", encodeNpy(Tensor::filled(DType::Float32, {4}, 0.5)));
  checkFails(read("x.npz", scores, {1, 5}), "holds 0.5");
}

TEST_CASE_METHOD(LabelFolder, "labels may be per token") {
  writeData("x.npz", {4, 2, 5});
  CHECK(must(read("x.npz", array({4, 2}, {1, 2, 3, -100, 0, 0, 0, 0}), {1, 2, 5},
                  {.maxSamples = 2})) == LabelsOfCalls{{1, 2}, {3, -100}});
  checkFails(read("x.npz", array({4}, {1, 2, 3, 4}), {1, 2, 5}, {.maxSamples = 2}),
             "in calls of [1, 2]");
}

TEST_CASE_METHOD(LabelFolder, "a CSV file labels files by name or stem") {
  std::filesystem::create_directory(folder.path("calls"));
  writeData("calls/a.npz", {1, 5});
  writeData("calls/b,c.npz", {2, 5});
  const auto withTable = [&](std::string_view text) {
    return read("calls", folder.write("labels.csv", text), {1, 5});
  };
  CHECK(must(withTable("name,index\r\n\"b,c.npz\", 2\r\n\r\na,4")) == LabelsOfCalls{{4}, {2}, {2}});
  checkFails(withTable("a,1\n"), "has no line for b,c.npz");
  checkFails(withTable("a,1\n\"b,c\",cat\n"), "gives 'b,c' the label 'cat'");
  checkFails(withTable("a,1\na,2\n\"b,c\",1"), "a second label");
}

TEST_CASE("a table's columns are found by the files' names and by title or type") {
  const std::vector<std::string> files{"a.png", "b.png"};
  for (const char* text : {"7,a.png\n3,b.png", "a 7.000000e+00\nb 3.000000e+00", "b;3;dog\na;7;cat",
                           "id\tpath\tbreed\n1\tx/a.png\t7\n2\tx/b.png\t3",
                           "My set\n\nwidth,file,Label\n640,a,7\n480,b,3\nTotal,2",
                           "file,label,class_id\na,cat,7\nb,dog,3", ",0,1\n0,a.png,7\n1,b.png,3",
                           "a;7,00\nb;3,00\nc;", "a,\"x;\n\"\"y\"\",\",7\nb,,3\na,,7"}) {
    INFO(text);
    CHECK(must(labelsFromTable(text, files, files)) == Ints{7, 3});
  }
  const auto refuses = [&](const char* text, const char* cause) {
    checkFails(labelsFromTable(text, files, files), cause);
  };
  refuses("a,7,640\nb,3,480", "columns 2 and 3 could both hold the classes");
  refuses("file,label,target\na,7,1\nb,3,0", "columns 'label' and 'target'");
  refuses("file,label,width\na,cat,1\nb,dog,2", "the label 'cat'");
  refuses("file,label,width\na,7,1\nb,,2", "gives 'b' the label ''");
  refuses("id,file,breed\n0,a,cat\n1,b,dog", "no column of integers");
  refuses("a,1.000\nb,2.000", "no column of integers");
  refuses("", "has no line for a.png");
}

TEST_CASE("a table never gives a file the label of another") {
  const std::vector<std::string> numbered{"0.png", "1.png", "2.png"};
  const auto read = [&](const char* text) { return labelsFromTable(text, numbered, numbered); };
  CHECK(must(read("0,1\n1,2\n2,0")) == Ints{1, 2, 0});
  CHECK(must(read("label,id\n0,1\n1,2\n2,0")) == Ints{2, 0, 1});
  CHECK(must(read(",id,label\n0,2,5\n1,0,6\n2,1,7")) == Ints{6, 7, 5});
  checkFails(read("row,id,label\n0,2,5\n1,0,6\n2,1,7"),
             "several columns that could name the files");

  const std::vector<std::string> classes{"0/a.png", "1/b.png"};
  CHECK(must(labelsFromTable("1,a.png\n0,b.png", classes, classes)) == Ints{1, 0});

  const std::vector<std::string> nested{"cat/1.png", "dog/1.png"};
  checkFails(labelsFromTable("1.png,4", nested, nested), "has no line for cat/1.png");
  CHECK(must(labelsFromTable("val\\dog\\1.png,4\ncat/1,5", nested, nested)) == Ints{5, 4});
}

TEST_CASE("accuracy counts the rows whose largest score is at their label") {
  Top1Accuracy accuracy;
  accuracy.add(Tensor::fromValues<float>({2, 2, 2}, {0, 1, 1, 0, 3, 3, 0, 1}), Ints{1, 1, 0, -1});
  CHECK(accuracy.correct() == 2);
  CHECK(accuracy.total() == 3);
  accuracy.add(Tensor::fromValues<int64_t>({1}, {7}), Ints{7});
  CHECK(accuracy.share() == 0.75);
}
