#pragma once

#include <fmt/core.h>
#if FMT_VERSION >= 110000
// Here fmt::format moved to a header that is slower to compile.
#include <fmt/format.h>
#endif

#include <cassert>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#pragma GCC visibility push(default)

namespace q8c {

/// A failure caused by input, worded for the user: where, what, and the remedy.
struct Error {
  std::string message;

  /// The same error, placed in a file, node or argument.
  [[nodiscard]] Error within(std::string_view place) const {
    return {std::string(place) + ": " + message};
  }
};

template <class... Args>
[[gnu::visibility("hidden")]] Error makeError(fmt::format_string<Args...> format, Args&&... args) {
  return {fmt::format(format, std::forward<Args>(args)...)};
}

/// A value, or the reason why there is none.
template <class T>
class [[nodiscard]] Result {
 public:
  template <class U = T>
  Result(U&& value)  // NOLINT(bugprone-forwarding-reference-overload): the constraint rules it out.
      requires(std::is_convertible_v<U&&, T> && !std::is_same_v<std::remove_cvref_t<U>, Result>)
      : value_(std::forward<U>(value)) {}
  Result(Error error) : error_(std::move(error)) {}

  [[nodiscard]] bool ok() const { return value_.has_value(); }
  [[nodiscard]] const Error& error() const {
    assert(!ok());
    return error_;
  }
  T& operator*() {
    assert(ok());
    return *value_;
  }
  const T& operator*() const {
    assert(ok());
    return *value_;
  }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  T take() { return std::move(**this); }

  Result within(std::string_view place) && {
    return ok() ? std::move(*this) : Result(error_.within(place));
  }

 private:
  std::optional<T> value_;
  Error error_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  [[nodiscard]] bool ok() const { return !error_; }
  [[nodiscard]] const Error& error() const {
    assert(!ok());
    return *error_;
  }
  void take() const {}

  Result within(std::string_view place) && { return ok() ? Result() : error_->within(place); }

 private:
  std::optional<Error> error_;
};

using Status = Result<void>;

}  // namespace q8c

#pragma GCC visibility pop

/// Yields the value of a Result, or returns its error from the enclosing function.
#define Q8C_TRY(...)                               \
  __extension__({                                  \
    auto q8cResult = (__VA_ARGS__);                \
    if (!q8cResult.ok()) return q8cResult.error(); \
    q8cResult.take();                              \
  })
