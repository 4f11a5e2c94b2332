#include "importers/data/formats/pickle.h"

#include <bit>
#include <cstring>
#include <unordered_map>

namespace q8c::importer {
namespace {

using Kind = PickleObject::Kind;
using Items = std::vector<const PickleObject*>;

enum class Opcode : uint8_t {
  Mark = '(',
  EmptyTuple = ')',
  Stop = '.',
  BinFloat = 'G',
  BinInt = 'J',
  BinInt1 = 'K',
  BinInt2 = 'M',
  None = 'N',
  BinPersId = 'Q',
  Reduce = 'R',
  BinUnicode = 'X',
  EmptyList = ']',
  Append = 'a',
  Build = 'b',
  Global = 'c',
  Appends = 'e',
  BinGet = 'h',
  LongBinGet = 'j',
  BinPut = 'q',
  LongBinPut = 'r',
  SetItem = 's',
  Tuple = 't',
  SetItems = 'u',
  EmptyDict = '}',
  Proto = 0x80,
  NewObject = 0x81,
  Tuple1 = 0x85,
  Tuple2 = 0x86,
  Tuple3 = 0x87,
  NewTrue = 0x88,
  NewFalse = 0x89,
  Long1 = 0x8a,
};

/// Names and arguments are copied for each call, which would take quadratic time for long ones.
constexpr size_t kMaxCopied = 256;

/// The pickle's stack machine. After a failure its steps yield empty values until run() notices.
class Machine {
 public:
  Machine(std::string_view bytes, std::deque<PickleObject>& objects)
      : rest_(bytes), objects_(objects) {}

  Result<const PickleObject*> run() {
    while (failure_.empty()) {
      const auto opcode = static_cast<Opcode>(takeUnsigned(1));
      if (opcode != Opcode::Stop) {
        step(opcode);
      } else if (const PickleObject* root = &top(); failure_.empty()) {
        return root;
      }
    }
    return makeError("the pickle {}", failure_);
  }

 private:
  void fail(std::string why) {
    if (failure_.empty()) failure_ = std::move(why);
  }

