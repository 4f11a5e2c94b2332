#include "compiler/files/statistics_file.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>
#include <cmath>

#include "importers/data/formats/tensor_files.h"
#include "importers/data/formats/zip_archive.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

constexpr std::string_view kHeader = "q8c-statistics";
constexpr int64_t kStatisticsVersion = 2;

template <class T>
Tensor vectorOf(const std::vector<T>& values) {
  return Tensor::fromValues({std::ssize(values)}, values);
}

Floats endsOf(ValueRange range) { return {range.min, range.max}; }

/// Doubles go as their bits, since arrays of floats are read as float32.
Ints encode(const Pt2eHistogram& histogram) {
  Ints bits;
  for (const float end : endsOf(histogram.extremes))
    bits.push_back(std::bit_cast<int64_t>(double{end}));
  for (const double count : histogram.counts) bits.push_back(std::bit_cast<int64_t>(count));
  return bits;
}

class Reader {
 public:
  explicit Reader(const std::vector<NamedTensor>& arrays) {
    for (const auto& [name, tensor] : arrays) arrays_[name] = tensor;
  }

  Result<Statistics> read() {
    const Ints header = take<int64_t>(std::string(kHeader));
    if (header.size() < 2)
      return optionError("it holds no statistics; `save_statistics` writes them");
    if (header[0] < 1 || header[0] > kStatisticsVersion)
      return makeError("it has version {}, but this q8c reads {}; update q8c", header[0],
                       kStatisticsVersion);
    // Version 1 has rows, and says how many at most.
    const bool hasRows = header[0] == 1;
    if (header.size() != (hasRows ? 3 : 2) || header[1] > kMaxElements ||
        std::ranges::min(header) < 1)
      return damaged(kHeader);
    Statistics statistics{
        .values = {}, .samples = {}, .fingerprint = take<float>("fingerprint"), .calls = header[1]};
    for (const std::string& name : namesAfter("lows/"))
      statistics.values[name] = Q8C_TRY(readValue(name));
    for (const std::string& key : namesAfter(hasRows ? "hashes/" : "counts/")) {
      if (hasRows) {
        statistics.samples.emplace(key, Q8C_TRY(readSample(key, header[2])));
      } else {
        statistics.moments.emplace(key, Q8C_TRY(readMoments(key)));
      }
    }
    if (!arrays_.empty()) return damaged(arrays_.begin()->first);
    return statistics;
  }

 private:
  static Error damaged(std::string_view name) {
    return makeError("the entry for '{}' is damaged; calibrate again", name);
  }

  /// Empty if it is absent. One of another dtype is left over, which counts as damage.
  template <class T>
  std::vector<T> take(const std::string& name) {
    const auto found = arrays_.find(name);
    if (found == arrays_.end() || found->second.dtype != dtypeOf<T>()) return {};
    const Tensor tensor = arrays_.extract(found).mapped();
    return {tensor.values<T>().begin(), tensor.values<T>().end()};
  }

  [[nodiscard]] std::vector<std::string> namesAfter(std::string_view prefix) const {
    std::vector<std::string> names;
    for (const auto& [name, tensor] : arrays_) {
      if (name.starts_with(prefix)) names.push_back(name.substr(prefix.size()));
    }
    return names;
  }

  Result<ValueStatistics> readValue(const std::string& name) {
    ValueStatistics value{take<float>("lows/" + name), take<float>("highs/" + name)};
    Result<Histogram> histogram = Histogram::fromIntegers(take<int64_t>("histogram/" + name));
    Result<Histogram> spans = Histogram::fromIntegers(take<int64_t>("spans/" + name));
    const bool isOrdered = std::equal(value.lows.begin(), value.lows.end(), value.highs.begin(),
                                      value.highs.end(), std::less_equal<>());
    if (value.lows.empty() || !isOrdered || !histogram.ok() || !spans.ok()) return damaged(name);
    value.histogram = histogram.take();
    value.spanWidths = spans.take();
    if (const Floats ends = take<float>("moving_average/" + name); !ends.empty()) {
      if (ends.size() != 2 || !(ends[0] <= ends[1])) return damaged(name);
      value.movingAverage = {ends[0], ends[1]};
    }
    if (const Ints bits = take<int64_t>("pt2e_histogram/" + name); !bits.empty()) {
      std::vector<double> numbers;
      for (const int64_t number : bits) numbers.push_back(std::bit_cast<double>(number));
      if (numbers.size() != 2 + Pt2eHistogram::kBins ||
          !llvm::all_of(numbers, [](double x) { return std::isfinite(static_cast<float>(x)); }))
        return damaged(name);
      value.pt2eHistogram = {{static_cast<float>(numbers[0]), static_cast<float>(numbers[1])},
                             {numbers.begin() + 2, numbers.end()}};
    }
    return value;
  }

