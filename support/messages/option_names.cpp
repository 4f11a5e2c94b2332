#include "support/messages/option_names.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <array>

#include "support/method_names.h"

namespace q8c {
namespace {

/// What an option's value is. Those that no message gives a value are Plain.
enum class ValueForm : uint8_t { Plain, Text, Choice, Numbers, Shapes, MethodData };

struct KnownOption {
  llvm::StringRef keyword;
  ValueForm form = ValueForm::Plain;
  /// In C++, unless that is the keyword in camel case.
  llvm::StringRef member{};
};

constexpr auto kKnownOptions = std::to_array<KnownOption>({
    {"activation_bits"},
    {"backend", ValueForm::Text},
    {"batch"},
    {"calibration", ValueForm::MethodData},
    {"crop", ValueForm::Numbers, "images.crop"},
    {"fp16"},
    {"int8_inputs"},
    {"int8_outputs"},
    {"interpolation", ValueForm::Choice, "images.interpolation"},
    {"isa"},
    {"keep_float"},
    {"labels"},
    {"max_drop"},
    {"max_samples"},
    {"max_shape", ValueForm::Shapes},
    {"mean", ValueForm::Numbers, "images.mean"},
    {"method", ValueForm::Text},
    {"metric"},
    {"min_sqnr"},
    {"mode", ValueForm::Choice},
    {"outputs"},
    {"per_tensor"},
    {"recipe", ValueForm::Text, "recipeFile"},
    {"require_int8"},
    {"resize", ValueForm::Numbers, "images.resize"},
    {"save_statistics"},
    {"shape", ValueForm::Shapes},
    {"std", ValueForm::Numbers, "images.deviation"},
    {"threads"},
    {"validate", ValueForm::MethodData},
    {"verify_numerics", ValueForm::Plain, "verified"},
    {"weight_bits"},
});

const KnownOption* findOption(llvm::StringRef keyword) {
  const auto found = std::ranges::find(kKnownOptions, keyword, &KnownOption::keyword);
  return found == kKnownOptions.end() ? nullptr : &*found;
}

/// "2x3" or "2,3" as "2, 3".
std::string asList(llvm::StringRef numbers) {
  llvm::SmallVector<llvm::StringRef> items;
  llvm::SplitString(numbers, items, "x,");
  return llvm::join(items, ", ");
}

/// Each line of `value` is "NAME=2x3", and `entry` a format for the name and the sizes.
std::string listShapes(llvm::StringRef value, std::string_view entry) {
  std::vector<std::string> entries;
  for (const llvm::StringRef line : llvm::split(value, '\n')) {
    const auto [name, sizes] = line.rsplit('=');
    entries.push_back(fmt::format(fmt::runtime(entry), name.str(), asList(sizes)));
  }
  return llvm::join(entries, ", ");
}

std::string valueInCpp(const KnownOption& option, llvm::StringRef value) {
  const auto [method, path] = value.split('=');
  switch (option.form) {
    case ValueForm::Text:
      return fmt::format(R"("{}")", value.str());
    case ValueForm::Choice:
      return llvm::convertToCamelFromSnakeCase(option.keyword, true) +
             "::" + llvm::convertToCamelFromSnakeCase(value, true);
    case ValueForm::Numbers:
      return "{" + asList(value) + "}";
    case ValueForm::Shapes:
      return "{" + listShapes(value, R"({{"{}", {{{}}}}})") + "}";
    case ValueForm::MethodData:
      return fmt::format(R"({{{{.path = "{}", .method = "{}"}}}})", path.str(), method.str());
    case ValueForm::Plain:
      break;
  }
  return value.str();
}

std::string valueInPython(const KnownOption& option, llvm::StringRef value) {
  const auto [method, path] = value.split('=');
  switch (option.form) {
    case ValueForm::Text:
    case ValueForm::Choice:
      return fmt::format(R"("{}")", value.str());
    case ValueForm::Numbers:
      return asList(value) == value ? value.str() : "(" + asList(value) + ")";
    case ValueForm::Shapes:
      return "{" + listShapes(value, R"("{}": [{}])") + "}";
    case ValueForm::MethodData:
      return fmt::format(R"({{"{}": "{}"}})", method.str(), path.str());
    case ValueForm::Plain:
      break;
  }
  return value.str();
}

std::string inCpp(std::string_view name, std::string_view value) {
  const KnownOption& option = *findOption(name);
  const std::string member =
      option.member.empty() ? llvm::convertToCamelFromSnakeCase(name) : option.member.str();
  return fmt::format("`{}{}`", member, value.empty() ? "" : " = " + valueInCpp(option, value));
}

std::string inPython(std::string_view name, std::string_view value) {
  return fmt::format("`{}{}`", name,
                     value.empty() ? "" : "=" + valueInPython(*findOption(name), value));
}

OptionSpelling currentSpelling = inCpp;

/// Whatever else is in backquotes, such as `q8c eval`, stays as it is.
std::string respell(llvm::StringRef text, bool isFormat) {
  std::string spelled;
  while (text.count('`') >= 2) {
    const auto [words, quote] = text.split('`');
    const auto [option, after] = quote.split('`');
    const auto [name, value] = option.split('=');
    spelled += words;
    text = after;
    if (!findOption(name)) {
      spelled += "`" + option.str() + "`";
      continue;
    }
    for (const char c : currentSpelling(name, value))
      spelled.append(isFormat && (c == '{' || c == '}') ? 2 : 1, c);
  }
  return spelled + text.str();
}

}  // namespace

void spellOptionsWith(OptionSpelling spelling) { currentSpelling = spelling; }

void spellOptionsForPython() { spellOptionsWith(inPython); }

std::string spellOption(std::string_view name, std::string_view value) {
  return findOption(name) ? currentSpelling(name, value) : fmt::format("`{}`", name);
}

std::string withSpelledRemedy(std::string_view reason) {
  // The cause may be the user's own text.
  const size_t start = std::min(reason.rfind("; "), reason.size());
  return std::string(reason.substr(0, start)) + respell(reason.substr(start), false);
}

std::string detail::formatWithOptions(fmt::string_view format, fmt::format_args arguments) {
  return fmt::vformat(respell({format.data(), format.size()}, true), arguments);
}

Result<size_t> chooseMethod(std::span<const std::string> names, std::string_view name) {
  Result<size_t> found = findMethod(names, name);
  return found.ok() || !name.empty() ? found
                                     : optionError("{} with `method`", found.error().message);
}

}  // namespace q8c
