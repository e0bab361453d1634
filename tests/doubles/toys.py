"""Instant models whose scores depend on their input alone, and which log what they are asked."""

import csv
import os
import signal
import time
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

import vlbench


def vector(data):
    return np.random.default_rng(zlib.crc32(data)).normal(size=8).astype(np.float32)


def cosine(image_path, text):
    """What a `Dual` must score, worked out without the engine."""
    a = vector(Image.open(image_path).convert("RGB").tobytes()).astype(float)
    b = vector(text.encode()).astype(float)
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


class Logging:
    """$TOY_FAULT, such as `kill:3` or `kill:3:worker`, strikes at that image of a process."""

    uses_device = False

    def __init__(self, fingerprint=None, log="calls.log", salt="", delay=0.0):
        self.fingerprint, self.log, self.salt, self.delay = fingerprint, Path(log).absolute(), salt, delay
        self.images_seen = 0
        self.note("built")

    def load(self):
        self.note("load")

    def note(self, line):
        with self.log.open("a") as file:
            file.write(f"{line}\n")

    def see(self, image):
        self.images_seen += 1
        fault, at, *who = os.environ.get("TOY_FAULT", "none:0").split(":")
        is_worker = os.environ.get("RANK", "0") != "0" or Path(os.sys.argv[0]).name == "-c"
        if self.images_seen == int(at) and (not who or is_worker):
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise {"raise": RuntimeError("the toy broke"), "interrupt": KeyboardInterrupt()}[fault]
        time.sleep(self.delay)
        self.note(f"image {zlib.crc32(image.tobytes())} {os.getpid()}")
        return image.tobytes() + self.salt.encode()


class Dual(Logging, vlbench.DualEncoder):
    def encode_images(self, images):
        return np.stack([vector(self.see(image)) for image in images])

    def encode_texts(self, texts):
        for text in texts:
            self.note(f"text {text!r}")
        return np.stack([vector(text.encode()) for text in texts])


class Pair(Logging, vlbench.PairScorer):
    def score(self, images, texts):
        seen = [self.see(image) for image in images]
        return [[zlib.crc32(a + b.encode()) / 2**32 for b in row] for a, row in zip(seen, texts, strict=True)]


class Nan(Pair):
    def score(self, images, texts):
        return [[float("nan")] * len(row) for row in texts]


class Exits(Pair):
    def score(self, images, texts):
        raise SystemExit(3)


class OnlyDetects(vlbench.Detector):
    def __init__(self):
        raise AssertionError("the weights were loaded")

    def classify(self, images):
        return ["real"] * len(images)


def calls(kind, log="calls.log"):
    """The logged lines of one kind."""
    lines = Path(log).read_text().splitlines() if Path(log).exists() else []
    return [line for line in lines if line.split()[0] == kind]


def write_pairs(path="pairs.csv", images=12, rows_each=3):
    """Rows whose images are interleaved, and whose captions recur under other images."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    for index in range(images):
        Image.new("RGB", (24, 16), (index * 7 % 256, index // 3, 90)).save(path.parent / f"{index}.png")
    rows = [(f"{i % images}.png", f"true {i % 17}", f"false {i}") for i in range(images * rows_each)]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("image", "positive", "negative"), *rows])
    return path


def write_configs(folder="my"):
    """Returns the arguments that make the toys available by their lower-case names."""
    Path(folder, "model").mkdir(parents=True, exist_ok=True)
    for cls in (Dual, Pair, Nan, Exits, OnlyDetects):
        name = cls.__name__.lower()
        options = "" if cls is OnlyDetects else "fingerprint: null\nsalt: ''\ndelay: 0\n"
        Path(folder, "model", f"{name}.yaml").write_text(
            f"_target_: {__name__}.{cls.__name__}\nname: {name}\n{options}"
        )
    return ["--config-dir", folder]
