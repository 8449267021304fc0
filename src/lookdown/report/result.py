"""What `detect` returns: detections that can also be looked at. Drawing is imported only when it is asked for."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.files import check_output
from lookdown.formats.results import MAP_FORMATS, SceneResult, write_results
from lookdown.formats.results.write import result_format
from lookdown.inference.survey.detections import Detections
from lookdown.inference.survey.output import check_destination
from lookdown.report.suffixes import PAGE_SUFFIXES, PICTURE_SUFFIXES
from lookdown.report.viewer.search import Search

PAGE, PICTURE = "page", "picture"
JOINED_FORMATS = (*MAP_FORMATS, PAGE)
"""Those in which an object on two scenes counts once."""


@dataclass(repr=False)
class Result(Detections):
    """The objects found, which save as data, a picture or a page, and show themselves in a notebook."""

    search: Search = field(kw_only=True)

    def save(self, out: str | Path, format: str | None = None, *, overwrite: bool = False) -> None:
        """Write the objects, as `detect` does with `out` and `format`."""
        inputs = [path for path in (self.search.area, *(scene.source for scene in self.scenes)) if path]
        format = check_result(Path(out), format, overwrite, inputs, len(self.scenes))
        if self.joined and format not in JOINED_FORMATS:
            raise LookdownError(
                f"{out} would list objects image by image, but those that two images show ({self.joined:,}) were kept "
                "for the first alone. Detect with separate=True."
            )
        self.write(self.scenes, Path(out), format)

    def write(self, scenes: Iterable[SceneResult], out: Path, format: str) -> None:
        """Write scenes as they come, in a format that `check_result` gave."""
        if format == PAGE:
            from lookdown.report.viewer.page import write_viewer

            write_viewer(scenes, self.search, self.failures, out)
        elif format == PICTURE:
            from lookdown.report.picture import draw_scene, save_picture

            (scene,) = scenes
            with self.search.open(scene) as raster:
                save_picture(draw_scene(raster, scene.boxes, self.classes), out)
        else:
            write_results(scenes, out, format)

    def _repr_html_(self) -> str:
        from lookdown.report.viewer.notebook import notebook_html

        return notebook_html(self, self.search)


def check_result(out: Path, format: str | None, overwrite: bool, inputs: Iterable[str | Path], scenes: int) -> str:
    """Refuse an output that cannot be written or show so many scenes. Returns PAGE, PICTURE or a data format."""
    suffix = out.suffix.lower()
    shown = format is None or f".{format.lower()}" == suffix
    if shown and suffix in PAGE_SUFFIXES:
        from lookdown.report.html import is_our_page
        from lookdown.report.viewer.page import check_scenes

        check_scenes(scenes, out)
        check_output(out, overwrite=overwrite or is_our_page(out), inputs=inputs)
        return PAGE
    if shown and suffix in PICTURE_SUFFIXES:
        from lookdown.report.picture import is_our_picture

        if scenes > 1:
            raise LookdownError(f"{out} can show one image, not {scenes:,}. Give one, or end --out in .html or .gpkg.")
        check_output(out, overwrite=overwrite or is_our_picture(out), inputs=inputs)
        return PICTURE
    if format is None:
        try:
            result_format(out, None)
        except LookdownError as error:
            raise LookdownError(f"{error} To look at the objects, end it in .html or .png.") from None
    return check_destination(out, format, overwrite, inputs)
