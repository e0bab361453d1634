"""Saved predictions."""

from vlbench.models.predictions import Predictions

from doubles import forgeries
from doubles.families import version_case
from doubles.outputs import detections


@version_case(Predictions)
def predictions(request):
    forgeries.save("masks/wide.png", forgeries.box())
    forgeries.save("masks/tall.png", forgeries.box() // 4)
    forgeries.save("saved/mask.png", forgeries.box())
    edit = {"mask": "mask.png", "objects": [0.25] * 81, "text": "A cat.", "score": 0.75}
    forgeries.write_predictions(
        [{"image": "wide.png", "label": 2, **edit}, {"image": "tall.png", "label": "real"}]
    )
    return [detections(Predictions(path)) for path in ("saved", "masks")]
