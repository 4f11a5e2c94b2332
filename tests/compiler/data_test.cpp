#include <cmath>
#include <numeric>

#include "importers/data/calls/batches.h"
#include "importers/data/calls/spread.h"
#include "importers/data/calls/spread_calls.h"
#include "importers/data/formats/npy.h"
#include "importers/data/formats/tensor_files.h"
#include "q8c/runtime/ops/fields.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;
using namespace std::string_literals;

namespace {

Result<Tensor> npy(const std::string& header, const std::string& elements) {
  const auto file = std::make_shared<std::string>(
      "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + elements);
  return decodeNpy({*file, file});
}

Signature taking(const Shape& shape, std::vector<Symbol> symbols = {}) {
  return {std::move(symbols), {{"x", {DType::Float32, shape}}}, {{"y", {DType::Float32, shape}}}};
}

Result<CallGroup> split(const Dims& dims, const Signature& signature,
                        const DataLimits& limits = {}) {
  return splitIntoCalls({{"x", randomTensor(DType::Float32, dims, 1)}}, signature, limits);
}

std::vector<int64_t> batchSizes(const CallGroup& group) {
  std::vector<int64_t> sizes;
  for (const Call& call : group.calls) sizes.push_back(call[0].dims[0]);
  return sizes;
}

/// Each row holds its own number, which is its label too.
Tensor numberedRows(int64_t first, int64_t count) {
  Ints numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return Tensor::fromValues({count}, numbers);
}

Signature onNumbers(const Size& batch, std::vector<Symbol> symbols = {}) {
  return {std::move(symbols), {{"x", {DType::Int64, {batch}}}}, {{"y", {DType::Int64, {batch}}}}};
}

/// The rows of each call that count. Checks that they have their own labels.
std::vector<Ints> callsOf(const CallSource& source, const Signature& signature) {
  std::vector<Ints> calls;
  must(source.forEachCall(signature, [&](const CallSource::Item& item) {
    must(signature.bind(std::array<TensorView, 1>{item.inputs[0]}));
    REQUIRE(std::ssize(item.labels) == item.inputs[0].elements());
    Ints& rows = calls.emplace_back();
    for (size_t row = 0; row < item.labels.size(); ++row) {
      if (item.labels[row] < 0) continue;
      rows.push_back(item.inputs[0].values<int64_t>()[row]);
      CHECK(rows.back() == item.labels[row]);
    }
    return Status();
  }));
  return calls;
}

Ints rowsOf(const CallSource& source, const Signature& signature) {
  Ints rows;
  for (const Ints& call : callsOf(source, signature))
    rows.insert(rows.end(), call.begin(), call.end());
  return rows;
}

Ints spreadRows(size_t total, size_t count) {
  const std::vector<size_t> chosen = spreadOver(total, count);
  Ints rows(chosen.begin(), chosen.end());
  std::sort(rows.begin(), rows.end());
  return rows;
}

/// The same rows as files and as batches, in parts of the given sizes.
struct NumberedData {
  TempFolder folder;
  Ints sizes;
  std::vector<std::string> warnings;
  Warn warn = [this](const std::string& message) { warnings.push_back(message); };

  explicit NumberedData(Ints parts) : sizes(std::move(parts)) {
    int64_t first = 0;
    for (const int64_t size : sizes) {
      folder.write(fmt::format("data/{:04}.npy", first), encodeNpy(numberedRows(first, size)));
      first += size;
    }
    folder.write("labels.npy", encodeNpy(numberedRows(0, first)));
  }

  [[nodiscard]] SpreadCalls files(const DataLimits& limits) const {
    return SpreadCalls(must(LabelledData::open(must(DataSet::open(folder.path("data"), limits)),
                                               folder.path("labels.npy"))),
                       warn);
  }

  [[nodiscard]] Batches batches(const DataLimits& limits, bool hasLength = true) const {
    const auto next = [this, part = size_t{0}, first = int64_t{0}](
                          const Signature& /*signature*/) mutable -> Result<std::optional<Batch>> {
      if (part == sizes.size()) return std::optional<Batch>();
      const Tensor rows = numberedRows(first, sizes[part]);
      first += sizes[part++];
      return Batch{{{"x", rows}}, rows};
    };
    Batches source(
        next, {"calibration", {limits.batch, limits.maxSamples}, 2, hasLength ? sizes.size() : 0});
    source.setSampling(limits.sampling, warn);
    return source;
  }
};

}  // namespace

TEST_CASE("an .npz reads back as it was written") {
  const TempFolder folder;
  const std::vector<NamedTensor> arrays{{"a", randomTensor(DType::Float32, {3, 5}, 1)},
                                        {"ids", randomTensor(DType::Int64, {7}, 2)},
                                        {"flag", randomTensor(DType::Bool, {}, 3)},
                                        {"none", Tensor(DType::Int8, {0, 2})}};
  must(writeNpz(folder.path("a.npz"), arrays));
  const std::vector<NamedTensor> read = must(readTensors(folder.path("a.npz")));
  REQUIRE(read.size() == arrays.size());
  for (size_t i = 0; i < read.size(); ++i) {
    CHECK(read[i].name == arrays[i].name);
    checkClose(read[i].tensor, arrays[i].tensor, 0);
  }
}

TEST_CASE("an .npy may be half, big-endian or column-major") {
  CHECK(valuesOf(must(npy("{'descr': '<f2', 'fortran_order': False, 'shape': (4,), }",
                          "\x00\x3c\x00\xc1\x01\x00\x00\x7c"s))) ==
        std::vector<double>{1, -2.5, 0x1p-24, INFINITY});
  CHECK(valuesOf(must(npy("{'descr': '>i2', 'fortran_order': False, 'shape': (2,)}",
                          "\x01\x02\xff\xfe"s))) == std::vector<double>{258, -2});
  CHECK(valuesOf(must(npy("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3)}",
                          "\1\4\2\5\3\6"))) == std::vector<double>{1, 2, 3, 4, 5, 6});
  checkFails(npy("{'descr': '|O', 'fortran_order': False, 'shape': ()}", ""), "of type '|O'");
  checkFails(npy("{'descr': '<f4', 'fortran_order': False, 'shape': (9,)}", "1234"),
             "does not fit");
}

TEST_CASE("an .npy is read whole or refused") {
  TempFolder folder;
  const auto read = [&](const std::string& bytes) { return readTensors(folder.write("x", bytes)); };
  for (const Dims& dims : {Dims{2, 3}, Dims{0, 3}, Dims{}}) {
    std::string array = encodeNpy(randomTensor(DType::Float32, dims, 1));
    CHECK(must(read(array))[0].tensor.dims == dims);
    checkFails(read(array + array), "holds several arrays");
    checkFails(read(array + "1234"), "has 4 bytes more than the float32" + dims.str());
    array[6] = 4;
    checkFails(read(array), "has .npy version 4");
  }
}

TEST_CASE("a .safetensors file is read and checked") {
  TempFolder folder;
  const std::string header =
      R"({"__metadata__":{},"w":{"dtype":"BF16","shape":[2],"data_offsets":[0,4]}})";
  const std::string start = static_cast<char>(header.size()) + std::string(7, '\0') + header;
  CHECK(valuesOf(must(readTensors(folder.write("w", start + "\x80\x3f\x20\xc0")))[0].tensor) ==
        std::vector<double>{1, -2.5});
  checkFails(readTensors(folder.write("short", start)), "array 'w': lies outside the file");
  std::string shrunk = start + "1234";
  shrunk.replace(shrunk.find("[2]"), 3, "[1]");
  checkFails(readTensors(folder.write("long", shrunk)), "array 'w': has 4 bytes, more than");
  checkFails(readTensors(folder.write("text", "1, 2, 3")), "is not an .npy, .npz or .safetensors");
}

TEST_CASE("damage inside an .npz is noticed") {
  TempFolder folder;
  must(writeNpz(folder.path("a.npz"), {{"a", randomTensor(DType::Float32, {100}, 1)}}));
  std::string bytes = readFile(folder.path("a.npz"));
  checkFails(readTensors(folder.write("cut.npz", bytes.substr(0, 300))), "cut short");
  bytes[300] ^= 1;
  checkFails(readTensors(folder.write("flipped.npz", bytes)), "is damaged");
}

TEST_CASE("arrays that hold many samples are split, and outputs joined alike") {
  const Symbol n{"n", 2, 4, 2};
  const Signature fixed = taking({2, 3});
  const Signature dynamic = taking({Size(n), 3}, {n});
  CHECK(batchSizes(must(split({2, 3}, fixed))) == std::vector<int64_t>{2});
  CHECK(batchSizes(must(split({6, 3}, fixed))) == std::vector<int64_t>{2, 2, 2});
  CHECK(batchSizes(must(split({3, 2, 3}, fixed, {.maxSamples = 2}))) == std::vector<int64_t>{2, 2});
  CHECK(batchSizes(must(split({9, 3}, dynamic))) == std::vector<int64_t>{4, 3, 2});
  CHECK(batchSizes(must(split({4, 3}, dynamic, {.batch = 2}))) == std::vector<int64_t>{2, 2});
  CHECK(batchSizes(must(split({4, 3}, dynamic, {.maxSamples = 3}))) == std::vector<int64_t>{3});
  checkFails(split({5, 3}, fixed), "give a multiple of 2");
  checkFails(split({6, 4}, fixed), "size 4 on axis 1");

  for (const Dims& dims : {Dims{6, 3}, Dims{3, 2, 3}}) {
    const CallGroup group = must(split(dims, fixed));
    checkClose(must(group.join(group.calls))[0], randomTensor(DType::Float32, dims, 1), 0);
  }
  CHECK(batchSizes(must(split({8, 3}, fixed, {.maxSamples = 5}))) == std::vector<int64_t>{2, 2});
}

TEST_CASE("inputs with a batch symbol each are cut together, or not at all") {
  const Symbol n{"n"};
  const Symbol m{"m"};
  Signature signature = taking({Size(n)}, {n, m});
  signature.inputs.push_back({"mask", {DType::Float32, {Size(m)}}});
  const auto cut = [&](int64_t maskRows, const DataLimits& limits) {
    return splitIntoCalls({{"x", randomTensor(DType::Float32, {6}, 1)},
                           {"mask", randomTensor(DType::Float32, {maskRows}, 2)}},
                          signature, limits);
  };
  const DataLimits proven{.batch = 4, .sampling = {true, {Size(n), Size(m)}}};
  CHECK(must(cut(6, proven)).calls[1][1].dims == Dims{2});
  checkFails(cut(7, proven), "'mask' has 7 samples, but 'x' has 6");
  checkFails(cut(6, {.batch = 4}), "export both with the same Dim");
  CHECK(must(cut(7, {.batch = 4})).calls[1][1].dims == Dims{7});
  signature.outputs[0].type.shape.emplace_back(m);
  CHECK(must(cut(6, {.batch = 4})).calls[1][1].dims == Dims{6});
}

TEST_CASE("outputs are joined on the axis that holds the batch, or not at all") {
  const Symbol n{"n", 1, 2, 2};
  const auto join = [&](const Shape& output, const Dims& dims) {
    Signature signature = taking({Size(n), 3}, {n});
    signature.outputs[0].type.shape = output;
    const auto part = [&](double value) {
      return Call{Tensor::filled(DType::Float32, dims, value)};
    };
    return must(split({4, 3}, signature)).join({part(1), part(2)});
  };
  const Tensor transposed = must(join({2, Size(n)}, {2, 2}))[0];
  CHECK(transposed.dims == Dims{2, 4});
  CHECK(valuesOf(transposed) == std::vector<double>{1, 1, 2, 2, 1, 1, 2, 2});
  CHECK(must(join({Size(n) * 3}, {6}))[0].dims == Dims{12});
  checkFails(join({Size(n), Size(n)}, {2, 2}), "cannot be joined");
  checkFails(join({Size(n) + 2}, {4}), "cannot be joined");
  checkFails(join({2}, {2}), "cannot be joined");
  checkFails(join({}, {}), "cannot be joined");
}

TEST_CASE("inputs are found by name or position, and integers change width if they fit") {
  const Signature signature{{}, {{"a", {DType::Int64, {1}}}, {"b", {DType::Int8, {1}}}}, {}};
  const auto ints = [](int32_t value) { return Tensor::fromValues<int32_t>({1}, {value}); };
  const Call call =
      must(splitIntoCalls({{"b", ints(-5)}, {"arr_0", ints(7)}}, signature, {})).calls[0];
  CHECK(call[0].values<int64_t>()[0] == 7);
  CHECK(call[1].values<int8_t>()[0] == -5);
  checkFails(splitIntoCalls({{"a", ints(1)}, {"b", ints(300)}}, signature, {}), "300 is given");
  checkFails(splitIntoCalls({{"a", ints(1)}, {"c", ints(1)}}, signature, {}),
             "its arrays are [a, c]");
}

TEST_CASE("a folder is read in name order, past stray files") {
  TempFolder folder;
  for (const int value : {3, 1, 2}) {
    folder.write(fmt::format("data/{}.NPY", value),
                 encodeNpy(Tensor::filled(DType::Float32, {1}, value)));
  }
  folder.write("data/.DS_Store", "");
  folder.write("data/._1.npy", "");
  std::vector<double> seen;
  const DataSet data = must(DataSet::open(folder.path("data"), {.maxSamples = 2}));
  must(data.forEachCall(taking({1}), [&](const Call& call, double /*done*/) {
    seen.push_back(call[0].valueAt(0));
    return Status();
  }));
  CHECK(seen == std::vector<double>{1, 2});
}

TEST_CASE("a spread covers every stretch of the data and every phase of a period") {
  const Ints rows = spreadRows(1024, 128);
  for (int64_t i = 0; i < 128; ++i) CHECK(rows[i] / 8 == i);
  for (const int64_t period : {2, 3, 4, 5, 8, 10}) {
    Ints counts(period);
    for (const int64_t row : spreadRows(4000, 400)) ++counts[row % period];
    CHECK(*std::min_element(counts.begin(), counts.end()) > 200 / period);
  }
  CHECK(spreadRows(3, 5) == Ints{0, 1, 2});
}

TEST_CASE("a limit spreads over rows with their labels, however files or batches divide them") {
  const Symbol n{"n", 2, kUnbounded, 2};
  for (const Ints& sizes : {Ints{200}, Ints{8, 176, 16}, Ints{64, 64, 64, 8}, Ints{4, 195, 1}}) {
    const NumberedData data(sizes);
    for (const Signature& signature :
         {onNumbers(Size(n), {n}), onNumbers(1), onNumbers(4), onNumbers(64)}) {
      for (const int64_t limit : {33, 200, 500}) {
        const DataLimits limits{.maxSamples = limit,
                                .sampling = {true, {signature.inputs[0].type.shape[0]}}};
        CHECK(rowsOf(data.files(limits), signature) == spreadRows(200, limit));
        CHECK(rowsOf(data.batches(limits), signature) == spreadRows(200, limit));
      }
    }
    CHECK(data.warnings.empty());
  }
}

TEST_CASE("a limit spreads over many files, and an array of labels follows") {
  const NumberedData data(Ints(16, 3));
  const Ints rows = rowsOf(data.files({.maxSamples = 4, .sampling = {true}}), onNumbers(1));
  REQUIRE(rows.size() == 4);
  CHECK(rows.front() < 24);
  CHECK(rows.back() >= 24);
}

TEST_CASE("a limit leaves out the short end of a fixed axis that the model mixes") {
  const DataLimits limits{.maxSamples = 100, .sampling = {true}};
  CHECK(rowsOf(NumberedData({6, 3, 4}).files(limits), onNumbers(4)) ==
        Ints{0, 1, 2, 3, 9, 10, 11, 12});
  checkFails(NumberedData({3}).batches(limits).firstCalls(onNumbers(4), 1), "too few rows");
}

TEST_CASE("a sequence stays in one piece, and a stream without a length gives its start") {
  const Symbol n{"n"};
  const Signature signature = onNumbers(Size(n), {n});
  NumberedData data({100});
  const std::vector<Ints> calls =
      callsOf(data.files({.maxSamples = 50, .sampling = {true}}), signature);
  REQUIRE(calls.size() == 1);
  CHECK(calls[0].back() - calls[0].front() == 49);
  checkContains(data.warnings.at(0), "takes 50 consecutive");
  CHECK(callsOf(data.files({.sampling = {true}}), signature).size() == 1);
  CHECK(callsOf(data.files({.sampling = {true, {Size(n)}}}), signature).size() == 4);

  CHECK(rowsOf(data.batches({.maxSamples = 3, .sampling = {true, {Size(n)}}}, false), signature) ==
        Ints{0, 1, 2});
  checkContains(data.warnings.at(1), "has no length");
}

TEST_CASE("a stride of 0 repeats elements, up to a limit") {
  const auto one = std::make_shared<std::string>("\7");
  StoredTensor stored{StoredType::Uint8, {*one, one}, {3}, std::vector<int64_t>{0}};
  CHECK(valuesOf(must(loadTensor(stored))) == std::vector<double>{7, 7, 7});
  stored.sizes = {int64_t{1} << 29};
  checkFails(loadTensor(stored), "repeats more than 2^28 elements");
}
