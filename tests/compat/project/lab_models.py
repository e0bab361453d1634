"""A user's wrappers, written against the first release. Stored replies depend on this module's name and classes."""

import zlib
from pathlib import Path

import numpy as np

import vlbench
from vlbench.interfaces.judge import Answer


def vector(data):
    return np.frombuffer(zlib.crc32(data).to_bytes(4, "little"), np.uint8).astype(np.float32) - 127.5


def buy(value):
    with Path("bought.log").open("a") as file:
        file.write("reply\n")
    return Answer(value, reasoning="It is so.")


class Encoder(vlbench.DualEncoder):
    uses_device = False

    def __init__(self, fingerprint="v1", salt=""):
        self.fingerprint, self.salt = fingerprint, salt

    def encode_images(self, images):
        return np.stack([vector(image.tobytes() + self.salt.encode()) for image in images])

    def encode_texts(self, texts):
        return np.stack([vector(text.encode()) for text in texts])


class ConfiguredJudge(vlbench.Judge):
    uses_device = False
    fingerprint = "rubric 3"

    def __init__(self, value, style, stop_words, api_key):
        self.value, self.style, self.stop_words, self.api_key = value, style, stop_words, api_key

    def answer(self, question):
        return buy(self.value)


class ObjectJudge(vlbench.Judge):
    uses_device = False

    def __init__(self, value=0.4):
        self.fingerprint = "deployment 7"
        self.value, self.rounds, self.verbose, self.system_prompt = value, 2, False, None
        self.stop_words = ["END", "STOP"]
        self.sampling = {"temperature": 0.0, "penalties": [1, 2.5]}
        self.size = (512, 512)

    def answer(self, question):
        return buy(self.value)
