"""Cross-compiling an FMU's C with the compiler that the `ziglang` package holds."""

import platform
import struct
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from barchan.runtime.errors import BarchanError, InputError
from barchan.runtime.extras import require
from barchan.runtime.parallel import parallel_map

_LINUX_PROCESSOR = "aarch64" if platform.machine() == "aarch64" else "x86_64"
# For each platform: its name in FMI 3, its folder in FMI 2, the library's suffix, and its processors.
_PLATFORMS = {
    "linux": ("linux", "linux64", ".so", [_LINUX_PROCESSOR]),
    "windows": ("windows", "win64", ".dll", ["x86_64"]),
    "macos": ("darwin", "darwin64", ".dylib", ["x86_64", "aarch64"]),
}
# glibc 2.17 is that of Red Hat 7, which clusters still run.
_SYSTEMS = {"linux": "linux-gnu.2.17", "windows": "windows-gnu", "macos": "macos"}
_FLAGS = ["-std=c99", "-O3", "-fno-math-errno", "-fno-trapping-math", "-fvisibility=hidden", "-fPIC"]
# What the C may call on Windows. Both libraries are part of Windows 10 and later.
_WINDOWS_IMPORTS = {
    "kernel32": "MultiByteToWideChar",
    "ucrtbase": "_wfopen calloc fclose fgetc fread free malloc memcmp memcpy memmove memset strcmp strcpy "
    "strncmp strncpy strtol exp expf floor floorf log logf pow powf sin sinf tanh tanhf",
}
# A slice of a universal binary starts on a page, and Apple's are 2^14 bytes.
_PAGE_BITS = 14


def checked_platforms(platforms: str | Sequence[str] | None) -> list[str]:
    """The platforms by name; all of them for None."""
    names = (
        list(_PLATFORMS) if platforms is None else [platforms] if isinstance(platforms, str) else platforms
    )
    for name in names:
        if name not in _PLATFORMS:
            raise InputError(f"There is no platform {name!r}. Choose from {', '.join(_PLATFORMS)}.")
    return list(dict.fromkeys(names))


def fmi_headers() -> Path:
    """The folder of the standard's C headers, which FMPy distributes."""
    return Path(str(require("fmpy", "export").__file__)).parent / "c-code"


def build_binaries(code: str, identifier: str, fmi: int, platforms: list[str]) -> dict[str, bytes]:
    """The shared libraries that `code` compiles to, by their paths in the FMU."""
    targets = [(name, processor) for name in platforms for processor in _PLATFORMS[name][3]]
    libraries = parallel_map(lambda target: _compile(code, fmi, *target), targets, -1, "Compiling the FMU")
    folders: dict[str, list[bytes]] = {}
    for (name, processor), library in zip(targets, libraries, strict=True):
        system, shared_folder, suffix, _ = _PLATFORMS[name]
        folder = shared_folder if fmi == 2 else f"{processor}-{system}"
        folders.setdefault(f"binaries/{folder}/{identifier}{suffix}", []).append(library)
    return {path: _universal(parts) if len(parts) > 1 else parts[0] for path, parts in folders.items()}


def _compile(code: str, fmi: int, name: str, processor: str) -> bytes:
    require("ziglang", "export")
    cc, library = ["cc", "-target", f"{processor}-{_SYSTEMS[name]}"], f"model{_PLATFORMS[name][2]}"
    unprefixed = f"-DFMI{fmi}_OVERRIDE_FUNCTION_PREFIX"
    files, link = {"model.c": code}, [*cc, "-shared", "-s", "model.o", "-o", library]
    commands = [[*cc, *_FLAGS, unprefixed, "-I", str(fmi_headers()), "-c", "model.c", "-o", "model.o"]]
    if name == "windows":
        # Zig would first build MinGW's start-up code, which takes a minute and which the model does not need.
        files["entry.c"] = "int DllMainCRTStartup(void *module, unsigned reason, void *unused) { return 1; }"
        link += ["-nostdlib", "-rtlib=compiler-rt", "entry.c"]
        for dll, functions in _WINDOWS_IMPORTS.items():
            files[f"{dll}.def"] = "\n".join([f"LIBRARY {dll}.dll", "EXPORTS", *functions.split(), ""])
            commands.append(["dlltool", "-m", "i386:x86-64", "-d", f"{dll}.def", "-l", f"{dll}.lib"])
            link.append(f"{dll}.lib")
    with tempfile.TemporaryDirectory() as folder:
        for file, text in files.items():
            Path(folder, file).write_text(text, "ascii")
        for command in (*commands, link):
            zig = [sys.executable, "-m", "ziglang", *command]
            run = subprocess.run(zig, cwd=folder, capture_output=True, text=True, errors="replace")
            if run.returncode:
                raise BarchanError(f"Compiling the FMU for {name} failed:\n{run.stderr[-2000:]}")
        return Path(folder, library).read_bytes()


def _universal(libraries: list[bytes]) -> bytes:
    """Mach-O libraries for several processors as one file, since FMI 2 has one folder for macOS."""
    page = 2**_PAGE_BITS
    header, body = struct.pack(">II", 0xCAFEBABE, len(libraries)), b""
    for library in libraries:
        processor = struct.unpack_from("<II", library, 4)
        header += struct.pack(">5I", *processor, page + len(body), len(library), _PAGE_BITS)
        body += library + bytes(-len(library) % page)
    return header.ljust(page, b"\0") + body
