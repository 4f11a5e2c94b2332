#include "compiler/report_json.h"

#include <nlohmann/json.hpp>

#include "ir/json_text.h"

namespace q8c {
namespace {

std::string encodePorts(const std::vector<Port>& ports) {
  std::vector<std::string> lines;
  for (const auto& [name, type] : ports) {
    std::vector<std::string> sizes;
    for (const Size& size : type.shape) sizes.push_back(json::size(size));
    lines.push_back(json::object({{"name", json::quoted(name)},
                                  {"dtype", json::quoted(nameOf(type.dtype))},
                                  {"shape", json::array(sizes)}}));
  }
  return json::arrayOfLines(lines);
}

std::string encodeEntry(const Report::Entry& entry) {
  return json::object({{"name", json::quoted(entry.source.name)},
                       {"op", json::quoted(entry.source.op)},
                       {"module", json::quoted(entry.source.module)},
                       {"precision", json::quoted(nameOf(entry.precision))},
                       {"backend", json::quoted(entry.backend)},
                       {"macs", std::to_string(entry.macs)},
                       {"reason", json::quoted(entry.reason)},
                       {"declined", json::quoted(entry.declined)}});
}

Result<Report::Entry> decodeEntry(const nlohmann::json& node) {
  const auto text = [&](const char* key) { return node.at(key).get<std::string>(); };
  const std::optional<Precision> precision = parseEnum<Precision>(text("precision"));
  if (!precision) return makeError("its report has the precision '{}'", text("precision"));
  return Report::Entry{{text("name"), text("op"), text("module")},
                       *precision,
                       text("backend"),
                       text("reason"),
                       node.at("macs").get<int64_t>(),
                       node.value("declined", "")};
}

template <class T>
std::string encodeNumbers(const std::vector<T>& numbers) {
  std::vector<std::string> items;
  items.reserve(numbers.size());
  for (const T number : numbers) items.push_back(fmt::format("{}", number));
  return json::array(items);
}

}  // namespace

std::string reportToJson(const Report& report, const Signature& signature) {
  std::vector<std::string> nodes;
  nodes.reserve(report.nodes.size());
  for (const Report::Entry& entry : report.nodes) nodes.push_back(encodeEntry(entry));
  return json::document({{"backend", json::quoted(report.backend)},
                         {"partitions", std::to_string(report.partitions)},
                         {"symbols", json::symbols(signature.symbols)},
                         {"inputs", encodePorts(signature.inputs)},
                         {"outputs", encodePorts(signature.outputs)},
                         {"macs", json::object({{"int8", std::to_string(report.int8Macs)},
                                                {"total", std::to_string(report.totalMacs)}})},
                         {"nodes", json::arrayOfLines(nodes)}});
}

Result<Report> reportFromJson(std::string_view text) {
  try {
    const nlohmann::json document = nlohmann::json::parse(text);
    Report report;
    report.backend = document.at("backend").get<std::string>();
    report.partitions = document.value("partitions", int64_t{1});
    report.int8Macs = document.at("macs").at("int8").get<int64_t>();
    report.totalMacs = document.at("macs").at("total").get<int64_t>();
    for (const nlohmann::json& node : document.at("nodes")) {
      report.nodes.push_back(Q8C_TRY(decodeEntry(node)));
    }
    return report;
  } catch (const nlohmann::json::exception& failure) {
    return makeError("its report is damaged ({}); compile it again", failure.what());
  }
}

std::string withImageOptions(const std::string& report, const ImageOptions& options) {
  if (options.isEmpty()) return report;
  const Interpolation interpolation = options.interpolation.value_or(Interpolation::Bilinear);
  const std::string images = json::object({{"resize", encodeNumbers(options.resize)},
                                           {"crop", encodeNumbers(options.crop)},
                                           {"interpolation", json::quoted(nameOf(interpolation))},
                                           {"mean", encodeNumbers(options.mean)},
                                           {"std", encodeNumbers(options.deviation)}});
  assert(report.starts_with('{'));
  return fmt::format("{{\n  \"images\": {},{}", images, report.substr(1));
}

Result<ImageOptions> imageOptionsFromJson(std::string_view report) {
  if (report.empty()) return ImageOptions();
  try {
    const nlohmann::json document = nlohmann::json::parse(report);
    if (!document.contains("images")) return ImageOptions();
    const nlohmann::json& images = document.at("images");
    const auto name = images.at("interpolation").get<std::string>();
    ImageOptions options{images.at("resize").get<Ints>(), images.at("crop").get<Ints>(),
                         parseEnum<Interpolation>(name), images.at("mean").get<Floats>(),
                         images.at("std").get<Floats>()};
    if (!options.interpolation) return makeError("its report has the interpolation '{}'", name);
    return options;
  } catch (const nlohmann::json::exception& failure) {
    return makeError("its report is damaged ({}); compile it again", failure.what());
  }
}

}  // namespace q8c
