#include "tests/support/command_folder.h"

using namespace q8c::testing;

namespace {

struct Workspace : CommandFolder {
  Workspace() {
    folder.write("g.json", readFile(sourcePath("examples/fusion_pass/golden.json")));
    // A bare name means the file in the current folder.
    for (const std::string name :
         {"fuse_silu", "npu_quantizer", "faulty_plugin", "stale_plugin", "q8c_runtime"})
      folder.write(name + ".so", readFile(fmt::format("{}/lib{}.so", Q8C_LIBRARIES, name)));
  }
};

}  // namespace

TEST_CASE_METHOD(Workspace, "opt lists, prints, times and checks a plugin's pass") {
  REQUIRE(q8c("opt --list-passes --load-plugin fuse_silu.so") == 0);
  checkContains(out, "fold-constants");
  checkContains(out, "Turn x * sigmoid(x) into silu(x)");
  REQUIRE(q8c("opt g.json --passes layout,fuse-silu --load-plugin fuse_silu.so --print-after-all "
              "--time-passes") == 0);
  CHECK(out.find("# After layout") < out.find("# After fuse-silu"));
  CHECK(out.find("fn=silu") > out.find("# After fuse-silu"));
  checkContains(out, "fn=silu");
  checkContains(err, "Ops after");
  REQUIRE(q8c("opt g.json --passes float --load-plugin fuse_silu.so --verify-numerics") == 0);
  checkContains(err, "identical");
  checkContains(err, "fuse-silu");
}

TEST_CASE_METHOD(Workspace,
                 "a pass that changes the results is named, and compile shows its error") {
  const std::string plugin = " --load-plugin faulty_plugin.so";
  CHECK(q8c("opt g.json --passes float" + plugin) == 0);
  checkError("opt g.json --passes float --verify-numerics" + plugin, 1,
             "pass 'swap-for-tanh' changed the results: output 'output_0'");
  REQUIRE(q8c("compile g.json -o m.q8p") == 0);
  checkContains(out, "output_0: identical");
  REQUIRE(q8c("compile g.json -o m.q8p" + plugin) == 0);
  checkContains(out, "output_0: SQNR");
}

TEST_CASE_METHOD(Workspace, "a library that is no plugin for this release is refused") {
  checkError("opt g.json --load-plugin missing.so", 1, "missing.so: cannot read it");
  checkError("opt g.json --load-plugin g.json", 1, "g.json: cannot load it");
  checkError("opt g.json --load-plugin q8c_runtime.so", 1, "is not a plugin");
  checkError("opt g.json --load-plugin stale_plugin.so", 1, "was built for q8c 0.0.1");
  checkError("opt g.json --load-plugin fuse_silu.so --load-plugin fuse_silu.so", 1, "already");
  checkError("opt g.json --passes fuse-silu", 2, "'fuse-silu' is not one of");
  checkError("compile g.json --load-plugin fuse_silu.so -o fuse_silu.so", 1, "would overwrite");
}

TEST_CASE_METHOD(Workspace, "an accuracy target overrules a plugin's quantizers") {
  const std::string example = sourcePath("examples/quantizer");
  REQUIRE(q8c(fmt::format("compile '{0}/golden.json' --calib '{0}/samples.npy' --min-sqnr 120 "
                          "--load-plugin npu_quantizer.so -o m.q8p",
                          example)) == 0);
  checkContains(out, "output_0: identical");
}
