"""Times `sanitize_markdown` against the same calls in Rust, in turns, on the same input.

Run it with a Python that has the wheel: `python crates/python/benches/compare.py`. It builds
Rust's half in the wheel's profile.
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from esclusa import sanitize_markdown

ROOT = Path(__file__).parents[3]
ROUNDS = 101
ROUND_SECONDS = 0.01
ALLOW = ["docs.acme.test"]
LINKS = "Sales rose, as [the report](https://docs.acme.test/q3) and ![this](https://evil.test/c) show.\n\n"
SPANISH = "La reunión pasó al miércoles, según [la guía](https://docs.acme.test/guía). ¿Vienes?\n\n"
MANUAL = "".join(page.read_text("utf-8") for page in sorted(ROOT.glob("docs/*.md")))
INPUTS = {
    "a few words": "It ships on Monday.",
    "one line with two links": LINKS,
    "a reply from the manual": MANUAL[:2000],
    "a reply in Spanish": SPANISH * 20,
    "the manual, repeated": (MANUAL * 10)[:1_000_000],
    "two links a line": LINKS * 10_000,
    "Spanish": SPANISH * 10_000,
}


def in_python(data: bytes, count: int) -> float:
    # Each is new, since a string keeps its UTF-8 form once that has been asked for.
    texts = [data.decode() for _ in range(count)]
    start = time.perf_counter()
    for text in texts:
        sanitize_markdown(text, allow=ALLOW)
    return time.perf_counter() - start


def compare(rust: subprocess.Popen[str], file: Path, name: str) -> None:
    assert rust.stdin and rust.stdout
    data = file.read_bytes()
    in_python(data, 1)
    count = max(1, round(ROUND_SECONDS / (in_python(data, 5) / 5)))
    pairs = []
    for _ in range(ROUNDS):
        print(count, file, file=rust.stdin, flush=True)
        pairs.append((float(rust.stdout.readline()), in_python(data, count)))
    ratio = statistics.median(python / native for native, python in pairs)
    native, python = (statistics.median(times) / count * 1e6 for times in zip(*pairs))
    print(f"{name}, {len(data)} bytes: Rust {native:.2f} µs, Python {python:.2f} µs, {ratio:.2f}x")


def main() -> None:
    command = ["cargo", "bench", "--quiet", "--package", "esclusa-python", "--profile", "wheel"]
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [*command, "--", "--driven"], cwd=ROOT, stdin=pipe, stdout=pipe, text=True
        ) as rust,
    ):
        for name, text in INPUTS.items():
            file = Path(folder, "input.md")
            file.write_bytes(text.encode())
            compare(rust, file, name)


if __name__ == "__main__":
    main()
