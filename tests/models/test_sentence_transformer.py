import json
import shutil
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Router, Transformer

import vlbench
from vlbench.errors import MismatchError, UserError
from vlbench.interfaces.model import DualEncoder, PairScorer, TextEncoder
from vlbench.models.common.built_in import probe_image
from vlbench.models.sentence_transformer import SentenceTransformers

from doubles import hub_server, tiny_embedders
from doubles.outputs import reseeded, scores
from doubles.tiny_embedders import edit_json, rename_tensors
from doubles.tiny_matchers import PIECES, SMALL, bert_tokenizer

MINILM, MS_MARCO = "sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/ms-marco-MiniLM-L6-v2"
CAPTIONS = ["a cat", "Does this figure show a cat, or two?", "café 🐈 yes"]
PHOTOS = [probe_image(131, 98), probe_image(70, 175)]


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    return tiny_embedders.save_sentence_embedder(tmp_path_factory.mktemp("embedder"))


@pytest.fixture(scope="module")
def reranker(tmp_path_factory):
    return tiny_embedders.save_sentence_reranker(tmp_path_factory.mktemp("reranker"))


@pytest.fixture
def bert(tmp_path):
    """A text encoder as transformers saves it, with nothing of sentence-transformers."""
    torch.manual_seed(0)
    config = hf.BertConfig(vocab_size=len(PIECES), max_position_embeddings=16, **SMALL)
    for part in (hf.BertModel(config, add_pooling_layer=False), bert_tokenizer()):
        part.save_pretrained(tmp_path / "bert")
    return tmp_path / "bert"


