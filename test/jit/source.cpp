// Reading sources, and compiling them to .ptx files. These tests need no GPU.

#include <gpuctx/jit.hpp>

#include <sys/stat.h>
#include <catch2/generators/catch_generators.hpp>

#include <random>

#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/process.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

const std::string storesValue = "extern \"C\" __global__ void store(int* x) { *x = VALUE; }\n";

std::string ptxOf(const Folder& folder, const fs::path& source, const jit::CompileOptions& options = {}) {
  return folder.read(jit::updatePtx(folder / source, {.architecture = hopper, .compile = options}).path);
}

std::string encode(const std::string& text, const std::string& encoding) {
  std::string bytes = encoding == "BOM"        ? "\xEF\xBB\xBF"
                      : encoding == "UTF-16LE" ? "\xFF\xFE"
                      : encoding == "UTF-16BE" ? "\xFE\xFF"
                                               : "";
  for (const char c : text) {
    if (encoding == "UTF-16BE") bytes += '\0';
    if (c == '\n' && (encoding == "CRLF" || encoding == "BOM")) bytes += '\r';
    bytes += c == '\n' && encoding == "CR" ? '\r' : c;
    if (encoding == "UTF-16LE") bytes += '\0';
  }
  if (encoding == "no last newline") bytes.pop_back();
  return bytes;
}

}  // namespace

TEST_CASE("a source and its headers may have any supported encoding and line ending", "[jit]") {
  const std::string encoding =
      GENERATE("plain", "CRLF", "CR", "BOM", "UTF-16LE", "UTF-16BE", "no last newline");
  INFO(encoding);
  const Folder folder;
  folder.write("sub/é h.h",
               encode("#pragma once\n// a comment\n#define VALUE \\\n  4242\nstruct Once {};\n", encoding));
  folder.write("k.cu", encode("#include \"sub\\b.h\"\n#include \"sub/b.h\"\n" + storesValue, encoding));
  folder.write("sub/b.h", "#include \"../sub/é h.h\"\n");
  CHECK_THAT(ptxOf(folder, "k.cu"), ContainsSubstring("4242"));
}

TEST_CASE("a path may contain any character", "[jit]") {
  const Folder folder;
  const fs::path odd =
      GENERATE("a \"b\" 100%", "back\\slash", "new\nline", "$(x) `y` {}", "latin-\xE9", "日本語");
  folder.write(odd / "v.h", "#define VALUE 4242\n");
  const fs::path source = folder.write(odd / "-k é.cu", "#include \"v.h\"\n" + storesValue);
  CHECK_THAT(ptxOf(folder, source), ContainsSubstring("4242"));
  CHECK(jit::Module::fromFile(source, {.flags = {"-lineinfo"}}).compile(hopper).empty());
}

TEST_CASE("a compile error names its file and line", "[jit]") {
  const Folder folder;
  folder.write("bad é.h", "\r\n\r\nint f() { return missing; }\r\n");
  const auto module =
      jit::Module::fromFile(folder.write("k.cu", "\xEF\xBB\xBF\n#include \"bad é.h\"\nnonsense\n"));
  const std::string message = errorOf([&] { module.compile(hopper); }).what();
  CHECK_THAT(message, ContainsSubstring((folder / "bad é.h(3): error").string()));
  CHECK_THAT(message, ContainsSubstring((folder / "k.cu(3): error").string()));
  CHECK_REJECTED("missing", module.compile(hopper));
  CHECK(module.builds().compiled == 1);
  CHECK_REJECTED("absent.h", jit::Module::fromSource("#include \"absent.h\"").compile(hopper));
  CHECK_REJECTED("--fast", jit::Module::fromSource("", {.flags = {"--fast"}}).compile(hopper));
  CHECK_THAT(jit::Module::fromSource("__global__ void k() { int unused; }").compile(hopper),
             ContainsSubstring("unused"));
}

