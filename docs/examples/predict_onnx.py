"""From a photo to a label for each face, with only ONNX Runtime, NumPy and OpenCV.

    python predict_onnx.py MODEL.onnx face_detection_yunet_2023mar.onnx PHOTO...

MODEL.onnx is a still-image classifier from `fer export`. The scores are those of
`fer predict --detector yunet`, because the faces are found and cut out in the same way.
"""

import json
import math
import sys
from collections.abc import Iterator

import cv2
import numpy as np
import onnxruntime

# A face is a square: its centre, and the vector along its top edge, both as x + iy in pixels.
Face = tuple[complex, complex]


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    shrinks = image.shape[0] > height or image.shape[1] > width
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method)


def align(landmarks: np.ndarray, template: np.ndarray) -> Face:
    """Return the square that puts five landmarks nearest to the template, by least squares."""
    # The mouth's corners count as one point, or a smile would widen the crop.
    anchors = np.vstack([np.eye(5)[:3], [0, 0, 0, 0.5, 0.5]])
    wanted, found = anchors @ (template - 0.5) @ [1, 1j], anchors @ landmarks @ [1, 1j]
    centre, edge = np.linalg.lstsq(np.column_stack([np.ones(4), wanted]), found, rcond=None)[0]
    return centre, edge


def overlap(first: Face, second: Face) -> float:
    """Return the share of the smaller square that lies in the other, both taken as upright."""
    small, large = sorted([abs(first[1]), abs(second[1])])
    gap = first[0] - second[0]
    shared = np.clip((small + large) / 2 - np.abs([gap.real, gap.imag]), 0, small)
    return float(shared.prod() / small**2)


def find_faces(image: np.ndarray, yunet: cv2.FaceDetectorYN, template: np.ndarray) -> list[Face]:
    """Return the faces in a BGR image, largest first."""
    faces: list[Face] = []
    longer = max(image.shape)
    # YuNet knows faces of about 10 to 300 pixels, so large ones are sought in a small copy first.
    for side, least in [(320, 32), (min(longer, 960), 0)] if longer > 400 else [(320, 0)]:
        factor = longer / side
        height, width = (max(round(length / factor), 1) for length in image.shape[:2])
        small = np.pad(resize(image, width, height), [(0, -height % 32), (0, -width % 32), (0, 0)])
        yunet.setInputSize(small.shape[1::-1])
        _, rows = yunet.detect(small)
        landmarks = [] if rows is None else rows[:, 4:14].reshape(-1, 5, 2).astype(float)
        found = [align(points * factor, template) for points in landmarks]
        for face in sorted(found, key=lambda face: -abs(face[1])):
            if abs(face[1]) > least * factor and all(overlap(face, f) < 0.5 for f in faces):
                faces.append(face)
    return sorted(faces, key=lambda face: -abs(face[1]))


def crop(image: np.ndarray, face: Face, size: int) -> np.ndarray:
    """Cut out a face, upright. Warping only samples, so warp at full detail and then average."""
    centre, edge = face
    fine = size * max(1, math.ceil(abs(edge) / size - 0.1))
    turn = fine / edge
    shift = (fine - 1) / 2 * (1 + 1j) - turn * (centre - (0.5 + 0.5j))
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    warped = cv2.warpAffine(image, matrix, (fine, fine), borderMode=cv2.BORDER_REPLICATE)
    return resize(warped, size, size)


def read(path: str) -> tuple[np.ndarray, np.ndarray, int]:
    """Return a photo, a preview to search, and how many times smaller that is.

    A large JPEG can be decoded at a half, a quarter or an eighth of its size.
    """
    content = np.fromfile(path, np.uint8)
    photo = cv2.imdecode(content, cv2.IMREAD_COLOR)
    if photo is None:
        sys.exit(f"{path} is not an image that OpenCV reads")
    modes = {
        8: cv2.IMREAD_REDUCED_COLOR_8,
        4: cv2.IMREAD_REDUCED_COLOR_4,
        2: cv2.IMREAD_REDUCED_COLOR_2,
    }
    for divisor, mode in modes.items():
        if content[:2].tobytes() == b"\xff\xd8" and max(photo.shape) >= 1000 * divisor:
            return photo, np.asarray(cv2.imdecode(content, mode)), divisor
    return photo, photo, 1


def predict(model: str, detector: str, paths: list[str]) -> Iterator[dict[str, object]]:
    """Yield the label and the scores of each face in each photo."""
    session = onnxruntime.InferenceSession(model)
    metadata = session.get_modelmeta().custom_metadata_map
    classes, framing = json.loads(metadata["classes"]), json.loads(metadata["crop"])
    size, template = framing["shape"][0], np.array(framing["template"])
    yunet = cv2.FaceDetectorYN.create(detector, "", (320, 320), score_threshold=0.6)
    for path in paths:
        photo, preview, divisor = read(path)
        for number, (centre, edge) in enumerate(find_faces(preview, yunet, template)):
            image, scale = (preview, 1) if abs(edge) >= size else (photo, divisor)
            face = crop(image, (centre * scale, edge * scale), size)
            rgb = cv2.cvtColor(face, cv2.COLOR_BGR2RGB)
            scores = session.run(["scores"], {"faces": rgb[None]})[0][0]
            yield {
                "file": path,
                "face": number,
                "predicted": classes[scores.argmax()],
                "scores": dict(zip(classes, scores.tolist(), strict=True)),
            }


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    for result in predict(sys.argv[1], sys.argv[2], sys.argv[3:]):
        print(json.dumps(result))