def copy_of(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


def assert_close(found, expected):
    np.testing.assert_allclose(np.asarray(found), np.asarray(expected), rtol=0, atol=1e-5)


def capabilities(model):
    return [kind.__name__ for kind in (TextEncoder, DualEncoder, PairScorer) if model.can(kind)]


@pytest.mark.parametrize("side", ["left", "right"])
def test_an_embedder_gives_the_librarys_embeddings_alone_and_in_a_batch(side, embedder, tmp_path):
    library = SentenceTransformer(str(embedder))
    folder = copy_of(embedder, tmp_path)
    edit_json(folder / "tokenizer_config.json", padding_side=side)
    model = SentenceTransformers(folder)
    assert capabilities(model) == ["TextEncoder", "DualEncoder"]
    for inputs, encode in ((CAPTIONS, model.encode_texts), (PHOTOS, model.encode_images)):
        expected = [library.encode(one) for one in inputs]
        assert_close(encode(inputs), expected)
        assert_close(encode(inputs[:1]), expected[:1])


def test_prompts_are_the_default_a_named_one_or_the_users(embedder):
    library = SentenceTransformer(str(embedder))
    model = SentenceTransformers(embedder, prompt_name="query", image_prompt="")
    assert_close(model.encode_texts(CAPTIONS), library.encode(CAPTIONS, prompt="Find the photo."))
    assert_close(model.encode_images(PHOTOS), library.encode(PHOTOS, prompt=""))
    assert model.describe() == {"prompt": "Find the photo."}
    default = SentenceTransformers(embedder)
    assert default.describe() == dict.fromkeys(("prompt", "image_prompt"), "Represent the user's input.")
    assert default.fingerprint != model.fingerprint


def test_unused_prompts_and_another_similarity_are_noted(embedder, tmp_path):
    folder = copy_of(embedder, tmp_path)
    edit_json(
        folder / "config_sentence_transformers.json", default_prompt_name=None, similarity_fn_name="dot"
    )
    prompts, similarity = SentenceTransformers(folder).notes()
    assert "none was used" in prompts
    assert "dot similarity" in similarity


def test_a_reranker_gives_the_librarys_scores_alone_and_in_a_batch(reranker):
    library, model = CrossEncoder(str(reranker)), SentenceTransformers(reranker)
    texts = [CAPTIONS, CAPTIONS[1:]]
    expected = [
        [library.predict((text, photo)) for text in row] for photo, row in zip(PHOTOS, texts, strict=True)
    ]
    assert (capabilities(model), model.score_kind) == (["PairScorer"], "probability")
    for found, row in zip(model.score(PHOTOS, texts), expected, strict=True):
        assert_close(found, row)
    assert_close(model.score(PHOTOS[:1], [CAPTIONS[:1]]), [expected[0][:1]])


def test_a_caption_that_names_a_photo_stays_text(embedder, reranker):
    embedding, ranking = SentenceTransformers(embedder), SentenceTransformers(reranker)
    before = embedding.encode_texts(["cat.png", "a cat"]), ranking.score(PHOTOS[:1], [["cat.png", "a cat"]])
    Image.new("RGB", (64, 64)).save("cat.png")
    assert_close(embedding.encode_texts(["cat.png", "a cat"]), before[0])
    assert_close(ranking.score(PHOTOS[:1], [["cat.png", "a cat"]]), before[1])


@pytest.mark.parametrize("kind", ["embedder", "reranker"])
def test_wrap_scores_an_object_in_training_as_the_wrapper_scores_its_folder(kind, request):
    folder = str(request.getfixturevalue(kind))
    network = (SentenceTransformer if kind == "embedder" else CrossEncoder)(folder).train()
    found, expected = scores(vlbench.wrap(network)), scores(SentenceTransformers(folder))
    assert_close(found.pop("scores"), expected.pop("scores"))
    assert found == expected
    assert all(module.training for module in network.modules())
    with pytest.raises(UserError, match="prepares its own inputs"):
        vlbench.wrap(network, print)


@pytest.mark.parametrize(
    "file",
    [
        "modules.json",
        "config_sentence_transformers.json",
        "sentence_bert_config.json",
        "1_Pooling/config.json",
        "2_Dense/config.json",
        "2_Dense/model.safetensors",
    ],
)
def test_the_fingerprint_covers_each_modules_files(file, embedder, tmp_path):
    folder = copy_of(embedder, tmp_path)
    assert SentenceTransformers(folder).fingerprint == SentenceTransformers(embedder).fingerprint
    (folder / file).write_bytes((folder / file).read_bytes() + b" ")
    assert SentenceTransformers(folder).fingerprint != SentenceTransformers(embedder).fingerprint


def save_adapter(bert, folder):
    import peft

    library = SentenceTransformer(str(bert))
    library.add_adapter(peft.LoraConfig(target_modules=["value"], init_lora_weights=False))
    library.save(str(folder), create_model_card=False)
    return library


def test_an_adapter_is_applied_to_the_base_that_its_fingerprint_names(bert):
    library = save_adapter(bert, "tuned")
    model, planned = SentenceTransformers("tuned"), SentenceTransformers("tuned")
    assert_close(model.encode_texts(CAPTIONS), library.encode(CAPTIONS))
    before = planned.fingerprint
    reseeded(bert)
    assert SentenceTransformers("tuned").fingerprint != before
    with pytest.raises(UserError, match="changed while it was in use"):
        planned.load()


def test_an_adapter_and_its_base_must_each_fit_whole(bert):
    save_adapter(bert, "tuned")
    config = Path("tuned/adapter_config.json")
    edit_json(config, layers_to_transform=[0])
    with pytest.raises(UserError, match=r"no place.*layer\.1.*lora_A"):
        SentenceTransformers("tuned").load()
    edit_json(config, layers_to_transform=None)
    rename_tensors(bert / "model.safetensors", lambda name: None if "intermediate" in name else name)
    with pytest.raises(UserError, match=r"lacks.*intermediate"):
        SentenceTransformers("tuned").load()


def test_a_base_on_the_hub_is_never_loaded_at_another_commit(bert, monkeypatch, tmp_path):
    def push():
        return hub.push("lab/bert", {file.name: file.read_bytes() for file in bert.iterdir()})

    save_adapter(bert, "tuned")
    with hub_server.serving(monkeypatch, tmp_path / "hub") as hub:
        edit_json(Path("tuned/adapter_config.json"), base_model_name_or_path="lab/bert")
        first, planned = push(), SentenceTransformers("tuned")
        assert planned.checkpoints()["lab/bert"] == first
        reseeded(bert)
        push()
        with pytest.raises(UserError, match="changed while it was in use"):
            planned.load()
        edit_json(Path("tuned/adapter_config.json"), revision=first)
        with pytest.raises(UserError, match="would load the latest weights"):
            _ = SentenceTransformers("tuned").fingerprint


def test_a_head_of_pre_training_is_passed_over_and_any_other_tensor_is_refused(bert):
    hf.BertForMaskedLM.from_pretrained(bert).save_pretrained(bert)
    SentenceTransformers(bert, pooling="mean").load()
    edit_json(bert / "config.json", num_hidden_layers=SMALL["num_hidden_layers"] - 1)
    with pytest.raises(UserError, match=r"no place in this network for .*encoder\.layer"):
        SentenceTransformers(bert, pooling="mean").load()


def test_the_routes_of_a_router_are_found(bert, tmp_path):
    hf.ViTModel(hf.ViTConfig(image_size=32, **SMALL)).save_pretrained(tmp_path / "vit")
    hf.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path / "vit")
    routes = {
        name: [Transformer(str(folder)), Pooling(SMALL["hidden_size"])]
        for name, folder in (("text", bert), ("image", tmp_path / "vit"))
    }
    library = SentenceTransformer(modules=[Router(routes)])
    library.save(str(tmp_path / "routed"), create_model_card=False)
    model = SentenceTransformers(tmp_path / "routed")
    assert model.can(DualEncoder) and not model.notes()
    assert_close(model.encode_images(PHOTOS), library.encode(PHOTOS))
    before = model.fingerprint
    reseeded(tmp_path / "routed/image_0_Transformer")
    assert SentenceTransformers(tmp_path / "routed").fingerprint != before


