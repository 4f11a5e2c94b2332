#include <filesystem>

#include "compiler/accuracy.h"
#include "importers/data/labelled_data.h"
#include "importers/data/npy.h"
#include "importers/data/tensor_files.h"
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
  checkFails(withTable("a,1\nb,cat\n"), "line 2 is not of the form name,index");
  checkFails(withTable("a,1\na,2\n"), "a second label");
}

TEST_CASE("accuracy counts the rows whose largest score is at their label") {
  Top1Accuracy accuracy;
  accuracy.add(Tensor::fromValues<float>({2, 2, 2}, {0, 1, 1, 0, 3, 3, 0, 1}), Ints{1, 1, 0, -1});
  CHECK(accuracy.correct() == 2);
  CHECK(accuracy.total() == 3);
  accuracy.add(Tensor::fromValues<int64_t>({1}, {7}), Ints{7});
  CHECK(accuracy.share() == 0.75);
}
