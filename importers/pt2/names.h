#pragma once

#include <string>
#include <string_view>
#include <vector>

// The names that the model's author knows, dug out of an archive's metadata.
namespace q8c::importer {

/// The path of the innermost module of an nn_module_stack, as in "layer1.0.conv1".
std::string modulePathOf(std::string_view moduleStack);

/// The class of each module of an nn_module_stack, outermost first.
std::vector<std::string> moduleTypesOf(std::string_view moduleStack);

/// A name for each leaf of a pytree spec: its path from the outermost dict or dataclass around it,
/// as in "logits" or "hidden_states.0". It is empty for a leaf in none.
std::vector<std::string> leafNamesOf(std::string_view treeSpec);

/// The path of each leaf of a call's pytree spec, from the name of its parameter, as in
/// "batch.images.0".
std::vector<std::string> argumentPathsOf(std::string_view treeSpec,
                                         const std::vector<std::string>& parameters);

}  // namespace q8c::importer
