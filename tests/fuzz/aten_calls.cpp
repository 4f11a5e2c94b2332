#include "tests/fuzz/aten_calls.h"

#include <nlohmann/json.hpp>

#include "importers/aten/table.h"

namespace q8c::fuzz {
namespace {

using importer::Parameter;
using nlohmann::json;

const std::vector<std::string>& allOverloads() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    for (const importer::OpGroup& group : importer::listedOverloads())
      all.insert(all.end(), group.overloads.begin(), group.overloads.end());
    return all;
  }();
  return names;
}

/// Once the bytes run out, each choice is the first and plainest.
class CallWriter {
 public:
  explicit CallWriter(std::string_view bytes) : bytes_(bytes) {}

  json write() {
    constexpr int kMostCalls = 3;
    for (int count = 0; count == 0 || (count < kMostCalls && !bytes_.empty()); ++count) addCall();
    graph_["outputs"] = {results_.back()};
    return graph_;
  }

 private:
  size_t next() {
    if (bytes_.empty()) return 0;
    const auto byte = static_cast<uint8_t>(bytes_[0]);
    bytes_.remove_prefix(1);
    return byte;
  }
  template <class T>
  T pick(std::initializer_list<T> all) {
    return all.begin()[next() % all.size()];
  }

  int64_t integer() {
    return pick<int64_t>({1,
                          0,
                          2,
                          -1,
                          3,
                          1,
                          0,
                          2,
                          4,
                          -2,
                          -3,
                          5,
                          8,
                          127,
                          -128,
                          255,
                          65536,
                          INT32_MAX,
                          int64_t{1} << 32,
                          int64_t{1} << 62,
                          INT64_MAX,
                          INT64_MIN,
                          -INT64_MAX});
  }
  json real() {
    return pick<json>({1.0, 0.0, 0.5, 2.0, -1.0, 1e-5, 1e-45, 1e19, 1e300, "inf", "nan"});
  }
  json size() {
    if (next() % 8 < 7) return integer();
    return graph_.contains("symbols") ? pick<json>({"n", "2*n", "n - 3"}) : json(1);
  }
  const char* dtype() {
    return pick({"float32", "int64", "bool", "float32", "int8", "uint8", "int32", "int16"});
  }

  json tensor() {
    const size_t kind = next() % 8;
    if (kind == 7 && !results_.empty()) return results_[next() % results_.size()];
    json entry{{"name", fmt::format("t{}", tensors_++)}, {"dtype", dtype()}};
    const bool isConstant = kind == 1 || kind == 2;
    json& shape = entry["shape"] = json::array();
    size_t elements = 1;
    for (size_t rank = pick({2, 1, 4, 3, 0, 5, 2, 1, 4, 3, 8}); rank > 0; --rank) {
      shape.push_back(rank > 5 ? 1 : pick({2, 1, 3, 4, 0, 2, 1, 6}));
      elements *= shape.back().get<size_t>();
    }
    if (isConstant) {
      entry["data"] =
          std::vector<json>(elements, entry["dtype"] == "bool" ? json(true) : json(integer()));
    } else if (kind == 3 && !shape.empty()) {
      graph_["symbols"]["n"] = {{"min", pick({1, 0})}, {"example", 2}};
      shape[next() % shape.size()] = "n";
    }
    graph_[isConstant ? "constants" : "inputs"].push_back(entry);
    return entry["name"];
  }

  json item(Parameter::Type type) {
    using Type = Parameter::Type;
    switch (type) {
      case Type::Tensor:
        return tensor();
      case Type::Scalar:
        return next() % 2 == 0 ? size() : real();
      case Type::SymInt:
        return size();
      case Type::Int:
        return integer();
      case Type::Float:
        return real();
      case Type::Bool:
        return next() % 2 == 1;
      case Type::ScalarType:
        return dtype();
      case Type::Text:
        break;
    }
    return pick({"none",
                 "constant",
                 "reflect",
                 "replicate",
                 "circular",
                 "same",
                 "valid",
                 "floor",
                 "trunc",
                 "tanh",
                 "sum",
                 "mean",
                 "amax",
                 "prod",
                 "add",
                 "ij",
                 "xy",
                 "left",
                 "right",
                 "channels_last",
                 "contiguous_format",
                 "cpu",
                 "ij,jk->ik",
                 "...ii->...i",
                 "i,",
                 ""});
  }

  json argument(const Parameter& parameter) {
    if (!parameter.isList) return item(parameter.type);
    json list = json::array();
    const size_t usual = parameter.length > 0 ? parameter.length : 2;
    for (size_t count = pick<size_t>({usual, 1, usual, 3, 4, 0, 2, 6, 9}); count > 0; --count)
      list.push_back(parameter.itemsTakeNone && next() % 4 == 3 ? json() : item(parameter.type));
    return list;
  }

  void addCall() {
    const size_t high = next();
    const std::string& op = allOverloads()[(high << 8 | next()) % allOverloads().size()];
    const importer::Schema& schema = importer::findOverloads(op)[0].schema;
    json node{{"op", op}, {"kwargs", json::object()}};
    for (const Parameter& parameter : schema.parameters) {
      const bool isPlain = (parameter.defaultValue || parameter.takesNone) && next() % 2 == 0;
      if (isPlain && parameter.defaultValue) continue;
      node["kwargs"][parameter.name] = isPlain ? json() : argument(parameter);
    }
    for (int count = schema.returnsOneTensor ? 1 : pick({2, 1, 3}); count > 0; --count) {
      results_.push_back(fmt::format("y{}", results_.size()));
      node["name"].push_back(results_.back());
    }
    graph_["nodes"].push_back(node);
  }

  std::string_view bytes_;
  json graph_;
  std::vector<std::string> results_;
  int tensors_ = 0;
};

}  // namespace

std::string atenCallsFrom(std::string_view bytes) { return CallWriter(bytes).write().dump(); }

}  // namespace q8c::fuzz
