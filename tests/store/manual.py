"""A reader of `fw.save`'s files that follows docs/replay.md, and shares no code with ours."""

import functools
import io
import json
import math
import struct
import zlib

import numpy as np

PAGE = 2**17


class Stream(io.BytesIO):
    def numbers(self, form):
        return struct.unpack(f"<{form}", self.read(struct.calcsize(f"<{form}")))

    def count(self):
        (byte,) = self.read(1)
        return byte if byte < 128 else byte - 128 + 128 * self.count()

    def array(self, length=-1):
        return np.frombuffer(self.read(length), np.uint8)


def unsealed(data, magic, version):
    assert data[:12] == magic + struct.pack("<I", version)
    assert data[-4:] == struct.pack("<I", zlib.crc32(data[:-4]))
    return Stream(data[12:-4])


def flags(array):
    return np.unpackbits(array, bitorder="little").astype(bool)


def addends_of(patch, form):
    coded = []
    for bit, width in (8, 2), (16, 4):
        if form & bit:
            count, values = patch.count(), np.insert(patch.array(2**width - 1), 0, 0)
            blocks = patch.array(-(-count * width // 128) * 16).reshape(-1, 1, 16)
            codes = (blocks >> np.arange(0, 8, width)[:, None]) % 2**width
            coded.append(values[codes.ravel()[:count]])
    addends = patch.array()
    for known in reversed(coded):
        known[known == 0] = addends
        addends = known
    return addends


def applied(data, base, forms):
    patch = Stream(data)
    (form,) = patch.read(1)
    forms.add(form)
    if form == 0:
        return base + patch.array()
    change, count = np.zeros(-(-len(base) // 64) * 64, np.uint8), patch.count()
    if form == 1:
        end = 0
        for head in patch.numbers(f"{count}H"):
            start, length = end + head // 16, head % 16 + 1
            end = start + length
            change[start:end] = patch.array(length)
        assert not patch.read()
    else:
        masks, used = np.zeros(len(change) // 8, np.uint8), flags(patch.array(len(change) // 64))
        masks[used] = patch.array(count)
        marked, addends = flags(masks), addends_of(patch, form)
        if form & 4:
            change = addends.cumsum(dtype=np.uint8)[marked.cumsum() - marked]
        else:
            change[marked] = addends
    return base + change[: len(base)]


def store_of(index, file, forms):
    """For each array by key, its slots; and what gives a plane by its number."""
    index = unsealed(index, b"FWFRAMES", 3)
    size, entry_pages, slab_count, array_count = index.numbers("4I")
    arrays = [index.numbers("QQI") for _ in range(array_count)]

    def block():
        length, checksum = index.numbers("II")
        data = file.read(length)
        assert zlib.crc32(data) == checksum
        return data

    def table(pages, length=0):
        data = b"".join(block().ljust(PAGE, b"\0") for _ in range(pages))
        return np.frombuffer(data.ljust(4 * length, b"\0"), "<u4")

    entries = table(entry_pages).reshape(-1, 4).tolist()
    slabs = [block() for _ in range(slab_count)]
    slots = {key: table(pages, length)[:length].tolist() for key, length, pages in arrays}
    assert not index.read()

    @functools.cache
    def plane(number):
        if number == 0:
            return np.zeros(size, np.uint8)
        slab, offset, base, _ = entries[number]
        owner, length = struct.unpack_from("<II", slabs[slab], offset)
        assert owner == number
        assert offset + 8 + length + 128 <= len(slabs[slab])
        return applied(slabs[slab][offset + 8 :][:length], plane(base), forms)

    return slots, plane


def frame_of(slots, plane, dtype):
    """A frame's channels, each flat."""
    planes = []
    for slot in slots:
        first = planes[len(planes) // 3 * 3] if slot >> 29 & 1 else 0
        planes.append(plane(slot % 2**29) + first)
    planes = np.reshape(planes, (dtype.itemsize, len(slots) // dtype.itemsize, -1))
    channels = np.moveaxis(planes, 0, -1).copy().view(dtype.newbyteorder("<"))[..., 0]
    for channel, lowest, slot in zip(channels, planes[0], slots, strict=False):
        if slot >> 30:
            x, most = lowest.astype(dtype), dtype.type(255)
            channel[:] = [x, x / most, x * (dtype.type(1) / most)][(slot >> 30) - 1]
    return channels


def read(data):
    """The arrays by name, and the first bytes of all their patches."""
    file, forms, stores, arrays = Stream(data), set(), [], {}
    head = unsealed(file.read(struct.unpack_from("<Q", data, 12)[0]), b"FWARRAYS", 1)
    head.numbers("Q")
    description = json.loads(head.read(*head.numbers("Q")))
    while head.tell() < len(head.getvalue()):
        stores.append(store_of(head.read(*head.numbers("Q")), file, forms))
    assert not file.read()
    for name, own in description.items():
        (slots, plane), shape, dtype = stores[own["store"]], own["shape"], np.dtype(own["dtype"])
        count = math.prod(shape[: -len(own["layout"])])
        rows = np.reshape(slots[own["key"]], (count, -1)).tolist()
        frames = np.array([frame_of(row, plane, dtype) for row in rows])
        arrays[name] = (frames.swapaxes(1, 2) if own["layout"] == "HWC" else frames).reshape(shape)
    return arrays, forms
