"""CSV with one object a row, as DeepForest writes it: image_path, xmin, ymin, xmax, ymax, label, in pixels."""

import csv
import io
import re
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.formats import limits
from lookdown.formats.labels.load import Place, load_text
from lookdown.formats.labels.sheet import Sheet
from lookdown.formats.names import class_key

IMAGE_COLUMNS = ("imagepath", "filename", "image")
CLASS_COLUMNS = ("label", "class")
BOUNDS = ("xmin", "ymin", "xmax", "ymax")
GUARD = re.compile(r"^'(?=\s*[-=+@])")
"""The apostrophe that keeps a spreadsheet from running text as a formula."""
DELIMITERS = ",;\t|"


def _key(column: str) -> str:
    return re.sub(r"[\s_-]", "", class_key(column))


def find_header(text: str) -> tuple[int, str] | None:
    """The number of lines above the header, and its delimiter."""
    for above, line in enumerate(text[:4096].splitlines()):
        for delimiter in DELIMITERS:
            columns = {_key(column).strip('"') for column in line.split(delimiter)}
            if columns.intersection(IMAGE_COLUMNS) and ("xmin" in columns or {"imagepath", "geometry"} <= columns):
                return above, delimiter
    return None


def read(path: Path, class_column: str | None = None) -> list[Sheet]:
    text = load_text(path, limits.COLLECTION_BYTES)
    sheets: dict[str, Sheet] = {}
    with Place(path, "the columns are image_path, xmin, ymin, xmax, ymax (or geometry) and label") as place:
        above, delimiter = find_header(text) or (0, ",")
        lines = io.StringIO(text, newline="")
        for _ in range(above):
            lines.readline()
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            written = next(rows, [])
            header = [_key(column) for column in written]
            image = next((column for column in IMAGE_COLUMNS if column in header), "image_path")
            label = next((c for c in ([_key(class_column)] if class_column else CLASS_COLUMNS) if c in header), None)
            if label is None:
                raise LookdownError(f"{path} has the columns {written}. Name that of the classes with --class-column.")
            if twice := [column for column in (image, label, *BOUNDS) if header.count(column) > 1]:
                raise ValueError(f"two columns are called {twice[0]}")
            for cells in rows:
                place.at = f"line {above + rows.line_num}"
                if not any(cells := [cell.strip() for cell in cells]) or cells == written:
                    continue
                if any(cells[len(header) :]):
                    raise ValueError(f"it has {len(cells)} cells, and the header {len(header)}")
                row = {column: GUARD.sub("", cell) for column, cell in zip(header, cells, strict=False)}
                if not (name := row[image]):
                    raise ValueError("it names no image")
                _add(sheets.get(name) or sheets.setdefault(name, Sheet(path, name)), row, label)
        except csv.Error as error:
            raise ValueError(f"the next row is broken ({error})") from error
    return list(sheets.values())


def _add(sheet: Sheet, row: dict[str, str], label: str) -> None:
    cells = [row[side] for side in BOUNDS] if "xmin" in row else []
    if any(cells) and not any(bounds := [_number(cell) for cell in cells]):
        return  # a box of zeros is DeepForest's mark for an image without objects
    if row.get("geometry"):
        import shapely

        shape = shapely.from_wkt(row["geometry"], on_invalid="ignore")
        if shape is None:
            raise ValueError("its geometry is not WKT")
        if shape.area > 0:
            outline = shapely.get_coordinates(shape.convex_hull)[:-1].ravel().tolist()
            sheet.add(row[label], outline, oriented=shape.area < shape.envelope.area * (1 - 1e-9))
        else:
            sheet.remarks.append("Skipped points and lines, which outline no object")
    elif any(cells):
        sheet.add_box(row[label], bounds)
    elif row.get(label):
        raise ValueError("it has a class but no box")


def _number(cell: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise ValueError(f"the comma in {cell} may mark decimals or thousands; write decimals with a point")
    return float(cell if "." in cell else cell.replace(",", "."))