TEST_CASE("an invalid source or flag is rejected with the cause", "[jit]") {
  const Folder folder;
  CHECK_REJECTED("No such file", jit::Module::fromFile(folder / "absent.cu"));
  CHECK_REJECTED("Is a directory", jit::Module::fromFile(folder / "."));
  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  CHECK_REJECTED("not a regular file", jit::Module::fromFile(folder / "pipe"));
  CHECK_REJECTED("byte 1 is 0", jit::Module::fromFile(folder.write("binary.cu", {"a\0b", 3})));
  CHECK_REJECTED("UTF-16", jit::Module::fromFile(folder.write("half.cu", "\xFF\xFEx")));
  fs::resize_file(folder.write("huge.cu", ""), std::size_t{1} << 36);
  CHECK_REJECTED("the limit is 67108864", jit::Module::fromFile(folder / "huge.cu"));
  CHECK_REJECTED("limit of 67108864", jit::Module::fromSource(std::string((64 << 20) + 1, ' ')));
  CHECK_REJECTED("sets the architecture", jit::Module::fromSource("", {.flags = {"-arch=sm_90"}}));
  CHECK_REJECTED("needs a value", jit::Module::fromSource("", {.flags = {"-I"}}));
  CHECK_REJECTED("3.0 is needed", jit::Module::fromSource("").compile({3, 0}));
}

TEST_CASE("an edit to a header is noticed, however it is included", "[jit]") {
  const Folder folder;
  const auto [lines, flags] = GENERATE(table<std::string, Words>({
      {"#include \"inc/v.h\"", {}},
      {"#include <v.h>", {"-I@"}},
      {"#include \"v.h\"", {"-I", "@"}},
      {" /* a */ # /* b */ include \\\n <v.h> // c", {"--include-path=@"}},
      {"const char* const s = R\"x(\n/*)\")x\"; const int i = 1'000; const char c = '\"';\n#include <v.h>",
       {"-I@"}},
      {"#if __has_include(<v.h>)\n#include <v.h>\n#endif", {"-I@"}},
      {"#define NAME <v.h>\n#include NAME", {"-I@"}},
      {"", {"-I@", "--pre-include=v.h"}},
  }));
  INFO(lines);
  jit::CompileOptions options{.flags = flags};
  for (std::string& flag : options.flags) {
    if (const std::size_t at = flag.find('@'); at != flag.npos)
      flag = flag.substr(0, at) + (folder / "inc").string();
  }
  folder.write("k.cu", lines + "\n" + storesValue);
  folder.write("inc/v.h", "#include \"deep.h\"\n");
  for (const std::string value : {"4242", "7171"}) {
    const fs::path header = folder.write("inc/deep.h", "#define VALUE " + value);
    fs::last_write_time(header, fs::file_time_type::clock::now() - std::chrono::hours(1));
    CHECK_THAT(ptxOf(folder, "k.cu", options), ContainsSubstring(value));
    const auto module = jit::Module::fromFile(folder / "k.cu", options);
    module.compile(hopper);
    CHECK(module.builds().compiled == 1);
  }
}

TEST_CASE("a header that appears, and hides another, is noticed", "[jit]") {
  const Folder folder;
  folder.write("k.cu", "#include \"v.h\"\n" + storesValue);
  folder.write("inc/v.h", "#define VALUE 4242");
  const jit::CompileOptions options{.includeFolders = {folder / "inc"}};
  CHECK_THAT(ptxOf(folder, "k.cu", options), ContainsSubstring("4242"));
  folder.write("v.h", "#define VALUE 7171");
  CHECK_THAT(ptxOf(folder, "k.cu", options), ContainsSubstring("7171"));
}

TEST_CASE("a module keeps its headers as they were when it was loaded", "[jit]") {
  const Folder folder;
  folder.write("v.h", "#define VALUE 1");
  const auto module = jit::Module::fromFile(folder.write("k.cu", "#include \"v.h\"\n" + storesValue));
  folder.write("v.h", "#error edited");
  CHECK(module.compile(hopper).empty());
}

