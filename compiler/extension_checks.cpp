#include "compiler/extension_checks.h"

#include <llvm/ADT/STLExtras.h>

#include "compiler/backends.h"
#include "passes/passes.h"
#include "quantizer/recipe/spec.h"

namespace q8c {
namespace {

/// Adds the name to those that are taken.
Status claimName(std::string_view noun, const std::string& name, bool works,
                 std::vector<std::string>& taken) {
  if (name.empty() || name.find_first_of(", ") != std::string::npos)
    return makeError("'{}' will not do for the name of a {}; give one word", name, noun);
  if (llvm::is_contained(taken, name))
    return makeError("there is a {} '{}' already; give it another name", noun, name);
  taken.push_back(name);
  return works ? Status() : makeError("the {} '{}' has no function", noun, name);
}

}  // namespace

Status checkExtensions(const Extensions& extensions) {
  std::vector<std::string> taken{std::string(kFloatPipelineName), std::string(kQuantizeName)};
  for (const Pass& pass : allPasses()) taken.push_back(pass.name);
  for (const Pass& pass : extensions.passes)
    Q8C_TRY(claimName("pass", pass.name, pass.run != nullptr, taken));
  taken.clear();
  for (const Quantizer& quantizer : extensions.quantizers)
    Q8C_TRY(claimName("quantizer", quantizer.name, quantizer.annotate != nullptr, taken));
  taken = observerNames({});
  for (const Observer& observer : extensions.observers)
    Q8C_TRY(claimName("range observer", observer.name, observer.chooseRange != nullptr, taken));
  taken = backendNames({});
  for (const std::shared_ptr<const Backend>& backend : extensions.backends) {
    if (!backend) return makeError("a back end is null");
    Q8C_TRY(claimName("back end", std::string(backend->name()), true, taken));
    if (!backend->suffix().starts_with('.') || backend->suffix() == CpuTarget().suffix() ||
        backend->capabilities().isNative)
      return makeError("the back end '{}' needs a suffix of its own, with the dot",
                       backend->name());
  }
  return {};
}

}  // namespace q8c