@pytest.mark.parametrize("mapped", [False, True])
def test_captions_take_the_query_route_and_images_the_document_route(mapped, embedder):
    names = ("first", "second") if mapped else ("query", "document")
    mappings = {("query", None): "first", ("document", None): "second"} if mapped else None
    router = Router({name: [Dense(8, 4)] for name in names}, default_route=names[1], route_mappings=mappings)
    library = SentenceTransformer(modules=[*SentenceTransformer(str(embedder)), router])
    library.save("routed", create_model_card=False)
    queries = library.encode_query(CAPTIONS)
    assert not np.allclose(queries, library.encode(CAPTIONS), atol=1e-2)
    for model in (SentenceTransformers("routed"), vlbench.wrap(library)):
        assert_close(model.encode_texts(CAPTIONS), queries)
        assert_close(model.encode_images(PHOTOS), library.encode_document(PHOTOS))
        [note] = model.notes()
        assert "Captions took the query route, and any images the document route" in note


def test_without_a_list_of_modules_the_user_states_the_pooling(bert):
    with pytest.raises(UserError, match=r"no modules\.json.*model\.pooling"):
        SentenceTransformers(bert).load()
    inputs = bert_tokenizer()(["a cat"], return_tensors="pt")
    states = hf.BertModel.from_pretrained(bert)(**inputs).last_hidden_state.detach()
    for pooling, expected in {
        "lasttoken": states[:, -1],
        "mean": states.mean(1),
        "cls": states[:, 0],
    }.items():
        assert_close(SentenceTransformers(bert, pooling=pooling).encode_texts(["a cat"]), expected)


def test_absolute_positions_do_not_move_with_padding_on_the_left(bert):
    expected = [SentenceTransformer(str(bert)).encode(text) for text in CAPTIONS]
    edit_json(bert / "tokenizer_config.json", padding_side="left")
    assert_close(SentenceTransformers(bert, pooling="mean").encode_texts(CAPTIONS), expected)


def test_a_model_that_reads_its_padding_must_be_padded_in_full(tmp_path):
    text = SMALL | {"vocab_size": len(PIECES), "max_position_embeddings": 16}
    network = hf.SiglipModel(hf.SiglipConfig(text_config=text, vision_config=SMALL | {"image_size": 32}))
    for part in (network, hf.SiglipImageProcessor(), bert_tokenizer()):
        part.save_pretrained(tmp_path)
    library = SentenceTransformer(str(tmp_path))
    with pytest.raises(UserError, match="reads its padding"):
        vlbench.wrap(library).encode_texts(CAPTIONS)
    library[0].processing_kwargs = {"text": {"padding": "max_length", "max_length": 16}}
    assert_close(vlbench.wrap(library).encode_texts(CAPTIONS), [library.encode(one) for one in CAPTIONS])


def test_a_network_of_its_own_is_not_replaced_in_silence(bert):
    edit_json(bert / "config.json", auto_map={"AutoModel": "own.Network"})
    with pytest.raises(UserError, match=r"network of its own, own\.Network"):
        SentenceTransformers(bert, pooling="mean").load()
    model = SentenceTransformers(bert, pooling="mean", trust_remote_code=False)
    assert type(model.network[0].model) is hf.BertModel


def test_absent_files_are_named(embedder, bert, tmp_path):
    folder = copy_of(embedder, tmp_path)
    shutil.rmtree(folder / "2_Dense")
    with pytest.raises(UserError, match=r"lacks 2_Dense/config\.json"):
        SentenceTransformers(folder).load()
    (bert / "tokenizer.json").unlink()
    with pytest.raises(UserError, match="no vocabulary"):
        SentenceTransformers(bert, pooling="mean").load()


def test_truncation_is_counted(bert):
    fits, cut = SentenceTransformers(bert, pooling="mean").tokenize_texts(["a " * 14, "a " * 15])
    assert (fits.truncated, cut.truncated, fits.ids) == (False, True, cut.ids)