  std::string_view take(size_t count) {
    if (count > rest_.size()) {
      fail("is cut short");
      return {};
    }
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  std::string takeLine() {
    std::string line(take(rest_.find('\n')));
    if (line.size() > kMaxCopied) fail("has a name that is too long");
    take(1);
    return line;
  }

  uint64_t takeUnsigned(size_t width) {
    if (width > sizeof(uint64_t)) fail("holds an integer beyond 64 bits");
    uint64_t value = 0;
    const std::string_view bytes = take(width);
    if (failure_.empty()) std::memcpy(&value, bytes.data(), width);
    return value;
  }

  int64_t takeSigned(size_t width) {
    const uint64_t bits = takeUnsigned(width);
    if (width == 0 || !failure_.empty()) return 0;
    const size_t unused = 64 - 8 * width;
    return static_cast<int64_t>(bits << unused) >> unused;
  }

  void push(PickleObject object) { stack_.push_back(&objects_.emplace_back(std::move(object))); }
  void pushInteger(int64_t value) { push({.kind = Kind::Integer, .integer = value}); }
  void pushSequence(Items items) { push({.kind = Kind::Sequence, .items = std::move(items)}); }

  PickleObject& top() {
    if (stack_.empty()) {
      fail("takes more from its stack than it put there");
      push({});
    }
    return *stack_.back();
  }

  Items pop(size_t count) {
    Items items(count);
    while (count > 0) {
      items[--count] = &top();
      stack_.pop_back();
    }
    return items;
  }

  Items popToMark() {
    if (marks_.empty() || marks_.back() > stack_.size()) {
      fail("lacks a mark");
      return {};
    }
    const size_t mark = marks_.back();
    marks_.pop_back();
    return pop(stack_.size() - mark);
  }

  void extend(Kind kind, const Items& items) {
    PickleObject& container = top();
    if (container.kind != kind || (kind == Kind::Dict && items.size() % 2 != 0)) {
      fail("adds items to the wrong kind of object");
    }
    container.items.insert(container.items.end(), items.begin(), items.end());
  }

  void recall(uint64_t slot) {
    const auto found = memo_.find(slot);
    if (found == memo_.end()) return fail("refers to an object that it never stored");
    stack_.push_back(found->second);
  }

  void pushGlobal() {
    const std::string module = takeLine();
    push({.kind = Kind::Global, .text = module + "." + takeLine()});
  }

  Items argumentsIn(const PickleObject& tuple) {
    if (tuple.items.size() > kMaxCopied) fail("has a call with too many arguments");
    return tuple.items;
  }

  void pushCall() {
    const Items call = pop(2);
    if (call[0]->kind != Kind::Global || call[1]->kind != Kind::Sequence) {
      fail("calls something that is not a function");
    }
    if (call[0]->text == "collections.OrderedDict" || call[0]->text == "collections.defaultdict")
      return push({.kind = Kind::Dict});
    push({.kind = Kind::Call, .text = call[0]->text, .items = argumentsIn(*call[1])});
  }

  void step(Opcode opcode) {
    switch (opcode) {
      case Opcode::Proto:
        take(1);
        return;
      case Opcode::Mark:
        return marks_.push_back(stack_.size());
      case Opcode::None:
        return push({});
      case Opcode::NewTrue:
      case Opcode::NewFalse:
        return pushInteger(opcode == Opcode::NewTrue ? 1 : 0);
      case Opcode::BinInt1:
      case Opcode::BinInt2:
        return pushInteger(static_cast<int64_t>(takeUnsigned(opcode == Opcode::BinInt1 ? 1 : 2)));
      case Opcode::BinInt:
        return pushInteger(takeSigned(4));
      case Opcode::Long1:
        return pushInteger(takeSigned(takeUnsigned(1)));
      case Opcode::BinFloat:
        return push({.kind = Kind::Real,
                     .real = std::bit_cast<double>(__builtin_bswap64(takeUnsigned(8)))});
      case Opcode::BinUnicode:
        return push({.kind = Kind::String, .text = std::string(take(takeUnsigned(4)))});
      case Opcode::Global:
        return pushGlobal();
      case Opcode::EmptyTuple:
      case Opcode::EmptyList:
        return push({.kind = Kind::Sequence, .isList = opcode == Opcode::EmptyList});
      case Opcode::Tuple1:
      case Opcode::Tuple2:
      case Opcode::Tuple3:
        return pushSequence(
            pop(static_cast<size_t>(opcode) - static_cast<size_t>(Opcode::Tuple1) + 1));
      case Opcode::Tuple:
        return pushSequence(popToMark());
      case Opcode::Append:
      case Opcode::Appends:
        return extend(Kind::Sequence, opcode == Opcode::Append ? pop(1) : popToMark());
      case Opcode::EmptyDict:
        return push({.kind = Kind::Dict});
      case Opcode::SetItem:
      case Opcode::SetItems:
        return extend(Kind::Dict, opcode == Opcode::SetItem ? pop(2) : popToMark());
      case Opcode::Reduce:
      case Opcode::NewObject:
        return pushCall();
      case Opcode::Build:
        // An object's attributes, such as a state dict's versions, hold no weights.
        pop(1);
        return;
      case Opcode::BinPersId:
        return push({.kind = Kind::External, .items = argumentsIn(*pop(1)[0])});
      case Opcode::BinPut:
      case Opcode::LongBinPut:
        memo_[takeUnsigned(opcode == Opcode::BinPut ? 1 : 4)] = &top();
        return;
      case Opcode::BinGet:
      case Opcode::LongBinGet:
        return recall(takeUnsigned(opcode == Opcode::BinGet ? 1 : 4));
      default:
        return fail(fmt::format("has opcode {:#04x}, which plain tensors never need",
                                static_cast<unsigned>(opcode)));
    }
  }

  std::string_view rest_;
  std::deque<PickleObject>& objects_;
  std::vector<PickleObject*> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint64_t, PickleObject*> memo_;
  std::string failure_;
};

}  // namespace

Result<Pickle> Pickle::parse(std::string_view bytes) {
  Pickle pickle;
  pickle.root_ = Q8C_TRY(Machine(bytes, pickle.objects_).run());
  return pickle;
}

}  // namespace q8c::importer
