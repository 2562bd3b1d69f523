"""Install wheels, source distributions or git URLs, each into a new environment, and use them."""

import argparse
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

WHEEL_LIMIT_BYTES = 2_000_000
MAIN_JOB = Path(__file__).resolve().with_name("play_breakout.py")


def check_wheel(wheel: Path) -> None:
    size = wheel.stat().st_size
    if size >= WHEEL_LIMIT_BYTES:
        sys.exit(f"{wheel.name} has {size:,} bytes; it must stay under {WHEEL_LIMIT_BYTES:,}")
    if "-cp310-abi3-" not in wheel.name:
        sys.exit(f"{wheel.name} is not an abi3 wheel for Python 3.10 and later")
    print(f"{wheel.name}: {size:,} bytes", flush=True)


def check_install(url: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        programs = Path(folder, "Scripts" if os.name == "nt" else "bin")

        def run(program: str, *arguments: str) -> None:
            subprocess.run([programs / program, *arguments], cwd=folder, check=True)

        run("python", "-m", "pip", "install", "--quiet", f"framewarp[atari] @ {url}")
        run("python", "-I", str(MAIN_JOB))
        run("python", "-m", "pip", "install", "--quiet", "opencv-python-headless")
        run("framewarp", "compare", "ALE/Breakout-v5", "--steps", "200")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", metavar="FILE_OR_URL")
    for source in parser.parse_args().sources:
        print(f"\nInstalling {source}", flush=True)
        if source.endswith(".whl"):
            check_wheel(Path(source))
        check_install(source if "://" in source else Path(source).resolve().as_uri())


if __name__ == "__main__":
    main()
