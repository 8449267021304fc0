import numpy as np
import pytest
from PIL import Image
from support.models import random_model

import lookdown


@pytest.mark.parametrize("name", ["out.jpg", "out.png"])
def test_detect_replaces_its_own_picture_but_no_photo(tmp_path, name):
    model, pixels, out = random_model(), np.full((64, 64, 3), 90, np.uint8), tmp_path / name
    Image.fromarray(pixels).save(out)
    photo = out.read_bytes()
    with pytest.raises(lookdown.LookdownError, match="--overwrite"):
        lookdown.detect(model, pixels, out=out, runtime="torch")
    assert out.read_bytes() == photo
    for overwrite in (True, False):
        lookdown.detect(model, pixels, out=out, runtime="torch", overwrite=overwrite)
    assert out.read_bytes() != photo
