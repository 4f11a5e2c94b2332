#include "runtime/format/q8p_reader.h"

#include <cstring>
#include <set>

#include "q8p_generated.h"
#include "support/checksum.h"
#include "support/limits.h"
#include "support/memory.h"

namespace q8c {
namespace {

using Texts = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;

/// Copies bytewise, because FlatBuffers' verifier does not check that elements are aligned.
template <class T>
std::vector<T> toVector(const flatbuffers::Vector<T>* stored) {
  std::vector<T> values(stored ? stored->size() : 0);
  if (!values.empty()) std::memcpy(values.data(), stored->Data(), values.size() * sizeof(T));
  return values;
}

template <class T>
Result<T> soleValue(const std::vector<T>& values) {
  if (values.size() == 1) return values[0];
  return makeError("has {} values, not one", values.size());
}

Result<DType> readDType(const flatbuffers::String& name) {
  if (const std::optional<DType> dtype = parseEnum<DType>(name.str())) return *dtype;
  return makeError("has the unknown dtype '{}'", name.str());
}

Result<Shape> readShape(const Texts* texts, std::span<const Symbol> symbols) {
  Shape shape;
  if (!texts) return shape;
  for (const flatbuffers::String* text : *texts) {
    shape.push_back(Q8C_TRY(Size::parse(text->str(), symbols)));
  }
  return shape;
}

template <class T>
Result<Attribute::Value> readValue(const q8p::Attribute& stored, std::span<const Symbol> symbols) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(Q8C_TRY(soleValue(toVector(stored.ints()))));
  } else if constexpr (std::is_same_v<T, float>) {
    return Q8C_TRY(soleValue(toVector(stored.floats())));
  } else if constexpr (std::is_same_v<T, Ints>) {
    return toVector(stored.ints());
  } else if constexpr (std::is_same_v<T, Floats>) {
    return toVector(stored.floats());
  } else if constexpr (std::is_same_v<T, std::string>) {
    return stored.texts() && stored.texts()->size() == 1 ? stored.texts()->Get(0)->str() : "";
  } else {
    Shape sizes = Q8C_TRY(readShape(stored.texts(), symbols));
    if constexpr (std::is_same_v<T, Size>) return Q8C_TRY(soleValue(sizes));
    return sizes;
  }
}

Result<Op> readOp(const q8p::Step& step, std::span<const Symbol> symbols) {
  const Result<Op> blank = Op::create(step.op()->str());
  if (!blank.ok()) return makeError("{}; a newer q8c may know it", blank.error().message);
  const std::vector<Attribute> defaults = blank->attributes();
  std::vector<Attribute> attributes;
  for (const q8p::Attribute* stored : *step.attributes()) {
    Attribute& attribute = attributes.emplace_back(Attribute{stored->name()->str(), {}});
    for (const Attribute& known : defaults) {
      if (known.name != attribute.name) continue;
      const auto read = [&]<class T>(const T&) { return readValue<T>(*stored, symbols); };
      attribute.value = Q8C_TRY(std::visit(read, known.value).within(known.name));
    }
  }
  return Op::create(blank->name(), attributes);
}

/// Reads the constants of all methods, each of which follows the others or is one of them.
class ConstantReader {
 public:
  explicit ConstantReader(SharedBytes elements) : elements_(std::move(elements)) {}

  Result<Tensor> read(const q8p::Constant& stored) {
    const DType dtype = Q8C_TRY(readDType(*stored.dtype()));
    const Ints sizes = toVector(stored.dims());
    Q8C_TRY(TensorType{dtype, {sizes.begin(), sizes.end()}}.check());
    TensorView view{dtype, Dims(sizes)};
    if (stored.is_zero()) {
      const std::shared_ptr<std::byte> zeros = allocateZeros(view.bytes());
      return Tensor({dtype, view.dims, zeros.get()}, zeros);
    }
    const uint64_t offset = stored.offset();
    const size_t available = elements_.bytes.size();
    if (offset % kAlignment != 0 || offset > available || view.bytes() > available - offset)
      return makeError("is cut short or damaged: its weights lie outside it");
    if (places_.insert({offset, view.bytes()}).second) {
      if (offset < end_) return makeError("is damaged: its weights overlap");
      end_ = offset + view.bytes();
    }
    view.data = elements_.bytes.data() + offset;
    return Tensor(view, elements_.owner);
  }

