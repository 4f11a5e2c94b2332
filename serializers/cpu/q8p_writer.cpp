#include "serializers/cpu/q8p_writer.h"

#include "q8p_generated.h"
#include "support/checksum.h"
#include "support/files.h"
#include "support/memory.h"

namespace q8c {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

// Argument evaluation order is unspecified and would decide the file's layout, so each part of a
// table is written in a statement of its own.
template <class T, class Write>
auto writeEach(FlatBufferBuilder& builder, const std::vector<T>& items, Write write) {
  std::vector<decltype(write(items[0]))> offsets;
  offsets.reserve(items.size());
  for (const T& item : items) offsets.push_back(write(item));
  return builder.CreateVector(offsets);
}

auto writeShape(FlatBufferBuilder& builder, const Shape& shape) {
  return writeEach(builder, shape,
                   [&](const Size& size) { return builder.CreateSharedString(size.str()); });
}

template <class T>
Offset<q8p::Attribute> writeAttribute(FlatBufferBuilder& builder, const std::string& key,
                                      const T& value) {
  const auto name = builder.CreateSharedString(key);
  if constexpr (std::is_integral_v<T> || std::is_same_v<T, Ints>) {
    return q8p::CreateAttribute(builder, name, builder.CreateVector(Ints{value}));
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, Floats>) {
    return q8p::CreateAttribute(builder, name, 0, builder.CreateVector(Floats{value}));
  } else if constexpr (std::is_same_v<T, std::string>) {
    const auto text = builder.CreateSharedString(value);
    return q8p::CreateAttribute(builder, name, 0, 0, builder.CreateVector(&text, 1));
  } else {
    return q8p::CreateAttribute(builder, name, 0, 0, writeShape(builder, Shape{value}));
  }
}

Offset<q8p::Step> writeStep(FlatBufferBuilder& builder, const Listing::Step& step) {
  const auto name = builder.CreateString(step.name);
  const auto op = builder.CreateSharedString(std::string(step.op.name()));
  const auto operands = builder.CreateVector(step.operands);
  const auto attributes =
      writeEach(builder, step.op.nonDefaultAttributes(), [&](const Attribute& attribute) {
        return std::visit([&](const auto& v) { return writeAttribute(builder, attribute.name, v); },
                          attribute.value);
      });
  return q8p::CreateStep(builder, name, op, operands, attributes, step.isOnVulkan, step.isRescaled);
}

Offset<q8p::Quantization> writeQuantization(FlatBufferBuilder& builder,
                                            const std::optional<PortQuantization>& quantization) {
  if (!quantization) return {};
  return q8p::CreateQuantization(builder, quantization->scale, quantization->zeroPoint);
}

/// The elements that follow the FlatBuffer. Those that constants share are there once.
class Elements {
 public:
  uint64_t offsetOf(const Tensor& constant) {
    const auto [place, isNew] = offsets_.try_emplace({constant.data, constant.bytes()}, end_);
    if (isNew) {
      stored.push_back(&constant);
      end_ += alignUp(constant.bytes());
    }
    return place->second;
  }

  std::vector<const Tensor*> stored;

 private:
  std::map<std::pair<const void*, size_t>, uint64_t> offsets_;
  uint64_t end_ = 0;
};

auto writeConstants(FlatBufferBuilder& builder, const Listing& listing, Elements& elements) {
  std::vector<bool> isZero(listing.constants.size());
  for (const Listing::State& state : listing.states)
    isZero[state.constant - listing.inputs.size()] = state.startsAtZero;
  return writeEach(builder, listing.constants, [&](const Tensor& constant) {
    const auto dtype = builder.CreateSharedString(nameOf(constant.dtype));
    const auto dims = builder.CreateVector(Ints(constant.dims.begin(), constant.dims.end()));
    const bool zero = isZero[&constant - listing.constants.data()];
    return q8p::CreateConstant(builder, dtype, dims, zero ? 0 : elements.offsetOf(constant), zero);
  });
}

Offset<q8p::Program> writeProgram(FlatBufferBuilder& builder, const Listing& listing,
                                  llvm::ArrayRef<const Listing*> further, Elements& elements) {
  const auto symbols = writeEach(builder, listing.symbols, [&](const Symbol& symbol) {
    return q8p::CreateSymbol(builder, builder.CreateString(symbol.name), symbol.min, symbol.max,
                             symbol.example, symbol.dependsOnData);
  });
  const auto inputs = writeEach(builder, listing.inputs, [&](const Port& input) {
    const auto name = builder.CreateString(input.name);
    const auto dtype = builder.CreateSharedString(nameOf(input.type.dtype));
    const auto shape = writeShape(builder, input.type.shape);
    const auto quantization = writeQuantization(builder, input.type.quantization);
    const auto range = listing.calibratedRanges.find(input.name);
    if (range == listing.calibratedRanges.end())
      return q8p::CreateInput(builder, name, dtype, shape, quantization);
    return q8p::CreateInput(builder, name, dtype, shape, quantization,
                            builder.CreateVector(Floats{range->second.min, range->second.max}));
  });
  const auto constants = writeConstants(builder, listing, elements);
  const auto steps = writeEach(builder, listing.steps,
                               [&](const Listing::Step& step) { return writeStep(builder, step); });
  const auto outputs = writeEach(builder, listing.outputs, [&](const Listing::Output& output) {
    const auto name = builder.CreateString(output.name);
    return q8p::CreateOutput(builder, name, output.value,
                             writeQuantization(builder, output.quantization),
                             output.writtenInput ? static_cast<int32_t>(*output.writtenInput) : -1);
  });
  const auto states = writeEach(builder, listing.states, [&](const Listing::State& state) {
    return q8p::CreateState(builder, state.constant, state.next,
                            builder.CreateSharedString(state.name));
  });
  const auto conditions =
      writeEach(builder, listing.conditions, [&](const SizeCondition& condition) {
        const auto margin = builder.CreateString(condition.margin.str());
        return q8p::CreateCondition(builder, margin, builder.CreateString(condition.text));
      });
  const auto digest = builder.CreateVector(listing.modelDigest);
  const auto report = builder.CreateString(listing.report);
  const auto name = builder.CreateString(listing.name);
  const auto others = writeEach(builder, further.vec(), [&](const Listing* other) {
    return writeProgram(builder, *other, {}, elements);
  });
  return q8p::CreateProgram(builder, q8p::Version::Current, symbols, inputs, constants, steps,
                            outputs, states, report, conditions, digest, name, others);
}

}  // namespace

Result<size_t> writeQ8p(const std::string& path, llvm::ArrayRef<const Listing*> methods) {
  FlatBufferBuilder builder;
  Elements elements;
  q8p::FinishSizePrefixedProgramBuffer(
      builder, writeProgram(builder, *methods[0], methods.drop_front(), elements));

  static constexpr std::array<char, kAlignment> kZeros{};
  std::vector<std::string_view> pieces;
  size_t size = 0;
  const auto appendAligned = [&](const void* data, size_t bytes) {
    pieces.emplace_back(static_cast<const char*>(data), bytes);
    pieces.emplace_back(kZeros.data(), alignUp(bytes) - bytes);
    size += alignUp(bytes);
  };
  appendAligned(builder.GetBufferPointer(), builder.GetSize());
  for (const Tensor* constant : elements.stored) appendAligned(constant->data, constant->bytes());
  const uint64_t checksum = checksumOf(pieces);
  pieces.emplace_back(reinterpret_cast<const char*>(&checksum), sizeof(checksum));
  Q8C_TRY(writeFile(path, pieces));
  return size + sizeof(checksum);
}

}  // namespace q8c
