"""The photo collections that the benchmarks draw on: their terms, and the steps for those got by hand."""

from pathlib import Path

from vlbench.interfaces.dataset import Source

_OWNERS = "The photos belong to their photographers, each under its own licence; many are non-commercial."
_VISUAL_GENOME = f"Visual Genome (visualgenome.org). {_OWNERS}"

# By the first part of the folder's path.
_TERMS = {
    "aro": _VISUAL_GENOME,
    "coco": f"COCO (cocodataset.org). {_OWNERS}",
    "hake": f"HAKE (github.com/DirtyHarryLYL/HAKE). {_OWNERS}",
    "swig": f"SWiG (github.com/allenai/swig). {_OWNERS}",
    "vg": _VISUAL_GENOME,
    "visdial": f"Visual Dialog (visualdialog.org). {_OWNERS}",
    "visual7w": f"Visual7W (ai.stanford.edu/~yukez/visual7w). {_OWNERS}",
}
_STEPS = {
    "aro": (
        "1. Download vgr_vga_images.zip: https://drive.google.com/uc?id=1qaPlrwhGNMrR3a11iopZUT_GPP_LrgP9\n"
        "2. Unpack it, so that the photos lie in {folder}."
    ),
    "hake": (
        "1. Follow https://github.com/DirtyHarryLYL/HAKE/tree/master/Images to download HAKE's photos.\n"
        "2. Put them in these folders of {folder}: hake_images_20190730, hake_images_20200614, hcvrd, "
        "hico_20160224_det/images/train2015 and test2015, openimages, pic, vcoco/train2014 and val2014."
    ),
}


def photo_source(root: Path, image_folder: str, url: str | None) -> Source:
    collection, folder = image_folder.partition("/")[0], root / image_folder
    steps = _STEPS.get(collection, "").format(folder=folder)
    return Source(path=folder, photos=True, url=url, steps=steps, terms=_TERMS.get(collection, ""))
