"""Write the files that .ci/flows hands to hwflow, into the current folder."""

from pathlib import Path

import numpy as np
import onnx
import yaml
from PIL import Image
from scipy.io import savemat
from scipy.stats import unitary_group

from hwflow.config.pdk import load_pdk

Image.linear_gradient("L").convert("RGB").save("digit.avif")
savemat("matrix.mat", {"matrix": unitary_group.rvs(3, random_state=0)})

pdk = load_pdk("generic").model_dump(mode="json")
pdk["stack"]["substrate_um"] = 600  # Its heat must be solved, and no slower device.
Path("own.yaml").write_text(yaml.safe_dump(pdk), encoding="utf-8")

labels = np.arange(200) % 2
values = np.random.default_rng(0).normal(size=(200, 2)) / 3 + np.eye(2)[labels]
names = np.array(["Bär", "Öl"])[labels]
rows = [f"{a:.3f};{b:.3f};{name}" for (a, b), name in zip(values, names, strict=True)]
text = "\r\n".join(["Länge;Größe;label", *rows]).replace(".", ",")
Path("table.csv").write_bytes(text.encode("cp1252"))

network = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["" : 17]>
    network (float[N, 2] x) => (float[N, 2] y) <float[2, 2] w = {3, -3, -3, 3}> { y = MatMul(x, w) }
""")
onnx.save(network, "network.onnx")
