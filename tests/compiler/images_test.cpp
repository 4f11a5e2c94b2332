#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include <filesystem>

#include "compiler/report/report_json.h"
#include "importers/data/calls/labelled_data.h"
#include "importers/data/formats/npy.h"
#include "importers/data/formats/tensor_files.h"
#include "importers/data/images/image_files.h"
#include "importers/data/images/image_resizing.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

using Names = std::vector<std::string>;

std::string fixture(const std::string& name) { return sourcePath("tests/data/images/" + name); }

Ints sidesOf(llvm::StringRef text) {
  llvm::SmallVector<llvm::StringRef> parts;
  text.split(parts, 'x', -1, false);
  Ints sides;
  for (const llvm::StringRef part : parts) sides.push_back(std::stoi(part.str()));
  return sides;
}

Signature classifying(const Shape& shape, DType dtype = DType::Float32) {
  return {{}, {{"x", {dtype, shape}}}, {{"y", {DType::Float32, {shape[0], 10}}}}};
}

Result<std::vector<Tensor>> inputsOf(const std::string& path, const Signature& signature,
                                     const DataLimits& limits) {
  const DataSet data = Q8C_TRY(DataSet::open(path, limits));
  std::vector<Tensor> inputs;
  Q8C_TRY(data.forEachCall(signature, [&](const Call& call, double /*done*/) {
    inputs.push_back(call[0]);
    return Status();
  }));
  return inputs;
}

struct ImageFolder {
  TempFolder folder;
  std::string root = folder.path("images");

  void add(const Names& names, const std::string& source = "wide.png") {
    for (const std::string& name : names) {
      std::filesystem::create_directories(std::filesystem::path(root + "/" + name).parent_path());
      folder.write("images/" + name, readFile(fixture(source)));
    }
  }

  [[nodiscard]] Names used(int64_t maxSamples, bool spreads = false) const {
    const DataSet data =
        must(DataSet::open(root, {.maxSamples = maxSamples, .sampling = {spreads}}));
    Names names;
    while (names.size() < data.files().size()) names.push_back(data.relativePath(names.size()));
    return names;
  }

  /// In calls of two images.
  [[nodiscard]] Result<Ints> labels(const std::string& path, int64_t maxSamples = 0) const {
    const LabelledData data = Q8C_TRY(LabelledData::open(
        must(DataSet::open(root, {.maxSamples = maxSamples, .images = {.crop = {4}}})), path));
    Ints all;
    Q8C_TRY(data.forEachCall(classifying({2, 3, 4, 4}), [&](const LabelledData::Item& item) {
      all.insert(all.end(), item.labels.begin(), item.labels.end());
      return Status();
    }));
    return all;
  }
};

}  // namespace

TEST_CASE("images decode to Pillow's pixels") {
  const std::vector<NamedTensor> expected = must(readTensors(fixture("decoded.npz")));
  REQUIRE(expected.size() == 19);
  for (const auto& [name, pixels] : expected) {
    INFO(name);
    checkClose(must(readImage(fixture(name))), pixels, 0);
  }
}

TEST_CASE("each form of each format gives Pillow's pixels, or an error with the cause") {
  const std::vector<NamedTensor> arrays = must(readTensors(fixture("forms.npz")));
  REQUIRE(arrays.size() > 300);
  for (size_t i = 0; i < arrays.size(); i += 2) {
    const NamedTensor& file = arrays[i];
    const NamedTensor& expected = arrays[i + 1];
    INFO(file.name);
    const Result<Tensor> image =
        decodeImage({static_cast<const char*>(file.tensor.data), file.tensor.bytes()});
    if (expected.tensor.elements() == 0) {
      checkFails(image, expected.name.substr(expected.name.find(": ") + 2));
    } else {
      checkClose(must(image), expected.tensor, 0);
    }
  }
}

TEST_CASE("resizing and cropping give torchvision's bytes") {
  const std::vector<NamedTensor> expected = must(readTensors(fixture("resized.npz")));
  REQUIRE(expected.size() == 31);
  for (const NamedTensor& sample : expected) {
    INFO(sample.name);
    llvm::SmallVector<llvm::StringRef> parts;
    llvm::StringRef(sample.name).split(parts, '/');
    const ImageOptions options{sidesOf(parts[2]), sidesOf(parts[3]),
                               parseEnum<Interpolation>(parts[1])};
    checkClose(resizeAndCrop(must(readImage(fixture(parts[0].str()))), options), sample.tensor, 0);
  }
}

TEST_CASE("an image becomes the input that the model takes") {
  const std::vector<NamedTensor> expected = must(readTensors(fixture("inputs.npz")));
  const std::string path = fixture("wide.png");
  const DataLimits colour{
      .images = {{10}, {8}, {}, {0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}}};
  const DataLimits grey{.images = {{10}, {8}, {}, {0.5F}, {0.25F}}};
  checkClose(must(inputsOf(path, classifying({1, 3, 8, 8}), colour))[0], expected[0].tensor, 0);
  checkClose(must(inputsOf(path, classifying({1, 1, 8, 8}), grey))[0], expected[1].tensor, 0);
  checkClose(must(inputsOf(path, classifying({23, 37, 3}, DType::Uint8), {}))[0],
             must(readImage(path)), 0);

  checkFails(inputsOf(path, classifying({1, 3, 8, 8}), {}), "wide.png: is 23x37 pixels");
  checkFails(inputsOf(path, classifying({1, 1, 8, 8}), colour), "has one channel");
  checkFails(inputsOf(path, classifying({1, 3, 8, 8}, DType::Uint8), colour), "takes bytes");
  checkFails(inputsOf(path, classifying({1, 64}), {}), "1 or 3 channels");
}

