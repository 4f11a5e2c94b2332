#include <dlfcn.h>

#include <filesystem>

#include "compiler/extension_checks.h"
#include "support/files.h"

namespace q8c {
namespace {

Status addPlugin(Extensions& extensions, const std::string& path) {
  // A bare name would be looked for among the system's libraries.
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return makeError("cannot load it ({}); build it as a module against {}", dlerror(),
                     detail::kPluginStamp);
  }
  const auto stamp = reinterpret_cast<const char* (*)()>(dlsym(library, "q8cPluginStamp"));
  const auto fill = reinterpret_cast<void (*)(Extensions&)>(dlsym(library, "q8cPlugin"));
  if (stamp == nullptr || fill == nullptr)
    return makeError("is not a plugin; it needs a function that starts with Q8C_PLUGIN");
  if (std::string_view(stamp()) != detail::kPluginStamp)
    return makeError("was built for {}; build it again for {}", stamp(), detail::kPluginStamp);
  fill(extensions);
  return checkExtensions(extensions);
}

}  // namespace

Status Extensions::loadPlugin(const std::string& path) {
  Q8C_TRY(mapFile(path));
  Extensions extended = *this;
  Q8C_TRY(addPlugin(extended, path).within(path));
  *this = std::move(extended);
  return {};
}

}  // namespace q8c
