#include "importers/data/formats/text_file.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/ConvertUTF.h>

namespace q8c {

Result<SharedBytes> asUtf8(const SharedBytes& file) {
  const llvm::ArrayRef<char> bytes(file.bytes.data(), file.bytes.size());
  if (file.bytes.starts_with("\xEF\xBB\xBF")) return SharedBytes{file.bytes.substr(3), file.owner};
  if (!llvm::hasUTF16ByteOrderMark(bytes)) return file;
  const auto text = std::make_shared<std::string>();
  if (!llvm::convertUTF16ToUTF8String(bytes, *text))
    return makeError("is damaged UTF-16; save it as UTF-8");
  return SharedBytes{*text, text};
}

Result<SharedBytes> readText(const std::string& path) {
  return asUtf8(Q8C_TRY(mapFile(path))).within(path);
}

}  // namespace q8c