TEST_CASE("a damaged image is an error that names it") {
  TempFolder folder;
  for (const std::string name : {"colour.jpg", "progressive.jpg", "wide.png", "colour.bmp",
                                 "colour.ppm", "lossless.webp", "lossy.webp", "raw.tif"}) {
    const std::string bytes = readFile(fixture(name));
    for (const size_t size : {size_t{0}, size_t{20}, bytes.size() / 2, bytes.size() - 30}) {
      checkFails(readImage(folder.write(name, bytes.substr(0, size))), name + ": ");
    }
  }
  checkFails(readImage(folder.write("a.gif", "GIF89a")), "a.gif: is not a JPEG, PNG, WebP");
  std::string packed = readFile(fixture("lzw.tif"));
  checkFails(decodeImage(packed.replace(100, 50, 50, '\xFF')), "cannot read this TIFF");
}

TEST_CASE("whatever byte of a header is damaged, an image is read whole or refused") {
  for (const std::string name :
       {"colour.bmp", "colour.ppm", "lossless.webp", "lossy.webp", "raw.tif"}) {
    const std::string bytes = readFile(fixture(name));
    int refusals = 0;
    for (size_t at = 0; at < 140; ++at) {
      for (const int flip : {1, 0x14}) {
        std::string damaged = bytes;
        damaged[at] = static_cast<char>(damaged[at] ^ flip);
        const Result<Tensor> image = decodeImage(damaged);
        refusals += image.ok() ? 0 : 1;
        if (image.ok()) checkClose(*image, must(decodeImage(damaged)), 0);
      }
    }
    CHECK(refusals > 8);
  }
}

TEST_CASE_METHOD(ImageFolder, "a folder of images may hold other files") {
  add({"b.PNG", "a.jpg", ".hidden.png", ".cache/c.png", "README.md", "labels.csv", "labels.npy"});
  CHECK(used(0) == Names{"a.jpg", "b.PNG"});
  CHECK(used(1) == Names{"a.jpg"});
  CHECK(must(labels("")).empty());
  std::filesystem::create_directory_symlink(root, root + "/again");
  CHECK(used(0).size() == 2);
}

TEST_CASE_METHOD(ImageFolder, "subfolders are classes, and a limit draws on them alike") {
  add({"cat/1.png", "cat/2.png", "cat/3.png", "cat/more/4.png", "cat-fish/1.png", "dog/1.png",
       "emu/1.png"});
  CHECK(must(labels("")) == Ints{0, 0, 0, 0, 1, 2, 3, -1});
  CHECK(used(2) == Names{"cat/1.png", "dog/1.png"});
  CHECK(must(labels("", 5)) == Ints{0, 0, 1, 2, 3, -1});

  const auto array = [&](const Ints& values) {
    return folder.write("labels.npy", encodeNpy(Tensor::fromValues({std::ssize(values)}, values)));
  };
  CHECK(must(labels(array({9, 8, 7, 6, 5, 4, 3}), 2)) == Ints{9, 4});
  checkFails(labels(array({9, 8}), 2), "the images number 7");
  CHECK(must(labels(folder.write("labels.csv", "dog/1.png,5\ncat/1.png,6\n"), 2)) == Ints{6, 5});
}

TEST_CASE_METHOD(ImageFolder,
                 "for calibration, a limit spreads over a folder and over each class") {
  for (const std::string subfolder : {"cat/", "dog/"}) {
    for (const char* name : {"a1.png", "a2.png", "b1.png", "b2.png"}) add({subfolder + name});
  }
  const auto stems = [&](int64_t maxSamples, bool spreads) {
    Names names = used(maxSamples, spreads);
    for (std::string& name : names) name.resize(name.size() - std::string_view("1.png").size());
    return names;
  };
  CHECK(stems(4, true) == Names{"cat/a", "cat/b", "dog/a", "dog/b"});
  CHECK(stems(4, false) == Names{"cat/a", "cat/a", "dog/a", "dog/a"});
  root += "/cat";
  CHECK(stems(2, true) == Names{"a", "b"});
}

TEST_CASE_METHOD(ImageFolder, "a batch holds images of one size") {
  add({"1.png", "2.png", "3.png", "5.png"});
  add({"4.png"}, "tall.png");
  const std::vector<Symbol> symbols{{"n"}, {"h"}, {"w"}};
  Signature signature = classifying({Size(symbols[0]), 3, Size(symbols[1]), Size(symbols[2])});
  signature.symbols = symbols;
  Names shapes;
  for (const Tensor& input : must(inputsOf(root, signature, {.batch = 2}))) {
    shapes.push_back(input.dims.str());
  }
  CHECK(shapes == Names{"[2, 3, 23, 37]", "[1, 3, 23, 37]", "[1, 3, 31, 14]", "[1, 3, 23, 37]"});
}

TEST_CASE("a report carries the preprocessing, and each flag overrides its part") {
  const ImageOptions options{{256}, {224, 200}, Interpolation::Bicubic, {0.485F}, {1e-7F, 2, 3}};
  Report made;
  const std::string plain = reportToJson(made);
  made.images = options;
  const std::string report = reportToJson(made);
  CHECK(must(reportFromJson(report)).images == options);
  CHECK(reportFromJson(report).ok());
  CHECK(must(reportFromJson(plain)).images.isEmpty());
  CHECK(ImageOptions{.crop = {8}}.orElse(options).describe() ==
        "`images.resize = {256}` `images.crop = {8}` `images.interpolation = "
        "Interpolation::Bicubic` `images.mean = {0.485}` `images.deviation = {1e-07, 2, 3}`");
}
