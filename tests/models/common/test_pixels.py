import numpy as np
import open_clip
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from vlbench.models.clip.network import _preprocessing
from vlbench.models.common.built_in import probe_image
from vlbench.models.common.hf_pixels import processor_preprocessing

images = st.builds(probe_image, st.integers(2, 150), st.integers(2, 150))


@given(
    images,
    st.sampled_from([16, 33, (16, 24)]),
    st.sampled_from(["shortest", "squash", "longest"]),
    st.sampled_from(["bicubic", "bilinear"]),
)
def test_pixels_are_exactly_open_clips(image, size, mode, interpolation):
    if mode == "longest":  # open_clip resizes a thinner strip to nothing.
        image = image.resize((image.width + 20, image.height + 20))
    options = {"resize_mode": mode, "interpolation": interpolation}
    assert torch.equal(
        _preprocessing(size, options)(image), open_clip.image_transform(size, False, **options)(image)
    )


@pytest.mark.parametrize(
    ("kind", "options", "as_bytes"),
    [
        ("Siglip", {"size": {"height": 24, "width": 32}}, True),
        ("CLIP", {"size": {"shortest_edge": 35}, "crop_size": 32}, True),
        ("Blip", {"size": {"height": 32, "width": 32}}, True),
        ("CLIP", {"size": {"shortest_edge": 32}, "crop_size": 32, "do_center_crop": False}, False),
        ("Siglip", {"size": {"height": 32, "width": 32}, "do_normalize": False}, False),
    ],
)
def test_pixels_are_exactly_the_processors(kind, options, as_bytes):
    processor = getattr(transformers, f"{kind}ImageProcessorPil")(**options)
    ours = processor_preprocessing(processor, shortcuts=True)
    assert (ours.levels is not None) == as_bytes

    @given(images)
    def same(image):
        assert np.array_equal(ours(image), processor([image])["pixel_values"][0])

    same()
