"""A sample's card: the image and its two masks, with the answers below them."""

from PIL import Image

from vlbench.data.images import open_image
from vlbench.drawing import Line, Panel, card
from vlbench.interfaces.task import Record
from vlbench.tasks.pixar.dataset import Photo
from vlbench.tasks.pixar.outcomes import read_truth
from vlbench.tasks.pixar.pixels import decode_preview, frame_of, scaled_to

_SIDE = 640
_MAX_OBJECTS = 8


def draw_card(record: Record, item: Photo, rule: str) -> Image.Image:
    photo = open_image(item.images[0])
    true, predicted = (
        str(record[key] or "no answer").replace("_", " ") for key in ("label", "predicted_label")
    )
    panels = [Panel(photo, item.id)]
    score = f"score {record['score']:.2f}" if "score" in record else ""
    lines = [Line("true class", true), Line("predicted class", predicted, score)]
    if record["label"] == "tampered":
        panels = _mask_panels(photo, record, item, rule)
        lines += _edit_lines(record, item)
    right = record["result"] == "correct"
    return card(panels, lines, f"{'correct' if right else 'incorrect'} class", right)


def _mask_panels(photo: Image.Image, record: Record, item: Photo, rule: str) -> list[Panel]:
    truth = predicted = None
    if item.mask is not None:
        truth = Image.fromarray(
            read_truth(item.mask, frame_of(photo.size, rule), rule, item.inverted)[0]
        ).convert("L")
    if record["mask_preview"] is not None:
        predicted = decode_preview(record["mask_preview"])
    size = scaled_to(photo.size, _SIDE)
    return [
        Panel(image and image.resize(size, Image.Resampling.BILINEAR).convert("RGB"), title)
        for image, title in ((photo, "image"), (truth, "true mask"), (predicted, "predicted mask"))
    ]


def _edit_lines(record: Record, item: Photo) -> list[Line]:
    iou, similarity = record["iou"], record["similarity"]
    lines = [
        Line("IoU", "" if iou is None else f"{iou:.3f}"),
        Line("generator", f"{record['generator']}, {record['operation']}" if record["generator"] else ""),
        Line("true objects", _format_names(record["true_objects"] if item.metadata else None)),
        Line("predicted objects", _format_names(record["predicted_objects"])),
        Line("true description", record["true_description"]),
        Line(
            "description",
            record["description"] or "",
            "" if similarity is None else f"cosine {similarity:.2f}",
        ),
    ]
    return [line for line in lines if line.text]


def _format_names(names: list[str] | None) -> str:
    if names is None:
        return ""
    more = f" and {len(names) - _MAX_OBJECTS} more" if len(names) > _MAX_OBJECTS else ""
    return ", ".join(names[:_MAX_OBJECTS]) + more or "none"
