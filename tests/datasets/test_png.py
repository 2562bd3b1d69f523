import _thread
import io
import os
import struct
import sys
import threading
import time
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

import framewarp as fw
from framewarp.datasets import GrandChallenge
from tests.datasets.reference import read_rgb
from tests.support.oracles import assert_same
from tests.support.processes import run_python
from tests.support.recording import claim_png_size, play, save_png, save_trajectory


@pytest.fixture
def screens(tmp_path):
    """The files of a trajectory of two screens."""
    save_trajectory(tmp_path, "g", 1, play("ms_pacman", 300)[100:102])
    return [tmp_path / f"screens/g/1/{number}.png" for number in (0, 1)]


def decoded(root, index):
    return GrandChallenge(root, "g", pipeline=fw.Pipeline())[index][0][0]


@pytest.mark.parametrize(
    "save",
    [
        lambda path, rgba: Image.fromarray(rgba).save(path),
        lambda path, rgba: Image.fromarray(rgba).convert("L").save(path),
        lambda path, rgba: Image.fromarray(rgba).convert("LA").save(path),
        lambda path, rgba: Image.fromarray(rgba).convert("1").save(path),
        lambda path, rgba: Image.fromarray(rgba).quantize(200).save(path),
        lambda path, rgba: Image.fromarray(rgba[..., :3]).quantize(4).save(path, bits=2),
        lambda path, rgba: Image.fromarray(rgba[..., :3]).save(path, transparency=(0, 0, 0)),
        lambda path, rgba: cv2.imwrite(str(path), rgba[..., :3].astype(np.uint16) * 251),
    ],
    ids=["rgba", "gray", "gray-alpha", "1-bit", "palette-alpha", "2-bit", "colour-key", "16-bit"],
)
@pytest.mark.parametrize("size", [(210, 160), (7, 5), (1, 1)])
def test_every_kind_of_png_gives_what_imread_gives(tmp_path, screens, save, size):
    save(screens[0], np.random.default_rng(0).integers(256, size=(*size, 4), dtype=np.uint8))
    assert_same(decoded(tmp_path, 0), read_rgb(screens[0]))


def test_damage_at_any_byte_is_named_or_harmless(tmp_path, screens):
    data = GrandChallenge(tmp_path, "g", pipeline=fw.Pipeline())
    sound, wanted = screens[1].read_bytes(), data[1][0]
    places = [*range(45), *range(45, len(sound), 37), *range(len(sound) - 24, len(sound))]
    messages = []
    for at in places:
        for damaged in [sound[:at], sound[:at] + bytes([sound[at] ^ 16]) + sound[at + 1 :]]:
            screens[1].write_bytes(damaged)
            try:
                assert_same(data[1][0], wanted)
            except ValueError as error:
                messages.append(str(error))
    assert len(messages) > len(places)
    assert all(str(screens[1]) in message for message in messages)


@pytest.mark.parametrize("length", [4, 5, 767])
def test_a_palette_that_ends_within_a_colour_is_named(tmp_path, screens, length):
    Image.new("P", (160, 210)).save(screens[1])
    data, chunk = screens[1].read_bytes(), b"PLTE" + bytes(length)
    palette = struct.pack(">I", length) + chunk + struct.pack(">I", zlib.crc32(chunk))
    screens[1].write_bytes(
        data[: data.index(b"PLTE") - 4] + palette + data[data.index(b"IDAT") - 4 :]
    )
    with pytest.raises(ValueError, match=r"1\.png is a corrupt PNG: its palette"):
        decoded(tmp_path, 1)


def test_an_rgb_screen_does_not_need_its_palette(tmp_path, screens):
    data, chunk = screens[1].read_bytes(), b"PLTE" + bytes(4)
    palette = struct.pack(">I", 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    screens[1].write_bytes(data[:33] + palette + data[33:])
    assert_same(decoded(tmp_path, 1), read_rgb(screens[1]))


def test_an_orientation_tag_is_ignored(tmp_path, screens):
    wanted, upside_down = read_rgb(screens[1]), Image.Exif()
    upside_down[0x0112] = 3
    Image.fromarray(wanted).save(screens[1], exif=upside_down)
    assert_same(decoded(tmp_path, 1), wanted)


@pytest.mark.once
@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
def test_a_screen_too_large_for_the_memory_is_a_memory_error(tmp_path, screens):
    Image.new("1", (4000, 4000)).save(screens[0])
    printed = run_python(f"""
        import psutil, resource
        from framewarp.datasets import GrandChallenge

        data = GrandChallenge({str(tmp_path)!r}, "g")
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**24,) * 2)
        try:
            data[0]
        except MemoryError as error:
            print(error)
    """)
    assert "0.png: there is no room" in printed


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
@pytest.mark.timeout(60, method="thread")
def test_ctrl_c_is_answered_between_screens(tmp_path, screens):
    """The first screen is a slow pipe. To go on to the second would be a FileNotFoundError."""
    data, png = GrandChallenge(tmp_path, "g"), screens[0].read_bytes()
    data[0]
    for path in screens:
        path.unlink()
    os.mkfifo(screens[0])

    def press_and_feed():
        with screens[0].open("wb") as pipe:
            _thread.interrupt_main()
            time.sleep(0.3)  # Longer than a turn of the native call.
            pipe.write(png)

    threading.Thread(target=press_and_feed).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        data.get_batch([0, 1])
    assert caught.value.__context__ is None


def test_a_screen_that_vanishes_is_named(tmp_path, screens):
    data = GrandChallenge(tmp_path, "g")
    screens[1].unlink()
    with pytest.raises(FileNotFoundError, match=r"1\.png"):
        data[1]


def test_a_screen_of_another_size_is_named(tmp_path, screens):
    save_png(screens[1], np.zeros((160, 210, 3), np.uint8))
    with pytest.raises(ValueError, match=r"1\.png is 160x210 pixels, but .* is 210x160"):
        decoded(tmp_path, 1)


@pytest.mark.parametrize(
    ("index", "side", "message"),
    [
        (0, 16_385, "past the limit of 16384"),
        (1, 2**31 - 1, "past the limit of 16384"),
        (0, 16_384, "cannot hold 16384x16384 pixels"),
        (1, 16_384, "is 16384x16384 pixels"),
    ],
)
def test_a_claimed_size_is_refused_from_the_header(tmp_path, screens, index, side, message):
    claim_png_size(screens[index], side, side)
    with pytest.raises(ValueError, match=rf"{index}\.png .*{message}"):
        decoded(tmp_path, index)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
@pytest.mark.timeout(60, method="thread")
def test_decoding_releases_the_gil(tmp_path, screens):
    """The screen is a pipe, which only this thread can fill while the other one reads it."""
    data, png = GrandChallenge(tmp_path, "g", pipeline=fw.Pipeline()), screens[1].read_bytes()
    screens[1].unlink()
    os.mkfifo(screens[1])
    results = []
    reader = threading.Thread(target=lambda: results.append(data[1][0][0]))
    reader.start()
    screens[1].write_bytes(png)
    reader.join()
    assert_same(results[0], np.asarray(Image.open(io.BytesIO(png))))
