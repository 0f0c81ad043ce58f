"""The folder of results, which changes all at once and only in files that bayesrl wrote."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from bayesrl.errors import BayesrlError

MANIFEST = ".bayesrl-files.json"
# Finished work, for a later run to resume from.
RESUME_FITS, RESUME_REPLICATES = ".bayesrl-resume", ".bayesrl-replicates"
_LOCK, _STAGING = ".bayesrl-lock", ".bayesrl-staging"
PARTS = ("tables", "figures", "fits")


@dataclass
class Draft:
    """New results, written out of sight. Names are relative to the folder of results."""

    folder: "ResultsFolder"
    root: Path
    own: dict[str, str]
    names: list[str] = field(default_factory=list)
    kept: set[str] = field(default_factory=set)

    def reserve(self, name: str) -> str:
        """Claim a name, or a numbered one if a file of the user's has it."""
        wanted, number = Path(name), 1
        while name in self.names or (self.folder.holds(name) and name not in self.own):
            number += 1
            name = wanted.with_stem(f"{wanted.stem}-{number}").as_posix()
        self.names.append(name)
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return name

    def write(self, name: str, text: str) -> str:
        """Add a text file, and give the name that it got."""
        name = self.reserve(name)
        (self.root / name).write_text(text, encoding="utf-8", errors="replace", newline="")
        return name


@dataclass(frozen=True)
class ResultsFolder:
    """Where a report goes. A manifest of checksums tells bayesrl's files from anyone else's."""

    path: Path

    def holds(self, name: str) -> bool:
        """Tell whether anything, even a broken link, has this name."""
        return (self.path / name).exists(follow_symlinks=False)

    def check(self, names: Iterable[str]) -> None:
        """Refuse a folder that cannot be written, or where these files would replace a user's."""
        with self._explaining():
            for part in (self.path, *(self.path / part for part in PARTS)):
                nearest = _nearest_folder(part)
                # Where writing is denied on Windows, a temporary file would be tried for ever.
                probe = nearest / f".{uuid.uuid4().hex}.part"
                probe.touch(exist_ok=False)
                probe.unlink()
            listed, own = {name for name, _ in self._listed()}, self.own()
            for name in sorted({*names, *listed} - own.keys()):
                if self.holds(name):
                    why = (
                        "was changed after bayesrl wrote it" if name in listed else "is in the way"
                    )
                    raise BayesrlError(
                        f"{self.path / name} {why}, and bayesrl replaces only its own work. "
                        "Rename that file, or write the results to another folder."
                    )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out of the folder. The system lets go of it if this run is killed."""
        # One lock a path, which this thread may take again.
        lock = FileLock(self.path.resolve() / _LOCK, timeout=0, is_singleton=True)
        if lock.is_locked:
            yield
            return
        made = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        with self._explaining():
            _nearest_folder(self.path)
            try:
                lock.acquire()
            except Timeout:
                raise BayesrlError(
                    f"Another run is writing its results to {self.path}. Wait for it to finish, or "
                    "write these to another folder."
                ) from None
        try:
            shutil.rmtree(self.path / _STAGING, ignore_errors=True)
            yield
        finally:
            with suppress(OSError):
                (self.path / _LOCK).unlink()
            lock.release()
            with suppress(OSError):  # only a folder that is still empty goes
                for folder in made:
                    folder.rmdir()

    @contextmanager
    def rewriting(self) -> Iterator[Draft]:
        """Give a draft that takes the place of the earlier results if the block succeeds."""
        # Not a temporary directory: on Windows, files from one stay private to their owner.
        scratch = self.path / _STAGING
        with self.claimed(), self._explaining():
            scratch.mkdir()
            try:
                draft = Draft(self, scratch / "new", self.own())
                yield draft
                self._publish(draft, scratch)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)

    def _publish(self, draft: Draft, scratch: Path) -> None:
        old = self.own()
        new = {name: _checksum(draft.root / name) for name in draft.names}
        if late := [name for name in new if self.holds(name) and name not in old]:
            raise BayesrlError(f"{self.path / late[0]} appeared during the run. Run it again.")
        stale = [n for n in old if n in new or (_in_part(n) and n not in draft.kept)]
        moves = [(self.path / name, scratch / str(i)) for i, name in enumerate(stale)]
        moves += [(draft.root / name, self.path / name) for name in new]
        # Both versions are listed meanwhile, so that a power cut leaves no file unaccounted for.
        self._list([*old.items(), *new.items()], scratch)
        started = []
        try:
            for source, target in moves:
                started.append((source, target))
                target.parent.mkdir(exist_ok=True)
                shutil.move(source, target)
        except BaseException:
            for source, target in reversed(started):
                if not source.exists():
                    shutil.move(target, source)
            self._list(old.items(), scratch)
            raise
        self._list(({n: c for n, c in old.items() if n not in stale} | new).items(), scratch)

    def _list(self, entries: Iterable[tuple[str, str]], scratch: Path) -> None:
        (scratch / MANIFEST).write_text(json.dumps(list(entries)), encoding="utf-8")
        (scratch / MANIFEST).replace(self.path / MANIFEST)

    def _listed(self) -> list[tuple[str, str]]:
        if not self.holds(MANIFEST):
            return []
        try:
            entries = json.loads((self.path / MANIFEST).read_bytes())
            return [(n, c) for n, c in entries if _in_part(n) or Path(n).name == n]
        except (TypeError, ValueError):
            raise BayesrlError(
                f"{self.path / MANIFEST} is damaged, so bayesrl cannot tell which files are its "
                "own. Write the results to another folder."
            ) from None

    def own(self) -> dict[str, str]:
        """Find the files that are still exactly as bayesrl wrote them."""
        files = [(name, self.path / name, checksum) for name, checksum in self._listed()]
        return {
            n: c for n, p, c in files if p.is_file() and not p.is_symlink() and _checksum(p) == c
        }

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise BayesrlError(
                f"Cannot write to {self.path}: {error.strerror or error}. Any earlier results "
                "there are unharmed. Fix that, or write the results to another folder."
            ) from None


def _nearest_folder(path: Path) -> Path:
    nearest = next(p for p in (path, *path.parents) if p.exists(follow_symlinks=False))
    if not nearest.is_dir():
        raise BayesrlError(f"{nearest} is not a folder. Write the results elsewhere.")
    return nearest


def _in_part(name: str) -> bool:
    return Path(name).parent.as_posix() in PARTS


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
