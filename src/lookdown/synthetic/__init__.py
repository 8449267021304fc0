"""A drawn scene with exact labels, for the demo. No pixel of it is real imagery."""

from lookdown.synthetic.objects import CLASSES, NEW_CLASSES, OLD_CLASSES
from lookdown.synthetic.scene import RESOLUTION, Scene, draw_scene, write_scene

__all__ = ["CLASSES", "NEW_CLASSES", "OLD_CLASSES", "RESOLUTION", "Scene", "draw_scene", "write_scene"]