TEST_CASE("a .ptx file is written only when it is out of date, and atomically", "[jit]") {
  const Folder folder;
  const fs::path source = folder.write("k.cu", storesValue);
  jit::PtxOptions options{.architecture = hopper, .compile = {.flags = {"-DVALUE=1"}}};
  const auto writes = [&] { return jit::updatePtx(source, options).written; };
  CHECK(writes());
  CHECK(!writes());
  CHECK(jit::updatePtx(source, options).path == folder / "k.ptx");
  options.compile.flags = {"-DVALUE=2"};
  CHECK(writes());
  const std::string old = folder.read("k.ptx");
  fs::create_hard_link(folder / "k.ptx", folder / "being read");
  options.architecture = {8, 0};
  CHECK(writes());
  CHECK(folder.read("being read") == old);
  const std::string intact = folder.read("k.ptx");
  CHECK_THAT(intact, ContainsSubstring(".target sm_80"));
  for (const std::size_t size : {intact.size() - 3, std::size_t{10}, std::size_t{0}}) {
    fs::resize_file(folder / "k.ptx", size);
    CHECK(writes());
  }
  folder.write("k.cu", "nonsense");
  CHECK_REJECTED("k.cu(1)", writes());
  CHECK(folder.read("k.ptx") == intact);

  folder.write("k.cu", storesValue);
  for (const auto& [output, cause] :
       {std::pair{"k.cu", "its own source"}, {"absent/k.ptx", "No such file"}, {".", "not a regular"}}) {
    options.output = folder / output;
    CHECK_REJECTED(cause, writes());
  }
  CHECK(folder.read("k.cu") == storesValue);
}

TEST_CASE("gpuctx ptx accepts the usual spellings of its options", "[jit]") {
  const Folder folder;
  folder.write("a, b/v.h", "template <class T, int N> __global__ void fill(T* x) { *x = VALUE + N; }");
  const std::string source = folder.write("k.cu", "#include <v.h>");
  const auto ptx = [&](const std::string& architecture) {
    return runProgram({built("lib/cli/gpuctx"), "ptx", "-I", folder / "a, b", "-DVALUE=4240", "--instantiate",
                       "fill<int, 2>", "--flag=--use_fast_math", source, "--arch", architecture});
  };
  CHECK(ptx("sm_90").output == (folder / "k.ptx: written\n").string());
  CHECK_THAT(folder.read("k.ptx"), ContainsSubstring("4242"));
  for (const char* same : {"9.0", "90", " SM_90", "compute_90"})
    CHECK_THAT(ptx(same).output, ContainsSubstring("up to date"));
  const Outcome rejected = ptx("hopper");
  CHECK_THAT(rejected.output, ContainsSubstring("--arch is 'hopper'"));
  CHECK(rejected.status == 1);
  CHECK(runProgram({built("lib/cli/gpuctx"), "ptx", folder.write("plain.cu", "__global__ void k() {}")})
            .status == 0);
}

TEST_CASE("random text is either loaded or rejected with an Error", "[jit]") {
  const Folder folder;
  folder.write("v.h", "#include \"v.h\"\n#include <v.h");
  const Words pieces{"#",
                     "include",
                     "__has_include(",
                     " ",
                     "\"",
                     "<",
                     ">",
                     "v.h",
                     "\"v.h\"",
                     "\n",
                     "\r",
                     "\\",
                     "/*",
                     "*/",
                     "//",
                     "R\"x(",
                     ")x\"",
                     "'",
                     "1'0",
                     "\xef\xbb\xbf",
                     "\xff\xfe",
                     std::string(1, '\0')};
  std::mt19937 random(3);
  int loaded = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string text;
    for (auto count = random() % 12; count > 0; --count) text += pieces[random() % pieces.size()];
    try {
      jit::Module::fromSource(text, {.includeFolders = {folder / "."}});
      ++loaded;
    } catch (const Error& error) {
      REQUIRE_THAT(error.what(), ContainsSubstring("<source>"));
    }
  }
  CHECK(loaded > 1000);
}

TEST_CASE("a hand-written .ptx file is never replaced", "[jit]") {
  const Folder folder;
  const fs::path source = folder.write("k.cu", "__global__ void k() {}");
  folder.write("k.ptx", "// gpuctx demo: my own");
  CHECK_REJECTED("is not generated PTX", jit::updatePtx(source, {.architecture = hopper}));
  CHECK(folder.read("k.ptx") == "// gpuctx demo: my own");
}
