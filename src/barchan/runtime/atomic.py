"""Writing a file so that it appears whole or not at all."""

import errno
import os
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from barchan.runtime.errors import BarchanError, InputError

# Libraries report a full disk in many ways. With less room than this left, it was the cause.
_FULL_BYTES = 2**20
_drafts: set[Path] = set()


def check_suffix(path: Path | None, suffixes: Sequence[str]) -> None:
    """Refuse an output in another format, or a folder, whose suffix is "", that is in use."""
    if path and path.suffix.lower() not in suffixes:
        endings = ", ".join(dict.fromkeys(filter(None, suffixes))) + ", or name a folder" * ("" in suffixes)
        raise InputError(f"Cannot write this format. End it in {endings}.", file=path)
    if path and not path.suffix and path.exists() and any(path.iterdir()):
        raise InputError("The folder is not empty. Choose a new one.", file=path)


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path of the same name, which replaces `path` if the block succeeds.

    A symbolic link is followed, and a file that is replaced keeps its owner and permissions.
    """
    is_device = Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir())
    target = Path(path if is_device else os.path.realpath(path))
    try:
        with _scratch_folder(Path(tempfile.gettempdir()) if is_device else target.parent) as folder:
            draft = folder / Path(path).name
            yield draft
            if is_device:  # Such as /dev/null, or a pipe.
                target.write_bytes(draft.read_bytes())
            else:
                replace_file(draft, target)
    except OSError as error:
        remedy = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Mend that"
        reason = f"Cannot write it: {error.strerror or error}. {remedy}, or choose another path."
        raise InputError(reason, file=path) from error


def replace_file(draft: Path, target: Path) -> None:
    """Move a finished file over `target` on the same disk, taking on its owner and permissions."""
    with draft.open("rb+") as written:
        os.fsync(written.fileno())
    if target.is_file() and os.name == "posix":
        status = target.stat()
        for owner in -1, status.st_uid:  # Only root may give a file away.
            with suppress(OSError):
                os.chown(draft, owner, status.st_gid)
        with suppress(OSError):  # Some network and FAT disks have no permissions.
            shutil.copymode(target, draft)
    draft.replace(target)


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that is removed on leaving the block, and on SIGTERM."""
    folder = parent / f".barchan-{secrets.token_hex(6)}"
    parent.mkdir(parents=True, exist_ok=True)
    handles_signal = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    )
    _drafts.add(folder)
    try:
        if handles_signal:
            signal.signal(signal.SIGTERM, _terminate)
        # On Windows, a private folder's files would stay private after the move, and inherit nothing.
        folder.mkdir(0o700 if os.name == "posix" else 0o777)
        yield folder
    except (OSError, RuntimeError) as error:
        if (
            not isinstance(error, BarchanError)
            and folder.exists()
            and shutil.disk_usage(folder).free < _FULL_BYTES
        ):
            raise OSError(errno.ENOSPC, "No space left, as the disk is full") from error
        raise
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _drafts.discard(folder)
        if handles_signal:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _terminate(number: int, frame: object) -> None:
    for folder in list(_drafts):
        shutil.rmtree(folder, ignore_errors=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
