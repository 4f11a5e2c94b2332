#pragma once

#include <llvm/Config/llvm-config.h>

#include "q8c/passes/pass.h"
#include "q8c/quantizer/annotation.h"
#include "q8c/serializers/backend.h"
#include "q8c/version.h"

#pragma GCC visibility push(default)

namespace q8c {

/// What a program or a plugin adds to the compiler. No name may be one that q8c has already.
struct Extensions {
  std::vector<Pass> passes{};
  std::vector<Quantizer> quantizers{};
  std::vector<Observer> observers{};
  std::vector<std::shared_ptr<const Backend>> backends{};

  /// Adds those of a shared library that uses Q8C_PLUGIN. It stays loaded.
  Status loadPlugin(const std::string& path);
};

namespace detail {

/// The layout of the classes in these headers depends on all three.
inline constexpr const char* kPluginStamp = "q8c " Q8C_VERSION " with LLVM " LLVM_VERSION_STRING
#ifdef _LIBCPP_VERSION
                                            " and libc++";
#else
                                            " and libstdc++";
#endif

}  // namespace detail
}  // namespace q8c

#pragma GCC visibility pop

/// Starts the function of a plugin that fills in an Extensions of this name.
#define Q8C_PLUGIN(extensions)                                             \
  extern "C" [[gnu::visibility("default")]] const char* q8cPluginStamp() { \
    return ::q8c::detail::kPluginStamp;                                    \
  }                                                                        \
  extern "C" [[gnu::visibility("default")]] void q8cPlugin(::q8c::Extensions&(extensions))
