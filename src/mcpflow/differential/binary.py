"""Open archives and images. They may be a candidate's, so nothing is written out, and every size is capped."""

import gzip
import hashlib
import io
import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Any

MAX_MEMBERS = 500
MAX_PIXELS = 16_000_000
_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0", re.DOTALL)


def unpack(path: str, data: bytes, limit: int) -> dict[str, bytes] | None:
    """The files in a ZIP, tar or gzip archive, by name. None for other data, or where they pass `limit` bytes."""
    members: dict[str, bytes] = {}
    with suppress(Exception):  # each format has errors of its own, and a broken archive is just bytes
        for name, file in islice(_members(path, data), MAX_MEMBERS + 1):
            while name in members:  # an archive may hold one name twice
                name += "'"
            members[name] = file.read(limit + 1)
            limit -= len(members[name])
            if limit < 0 or len(members) > MAX_MEMBERS:
                return None
        return dict(sorted(members.items())) or None
    return None


def _members(path: str, data: bytes) -> Iterator[tuple[str, IO[bytes] | gzip.GzipFile]]:
    stream = io.BytesIO(data)
    if data.startswith(b"PK\3\4"):
        with zipfile.ZipFile(stream) as archive:
            yield from ((one.filename, archive.open(one)) for one in archive.infolist() if not one.is_dir())
    elif re.search(r"\.(tar(\.\w+)?|tgz)$", path):
        with tarfile.open(fileobj=stream) as tar:
            files = ((one.name.removeprefix("./"), one.isfile() and tar.extractfile(one)) for one in tar)
            yield from ((name, file) for name, file in islice(files, 2 * MAX_MEMBERS) if file)
    elif data.startswith(b"\x1f\x8b"):
        yield "content" + "".join(re.findall(r"(\.\w+)\.gz$", path)), gzip.GzipFile(fileobj=stream)


def pixels_of(data: bytes) -> dict[str, Any] | None:
    """An image's format, size and a digest of its pixels. None for other data."""
    if not _IMAGE.match(data):
        return None
    from PIL import Image

    with suppress(Exception), Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP", "BMP")) as image:
        if image.width * image.height <= MAX_PIXELS and getattr(image, "n_frames", 1) == 1:
            digest = hashlib.sha256(
                image.tobytes() if image.mode.startswith(("I", "F")) else image.convert("RGBA").tobytes()
            )
            return {"format": image.format, "width": image.width, "height": image.height, "pixels": digest.hexdigest()}
    return None
