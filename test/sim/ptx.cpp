// The PTX parser and interpreter alone, on malformed and on randomly damaged text.

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdlib>
#include <random>
#include <span>

#include "sim/ptx/error.hpp"
#include "sim/ptx/grid.hpp"

using namespace gpuctx::sim::ptx;
using Catch::Matchers::ContainsSubstring;

namespace {

/// It uses each part of the syntax. Thread t stores 3 t + 7 if t is odd, and 3 t + 8 otherwise.
constexpr std::string_view sample = R"(
.version 8.0 // a comment
.target sm_80, debug
.address_size 64
.file 1 "a.cu"
.extern .func (.param .b64 result) malloc (.param .b64 size);
.func (.param .b32 result) triple (.param .align 8 .b8 value[8]);
.global .align 4 .u32 table[2][2] = {{1, 0x2}, {0b11, 04}};
.global .attribute(.managed) .u64 pointers[] = {generic(table)+4, triple};
.global .u8 packed[2] = {0xFF(table), 0xFF00(generic(table))};
.const .f64 half = 5.0e-1;
.extern .shared .align 16 .b8 dynamic[];
.func (.param .b32 result) triple (.param .align 8 .b8 value[8]) {
  .reg .b32 %r<3>;
  ld.param.v2.u32 {%r1, _}, [value+0];
  mul.lo.s32 %r2, %r1, 3;
  st.param.b32 [result], %r2;
  ret;
}
.visible .entry run (.param .u64 .ptr .global .align 4 out) .maxntid 64, 1, 1 .minnctapersm 2 {
  .local .align 8 .b8 depot[16];
  .shared .align 8 .b64 arrived;
  .reg .pred %p<4>; .reg .b32 %r<9>; .reg .b64 %rd<6>; .reg .f32 f, g; .reg .b128 wide;
  .loc 1 2 3
  mov.u32 %r1, %tid.x;
  { /* a call */
    .param .align 8 .b8 argument[8]; .param .b32 returned;
    st.param.b32 [argument], %r1;
    mov.u64 %rd1, triple;
    prototype: .callprototype (.param .b32 _) _ (.param .align 8 .b8 _[8]);
    call (returned), %rd1, (argument), prototype;
    ld.param.b32 %r2, [returned];
  }
  mov.b128 wide, {%rd1, 0}; mov.b128 {%rd4, %rd5}, wide;
  st.local.u32 [depot+4], %r2; cvta.local.u64 %rd2, depot+8; ld.u32 %r2, [%rd2+-4];
  mov.f32 f, 0f40200000; fma.rn.ftz.f32 g, f, 2.0, 0d4000000000000000; cvt.rzi.s32.f32 %r3, g;
  shfl.sync.bfly.b32 %r4|%p1, %r1, 1, 31, -1;
  atom.shared.add.u32 %r5, [dynamic], 1; mbarrier.init.shared.b64 [arrived], 1;
  bar.red.popc.u32 %r6, 0, !%p1;
  and.b32 %r4, %r4, 1;
  targets: .branchtargets done, even;
  brx.idx %r4, targets;
even:
  .pragma "nounroll";
  add.s32 %r3, %r3, 1; setp.lt.and.s32 %p2|%p3, %r3, 8, %p1;
  @%p2 bra even;
done:
  ld.param.u64 %rd3, [out]; mad.wide.u32 %rd3, %r1, 4, %rd3; add.s32 %r2, %r2, %r3;
  cp.async.ca.shared.global [dynamic], [%rd3], 4;
  st.release.sys.global.u32 [%rd3], %r2;
}
.section .debug_str { $L0: .b8 0 }
)";

/// A GPU whose only global memory is `values`.
struct TestGpu final : Environment, GlobalMemory {
  Mask access(const WarpAccess& access, const Lanes& addresses, Mask lanes,
              std::string& /*problem*/) override {
    Mask illegal = 0;
    for (const unsigned lane : LanesIn{lanes}) {
      const Word offset = addresses[lane] - reinterpret_cast<Word>(values.data());
      if (offset > sizeof values || access.bytes > sizeof values - offset) illegal |= maskOf(lane);
    }
    return illegal;
  }
  void fence(Scope /*scope*/, bool /*acquires*/, bool /*releases*/) override {}
  std::shared_ptr<GlobalMemory> memoryForBlock() override { return {std::shared_ptr<void>(), this}; }
  void reportFault(Fault /*fault*/, const Instruction& /*where*/, const std::string& message,
                   int /*threads*/) override {
    faults += message;
  }
  Word allocate(std::size_t /*bytes*/) override { return 0; }
  bool free(Word /*address*/) override { return false; }
  Word nanoseconds() override { return 0; }

