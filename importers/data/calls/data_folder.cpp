#include "importers/data/calls/data_folder.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <set>

#include "importers/data/calls/spread.h"
#include "support/files.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

namespace fs = std::filesystem;

bool isHidden(const fs::path& path) {
  const std::string name = path.filename().string();
  return name.starts_with('.') || name == "__MACOSX" || name == "__pycache__" || name == "@eaDir";
}

/// What tools and people leave beside data.
bool isSideFile(const fs::path& path) {
  const std::string name = llvm::StringRef(path.filename().string()).lower();
  if (name.starts_with('.'))
    return name.starts_with("._") || !(isTensorFile(name) || isImageFile(name));
  constexpr std::array kStarts{"readme", "license", "licence", "labels.", "classes."};
  return name == "thumbs.db" || name == "desktop.ini" || suffixOf(name) == ".md" ||
         std::any_of(kStarts.begin(), kStarts.end(),
                     [&](const char* start) { return name.starts_with(start); });
}

/// Relative to the folder, in name order.
struct Contents {
  std::vector<fs::path> tensors;
  std::vector<fs::path> nestedTensors;
  std::vector<fs::path> images;
  std::vector<fs::path> others;
  std::vector<fs::path> subfolders;
};

/// `around` holds the folders being walked, since a link may lead back to one.
Status walk(const fs::path& root, const fs::path& below, std::set<fs::path> around,
            Contents& contents) {
  const fs::path folder = below.empty() ? root : root / below;
  std::error_code failure;
  if (!around.insert(fs::canonical(folder, failure)).second) return {};
  std::vector<fs::directory_entry> entries;
  for (fs::directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    entries.push_back(*entry);
  }
  if (failure) return makeError("{}: cannot list it: {}", folder.string(), failure.message());
  std::sort(entries.begin(), entries.end());
  for (const fs::directory_entry& entry : entries) {
    const fs::path name = below / entry.path().filename();
    if (entry.is_directory(failure)) {
      if (isHidden(name)) continue;
      if (below.empty()) contents.subfolders.push_back(name);
      Q8C_TRY(walk(root, name, around, contents));
    } else if (!isDataFile(name.string())) {
      if (!isSideFile(name)) contents.others.push_back(name);
    } else if (isImageFile(name.string())) {
      contents.images.push_back(name);
    } else {
      (below.empty() ? contents.tensors : contents.nestedTensors).push_back(name);
    }
  }
  return {};
}

std::vector<std::string> noticesOf(const Contents& contents, bool usesImages) {
  std::vector<std::string> notices;
  const auto passOver = [&](const std::vector<fs::path>& files, std::string_view which) {
    if (files.empty()) return;
    notices.push_back(fmt::format("{} are passed over, such as {} ({} in all)", which,
                                  files[0].string(), files.size()));
  };
  if (usesImages) {
    passOver(contents.tensors, "its images are used, so its arrays");
  } else {
    passOver(contents.images, "its arrays are used, so its images");
  }
  passOver(contents.nestedTensors, "arrays in subfolders");
  passOver(contents.others, "hidden files and those of other kinds");
  return notices;
}

/// Pads each run of digits with zeros, so that names sort by the values of their numbers.
std::string numericKey(const std::string& name) {
  constexpr const char* kDigits = "0123456789";
  constexpr size_t kWidth = 32;
  std::string key;
  for (size_t done = 0; done < name.size();) {
    const size_t first = std::min(name.find_first_of(kDigits, done), name.size());
    const size_t end = std::min(name.find_first_not_of(kDigits, first), name.size());
    key.append(name, done, first - done);
    if (end > first)
      key.append(kWidth - std::min(end - first, kWidth), '0').append(name, first, end - first);
    done = end;
  }
  return key;
}

}  // namespace

bool isTensorFile(const std::string& path) {
  const std::string suffix = suffixOf(path);
  return suffix == ".npy" || suffix == ".npz" || suffix == ".safetensors" || suffix == ".pt" ||
         suffix == ".pth";
}

