#include "q8c/runtime/isa.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif
#if defined(__linux__)
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__APPLE__)
#include "runtime/platform/apple.h"
#endif

#include <array>
#include <cstring>
#include <fstream>

#include "support/text.h"

namespace q8c {
namespace {

[[maybe_unused]] constexpr bool hasBits(uint64_t word, uint64_t bits) {
  return (word & bits) == bits;
}

#if defined(__x86_64__)

struct CpuidLeaf {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
};

/// Zeros for a leaf that the CPU lacks.
CpuidLeaf cpuid(unsigned leaf, unsigned subleaf = 0) {
  CpuidLeaf r;
  __get_cpuid_count(leaf, subleaf, &r.eax, &r.ebx, &r.ecx, &r.edx);
  return r;
}

bool mayUseAmx() {
#if defined(__linux__)
  constexpr unsigned kTilesAndInt8 = 3U << 24;
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  // Linux refuses unless it saves the tiles, and every signal stack has room for them.
  return hasBits(cpuid(7).edx, kTilesAndInt8) &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

// The builtin also checks that the operating system saves the registers. cpuid is slow in a virtual
// machine, so its answers are kept.
bool runs(Isa isa) {
  __builtin_cpu_init();
  const bool hasAvx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                       __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  if (isa == Isa::AvxVnni) {
    static const bool hasVnni = cpuid(7).eax >= 1 && hasBits(cpuid(7, 1).eax, 1U << 4);
    return hasAvx2 && hasVnni;
  }
  if (isa == Isa::Avx512Vnni) {
    return hasAvx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vnni");
  }
  if (isa == Isa::Amx) {
    static const bool hasAmx = runs(Isa::Avx512Vnni) && mayUseAmx();
    return hasAmx;
  }
  return isa == Isa::Avx2 && hasAvx2;
}

std::string describeCpu() {
  const std::array leaves{cpuid(0x80000002), cpuid(0x80000003), cpuid(0x80000004), CpuidLeaf()};
  char brand[sizeof(leaves)];
  std::memcpy(brand, leaves.data(), sizeof(leaves));
  std::string name(brand + std::strspn(brand, " "));
  name.erase(name.find_last_not_of(' ') + 1);
  // Virtual machines give several generations one brand.
  return fmt::format("{} ({:x})", name, cpuid(1).eax);
}

#elif defined(__aarch64__) && defined(__linux__)

bool runs(Isa isa) {
  constexpr uint64_t kDotprod = 1U << 20;
  constexpr uint64_t kI8mm = 1U << 13;
  if (isa == Isa::Dotprod) return hasBits(getauxval(AT_HWCAP), kDotprod);
  if (isa == Isa::I8mm) return runs(Isa::Dotprod) && hasBits(getauxval(AT_HWCAP2), kI8mm);
  return isa == Isa::Neon;
}

/// The last core is usually one of the largest.
std::string describeCpu() {
  std::string identity = "unknown";
  std::ifstream(fmt::format("/sys/devices/system/cpu/cpu{}/regs/identification/midr_el1",
                            sysconf(_SC_NPROCESSORS_CONF) - 1)) >>
      identity;
  return fmt::format("AArch64 ({})", identity);
}

#elif defined(__aarch64__) && defined(__APPLE__)

bool runs(Isa isa) {
  if (isa == Isa::Dotprod) return system::settingNamed("hw.optional.arm.FEAT_DotProd") != 0;
  if (isa == Isa::I8mm)
    return runs(Isa::Dotprod) && system::settingNamed("hw.optional.arm.FEAT_I8MM") != 0;
  return isa == Isa::Neon;
}

std::string describeCpu() {
  return fmt::format("Apple ({:x})", system::settingNamed("hw.cpufamily"));
}

#else

bool runs([[maybe_unused]] Isa isa) {
#if defined(__aarch64__)
  return isa == Isa::Neon;
#else
  return false;
#endif
}

std::string describeCpu() { return "unknown CPU"; }

#endif

}  // namespace

bool isAvailable(Isa isa) { return isa == Isa::Scalar || runs(isa); }

std::vector<Isa> availableIsas() {
  std::vector<Isa> isas;
  for (size_t index = 0; index < enumNames(Isa{}).size(); ++index) {
    if (isAvailable(static_cast<Isa>(index))) isas.push_back(static_cast<Isa>(index));
  }
  return isas;
}

Isa bestIsa() {
  static const Isa best = availableIsas().back();
  return best;
}

Status detail::checkAvailable(Isa isa) {
  if (isAvailable(isa)) return {};
  std::vector<std::string> names;
  for (const Isa available : availableIsas()) names.push_back(nameOf(available));
  return makeError("this CPU, or its operating system, cannot run {} kernels; it runs {}",
                   nameOf(isa), joinWithCommas(names));
}

std::string detail::cpuName() {
  static const std::string name = describeCpu();
  return name;
}

}  // namespace q8c
