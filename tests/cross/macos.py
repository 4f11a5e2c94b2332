"""Compiles the whole project for macOS on Arm, with the headers and the libc++ of ziglang.

usage: macos.py JOBS BUILD_FOLDER...

It repeats the commands of builds for this machine, whose libraries lend their headers. Nothing is
linked, and code is generated only where there is assembly.
"""

import json
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ziglang

ROOT = Path(__file__).resolve().parents[2]
ZIG = Path(ziglang.__file__).parent
OWN_FOLDERS = (Path("/usr/include"), Path("/usr/include", sysconfig.get_config_var("MULTIARCH")))
BORROWED = (
    "CLI catch2 csv.h flatbuffers fmt hwy jconfig.h jerror.h jmorecfg.h jpeglib.h nlohmann png.h "
    "pngconf.h pnglibconf.h protozero tiff.h tiffconf.h tiffio.h tiffvers.h vk_video vulkan webp "
    "xxhash.h zconf.h zip.h zipconf.h zlib.h"
)
HEADERS = ("libcxx/include", "libcxxabi/include", "include", "libc/include/any-macos-any")
LIBCPP = (
    "ABI_NAMESPACE=__1",
    "ABI_VERSION=1",
    "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    "HAS_NO_VENDOR_AVAILABILITY_ANNOTATIONS",
    "PSTL_CPU_BACKEND_SERIAL",
)
WITH_ASSEMBLY = ("dotprod.cpp", "i8mm.cpp")


def compiler(borrowed):
    return [
        *(
            ZIG / "zig",
            "clang",
            "--target=arm64-apple-macos13",
            "-nostdinc",
            "-idirafter",
            borrowed,
        ),
        *(f"-isystem{ZIG / 'lib' / folder}" for folder in HEADERS),
        *(f"-D_LIBCPP_{setting}" for setting in LIBCPP),
    ]


def flags_of(entry):
    words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
    kept = []
    for word in words:
        folder = word.removeprefix("-isystem").removeprefix("-I")
        if word.startswith(("-D", "-I", "-isystem", "-std=")) and Path(folder) not in OWN_FOLDERS:
            kept.append(word)
    return kept


def for_macos(unit, folder):
    """A copy of a group of files in which Apple's takes the place of Linux's."""
    text = unit.read_text()
    if "platform/linux.cpp" not in text and unit.name != "linux.cpp":
        return unit
    if unit.name == "linux.cpp":
        return unit.with_name("apple.cpp")
    (folder / unit.name).write_text(text.replace("platform/linux.cpp", "platform/apple.cpp"))
    return folder / unit.name


def errors_of(entry, folder):
    unit = for_macos(Path(entry["file"]), folder)
    action = ["-c", "-O1", "-o/dev/null"] if unit.name in WITH_ASSEMBLY else ["-fsyntax-only"]
    command = [*compiler(folder), *flags_of(entry), "-Wall", "-Wextra", "-Werror", *action, unit]
    done = subprocess.run(command, cwd=entry["directory"], capture_output=True, text=True)
    return done.stderr if done.returncode else ""


def main():
    jobs, *builds = sys.argv[1:]
    entries = [
        entry
        for build in builds
        for entry in json.loads(Path(build, "compile_commands.json").read_text())
        if entry["file"].endswith((".cpp", ".cxx"))
        and Path(entry["file"]).is_relative_to(ROOT)
        and "cuda" not in entry["file"].removeprefix(str(ROOT))
    ]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(int(jobs)) as pool:
        folder = Path(scratch)
        for name in BORROWED.split():
            for header in (each / name for each in OWN_FOLDERS if (each / name).exists()):
                (folder / name).symlink_to(header)
        errors = [text for text in pool.map(lambda e: errors_of(e, folder), entries) if text]
    print(*errors, f"{len(entries) - len(errors)} of {len(entries)} units compile for macOS")
    return 1 if errors or not entries else 0


if __name__ == "__main__":
    sys.exit(main())
