#include "support/json/reader.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <variant>

#include "q8c/runtime/names.h"
#include "support/text.h"

namespace q8c {

struct Json::Value {
  struct Member;
  using Array = std::vector<Value>;
  using Object = std::vector<Member>;

  /// In the order of Kind.
  std::variant<std::monostate, bool, int64_t, double, std::string, Array, Object> data;
};

struct Json::Value::Member {
  std::string key;
  Value value;
};

struct Json::Document {
  Value root;
  std::optional<Error> firstMistake;
};

namespace {

using Value = Json::Value;

/// Builds the tree from the parser's events, since nlohmann's own either loses the order of keys
/// or takes quadratic time to keep it.
class TreeBuilder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit TreeBuilder(Value& root) : next_(&root) {}

  std::string failure;

  bool null() override { return put(std::monostate()); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(int64_t value) override {
    // Only numbers with a minus sign arrive here.
    return value == 0 ? put(-0.0) : put(value);
  }
  bool number_unsigned(uint64_t value) override {
    return value > INT64_MAX ? put(static_cast<double>(value)) : put(static_cast<int64_t>(value));
  }
  bool number_float(double value, const std::string& /*text*/) override { return put(value); }
  bool string(std::string& value) override { return put(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(Value::Object()); }
  bool start_array(size_t /*size*/) override { return open(Value::Array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string& name) override {
    auto& member = std::get<Value::Object>(open_.back()->data).emplace_back();
    member.key = std::move(name);
    next_ = &member.value;
    return true;
  }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& exception) override {
    constexpr size_t kMaxLength = 200;
    const std::string_view message = exception.what();
    failure = message.substr(message.find("] ") + 2, kMaxLength);
    return false;
  }

 private:
  /// Whatever walks the tree may recurse.
  static constexpr size_t kMaxDepth = 128;

  template <class T>
  bool put(T value) {
    if (auto* array = open_.empty() ? nullptr : std::get_if<Value::Array>(&open_.back()->data)) {
      next_ = &array->emplace_back();
    }
    next_->data.emplace<T>(std::move(value));
    return true;
  }

  template <class T>
  bool open(T container) {
    put(std::move(container));
    open_.push_back(next_);
    if (open_.size() > kMaxDepth) failure = fmt::format("nested more than {} deep", kMaxDepth);
    return failure.empty();
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  Value* next_;
  std::vector<Value*> open_;
};

/// As in ".nodes[2].args". Searching for it spares every value a link to its parent.
std::optional<std::string> findPath(const Value& from, const Value* target) {
  if (&from == target) return "";
  if (const auto* array = std::get_if<Value::Array>(&from.data)) {
    for (size_t i = 0; i < array->size(); ++i) {
      if (const auto rest = findPath((*array)[i], target)) return fmt::format("[{}]{}", i, *rest);
    }
  } else if (const auto* object = std::get_if<Value::Object>(&from.data)) {
    for (const auto& [key, value] : *object) {
      if (const auto rest = findPath(value, target)) return fmt::format(".{}{}", key, *rest);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> parseNonFinite(std::string_view text) {
  if (text == "inf" || text == "Infinity") return INFINITY;
  if (text == "-inf" || text == "-Infinity") return -INFINITY;
  if (text == "nan" || text == "NaN") return NAN;
  return std::nullopt;
}

Result<Json> Json::parse(std::string_view text) {
  auto document = std::make_shared<Document>();
  TreeBuilder builder(document->root);
  if (!nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &builder)) {
    if (text.find('\0') != std::string_view::npos)
      return makeError("invalid JSON: it is a binary file, or text that must be saved as UTF-8");
    return makeError("invalid JSON: {}", builder.failure);
  }
  return Json(document, &document->root, "", false);
}

Status Json::status() const {
  if (document_->firstMistake) return *document_->firstMistake;
  return {};
}

void Json::reject(std::string_view why) const {
  if (document_->firstMistake) return;
  std::string path = findPath(document_->root, value_).value_or("");
  if (absent_ && !key_.empty()) path += fmt::format(".{}", key_);
  if (path.starts_with('.')) path.erase(0, 1);
  const Error mistake{std::string(why)};
  document_->firstMistake = path.empty() ? mistake : mistake.within(path);
}

Json::Kind Json::kind() const {
  return absent_ ? Kind::Null : static_cast<Kind>(value_->data.index());
}

template <class T>
const T& Json::expect(std::string_view what) const {
  static const T kEmpty{};
  if (const T* value = absent_ ? nullptr : std::get_if<T>(&value_->data)) return *value;
  constexpr bool kIsContainer = std::is_same_v<T, Value::Array> || std::is_same_v<T, Value::Object>;
  if (*this || !kIsContainer)
    reject(fmt::format("{}expected {}", absent_ ? "missing; " : "", what));
  return kEmpty;
}

bool Json::flag() const { return expect<bool>("true or false"); }

int64_t Json::integer() const { return expect<int64_t>("an integer"); }

double Json::real() const {
  if (kind() == Kind::Integer) return static_cast<double>(integer());
  if (kind() == Kind::String) {
    if (const std::optional<double> value = parseNonFinite(text())) return *value;
  }
  return expect<double>("a number");
}

std::string Json::text() const { return expect<std::string>("a string"); }

std::string Json::textOr(std::string_view fallback) const {
  return *this ? text() : std::string(fallback);
}

size_t Json::size() const { return expect<Value::Array>("an array").size(); }

Json Json::at(size_t index) const {
  const auto& array = expect<Value::Array>("an array");
  if (index >= array.size()) return {document_, value_, "", true};
  return {document_, &array[index], "", false};
}

std::vector<Json> Json::items() const {
  std::vector<Json> items;
  for (const Value& item : expect<Value::Array>("an array")) {
    items.push_back({document_, &item, "", false});
  }
  return items;
}

Json Json::operator[](std::string_view name) const {
  if (absent_) return *this;
  for (const auto& [key, value] : expect<Value::Object>("an object")) {
    if (key == name) return {document_, &value, key, false};
  }
  return {document_, value_, name, true};
}

std::vector<Json> Json::members() const {
  std::vector<Json> members;
  for (const auto& [key, value] : expect<Value::Object>("an object")) {
    members.push_back({document_, &value, key, false});
  }
  return members;
}

void Json::allowKeys(std::initializer_list<std::string_view> allowed) const {
  for (const Json& member : members()) {
    if (std::find(allowed.begin(), allowed.end(), member.key_) == allowed.end()) {
      return reject(fmt::format("unknown key \"{}\"; the keys are {}", member.key_,
                                joinWithCommas({allowed.begin(), allowed.end()})));
    }
    if ((*this)[member.key_].value_ != member.value_) return member.reject("the key is repeated");
  }
}

Status Json::checkFormat(std::string_view noun, int64_t newestVersion) const {
  const std::string name = fmt::format("q8c-{}", noun);
  const Json format = (*this)["format"];
  if (format.textOr(name) != name) format.reject(fmt::format("expected \"{}\"", name));
  const int64_t version = (*this)["version"].integerOr(newestVersion);
  if (version < 1) (*this)["version"].reject("versions start at 1");
  if (version > newestVersion) {
    return makeError("the {} has version {}, but this q8c reads up to {}; update q8c", noun,
                     version, newestVersion);
  }
  return status();
}

}  // namespace q8c