 private:
  SharedBytes elements_;
  std::set<std::pair<uint64_t, size_t>> places_;
  uint64_t end_ = 0;
};

std::optional<PortQuantization> readQuantization(const q8p::Quantization* stored) {
  if (!stored) return std::nullopt;
  return PortQuantization{stored->scale(), stored->zero_point()};
}

Result<std::vector<SizeCondition>> readConditions(const q8p::Program& program,
                                                  std::span<const Symbol> symbols) {
  std::vector<SizeCondition> conditions;
  if (!program.conditions()) return conditions;
  for (const q8p::Condition* stored : *program.conditions()) {
    Size margin = Q8C_TRY(Size::parse(stored->margin()->str(), symbols));
    conditions.push_back({std::move(margin), stored->text()->str()});
  }
  return conditions;
}

/// Tables may share their strings and lists, but not so often that decoding takes quadratic time.
constexpr size_t kMaxSharing = 1024;

size_t decodedBytesOf(const q8p::Program& program) {
  size_t total = 0;
  const auto add = [&](const auto*... lists) { ((total += lists ? lists->size() : 0), ...); };
  const auto addTexts = [&](const Texts* texts) {
    for (uint32_t i = 0; texts && i < texts->size(); ++i) add(texts->Get(i));
  };
  add(program.name(), program.report(), program.model_digest());
  for (const q8p::Constant* constant : *program.constants()) add(constant->dims());
  for (const q8p::State* state : *program.states()) add(state->name());
  for (const q8p::Symbol* symbol : *program.symbols()) add(symbol->name());
  for (const q8p::Output* output : *program.outputs()) add(output->name());
  for (const q8p::Input* input : *program.inputs()) {
    add(input->name());
    addTexts(input->shape());
  }
  for (const q8p::Step* step : *program.steps()) {
    add(step->name(), step->operands());
    for (const q8p::Attribute* attribute : *step->attributes()) {
      add(attribute->name(), attribute->ints(), attribute->floats());
      addTexts(attribute->texts());
    }
  }
  if (!program.conditions()) return total;
  for (const q8p::Condition* each : *program.conditions()) add(each->margin(), each->text());
  return total;
}

Result<Listing> readListing(const q8p::Program& program, ConstantReader& constants) {
  Listing listing;
  if (program.name()) listing.name = program.name()->str();
  for (const q8p::Symbol* symbol : *program.symbols()) {
    listing.symbols.push_back({symbol->name()->str(), symbol->min(), symbol->max(),
                               symbol->example(), symbol->depends_on_data()});
  }
  Q8C_TRY(detail::checkSymbols(listing.symbols));
  listing.conditions = Q8C_TRY(readConditions(program, listing.symbols));
  for (const q8p::Input* input : *program.inputs()) {
    const DType dtype = Q8C_TRY(readDType(*input->dtype()));
    Shape shape = Q8C_TRY(readShape(input->shape(), listing.symbols));
    listing.inputs.push_back(
        {input->name()->str(),
         {TensorType{dtype, std::move(shape)}, readQuantization(input->quantization())}});
    const auto* range = input->calibrated_range();
    if (range && range->size() == 2) {
      const Floats ends = toVector(range);
      listing.calibratedRanges[input->name()->str()] = {ends[0], ends[1]};
    }
  }
  for (const q8p::Constant* constant : *program.constants())
    listing.constants.push_back(Q8C_TRY(constants.read(*constant)));
  for (const q8p::Step* step : *program.steps()) {
    const std::string name = step->name()->str();
    Op op = Q8C_TRY(readOp(*step, listing.symbols).within("node '" + name + "'"));
    listing.steps.push_back(
        {name, std::move(op), toVector(step->operands()), step->on_vulkan(), step->is_rescaled()});
  }
  for (const q8p::Output* output : *program.outputs()) {
    listing.outputs.push_back(
        {output->name()->str(), output->value(), readQuantization(output->quantization())});
    if (output->written_input() >= 0) listing.outputs.back().writtenInput = output->written_input();
  }
  std::vector<bool> isZero;
  for (const q8p::Constant* constant : *program.constants()) isZero.push_back(constant->is_zero());
  for (const q8p::State* state : *program.states()) {
    const size_t index = state->constant() - listing.inputs.size();
    const bool startsAtZero = index < isZero.size() && isZero[index];
    if (startsAtZero) isZero[index] = false;
    listing.states.push_back({state->constant(), state->next(),
                              state->name() ? state->name()->str() : "", startsAtZero});
  }
  if (std::ranges::count(isZero, true) > 0) return makeError("is damaged: it lacks some weights");
  listing.report = program.report()->str();
  listing.modelDigest = toVector(program.model_digest());
  return listing;
}

