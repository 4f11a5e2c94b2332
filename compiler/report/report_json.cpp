#include "compiler/report/report_json.h"

#include "support/json/reader.h"
#include "support/json/writer.h"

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
                       {"weight_bits", std::to_string(entry.weightBits)},
                       {"reason", json::quoted(entry.reason)},
                       {"declined", json::quoted(entry.declined)},
                       {"climbed", json::quoted(entry.climbed)}});
}

std::string encodeEntries(const Report& report) {
  std::vector<std::string> entries;
  entries.reserve(report.nodes.size());
  for (const Report::Entry& entry : report.nodes) entries.push_back(encodeEntry(entry));
  return json::arrayOfLines(entries);
}

template <class Enum>
Enum decodeEnum(const Json& name) {
  const std::optional<Enum> value = parseEnum<Enum>(name.text());
  if (!value) name.reject(fmt::format("unknown value '{}'", name.text()));
  return value.value_or(Enum{});
}

Report::Entry decodeEntry(const Json& node) {
  return {{node["name"].text(), node["op"].text(), node["module"].text()},
          decodeEnum<Precision>(node["precision"]),
          node["backend"].text(),
          node["reason"].text(),
          node["macs"].integer(),
          node["declined"].textOr(""),
          node["climbed"].textOr(""),
          node["weight_bits"].integerOr(0)};
}

template <class T, class Number>
std::vector<T> decodeNumbers(const Json& array, Number (Json::*read)() const) {
  std::vector<T> numbers;
  for (const Json& item : array.items()) numbers.push_back(static_cast<T>((item.*read)()));
  return numbers;
}

ImageOptions decodeImageOptions(const Json& document) {
  const Json images = document["images"];
  if (!images) return {};
  return {decodeNumbers<int64_t>(images["resize"], &Json::integer),
          decodeNumbers<int64_t>(images["crop"], &Json::integer),
          decodeEnum<Interpolation>(images["interpolation"]),
          decodeNumbers<float>(images["mean"], &Json::real),
          decodeNumbers<float>(images["std"], &Json::real)};
}

Report decodeReport(const Json& document) {
  Report report;
  report.backend = document["backend"].text();
  report.partitions = document["partitions"].integerOr(1);
  report.int8Macs = document["macs"]["int8"].integer();
  report.int16Macs = document["macs"]["int16"].integerOr(0);
  report.totalMacs = document["macs"]["total"].integer();
  for (const Json& node : document["nodes"].items()) report.nodes.push_back(decodeEntry(node));
  report.images = decodeImageOptions(document);
  return report;
}

std::string encodeImages(const ImageOptions& options) {
  const Interpolation interpolation = options.interpolation.value_or(Interpolation::Bilinear);
  return json::object({{"resize", json::list(options.resize)},
                       {"crop", json::list(options.crop)},
                       {"interpolation", json::quoted(nameOf(interpolation))},
                       {"mean", json::list(options.mean)},
                       {"std", json::list(options.deviation)}});
}

std::string encodeMacs(const Report& report) {
  return json::object({{"int8", std::to_string(report.int8Macs)},
                       {"int16", std::to_string(report.int16Macs)},
                       {"total", std::to_string(report.totalMacs)}});
}

std::string encodeReport(const Report& report) {
  std::vector<json::Member> members{{"backend", json::quoted(report.backend)},
                                    {"partitions", std::to_string(report.partitions)},
                                    {"symbols", json::symbols(report.signature.symbols)},
                                    {"inputs", encodePorts(report.signature.inputs)},
                                    {"outputs", encodePorts(report.signature.outputs)},
                                    {"macs", encodeMacs(report)}};
  if (!report.images.isEmpty())
    members.insert(members.begin(), {"images", encodeImages(report.images)});
  // The list above would copy it.
  members.push_back({"nodes", encodeEntries(report)});
  return json::document(members);
}

}  // namespace

std::string reportToJson(llvm::ArrayRef<Report> methods) {
  if (methods.size() == 1) return encodeReport(methods[0]);
  std::vector<json::Member> byName;
  for (const Report& method : methods) byName.push_back({method.method, encodeReport(method)});
  return json::document({{"backend", json::quoted(methods[0].backend)},
                         {"macs", encodeMacs(combined(methods))},
                         {"methods", json::object(byName)}});
}

Result<Report> reportFromJson(std::string_view text) {
  const auto damaged = [](const Error& error) {
    return makeError("its report is damaged ({}); compile it again", error.message);
  };
  const Result<Json> document = Json::parse(text);
  if (!document.ok()) return damaged(document.error());
  Report report = decodeReport(*document);
  if (const Status status = document->status(); !status.ok()) return damaged(status.error());
  return report;
}

Result<Report> reportOf(const Executable& method) {
  const Listing& listing = method.listing();
  Report report = listing.report.empty() ? Report() : Q8C_TRY(reportFromJson(listing.report));
  report.method = listing.name;
  report.signature = method.signature();
  return report;
}

Result<std::vector<Report>> reportsOf(const Executable::Methods& methods) {
  std::vector<Report> reports;
  for (const auto& method : methods) reports.push_back(Q8C_TRY(reportOf(*method)));
  return reports;
}

}  // namespace q8c