  /// Parses the text, and runs its kernels for one step, on 34 threads.
  void run(std::string text) {
    Module module;
    module.add(std::move(text));
    const auto address = reinterpret_cast<Word>(values.data());
    for (const Definition& definition : module.functions) {
      if (!definition.isKernel) continue;
      const Kernel kernel(module, definition, [&](const Variable&) { return address; });
      if (kernel.dynamicSharedOffset > 1 << 16) continue;  // a launch would fail
      const auto bytes = std::as_bytes(std::span(&address, 1));
      Grid(kernel,
           {.blockSize = {34, 1, 1}, .dynamicSharedBytes = 16, .parameters = {bytes.begin(), bytes.end()}},
           *this)
          .step();
    }
  }

  std::array<unsigned, 34> values{};
  std::string faults;
};

std::string sampleWith(std::string_view from, std::string_view to) {
  return std::string(sample).replace(sample.find(from), from.size(), to);
}

/// Deletes, replaces or repeats a few characters or words.
std::string damaged(std::mt19937& random) {
  constexpr std::string_view characters = "{}[]()<>,;:|!@+-_.%\"/*019xf \n\xff";
  const auto below = [&](std::size_t limit) { return random() % limit; };
  const auto wordAfter = [](std::string_view text, std::size_t position) {
    const std::size_t begin = std::min(text.find_first_of(" .", position), text.size() - 1) + 1;
    return text.substr(begin, text.find_first_of(" .,;", begin) - begin);
  };
  std::string text(sample);
  for (std::size_t edits = 1 + below(3); edits > 0; --edits) {
    const std::size_t at = below(text.size());
    const std::string_view word = wordAfter(text, at);
    const std::size_t wordAt = word.data() - text.data();
    switch (below(8)) {
      case 0:
        text.erase(at, 1 + below(12));
        break;
      case 1:
        text[at] = characters[below(characters.size())];
        break;
      case 2:
        text.insert(at, sample.substr(below(sample.size()), below(40)));
        break;
      case 3:
        text.replace(wordAt, word.size(),
                     std::to_string(static_cast<long>(random()) * random() % (1L << below(40)) - 2));
        break;
      default:
        text.replace(wordAt, word.size(), wordAfter(sample, below(sample.size())));
    }
  }
  return below(20) == 0 ? text.substr(0, below(text.size())) : text;
}

}  // namespace

TEST_CASE("each part of PTX's syntax is read and executed") {
  TestGpu gpu;
  gpu.run(std::string(sample));
  CHECK(gpu.faults.empty());
  for (unsigned t = 0; t < gpu.values.size(); ++t) CHECK(gpu.values[t] == 3 * t + 8 - t % 2);
}

TEST_CASE("a fault names the line of the source, if the PTX has it") {
  TestGpu gpu;
  gpu.run(sampleWith("[depot+4]", "[depot+4000]"));
  CHECK_THAT(gpu.faults, ContainsSubstring(
                             "thread (0, 0, 0) of block (0, 0, 0) at a.cu:2 writes 4 bytes at offset 4000"));
}

TEST_CASE("an unknown opcode, modifier, type or operand is never guessed at") {
  for (const std::string_view instruction :
       {"frob.b32 %r4, %r4, 1", "and.sat.b32 %r4, %r4, 1", "and.f32 %r4, %r4, 1", "and.b32 %r4, %r4",
        "and.b32 1, %r4, 1", "and.b32 %r4, %r9, 1", "mov.u32 %r4, %clusterid.x",
        "cvt.rn.e4m3x2.f32 %r4, f, g", "call absent, ()"}) {
    CHECK_THROWS_WITH(TestGpu().run(sampleWith("and.b32 %r4, %r4, 1", instruction)),
                      "the instruction '" + std::string(instruction) + "' is not simulated");
  }
  CHECK_NOTHROW(TestGpu().run(sampleWith("  ret;", "ret; frob;")));
}

TEST_CASE("malformed PTX is an error that shows the place") {
  CHECK_THROWS_WITH(TestGpu().run(""), "expected '.version' but found the end");
  CHECK_THROWS_WITH(TestGpu().run(sampleWith("[2][2]", "[3]")),
                    ContainsSubstring("an initializer that fits"));
  CHECK_THROWS_WITH(TestGpu().run(sampleWith(".align 16", ".align 0")), ContainsSubstring("a power of 2"));
  CHECK_THROWS_WITH(TestGpu().run(sampleWith("5.0e-1", "5.x")), "expected a number but found '5.x'");
  CHECK_THROWS_WITH(TestGpu().run(sampleWith("depot[16]", "depot[999999]")), ContainsSubstring("512 KiB"));
}

TEST_CASE("damaged PTX runs or throws an Error, and never crashes") {
  const char* given = std::getenv("GPUCTX_FUZZ_ROUNDS");
  const long rounds = given ? std::strtol(given, nullptr, 10) : 10'000;
  std::mt19937 random(1);
  long rejected = 0;
  for (long round = 0; round < rounds; ++round) {
    try {
      TestGpu().run(damaged(random));
    } catch (const Error&) {
      ++rejected;
    }
  }
  CHECK(rejected > rounds / 4);
  CHECK(rejected < rounds - rounds / 20);
}
