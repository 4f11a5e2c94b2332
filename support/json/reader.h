#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <vector>

#include "q8c/runtime/result.h"

namespace q8c {

/// The numbers that JSON cannot spell: "inf", "-inf" and "nan", also as Python writes them.
std::optional<double> parseNonFinite(std::string_view text);

/// A place in a JSON document, which may hold nothing.
///
/// Reading never fails on the spot: a value of the wrong kind reads as zero or empty, and the
/// document remembers the first such mistake, with its path, for status().
class Json {
 public:
  enum class Kind : uint8_t { Null, Bool, Integer, Real, String, Array, Object };
  struct Value;

  static Result<Json> parse(std::string_view text);

  [[nodiscard]] Status status() const;
  /// Remembers a mistake at this place.
  void reject(std::string_view why) const;

  /// What is absent counts as null.
  [[nodiscard]] Kind kind() const;
  explicit operator bool() const { return kind() != Kind::Null; }

  [[nodiscard]] bool flag() const;
  [[nodiscard]] int64_t integer() const;
  /// Any number, or a string that parseNonFinite() accepts.
  [[nodiscard]] double real() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string textOr(std::string_view fallback) const;
  [[nodiscard]] int64_t integerOr(int64_t fallback) const { return *this ? integer() : fallback; }

  // Null reads as an empty array or object.
  [[nodiscard]] size_t size() const;
  [[nodiscard]] Json at(size_t index) const;
  [[nodiscard]] std::vector<Json> items() const;
  /// Takes linear time. The result refers to `name`, so pass a literal.
  Json operator[](std::string_view name) const;
  /// In the file's order.
  [[nodiscard]] std::vector<Json> members() const;
  /// The key of a member.
  [[nodiscard]] std::string_view key() const { return key_; }
  /// Rejects other keys, and repeated ones.
  void allowKeys(std::initializer_list<std::string_view> allowed) const;
  /// Fails unless "format" and "version", which may be absent, say q8c-NOUN and a known version.
  [[nodiscard]] Status checkFormat(std::string_view noun, int64_t newestVersion) const;

 private:
  struct Document;

  Json(std::shared_ptr<Document> document, const Value* value, std::string_view key, bool absent)
      : document_(std::move(document)), value_(value), key_(key), absent_(absent) {}

  template <class T>
  const T& expect(std::string_view what) const;

  std::shared_ptr<Document> document_;
  /// If the place is absent, the nearest value around it.
  const Value* value_;
  std::string_view key_;
  bool absent_;
};

}  // namespace q8c