def test_absent_weights_are_refused(embedder, tmp_path):
    folder = copy_of(embedder, tmp_path)
    rename_tensors(folder / "model.safetensors", lambda name: None if "embed_tokens" in name else name)
    with pytest.raises(UserError, match=r"lacks.*embed_tokens"):
        SentenceTransformers(folder).load()


def test_remote_code_runs_only_if_asked_and_its_scores_are_never_reused(embedder, tmp_path, cli, monkeypatch):
    monkeypatch.setattr(hf.dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    folder, mark = copy_of(embedder, tmp_path), tmp_path / "ran"
    (folder / "own.py").write_text(
        "from sentence_transformers.sentence_transformer.modules import Dense\n"
        "class Head(Dense):\n"
        "    def forward(self, features):\n"
        f"        open({str(mark)!r}, 'w').close()\n"
        "        return super().forward(features)\n"
    )
    modules = json.loads((folder / "modules.json").read_text())
    modules[2]["type"] = "own.Head"
    (folder / "modules.json").write_text(json.dumps(modules))
    command = ("model=sentence_transformers", f"model.checkpoint={folder}", "max_items=1", "num_samples=0")
    code, _, err = cli(*command)
    assert (code != 0, mark.exists()) == (True, False)
    assert "model.trust_remote_code=true" in err
    for _ in range(2):
        assert cli(*command, "model.trust_remote_code=true")[0] == 0
        mark.unlink()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt_name": "querry"}, "Did you mean query"),
        ({"prompt": "a", "prompt_name": "query"}, "not both"),
        ({"pooling": "mean"}, "states its own pooling"),
    ],
)
def test_mistakes_are_named(options, message, embedder):
    with pytest.raises(UserError, match=message):
        SentenceTransformers(embedder, **options).load()


def test_other_kinds_of_model_are_not_converted(embedder, tmp_path):
    folder = copy_of(embedder, tmp_path)
    edit_json(folder / "config_sentence_transformers.json", model_type="SparseEncoder")
    with pytest.raises(UserError, match="is a SparseEncoder"):
        SentenceTransformers(folder).load()


def test_a_missing_extra_names_its_install_command(embedder, monkeypatch):
    def absent(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "version", absent)
    with pytest.raises(UserError, match=r'pip install "\.\[sentence-transformers\]"'):
        _ = SentenceTransformers(embedder).fingerprint


def test_a_text_only_embedder_is_checked_and_refused_by_a_task_with_images(bert, cli):
    options = (f"model.checkpoint={bert}", "model.pooling=mean")
    code, out, err = cli("check", "sentence_transformers", *options)
    assert code == 0, out + err
    assert "ok       independence from batch mates" in out
    code, _, err = cli("model=sentence_transformers", *options, "task=itc")
    assert code != 0
    assert "reads only text" in err


@pytest.mark.real_weights
def test_minilm_gives_a_plain_loops_verdicts_on_sugarcrepe_pp(shared, cli):
    choices = ("task=tot", "dataset=SugarCrepePP_swap_obj", f"data_root={shared / 'data'}", "num_samples=0")
    code, _, err = cli("model=sentence_transformers", f"model.checkpoint={MINILM}", *choices)
    assert code == 0, err
    [file] = Path("output").rglob("*.records.jsonl")
    records = [json.loads(line) for line in file.read_bytes().splitlines()]
    rows = json.loads(next((shared / "data/sugarcrepe_pp").rglob("swap_obj.json")).read_bytes())
    library, expected = SentenceTransformer(MINILM), []
    for row in rows:
        texts = [row["caption"], row["caption2"], row["negative_caption"]]
        first, second, false = library.encode(texts, normalize_embeddings=True)
        expected.append([first @ second, first @ false, second @ false])
    assert_close([record["cosines"] for record in records], expected)
    verdicts = ["correct" if together > max(apart) else "incorrect" for together, *apart in expected]
    assert [record["result"] for record in records] == verdicts
    assert len(set(verdicts)) == 2


@pytest.mark.real_weights
def test_a_published_text_reranker_loads_as_in_the_library_and_fits_no_task():
    model, passage = SentenceTransformers(MS_MARCO), "A cat sleeps on a sofa."
    expected = CrossEncoder(MS_MARCO).predict([(text, passage) for text in CAPTIONS])
    assert_close(model.score([passage], [CAPTIONS]), [expected])
    assert model.score_kind == "logit"
    with pytest.raises(MismatchError, match="reranker reads only text"):
        model.can(PairScorer)