  Result<RowMoments> readMoments(const std::string& key) {
    const Ints counts = take<int64_t>("counts/" + key);
    if (counts.size() != 2) return damaged(key);
    RowMoments moments{counts[0], counts[1], take<float>("means/" + key),
                       take<float>("covariances/" + key)};
    if (!moments.isWellFormed()) return damaged(key);
    return moments;
  }

  Result<RowSample> readSample(const std::string& key, int64_t capacity) {
    const Ints hashes = take<int64_t>("hashes/" + key);
    const std::vector<int16_t> rows = take<int16_t>("sample/" + key);
    if (hashes.empty() || rows.empty() || rows.size() % hashes.size() != 0) return damaged(key);
    Floats row(rows.size() / hashes.size());
    RowSample sample(std::ssize(row), capacity);
    auto next = rows.begin();
    for (const int64_t hash : hashes) {
      for (float& x : row) x = std::bit_cast<float>(uint32_t{static_cast<uint16_t>(*next++)} << 16);
      sample.offer(hash, row);
    }
    return sample;
  }

  std::map<std::string, Tensor> arrays_;
};

}  // namespace

Status writeStatistics(const std::string& path, const Statistics& statistics) {
  assert(statistics.samples.empty());
  std::vector<NamedTensor> arrays{
      {std::string(kHeader), vectorOf(Ints{kStatisticsVersion, statistics.calls})},
      {"fingerprint", vectorOf(statistics.fingerprint)}};
  const auto add = [&](const std::string& name, const auto& values) {
    if (!values.empty()) arrays.push_back({name, vectorOf(values)});
  };
  for (const auto& [name, value] : statistics.values) {
    add("lows/" + name, value.lows);
    add("highs/" + name, value.highs);
    add("histogram/" + name, value.histogram.toIntegers());
    add("spans/" + name, value.spanWidths.toIntegers());
    if (value.movingAverage) add("moving_average/" + name, endsOf(*value.movingAverage));
    if (value.pt2eHistogram && value.pt2eHistogram->extremes.isBounded())
      add("pt2e_histogram/" + name, encode(*value.pt2eHistogram));
  }
  for (const auto& [key, moments] : statistics.moments) {
    add("counts/" + key, Ints{moments.count, moments.depth});
    add("means/" + key, moments.means);
    add("covariances/" + key, moments.covariances);
  }
  return writeNpz(path, arrays);
}

Result<Statistics> readStatistics(const std::string& path) {
  if (!ZipArchive::hasSignature(Q8C_TRY(mapFile(path)).bytes))
    return optionError("{}: it holds no statistics; `save_statistics` writes them", path);
  return Reader(Q8C_TRY(readTensors(path))).read().within(path);
}

Statistics joinStatistics(const Module& model, std::vector<Statistics> ofFunctions) {
  if (ofFunctions.size() == 1) return std::move(ofFunctions[0]);
  Statistics joined;
  for (auto [function, part] : llvm::zip(model.functions, ofFunctions)) {
    const std::string prefix = function.name + ":";
    for (auto& [name, value] : part.values) joined.values.emplace(prefix + name, std::move(value));
    for (auto& [key, rows] : part.moments) joined.moments.emplace(prefix + key, std::move(rows));
    llvm::append_range(joined.fingerprint, part.fingerprint);
    joined.calls += part.calls;
  }
  return joined;
}

Result<std::vector<Statistics>> splitStatistics(const Module& model, Statistics joined) {
  std::vector<Statistics> parts;
  if (model.functions.size() == 1) {
    Q8C_TRY(joined.checkDescribes(model.functions[0].graph));
    parts.push_back(std::move(joined));
    return parts;
  }
  parts.reserve(model.functions.size());
  for (const Function& function : model.functions)
    parts.push_back(Statistics::startFor(function.graph));
  // Only the fingerprints are compared, since one side has seen nothing.
  Q8C_TRY(joinStatistics(model, parts).include(joined));
  for (auto [function, part] : llvm::zip(model.functions, parts)) {
    const std::string prefix = function.name + ":";
    const auto take = [&](auto& from, auto& to) {
      for (auto& [name, entry] : from) {
        if (name.starts_with(prefix)) to.emplace(name.substr(prefix.size()), std::move(entry));
      }
    };
    take(joined.values, part.values);
    take(joined.moments, part.moments);
    if (part.values.empty()) continue;
    part.calls = joined.calls;
    Q8C_TRY(part.checkDescribes(function.graph));
  }
  return parts;
}

}  // namespace q8c