/// Version 1 had the device quantize the CPU's floats, where nothing checks them.
void quantizeOnCpu(Listing& listing) {
  const auto writerOf = [&](const Listing::Step& reader) -> Listing::Step* {
    const size_t index =
        reader.operands.empty() ? SIZE_MAX : reader.operands[0] - listing.firstResult();
    return index < static_cast<size_t>(&reader - listing.steps.data()) ? &listing.steps[index]
                                                                       : nullptr;
  };
  for (Listing::Step& step : listing.steps) {
    if (!step.op.is<QuantizeOp>()) continue;
    for (Listing::Step* moved = &step; moved && moved->isOnVulkan;) {
      moved->isOnVulkan = false;
      moved = writerOf(*moved);
      if (moved && !moved->op.is<ReshapeOp, PermuteOp>()) break;
    }
  }
}

/// Version 1 marked a rescaled step by its name.
void markRescaled(Listing& listing) {
  constexpr std::string_view kMark = ".scaled";
  for (Listing::Step& step : listing.steps) {
    for (; step.name.ends_with(kMark); step.isRescaled = true)
      step.name.resize(step.name.size() - kMark.size());
  }
}

Result<std::vector<Listing>> readMethods(const q8p::Program& root, size_t length,
                                         const SharedBytes& elements) {
  std::vector<const q8p::Program*> methods{&root};
  if (root.further_methods())
    methods.insert(methods.end(), root.further_methods()->begin(), root.further_methods()->end());
  size_t decoded = 0;
  ConstantReader constants(elements);
  std::vector<Listing> listings;
  for (const q8p::Program* method : methods) {
    decoded += decodedBytesOf(*method);
    if (decoded / kMaxSharing > length)
      return makeError("is damaged: its parts overlap; copy or compile it again");
    listings.push_back(Q8C_TRY(readListing(*method, constants)));
    if (root.version() != q8p::Version::First) continue;
    quantizeOnCpu(listings.back());
    markRescaled(listings.back());
  }
  return listings;
}

}  // namespace

bool isQ8p(std::string_view bytes) {
  // The size prefix and the root's offset come first.
  return bytes.size() >= 12 && bytes.substr(8, 4) == q8p::ProgramIdentifier();
}

uint64_t storedChecksumOf(std::string_view file) {
  uint64_t checksum = 0;
  std::memcpy(&checksum, file.data() + file.size() - sizeof(checksum), sizeof(checksum));
  return checksum;
}

Result<std::vector<Listing>> readQ8p(const SharedBytes& file) {
  if (!isQ8p(file.bytes))
    return makeError(
        "is not a .q8p program; `q8c compile` makes one, with the cpu or the vulkan back end");
  const uint64_t checksum = storedChecksumOf(file.bytes);
  const std::string_view body = file.bytes.substr(0, file.bytes.size() - sizeof(checksum));
  const auto* start = reinterpret_cast<const uint8_t*>(body.data());
  const size_t length = sizeof(uint32_t) + flatbuffers::GetPrefixedSize(start);
  if (alignUp(length) > body.size() || length >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    return makeError("is cut short; copy or compile it again");
  }
  if (checksum != checksumOf({&body, 1}))
    return makeError("is damaged or cut short, as its checksum shows; copy or compile it again");
  constexpr uint32_t kMaxDepth = 8;
  flatbuffers::Verifier verifier(start, length, kMaxDepth, static_cast<uint32_t>(length));
  if (!q8p::VerifySizePrefixedProgramBuffer(verifier)) {
    return makeError("is damaged; copy or compile it again");
  }
  const q8p::Program& program = *q8p::GetSizePrefixedProgram(start);
  if (program.version() < q8p::Version::First || program.version() > q8p::Version::Current) {
    return makeError("has format version {}, but this q8c reads up to version {}; update q8c",
                     static_cast<uint32_t>(program.version()),
                     static_cast<uint32_t>(q8p::Version::Current));
  }
  const SharedBytes elements{body.substr(alignUp(length)), file.owner};
  return withinLimits([&] { return readMethods(program, length, elements); });
}

}  // namespace q8c
