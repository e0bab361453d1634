"""The blind baselines."""

import transformers as hf

from vlbench.interfaces.model import LabelledCaptions
from vlbench.models.blind_length import BlindLength
from vlbench.models.blind_lm import BlindLanguageModel
from vlbench.models.blind_words import BlindWords

from doubles.families import tiny, version_case
from doubles.outputs import reseeded, scores
from doubles.tiny_matchers import PIECES, bert_tokenizer


@tiny("blind_words")
@tiny("blind_length")
def without_weights(folder):
    return {}


@tiny("blind_lm")
def write_language_model(folder):
    config = hf.GPT2Config(vocab_size=len(PIECES), n_embd=16, n_layer=2, n_head=2)
    tokenizer = bert_tokenizer()
    tokenizer.bos_token, tokenizer.model_max_length = "[CLS]", 40
    for part in (hf.GPT2LMHeadModel(config), tokenizer):
        part.save_pretrained(folder)
    return {"checkpoint": reseeded(folder)}


@version_case(BlindLanguageModel)
def blind_lm(request):
    return scores(BlindLanguageModel(**write_language_model("lm")))


@version_case(BlindLength)
def blind_length(request):
    return scores(BlindLength())


@version_case(BlindWords)
def blind_words(request):
    colours = ["red", "blue", "dark green", "grey", "pink"]
    captions = [(f"A {colours[n % 3]} cup.", f"a {colours[(n * n + 1) % 5]} cup") for n in range(20)]
    rows = [LabelledCaptions((str(n // 2),), pair, ((0, 0),)) for n, pair in enumerate(captions)]
    return [BlindWords(word_pairs).cross_validate(rows, 0) for word_pairs in (False, True)]