bool isImageFile(const std::string& path) {
  // Formats that cannot be read count too, so that they are refused rather than passed over.
  static const std::set<std::string> kSuffixes{".avif", ".bmp", ".gif", ".heic", ".jfif",
                                               ".jpeg", ".jpg", ".pbm", ".pgm",  ".png",
                                               ".pnm",  ".ppm", ".tif", ".tiff", ".webp"};
  return kSuffixes.contains(suffixOf(path));
}

bool isDataFile(const std::string& path) {
  return !isHidden(path) && (isTensorFile(path) || isImageFile(path));
}

Result<DataFolder> DataFolder::list(const std::string& path) {
  Contents contents;
  Q8C_TRY(walk(path, {}, {}, contents));
  DataFolder folder{.holdsImages = contents.images.size() >= contents.tensors.size()};
  const std::vector<fs::path>& files = folder.holdsImages ? contents.images : contents.tensors;
  if (files.empty() && !contents.nestedTensors.empty()) {
    return makeError("{}: has arrays only in subfolders, such as {}; put them into one folder",
                     path, contents.nestedTensors[0].string());
  }
  if (files.empty()) {
    return makeError("{}: holds no .npy, .npz, .safetensors or .pt file, and no image", path);
  }
  folder.notices = noticesOf(contents, folder.holdsImages);
  folder.names.assign(files.begin(), files.end());
  const std::vector<fs::path>& classes = contents.subfolders;
  const auto isInSubfolder = [](const fs::path& file) { return file.has_parent_path(); };
  if (classes.size() < 2 || !std::all_of(files.begin(), files.end(), isInSubfolder)) return folder;
  folder.classes.assign(classes.begin(), classes.end());
  for (const fs::path& file : files) {
    folder.classOf.push_back(std::lower_bound(classes.begin(), classes.end(), *file.begin()) -
                             classes.begin());
  }
  return folder;
}

Status DataFolder::checkClassOrder() const {
  std::vector<std::string> byNumber = classes;
  std::stable_sort(
      byNumber.begin(), byNumber.end(),
      [](const std::string& a, const std::string& b) { return numericKey(a) < numericKey(b); });
  const auto [named, numbered] = std::mismatch(classes.begin(), classes.end(), byNumber.begin());
  if (named == classes.end()) return {};
  return optionError(
      "the class folders sort in two ways: class {} is '{}' by name, as for ImageFolder, but '{}' "
      "by number; give `labels` a table with a line of folder,index for each, or pad the numbers "
      "with "
      "zeros if they give the order",
      named - classes.begin(), *named, *numbered);
}

std::vector<size_t> DataFolder::choose(size_t count, bool spreads) const {
  const auto inTurn = [&](size_t total) {
    if (spreads) return spreadOver(total, count);
    std::vector<size_t> first(std::min(count, total));
    std::iota(first.begin(), first.end(), 0);
    return first;
  };
  std::vector<size_t> chosen;
  // Round r has the r-th choice of every class.
  std::vector<std::vector<size_t>> rounds;
  for (size_t first = 0, end = 0; first < names.size(); first = end) {
    end = classes.empty()
              ? names.size()
              : std::upper_bound(classOf.begin(), classOf.end(), classOf[first]) - classOf.begin();
    const std::vector<size_t> ofClass = inTurn(end - first);
    rounds.resize(std::max(rounds.size(), ofClass.size()));
    for (size_t round = 0; round < ofClass.size(); ++round)
      rounds[round].push_back(first + ofClass[round]);
  }
  for (const std::vector<size_t>& round : rounds) {
    const size_t taken = std::min(round.size(), count - chosen.size());
    for (size_t i = 0; i < taken; ++i) chosen.push_back(round[i * round.size() / taken]);
  }
  std::sort(chosen.begin(), chosen.end());
  return chosen;
}

}  // namespace q8c
