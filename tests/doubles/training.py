"""Tiny seeded training runs, as a user's own code would hold them."""

import random
from functools import cached_property
from types import SimpleNamespace

import numpy as np
import torch


class Lazy:
    """A module whose content is built when it is first imported from."""

    __spec__ = None

    def __init__(self, build):
        self._build = build

    @cached_property
    def _content(self):
        return self._build()

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._content, name)


def open_clip_run():
    """Its batches draw on all three random generators."""
    import open_clip

    from doubles.tiny_clips import config_of

    torch.manual_seed(0)
    random.seed(0)
    np.random.seed(0)
    config = config_of("tiny")
    model = open_clip.CLIP(**config | {"vision_cfg": config["vision_cfg"] | {"patch_dropout": 0.5}})
    tokenizer = open_clip.tokenize
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    def loss_of(network):
        images = torch.randn(4, 3, 32, 32) + np.random.rand()
        return open_clip.ClipLoss()(
            *network(images, tokenizer([f"true {random.random()}" for _ in range(4)]))
        )

    def train_step(network=model):
        optimizer.zero_grad()
        loss_of(network).backward()
        optimizer.step()

    def module():
        import lightning

        class Module(lightning.LightningModule):
            def training_step(self, batch):
                return loss_of(self.clip)

            def configure_optimizers(self):
                return optimizer

        built = Module()
        built.clip = model
        return built

    return SimpleNamespace(
        model=model,
        preprocess=open_clip.image_transform(32, is_train=False),
        tokenizer=tokenizer,
        train_step=train_step,
        Module=module,
        loader=torch.utils.data.DataLoader([0, 1]),
    )


def transformers_run():
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    vocabulary = {
        token: index for index, token in enumerate(["<p>", "<u>", "<s>", *"aeflrstu0123456789", "</s>"])
    }
    core = Tokenizer(models.BPE(vocabulary, [], unk_token="<u>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    core.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 2), ("</s>", 21)]
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<p>", model_max_length=16
    )
    images = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = {
        "vocab_size": 22,
        "max_position_embeddings": 16,
        "bos_token_id": 2,
        "eos_token_id": 21,
        "pad_token_id": 0,
    }
    torch.manual_seed(0)
    config = transformers.CLIPConfig(
        text_config=small | text, vision_config=small | {"image_size": 32, "patch_size": 16}, projection_dim=8
    )

    def collate(rows):
        batch = tokenizer([f"true {row['number']}" for row in rows], return_tensors="pt")
        return {
            "input_ids": batch["input_ids"],
            "pixel_values": torch.randn(len(rows), 3, 32, 32),
            "return_loss": True,
        }

    arguments = transformers.TrainingArguments(
        "trained",
        num_train_epochs=2,
        report_to=[],
        logging_strategy="epoch",
        save_strategy="no",
        remove_unused_columns=False,
        use_cpu=True,
    )
    rows = [{"number": number} for number in range(4)]
    return SimpleNamespace(
        processor=transformers.CLIPProcessor(images, tokenizer),
        trainer=transformers.Trainer(transformers.CLIPModel(config), arguments, collate, rows),
    )
