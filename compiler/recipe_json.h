#pragma once

#include "quantizer/recipe.h"

// The form that docs/recipes.md describes.
namespace q8c {

Result<Recipe> parseRecipe(std::string_view text);
std::string recipeToJson(const Recipe& recipe);

}  // namespace q8c
