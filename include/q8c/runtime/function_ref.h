#pragma once

#include <type_traits>
#include <utility>

#pragma GCC visibility push(default)

namespace q8c {

template <class Function>
class FunctionRef;

/// A callable argument that neither owns nor allocates. The runtime cannot use LLVM's.
template <class Return, class... Args>
class FunctionRef<Return(Args...)> {
 public:
  FunctionRef() = default;
  template <class Callable>
  requires std::is_invocable_r_v<Return, const Callable&, Args...> FunctionRef(
      const Callable& callable)
      : callable_(static_cast<const void*>(&callable)),
        call_([](const void* target, Args... args) -> Return {
          return (*static_cast<const Callable*>(target))(std::forward<Args>(args)...);
        }) {}

  explicit operator bool() const { return call_ != nullptr; }
  Return operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_ = nullptr;
  Return (*call_)(const void*, Args...) = nullptr;
};

}  // namespace q8c

#pragma GCC visibility pop
