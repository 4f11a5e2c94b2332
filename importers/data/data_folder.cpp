#include "importers/data/data_folder.h"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <set>

#include "runtime/files.h"

namespace q8c {
namespace {

namespace fs = std::filesystem;

bool isHidden(const fs::path& path) {
  const std::string name = path.filename().string();
  return name.starts_with('.') || name == "__MACOSX" || name == "__pycache__" || name == "@eaDir";
}

/// Relative to the folder, in name order.
struct Contents {
  std::vector<fs::path> tensors;
  std::vector<fs::path> nestedTensors;
  std::vector<fs::path> images;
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
    if (!isHidden(entry->path())) entries.push_back(*entry);
  }
  if (failure) return makeError("{}: cannot list it: {}", folder.string(), failure.message());
  std::sort(entries.begin(), entries.end());
  for (const fs::directory_entry& entry : entries) {
    const fs::path name = below / entry.path().filename();
    if (entry.is_directory(failure)) {
      if (below.empty()) contents.subfolders.push_back(name);
      Q8C_TRY(walk(root, name, around, contents));
    } else if (isImageFile(name.string())) {
      contents.images.push_back(name);
    } else if (isTensorFile(name.string())) {
      (below.empty() ? contents.tensors : contents.nestedTensors).push_back(name);
    }
  }
  return {};
}

std::string noticeOf(const Contents& contents, bool usesImages) {
  const auto passedOver = [](const std::vector<fs::path>& files, std::string_view which) {
    return fmt::format("{} are passed over, such as {} ({} in all)", which, files[0].string(),
                       files.size());
  };
  if (usesImages) {
    return contents.tensors.empty()
               ? ""
               : passedOver(contents.tensors, "its images are used, so its arrays");
  }
  if (!contents.nestedTensors.empty())
    return passedOver(contents.nestedTensors, "arrays in subfolders");
  return contents.images.empty()
             ? ""
             : passedOver(contents.images, "its arrays are used, so its images");
}

}  // namespace

bool isTensorFile(const std::string& path) {
  const std::string suffix = suffixOf(path);
  return suffix == ".npy" || suffix == ".npz" || suffix == ".safetensors";
}

bool isImageFile(const std::string& path) {
  // Formats that cannot be read count too, so that they are refused rather than passed over.
  static const std::set<std::string> kSuffixes{".avif", ".bmp",  ".gif", ".heic", ".jfif",
                                               ".jpeg", ".jpg",  ".pgm", ".png",  ".ppm",
                                               ".tif",  ".tiff", ".webp"};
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
    return makeError("{}: holds no .npy, .npz or .safetensors file, and no image", path);
  }
  folder.notice = noticeOf(contents, folder.holdsImages);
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

std::vector<size_t> DataFolder::choose(size_t count) const {
  std::vector<size_t> chosen;
  if (classes.empty() || count >= names.size()) {
    chosen.resize(std::min(count, names.size()));
    std::iota(chosen.begin(), chosen.end(), 0);
    return chosen;
  }
  // Round r has the r-th image of every class.
  std::vector<std::vector<size_t>> rounds;
  for (size_t file = 0, round = 0; file < names.size(); ++file, ++round) {
    if (file > 0 && classOf[file] != classOf[file - 1]) round = 0;
    if (round == rounds.size()) rounds.emplace_back();
    rounds[round].push_back(file);
  }
  for (const std::vector<size_t>& round : rounds) {
    const size_t taken = std::min(round.size(), count - chosen.size());
    for (size_t i = 0; i < taken; ++i) chosen.push_back(round[i * round.size() / taken]);
  }
  std::sort(chosen.begin(), chosen.end());
  return chosen;
}

}  // namespace q8c
