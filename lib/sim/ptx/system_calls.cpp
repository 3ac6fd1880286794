// The functions that the driver provides to kernels: printf, assert, malloc and free.

#include <fmt/format.h>
#include <cstdio>

#include "addressing.hpp"
#include "error.hpp"
#include "grid.hpp"
#include "opcode.hpp"

namespace gpuctx::sim::ptx {
namespace {

/// One thread's view of a call.
class Caller {
 public:
  Caller(Warp& warp, const Instruction& call, unsigned lane) : warp_(warp), call_(call), lane_(lane) {}

  bool hasFailed() const { return !(warp_.active & maskOf(lane_)); }

  /// Returns 0 if the access is illegal.
  Word read(Word address, std::size_t bytes) {
    const std::byte* from = checked(address, {bytes, true, false});
    return from ? loadWord(from, bytes) : 0;
  }

  std::string readString(Word address) {
    std::string text;
    while (const Word c = read(address++, 1)) text += static_cast<char>(c);
    return text;
  }

  Word argument(unsigned index, std::size_t bytes = 8) {
    return read(addressOf(call_.vectorSize + 1 + index), bytes);
  }

  void setResult(Word value, std::size_t bytes) {
    if (std::byte* to = checked(addressOf(0), {bytes, false, true})) storeWord(to, bytes, value);
  }

 private:
  Word addressOf(unsigned operand) const {
    return windowOf(Space::local) + warp_.path().frame->localBegin + call_.operands.at(operand).offset;
  }

  std::byte* checked(Word address, const WarpAccess& access) {
    Lanes addresses{};
    addresses[lane_] = address;
    const Pointers pointers =
        locate(warp_, warp_.active & maskOf(lane_), Space::generic, addresses, access, access.bytes);
    return hasFailed() ? nullptr : pointers[lane_];
  }

  Warp& warp_;
  const Instruction& call_;
  unsigned lane_;
};

/// The arguments are packed in a buffer, each aligned to its size.
void printFormatted(Warp& warp, const Instruction& instruction) {
  for (const unsigned lane : LanesIn{warp.active}) {
    Caller caller(warp, instruction, lane);
    const std::string format = caller.readString(caller.argument(0));
    Word address = caller.argument(1);
    Word count = 0;
    const auto next = [&](std::size_t bytes) {
      ++count;
      address = alignUp(address, bytes) + bytes;
      return caller.read(address - bytes, bytes);
    };
    for (std::size_t i = 0; i < format.size() && !caller.hasFailed(); ++i) {
      const bool startsField = format[i] == '%';
      if (startsField) ++i;
      if (!startsField || format[i] == '%') {
        std::putchar(format[i]);
        continue;
      }
      std::string field = "%";
      for (; std::string_view("+- #.*0123456789").contains(format[i]); ++i)
        field += format[i] == '*' ? std::to_string(static_cast<int>(next(4))) : std::string(1, format[i]);
      const std::size_t end = std::min(format.find_first_not_of("hlzjt", i), format.size());
      const std::string length = format.substr(i, end - i);
      const char conversion = format[i = end];
      const bool isWide = !length.empty() && length[0] != 'h';
      if (std::string_view("aAeEfFgG").contains(conversion)) {
        std::printf((field + conversion).c_str(), std::bit_cast<double>(next(8)));
      } else if (conversion == 's') {
        const Word text = next(8);
        std::printf((field + 's').c_str(), text ? caller.readString(text).c_str() : "(null)");
      } else if (conversion == 'p') {
        std::printf((field + 'p').c_str(), std::bit_cast<void*>(next(8)));
      } else if (!std::string_view("cdiouxX").contains(conversion)) {
        throw Error("the printf format '" + format + "' is not simulated");
      } else if (isWide) {
        std::printf((field + "ll" + conversion).c_str(), static_cast<long long>(next(8)));
      } else {
        std::printf(field.append(length).append(1, conversion).c_str(), static_cast<int>(next(4)));
      }
    }
    caller.setResult(count, 4);
  }
}

void failAssertion(Warp& warp, const Instruction& instruction) {
  Caller caller(warp, instruction, *LanesIn{warp.active});
  const std::string message =
      fmt::format("fails the assertion '{}' of {}:{}", caller.readString(caller.argument(0)),
                  caller.readString(caller.argument(1)), caller.argument(2, 4));
  if (warp.active) warp.fail(warp.active, Fault::assertion, message);
}

void allocateOnHeap(Warp& warp, const Instruction& instruction) {
  for (const unsigned lane : LanesIn{warp.active}) {
    Caller caller(warp, instruction, lane);
    caller.setResult(warp.grid.environment.allocate(caller.argument(0)), 8);
  }
}

void freeOnHeap(Warp& warp, const Instruction& instruction) {
  for (const unsigned lane : LanesIn{warp.active}) {
    const Word address = Caller(warp, instruction, lane).argument(0);
    if (address && !warp.grid.environment.free(address))
      warp.fail(maskOf(lane), Fault::illegalAddress,
                "frees memory that did not come from malloc, or frees it twice");
  }
}

}  // namespace

Handler findSystemCall(std::string_view name, std::size_t argumentCount) {
  if (name == "vprintf" && argumentCount == 2) return printFormatted;
  if (name == "__assertfail" && argumentCount == 5) return failAssertion;
  if (name == "malloc" && argumentCount == 1) return allocateOnHeap;
  if (name == "free" && argumentCount == 1) return freeOnHeap;
  return nullptr;
}

}  // namespace gpuctx::sim::ptx
