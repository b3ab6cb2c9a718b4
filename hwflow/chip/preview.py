"""Layer colours for KLayout, and a picture of the layout in them."""

from pathlib import Path
from xml.etree import ElementTree

from hwflow.config.pdk import Pdk

LONG_SIDE_PX = 2400
SOLID, HOLLOW = "I0", "I1"
STYLES = {
    "floorplan": ("#555555", HOLLOW),
    "metal": ("#e3b04b", SOLID),
    "pad_opening": ("#b98218", SOLID),
    "silicon": ("#1f4e96", SOLID),
    "grating_etch": ("#8fb8e8", SOLID),
    "heater": ("#d6281e", SOLID),
    "via_metal": ("#8a8a8a", HOLLOW),
    "via": ("#000000", SOLID),
    "text": ("#333333", SOLID),
    "device_outline": ("#00a0a0", HOLLOW),
    "optical_pin": ("#a000a0", SOLID),
}
"""Colour and fill, in the order of painting."""
HIDDEN = ("via_metal", "device_outline", "optical_pin")


def write_layer_properties(pdk: Pdk, path: Path) -> None:
    root = ElementTree.Element("layer-properties")
    layers = {name: layer for name, layer in pdk.layers if layer} | pdk.via_layers
    for role, (colour, fill) in STYLES.items():
        for name in (name for name in layers if name.rstrip("_0123456789") == role):
            layer = layers[name]
            entry = ElementTree.SubElement(root, "properties")
            for key, value in {
                "frame-color": colour,
                "fill-color": colour,
                "dither-pattern": fill,
                "visible": str(role not in HIDDEN).lower(),
                "name": name,
                "source": f"{layer[0]}/{layer[1]}@1",
            }.items():
                ElementTree.SubElement(entry, key).text = value
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def write_preview(layout: Path, properties: Path, path: Path) -> None:
    """Render the written file as a PNG."""
    from klayout import db, lay  # slow to import

    view = lay.LayoutView()
    options = {"background-color": "#ffffff", "grid-visible": "false", "text-visible": "false"}
    for key, value in options.items():
        view.set_config(key, value)
    view.load_layout(str(layout), False)
    view.load_layer_props(str(properties))
    view.max_hier()
    whole = view.active_cellview().cell.dbbox()
    box = db.DBox(0, 0, 1, 1) if whole.empty() else whole.enlarged(whole.perimeter() / 800)
    scale = LONG_SIDE_PX / max(box.width(), box.height())
    width, height = (max(round(side * scale), 16) for side in (box.width(), box.height()))
    view.save_image_with_options(str(path), width, height, 1, 3, 1 / 3, box, False)
