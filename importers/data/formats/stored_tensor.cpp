#include "importers/data/formats/stored_tensor.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace q8c {
namespace {

static_assert(std::endian::native == std::endian::little);

float widenHalf(uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10) & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  float magnitude =
      exponent == 0 ? fraction * 0x1p-24F : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

/// The loaded element's bits, from the stored element's.
uint64_t convertBits(StoredType type, uint64_t bits) {
  switch (type) {
    case StoredType::Bool:
      return bits != 0 ? 1 : 0;
    case StoredType::Float16:
      return std::bit_cast<uint32_t>(widenHalf(bits));
    case StoredType::Bfloat16:
      return bits << 16;
    case StoredType::Float64:
      return std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(bits)));
    default:
      return bits;
  }
}

Dims rowMajorStrides(const Dims& dims) {
  Dims strides;
  for (int axis = 0; axis < dims.rank(); ++axis)
    strides.append(dims.product(axis + 1, dims.rank()));
  return strides;
}

Status checkExtent(const StoredTensor& stored, const Dims& dims, const Dims& strides) {
  Size last = stored.offset;
  bool forwards = stored.offset >= 0;
  for (int axis = 0; axis < dims.rank(); ++axis) {
    forwards = forwards && strides[axis] >= 0;
    last = last + Size(dims[axis] - 1) * strides[axis];
  }
  const int64_t available = std::ssize(stored.storage.bytes) / storedWidth(stored.type);
  if (!forwards || last.value() >= available) {
    return makeError(
        "{}{} does not fit its {} bytes of data, as if cut short; copy or save it again",
        nameOf(stored.type), dims.str(), stored.storage.bytes.size());
  }
  // With a stride of 0, a few bytes describe any number of elements.
  constexpr int64_t kMostRepeats = int64_t{1} << 28;
  if (dims.elements() - available <= kMostRepeats) return {};
  return makeError("{}{} repeats more than 2^28 elements; save it after .contiguous()",
                   nameOf(stored.type), dims.str());
}

bool isRowMajor(const Dims& dims, const Dims& strides) {
  const Dims dense = rowMajorStrides(dims);
  for (int axis = 0; axis < dims.rank(); ++axis) {
    if (dims[axis] != 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

Tensor gather(const StoredTensor& stored, const Dims& dims, const Dims& strides) {
  Tensor tensor(loadedType(stored.type), dims);
  const int64_t width = storedWidth(stored.type);
  const size_t loadedWidth = byteWidth(tensor.dtype);
  auto* out = static_cast<char*>(tensor.mutableData());
  std::array<int64_t, kMaxRank> index{};
  int64_t position = stored.offset;
  for (int64_t left = dims.elements(); left > 0; --left, out += loadedWidth) {
    uint64_t bits = 0;
    std::memcpy(&bits, stored.storage.bytes.data() + position * width, width);
    if (stored.bigEndian) bits = __builtin_bswap64(bits) >> (64 - 8 * width);
    bits = convertBits(stored.type, bits);
    std::memcpy(out, &bits, loadedWidth);
    for (int axis = dims.rank() - 1; axis >= 0; --axis) {
      if (++index[axis] < dims[axis]) {
        position += strides[axis];
        break;
      }
      position -= strides[axis] * (dims[axis] - 1);
      index[axis] = 0;
    }
  }
  return tensor;
}

Result<Tensor> loadUnsigned(StoredTensor stored) {
  stored.isUnsigned = false;
  const Tensor bits = Q8C_TRY(loadTensor(stored));
  Tensor wide(DType::Int64, bits.dims);
  const std::span<int64_t> values = wide.mutableValues<int64_t>();
  withStorageType(bits.dtype, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      for (size_t i = 0; i < values.size(); ++i)
        values[i] = static_cast<int64_t>(static_cast<std::make_unsigned_t<T>>(bits.values<T>()[i]));
    }
  });
  if (std::any_of(values.begin(), values.end(), [](int64_t value) { return value < 0; }))
    return makeError("holds integers beyond int64");
  return wide;
}

}  // namespace

int64_t storedWidth(StoredType type) {
  if (type == StoredType::Float16 || type == StoredType::Bfloat16) return 2;
  return type == StoredType::Float64 ? 8 : static_cast<int64_t>(byteWidth(loadedType(type)));
}

void StoredTensor::splitComplex() {
  offset = (Size(offset) * 2).value();
  sizes.push_back(2);
  if (!strides) return;
  for (int64_t& stride : *strides) stride = (Size(stride) * 2).value();
  strides->push_back(1);
}

Result<Tensor> loadTensor(const StoredTensor& stored) {
  if (stored.isUnsigned) return loadUnsigned(stored);
  const DType dtype = loadedType(stored.type);
  Q8C_TRY(TensorType{dtype, {stored.sizes.begin(), stored.sizes.end()}}.check());
  if (stored.strides && stored.strides->size() != stored.sizes.size()) {
    return makeError("{} strides do not match {} axes", stored.strides->size(),
                     stored.sizes.size());
  }
  const Dims dims(stored.sizes);
  if (dims.elements() == 0) return Tensor(dtype, dims);
  const Dims strides = stored.strides ? Dims(*stored.strides) : rowMajorStrides(dims);
  Q8C_TRY(checkExtent(stored, dims, strides));

  const int64_t width = storedWidth(stored.type);
  const char* first = stored.storage.bytes.data() + stored.offset * width;
  const bool native = stored.type > StoredType::Bool && stored.type <= StoredType::Float32 &&
                      !stored.bigEndian && reinterpret_cast<uintptr_t>(first) % width == 0;
  if (native && isRowMajor(dims, strides)) {
    return Tensor({dtype, dims, first}, stored.storage.owner);
  }
  return gather(stored, dims, strides);
}

}  // namespace q8c
