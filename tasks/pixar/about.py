"""How the report speaks of forgery detection."""

from vlbench.interfaces.about import About, Metric

_BREAKDOWN = ("total_acc", "giou")

ABOUT = About(
    title="Forgery detection",
    question="Is the image real, fully synthetic or tampered with? If tampered with, which pixels were edited?",
    model="detector",
    figures={
        "total_acc": "The share of images put in the right class.",
        "giou": "The overlap (IoU) of the predicted and the true mask, as a mean over tampered images.",
        "ciou": "The same overlap with all images' pixels pooled, so that large edits weigh more.",
        "end_to_end_giou": "gIoU, with an empty mask wherever the detector did not call the image tampered.",
        "pixel_recall": "The share of edited pixels that the predicted masks cover.",
        "pixel_f1": "The harmonic mean of the masks' precision and recall, over pooled pixels.",
        "binary_acc": "The share of tampered images that are called tampered.",
        "mean_pixel_f1": "Each tampered image's own pixel F1, averaged.",
        "mean_pixel_auc": "How well each tampered image's map ranks edited pixels above the rest, averaged.",
        "image_auc": "How often a forged image gets a higher score than a real one.",
        "image_f1": "The F1 of calling an image forged by the detector's score.",
    },
    metrics={
        "pixel_precision": Metric("pixel precision"),
        "pixel_recall": Metric("pixel recall"),
        "pixel_f1": Metric("pixel F1, pooled"),
        "pixel_roc_auc": Metric("pixel AUC, pooled"),
        "obj_top1": Metric("edited object named first", 100),
        "obj_top5": Metric("edited object in the top five", 100),
        "semantic_similarity": Metric("likeness of the description"),
    },
    terms={
        "paper_table": "paper table",
        "ood": "Out of domain: the unweighted mean over generators that the paper's detector was not trained on",
        "in_domain": "In domain: the unweighted mean over generators that the paper's detector was trained on",
    },
    groups="paper_table",
    fields={
        "label": "truth",
        "predicted_label": "answer",
        "iou": "mask overlap",
        "description": "description",
    },
    content=("label",),
    breakdowns={"generator": _BREAKDOWN, "operation": _BREAKDOWN},
    true_class="label",
)
