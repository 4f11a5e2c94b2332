#include "importers/data/formats/npy.h"

#include <charconv>
#include <cstring>

#include "support/memory.h"

namespace q8c {
namespace {

constexpr int kLastVersion = 3;
constexpr size_t kVersionOffset = 6;
constexpr size_t kLengthOffset = 8;

struct TypeCode {
  std::string_view code;
  StoredType type;
};
constexpr std::array<TypeCode, 9> kTypeCodes{{{"b1", StoredType::Bool},
                                              {"u1", StoredType::Uint8},
                                              {"i1", StoredType::Int8},
                                              {"i2", StoredType::Int16},
                                              {"i4", StoredType::Int32},
                                              {"i8", StoredType::Int64},
                                              {"f4", StoredType::Float32},
                                              {"f2", StoredType::Float16},
                                              {"f8", StoredType::Float64}}};

/// The header is a Python dict literal; this is its text from the value of `key` on.
std::string_view valueOf(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = header.find_first_not_of(": ", colon);
  return start == std::string_view::npos ? "" : header.substr(start);
}

Status parseType(std::string_view value, StoredTensor& stored) {
  const std::string_view descr = value.substr(0, std::min<size_t>(value.find(','), 40));
  std::string code(descr.size() == 5 ? descr.substr(2, 2) : "");
  stored.isUnsigned = code.starts_with('u') && code != "u1";
  if (stored.isUnsigned) code[0] = 'i';
  for (const TypeCode& entry : kTypeCodes) {
    if (code == entry.code) {
      stored.type = entry.type;
      stored.bigEndian = descr[1] == '>';
      return {};
    }
  }
  return makeError("holds elements of type {}; save floats of up to 64 bits, integers or bools",
                   descr);
}

Result<std::vector<int64_t>> parseShape(std::string_view value) {
  std::vector<int64_t> sizes;
  if (!value.starts_with('(')) return makeError("has no shape in its header");
  value.remove_prefix(1);
  while (true) {
    value.remove_prefix(std::min(value.find_first_not_of(", "), value.size()));
    if (value.starts_with(')')) return sizes;
    const auto [end, failure] =
        std::from_chars(value.data(), value.data() + value.size(), sizes.emplace_back());
    if (failure != std::errc()) return makeError("has a damaged shape in its header");
    value.remove_prefix(end - value.data());
  }
}

std::vector<int64_t> columnMajorStrides(const std::vector<int64_t>& sizes) {
  std::vector<int64_t> strides;
  Size stride = 1;
  for (const int64_t size : sizes) {
    strides.push_back(stride.value());
    stride = stride * size;
  }
  return strides;
}

/// NumPy passes over what follows an array, but those may be samples that were meant to count.
Status checkNothingFollows(const StoredTensor& stored, const Dims& dims) {
  const std::string_view rest =
      stored.storage.bytes.substr(dims.elements() * storedWidth(stored.type));
  if (rest.empty()) return {};
  if (isNpy(rest)) {
    return makeError(
        "holds several arrays, one after another; join them with numpy.concatenate, or save each "
        "to its own file");
  }
  return makeError("has {} bytes more than the {}{} that its header declares; save it again",
                   rest.size(), nameOf(stored.type), dims.str());
}

}  // namespace

Result<Tensor> decodeNpy(const SharedBytes& file) {
  const std::string_view bytes = file.bytes;
  if (!isNpy(bytes) || bytes.size() < kLengthOffset + 4) return makeError("is not an .npy array");
  const int version = static_cast<uint8_t>(bytes[kVersionOffset]);
  if (version < 1 || version > kLastVersion) {
    return makeError("has .npy version {}, but q8c reads 1 to {}; save it again, or update q8c",
                     version, kLastVersion);
  }
  const size_t lengthBytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + kLengthOffset, lengthBytes);
  const std::string_view header = bytes.substr(kLengthOffset + lengthBytes, length);
  if (header.size() != length) return makeError("is cut short in its header");

  StoredTensor stored;
  stored.storage = {bytes.substr(kLengthOffset + lengthBytes + length), file.owner};
  const std::string_view descr = valueOf(header, "descr");
  const bool isComplex = descr.size() > 4 && descr.substr(2, 3) == "c8'";
  Q8C_TRY(parseType(isComplex ? fmt::format("{}f4'", descr.substr(0, 2)) : descr, stored));
  stored.sizes = Q8C_TRY(parseShape(valueOf(header, "shape")));
  if (valueOf(header, "fortran_order").starts_with("True")) {
    stored.strides = columnMajorStrides(stored.sizes);
  }
  if (isComplex) stored.splitComplex();
  Tensor tensor = Q8C_TRY(loadTensor(stored));
  Q8C_TRY(checkNothingFollows(stored, tensor.dims));
  return tensor;
}

std::string encodeNpy(const TensorView& tensor) {
  const TypeCode& type = *std::find_if(kTypeCodes.begin(), kTypeCodes.end(), [&](TypeCode entry) {
    return loadedType(entry.type) == tensor.dtype;
  });
  std::string shape;
  for (const int64_t size : tensor.dims) shape += fmt::format("{}, ", size);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({})}}",
                                   byteWidth(tensor.dtype) == 1 ? '|' : '<', type.code, shape);
  const size_t prefix = kLengthOffset + 2;
  header.resize(alignUp(prefix + header.size() + 1) - prefix, ' ');
  header.back() = '\n';

  std::string bytes("\x93NUMPY\1\0", kLengthOffset);
  bytes += static_cast<char>(header.size() & 0xFF);
  bytes += static_cast<char>(header.size() >> 8);
  bytes += header;
  return bytes.append(static_cast<const char*>(tensor.data), tensor.bytes());
}

}  // namespace q8c
