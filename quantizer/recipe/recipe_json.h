#pragma once

#include "quantizer/recipe/recipe.h"

// The form that docs/recipes.md describes.
namespace q8c {

Result<Recipe> parseRecipe(std::string_view text);
std::string recipeToJson(const Recipe& recipe);

/// With a checksum, by which a later search knows that nobody's work is in the file.
std::string foundRecipeToJson(const Recipe& recipe);
/// Whether that gave this text.
bool isFoundRecipe(std::string_view text);

}  // namespace q8c
